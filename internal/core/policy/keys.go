package policy

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/base/slot"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/shards"
)

// A key is "rl:{tag}" and a text: "policy:limit:subject", or for a limit with a per value,
// "policy:limit%=value:subject". The subject's own key, which holds its ban, has no limit's name.
// All parts but the subject are escaped.
const (
	keyPrefixSize = len("rl:{tag}")
	perMark       = "%="
)

// TagOf returns what puts a key in a subject's slot, whatever braces the subject has.
func TagOf(subject []byte) []byte { return slot.Tag(fingerprint.SlotOf(subject)) }

// BeginKey appends what comes before a key's text.
func BeginKey(buf, tag []byte) []byte {
	const p = shards.GroupedPrefix
	return append(buf, p[0], p[1], p[2], p[3], tag[0], tag[1], tag[2], '}')
}

// AppendEscaped appends a part of a key's text.
func AppendEscaped[T string | []byte](buf []byte, part T) []byte {
	const digits = "0123456789ABCDEF"
	for i := range len(part) {
		if b := part[i]; b == '%' || b == ':' || b == '@' {
			buf = append(buf, '%', digits[b>>4], digits[b&15])
		} else {
			buf = append(buf, b)
		}
	}
	return buf
}

// Unescape undoes AppendEscaped. It may return the part itself.
func Unescape(part []byte) []byte {
	if bytes.IndexByte(part, '%') < 0 {
		return part
	}
	text, _ := url.PathUnescape(string(part))
	return []byte(text)
}

// nameKeys keeps addresses apart from subjects wherever a policy has both, so that
// no header can spend what is an address's.
func (p *Policy) nameKeys() {
	p.addressMark = ':'
	if p.SubjectHeader != "" || p.isHeaderNull || p.anonymous != nil {
		p.addressMark = '@'
	}
	p.StoredAs = cmp.Or(p.StoredAs, p.Name)
	p.NameHash, p.keyName = xxhash.Sum64String(p.StoredAs), AppendEscaped(nil, p.StoredAs)
	for _, limits := range [][]Limit{p.Limits, p.RetiredLimits} {
		for i := range limits {
			limits[i].keyName = AppendEscaped(nil, limits[i].StoredName())
			limits[i].keyStart = slices.Concat(p.keyName, []byte(":"), limits[i].keyName)
		}
	}
}

// SeparatesAddresses reports whether an address has other keys than a subject that spells it.
func (p *Policy) SeparatesAddresses() bool { return p.addressMark != ':' }

// KeyText is the text of a key in its parts, which are as they are written there.
type KeyText struct {
	Policy, Limit []byte
	HasValue      bool
	Value         []byte
	// Mark comes before the subject, and may tell an address.
	Mark    byte
	Subject []byte
}

// SubjectText returns the text of a subject's own key.
func (p *Policy) SubjectText(subject []byte, isAnonymous bool) KeyText {
	if isAnonymous {
		return KeyText{Policy: p.keyName, Mark: p.addressMark, Subject: subject}
	}
	return KeyText{Policy: p.keyName, Mark: ':', Subject: subject}
}

// AppendOf appends the text of the same subject's key for a limit, or its own for nil. The per
// value, unless nil, is not yet escaped.
func (t *KeyText) AppendOf(buf []byte, limit *Limit, value []byte) []byte {
	if limit != nil {
		buf = append(buf, limit.keyStart...)
	} else {
		buf = append(append(buf, t.Policy...), ':')
	}
	if value != nil || limit != nil && limit.Per != "" {
		buf = AppendEscaped(append(buf, perMark...), value)
	}
	return append(append(buf, t.Mark), t.Subject...)
}

// Append appends the text itself.
func (t *KeyText) Append(buf []byte) []byte {
	buf = append(append(append(buf, t.Policy...), ':'), t.Limit...)
	if t.HasValue {
		buf = append(append(buf, perMark...), t.Value...)
	}
	return append(append(buf, t.Mark), t.Subject...)
}

// Own returns the text of the subject's own key.
func (t *KeyText) Own() KeyText { return KeyText{Policy: t.Policy, Mark: t.Mark, Subject: t.Subject} }

// Key returns the whole key.
func (t *KeyText) Key() []byte { return t.Append(BeginKey(nil, TagOf(t.Subject))) }

// Read replaces the parts with those of a text, and reports whether it is a key's.
func (t *KeyText) Read(text []byte) bool {
	colon := bytes.IndexByte(text, ':')
	if colon < 0 {
		return false
	}
	t.Policy, t.HasValue, t.Value = text[:colon], false, nil
	for start, i := colon+1, colon+1; i < len(text); i++ {
		switch b := text[i]; {
		case b == '=' && text[i-1] == '%' && !t.HasValue:
			t.Limit, t.HasValue, start = text[start:i-1], true, i+1
		case b != ':' && b != '@':
		case t.HasValue:
			t.Value, t.Mark, t.Subject = text[start:i], b, text[i+1:]
			return true
		default:
			t.Limit, t.Mark, t.Subject = text[start:i], b, text[i+1:]
			return true
		}
	}
	return false
}

// ReadKey is Read for a whole key, which need not be a policy's.
func (t *KeyText) ReadKey(key []byte) bool {
	if len(key) <= keyPrefixSize || !bytes.HasPrefix(key, []byte(shards.GroupedPrefix)) || !t.Read(key[keyPrefixSize:]) {
		return false
	}
	return bytes.Equal(key[:keyPrefixSize], BeginKey(make([]byte, 0, keyPrefixSize), TagOf(t.Subject)))
}

// IsUnder reports whether the text is that of one of a policy's keys.
func (t *KeyText) IsUnder(p *Policy) bool { return bytes.Equal(t.Policy, p.keyName) }

// IsFor reports whether it is that of one of a limit's, given that it is under the limit's policy.
func (t *KeyText) IsFor(limit *Limit) bool {
	return bytes.Equal(t.Limit, limit.keyName) && t.HasValue == (limit.Per != "")
}

// Key returns a subject's key for a limit, or its own for nil.
func (p *Policy) Key(limit *Limit, call *grammar.Call, subject []byte, isAnonymous bool) []byte {
	text := p.SubjectText(subject, isAnonymous)
	return text.AppendOf(BeginKey(make([]byte, 0, 48+len(subject)), TagOf(subject)), limit, limit.ValueIn(call))
}

// ValueIn returns the value that a call is counted under. That is nil unless there is a limit with a per.
func (l *Limit) ValueIn(call *grammar.Call) []byte {
	if l == nil || l.Per == "" {
		return nil
	}
	return call.ValueOf(l.Per)
}

// Keys returns every key that a call may use, whether or not its subject is an address.
func (p *Policy) Keys(subject []byte, call *grammar.Call) (keys [][]byte) {
	add := func(limit *Limit) {
		keys = append(keys, p.Key(limit, call, subject, false))
		if p.SeparatesAddresses() {
			keys = append(keys, p.Key(limit, call, subject, true))
		}
	}
	for i := range p.Limits {
		add(&p.Limits[i])
	}
	add(nil)
	return keys
}
