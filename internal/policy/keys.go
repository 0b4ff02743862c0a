package policy

import (
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/slot"
)

// appendKey appends "rl:{tag}policy:limit:subject". The tag puts it in the subject's slot,
// whatever braces the subject has. A ban's key has no limit's name.
func appendKey(buf, tag, name, subject []byte) []byte {
	buf = append(buf, 'r', 'l', ':', '{', tag[0], tag[1], tag[2], '}')
	return append(append(buf, name...), subject...)
}

func (p *Policy) keyNamesFor(isAnonymous bool) [][]byte {
	if isAnonymous {
		return p.anonymousKeyNames
	}
	return p.keyNames
}

// nameKeys keeps addresses apart from subjects wherever a policy has both, so that
// no header can spend what is an address's.
func (p *Policy) nameKeys() {
	escape := strings.NewReplacer("%", "%25", ":", "%3A", "@", "%40").Replace
	addressMark := ":"
	if p.SubjectHeader != "" || p.anonymous != nil {
		addressMark = "@"
	}
	for _, limit := range append(slices.Clone(p.Limits), Limit{}) {
		name := escape(p.Name) + ":" + escape(limit.Name)
		p.keyNames, p.anonymousKeyNames = append(p.keyNames, []byte(name+":")), append(p.anonymousKeyNames, []byte(name+addressMark))
	}
}

// Keys returns every key in which the policy may keep something of a subject.
func (p *Policy) Keys(subject []byte) (keys [][]byte) {
	tag := slot.Tag(slot.Of(subject))
	for _, name := range slices.Concat(p.keyNames, p.anonymousKeyNames) {
		keys = append(keys, appendKey(nil, tag, name, subject))
	}
	return keys
}
