package policy

import (
	"iter"
	"slices"
	"sync/atomic"
)

// Outcome is how a check ended.
type Outcome uint8

// The outcomes.
const (
	Allowed Outcome = iota
	Denied
	WouldDeny // allowed, only because the policy is a shadow
	Outcomes
)

// String returns the outcome as metrics name it.
func (o Outcome) String() string { return [...]string{"allowed", "denied", "would_deny"}[o] }

// Counters count the checks that one limit decided.
type Counters [Outcomes]atomic.Int64

// Counter returns the one for the checks that end in some way. Their cause is a limit's position, from 1,
// or 0 if no limit decided: the subject is exempt, banned or paused, or others are in its line.
func (p *Policy) Counter(cause int, outcome Outcome) *atomic.Int64 {
	i := len(p.Limits)
	if cause > 0 {
		i = cause - 1
	}
	return &p.counters[i][outcome]
}

// Counts yields each limit's name and counters, and then with no name those of the
// checks that no limit decided.
func (p *Policy) Counts() iter.Seq2[string, *Counters] {
	return func(yield func(string, *Counters) bool) {
		for i, limit := range append(slices.Clone(p.Limits), Limit{}) {
			if !yield(limit.Name, p.counters[i]) {
				return
			}
		}
	}
}

// Succeed takes over the counters of the set that this one replaces, wherever the
// names are the same. Call it before the set is used.
func (s *Set) Succeed(old *Set) {
	s.inheritSecretsEpoch(old)
	for name, p := range s.byName {
		if old.byName[name] == nil {
			continue
		}
		for limitName, counters := range old.byName[name].Counts() {
			if limitName == "" {
				p.counters[len(p.Limits)] = counters
			} else if i := indexOf(p.Limits, limitName); i >= 0 {
				p.counters[i] = counters
			}
		}
	}
}

func indexOf(limits []Limit, name string) int {
	return slices.IndexFunc(limits, func(l Limit) bool { return l.Name == name })
}
