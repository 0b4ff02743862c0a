package policy

import (
	"bytes"
	"net/url"
	"slices"

	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/slot"
)

// A key is "rl:{tag}" and a text: "policy:limit:subject", or for a limit with a per value,
// "policy:limit%=value:subject". A ban's key has no limit's name.
const perMark = "%="

// TagOf returns what puts a key in a subject's slot, whatever braces the subject has.
func TagOf(subject []byte) []byte { return slot.Tag(slot.Of(subject)) }

func beginKey(buf, tag []byte) []byte {
	return append(buf, 'r', 'l', ':', '{', tag[0], tag[1], tag[2], '}')
}

func appendEscaped(buf, part []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, b := range part {
		if b == '%' || b == ':' || b == '@' {
			buf = append(buf, '%', digits[b>>4], digits[b&15])
		} else {
			buf = append(buf, b)
		}
	}
	return buf
}

// nameKeys keeps addresses apart from subjects wherever a policy has both, so that
// no header can spend what is an address's.
func (p *Policy) nameKeys() {
	p.addressMark = ':'
	if p.SubjectHeader != "" || p.isHeaderNull || p.anonymous != nil {
		p.addressMark = '@'
	}
	for _, limit := range append(slices.Clone(p.Limits), Limit{}) {
		p.keyNames = append(p.keyNames, appendEscaped(append(appendEscaped(nil, []byte(p.Name)), ':'), []byte(limit.Name)))
	}
}

// SeparatesAddresses reports whether an address has other keys than a subject that spells it.
func (p *Policy) SeparatesAddresses() bool { return p.addressMark != ':' }

// AppendKeyText appends the text of the key of the limit at an index, or past the last, of the ban.
func (p *Policy) AppendKeyText(buf []byte, i int, call *grammar.Call, subject []byte, isAnonymous bool) []byte {
	buf = append(buf, p.keyNames[i]...)
	if p.Pers != nil && i < len(p.Limits) && p.Limits[i].Per != "" {
		buf = appendEscaped(append(buf, perMark...), call.ValueOf(p.Limits[i].Per))
	}
	mark := byte(':')
	if isAnonymous {
		mark = p.addressMark
	}
	return append(append(buf, mark), subject...)
}

// ReadKeyText is the inverse of AppendKeyText. It reports false for another limit's key.
func (p *Policy) ReadKeyText(text []byte, i int) (subject, perValue []byte, ok bool) {
	rest, ok := bytes.CutPrefix(text, p.keyNames[i])
	if ok && p.Limits[i].Per != "" {
		rest, ok = bytes.CutPrefix(rest, []byte(perMark))
	}
	end := bytes.IndexAny(rest, ":@")
	if !ok || end < 0 || end > 0 && p.Limits[i].Per == "" {
		return nil, nil, false
	}
	value, err := url.PathUnescape(string(rest[:end]))
	return rest[end+1:], []byte(value), err == nil
}

// Key returns the key of the limit at an index, or past the last, of the ban.
func (p *Policy) Key(i int, call *grammar.Call, subject []byte, isAnonymous bool) []byte {
	return p.AppendKeyText(beginKey(make([]byte, 0, 16+len(p.keyNames[i])+len(subject)), TagOf(subject)), i, call, subject, isAnonymous)
}

// Keys returns every key that a call may use, whether or not its subject is an address.
func (p *Policy) Keys(subject []byte, call *grammar.Call) [][]byte {
	keys := make([][]byte, 0, len(p.keyNames))
	for i := range p.keyNames {
		keys = append(keys, p.Key(i, call, subject, false))
		if p.SeparatesAddresses() {
			keys = append(keys, p.Key(i, call, subject, true))
		}
	}
	return keys
}
