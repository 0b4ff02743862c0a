// Package policy is limits with names, which come from a file and not with each
// call. A policy fills in a request, and the limiter decides it like any other.
package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/slot"
	"github.com/rlserver/rlserver/internal/usertext"
)

// ErrUnknown reports a name that no policy has.
var ErrUnknown = errors.New("unknown policy")

var errSubjectSize = errors.New("a subject is at most 4096 bytes")

// Set is the policies of one file. It never changes, but for its counters.
type Set struct{ byName map[string]*Policy }

// Find returns the policy with this name, or an error that wraps ErrUnknown.
func (s *Set) Find(name []byte) (*Policy, error) {
	if p := s.byName[string(name)]; p != nil {
		return p, nil
	}
	hint := "RL.POLICIES lists them"
	if len(s.byName) == 0 {
		hint = "there are none; give the server --policies FILE"
	}
	return nil, fmt.Errorf("%w %s: %s", ErrUnknown, usertext.Quote(name), hint)
}

// All returns the policies in the order of their names.
func (s *Set) All() []*Policy {
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *Policy) int { return strings.Compare(a.Name, b.Name) })
}

// Policy is limits that are spent together, and whom they apply to.
type Policy struct {
	Name   string
	Limits []Limit
	// Ban, unless 0, is how long a denial shuts a subject out.
	Ban algorithms.Micros
	// Shadow says to count denials, and not to enforce them.
	Shadow bool
	// SubjectHeader, unless empty, is where forward auth finds the subject.
	SubjectHeader string

	exempt    patterns[struct{}]
	overrides patterns[[]Limit]
	anonymous []Limit // nil if they are the usual ones
	costs     []routeCost

	// keyNames has a part of a key for each limit and then the ban: for subjects,
	// and for addresses.
	keyNames, anonymousKeyNames [][]byte
	counters                    []*Counters // the same way
}

// Limit is one of a policy's.
type Limit struct {
	Name string
	// Text is the limit as it was written.
	Text string
	Rule algorithms.Rule
	// Scope is "anonymous", or "for" and an override's pattern, if the limit replaces
	// one of the policy's own.
	Scope string
}

// LimitsFor returns the limits that apply to a subject, or nil if it is exempt.
func (p *Policy) LimitsFor(subject []byte, isAnonymous bool) []Limit {
	if _, isExempt := p.exempt.match(subject); isExempt {
		return nil
	} else if isAnonymous && p.anonymous != nil {
		return p.anonymous
	} else if limits, ok := p.overrides.match(subject); ok {
		return limits
	}
	return p.Limits
}

// A key is "rl:{tag}policy:limit:subject". The tag puts it in the subject's slot,
// whatever braces the subject has. A ban's has no limit's name.
var keyStart, keyTagEnd = []byte("rl:{"), []byte("}")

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
		keys = append(keys, slices.Concat(keyStart, tag, keyTagEnd, name, subject))
	}
	return keys
}

// Verdict is a policy's answer.
type Verdict struct {
	algorithms.Decision
	// Position is that of the limit that binds, from 1. It is 0 for a subject that
	// is exempt or banned.
	Position  int
	Algorithm algorithms.Algorithm
	Outcome   Outcome
	// Cause is Position, except that a denial which starts a ban has its limit's.
	Cause int
}

// Check completes a request that ParseCheck has begun, and has decide answer it.
func (p *Policy) Check(request *limiter.Request, subject []byte, decide func() (*limiter.Result, error)) (Verdict, error) {
	if len(subject) > limiter.MaxKeySize {
		return Verdict{}, errSubjectSize
	}
	limits := p.LimitsFor(subject, request.IsAnonymous())
	if limits == nil {
		first := &p.Limits[0].Rule
		return Verdict{Decision: algorithms.Decision{Granted: 1, Limit: first.Limit.Floor(), Remaining: first.Limit.Floor()}, Algorithm: first.Algorithm}, nil
	}
	tag, names := slot.Tag(slot.Of(subject)), p.keyNamesFor(request.IsAnonymous())
	for i := range limits {
		if err := request.AddLimit(&limits[i].Rule, keyStart, tag, keyTagEnd, names[i], subject); err != nil {
			return Verdict{}, err
		}
	}
	if p.Ban > 0 {
		request.AddBan(p.Ban, keyStart, tag, keyTagEnd, names[len(limits)], subject)
	}
	result, err := decide()
	if err != nil {
		return Verdict{}, err
	}
	v := Verdict{Decision: *result.Decision, Position: result.Layer, Cause: result.Cause, Algorithm: result.Algorithm}
	if v.Granted == 0 && p.Shadow {
		v.Granted, v.WaitMs, v.Outcome = 1, 0, WouldDeny
	} else if v.Granted == 0 {
		v.Outcome = Denied
	}
	return v, nil
}
