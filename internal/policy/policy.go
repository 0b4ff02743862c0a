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

// ErrSubjectSize refuses a subject that is too long to be part of a key.
var ErrSubjectSize = errors.New("a subject is at most 4096 bytes")

var errWholeCost = errors.New("expected a whole number, since the policy has a window among its limits")

// Set is the policies of one file. It never changes, but for its counters.
type Set struct {
	byName map[string]*Policy
	source []byte
	digest string
}

// SetOf returns a set of one policy.
func SetOf(p *Policy) *Set { return &Set{byName: map[string]*Policy{p.Name: p}} }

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

	banRule   algorithms.Rule
	exempt    *patterns[struct{}]
	overrides *overrides
	anonymous *replacement // nil if they are the usual ones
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

// replacementFor returns nil for a subject that has the policy's own limits.
func (p *Policy) replacementFor(subject []byte, isAnonymous bool) (r *replacement, isExempt bool) {
	if _, isExempt := p.exempt.match(subject); isExempt {
		return nil, true
	}
	if isAnonymous && p.anonymous != nil {
		return p.anonymous, false
	}
	r, _ = p.overrides.match(subject)
	return r, false
}

// LimitsFor returns the limits that apply to a subject, or nil if it is exempt.
func (p *Policy) LimitsFor(subject []byte, isAnonymous bool) []Limit {
	r, isExempt := p.replacementFor(subject, isAnonymous)
	switch {
	case isExempt:
		return nil
	case r == nil:
		return p.Limits
	}
	limits := slices.Clone(p.Limits)
	for i := range limits {
		if replaced := r.of(&limits[i]); replaced != &limits[i] {
			limits[i] = *replaced
			limits[i].Scope = r.scope
		}
	}
	return limits
}

// Fill gives a request the layers that apply to a subject, which are none if it is exempt.
// It builds their keys in buf, and returns that for use with the next request.
func (p *Policy) Fill(r *limiter.Request, subject []byte, isAnonymous bool, cost algorithms.Amount, buf []byte) ([]byte, error) {
	r.Layers, r.HasBan, r.Replaces, r.IsShadow = r.Layers[:0], false, true, p.Shadow
	if len(subject) > limiter.MaxKeySize {
		return buf, ErrSubjectSize
	}
	replaced, isExempt := p.replacementFor(subject, isAnonymous)
	if isExempt {
		return buf, nil
	}
	tag, names := slot.Tag(slot.Of(subject)), p.keyNamesFor(isAnonymous)
	buf = buf[:0]
	for i := range p.Limits {
		rule, start := &replaced.of(&p.Limits[i]).Rule, len(buf)
		if !cost.IsWhole() && !rule.Algorithm.IsBucket() {
			return buf, limiter.Invalid("cost", []byte(cost.String()), errWholeCost)
		}
		buf = appendKey(buf, tag, names[i], subject)
		r.Add(buf[start:], rule, cost)
	}
	if p.Ban > 0 || r.ID != nil { // the ban's key names no limit, so it stays the same when those change
		start := len(buf)
		buf = appendKey(buf, tag, names[len(p.Limits)], subject)
		r.IDOwner = buf[start:]
	}
	if p.Ban > 0 {
		r.Add(r.IDOwner, &p.banRule, algorithms.Units(1))
		r.HasBan = true
	}
	return buf, nil
}
