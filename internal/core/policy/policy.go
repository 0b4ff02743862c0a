// Package policy is limits with names, which come from a file and not with each
// call. A policy fills in a request, and the limiter decides it like any other.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

// ErrUnknown reports a name that no policy has.
var ErrUnknown = fault.New(fault.NotFound, "unknown policy")

// ErrSubjectSize refuses a subject that is too long to be part of a key.
var ErrSubjectSize = fault.New(fault.Invalid, "a subject is at most 4096 bytes")

// CallError refuses a call that does not fit its policy.
type CallError string

func (e CallError) Error() string { return string(e) }

// Kind is for package fault.
func (CallError) Kind() fault.Kind { return fault.Invalid }

// Unknown returns the error for a name that the policy does not have, such as a plan's.
func (p *Policy) Unknown(what string, name []byte, known []string) error {
	const maxListed = 20
	has := "none"
	if len(known) > 0 {
		has = strings.Join(known[:min(len(known), maxListed)], ", ")
	}
	if len(known) > maxListed {
		has += " and more"
	}
	return CallError(fmt.Sprintf("unknown %s %s: the policy %s has %s", what, usertext.Quote(name), usertext.Quote([]byte(p.Name)), has))
}

// Set is the policies of one file. It never changes, but for its counters.
type Set struct {
	byName  map[string]*Policy
	retired map[string]*Policy
	// names has each policy's, by its stored name.
	names    map[string]string
	source   []byte
	digest   string
	warnings []string

	secret       []*Policy
	secretsEpoch uint64
}

// SetOf returns a set of one policy.
func SetOf(p *Policy) *Set { return &Set{byName: map[string]*Policy{p.Name: p}} }

// Find returns the policy with this name, or an error that wraps ErrUnknown.
func (s *Set) Find(name []byte) (*Policy, error) {
	if p := s.byName[string(name)]; p != nil {
		return p, nil
	}
	hint := "RL.POLICIES lists them"
	if s.retired[string(name)] != nil {
		hint = "it is retired"
	} else if len(s.byName) == 0 {
		hint = "there are none; give the server --policies FILE"
	} else if present := s.names[string(name)]; present != "" {
		hint = "it has been renamed " + usertext.Quote([]byte(present))
	}
	return nil, fmt.Errorf("%w %s: %s", ErrUnknown, usertext.Quote(name), hint)
}

// FindStored is Find for what may be done under a retired policy too.
func (s *Set) FindStored(name []byte) (*Policy, error) {
	if p := s.retired[string(name)]; p != nil {
		return p, nil
	}
	return s.Find(name)
}

// All returns the policies that are not retired, in the order of their names.
func (s *Set) All() []*Policy { return inOrder(s.byName) }

// WithRetired returns those too, after the others.
func (s *Set) WithRetired() []*Policy { return append(s.All(), inOrder(s.retired)...) }

func inOrder(byName map[string]*Policy) []*Policy {
	return slices.SortedFunc(maps.Values(byName), func(a, b *Policy) int { return strings.Compare(a.Name, b.Name) })
}

// Policy is limits that are spent together, and whom they apply to.
type Policy struct {
	Name string
	// StoredAs is the name in its keys and records, and NameHash the xxHash64 of that.
	StoredAs string
	NameHash uint64
	Limits   []Limit
	// What is retired takes no call. It is kept so that its usage can be exported.
	IsRetired     bool
	RetiredLimits []Limit
	// Bans, unless empty, are how long each denial in turn shuts a subject out. The last repeats.
	Bans []algorithms.Micros
	// Shadow says to count denials, and not to enforce them.
	Shadow bool
	// CheckMayReset lets whoever may check a subject reset it too, as after a good login.
	CheckMayReset bool
	// SubjectHeader, unless empty, is where forward auth finds the subject. It is as the file spells it.
	SubjectHeader, CanonicalSubjectHeader string
	// VisitorsNameThemselves says that there is such a header, and that it is neither the site's name nor an address.
	VisitorsNameThemselves bool
	// AddressHeader, unless empty, is where it finds a visitor's address. It is in canonical form.
	AddressHeader string
	// IsSecret says that its subjects are credentials, of which only fingerprints are kept.
	IsSecret, saysIfSecret bool

	// Units and Pers are those that its limits have, each once.
	Units, Pers []string
	// HasDurable, HasMetered and HasConcurrent say that some limit is so.
	HasDurable, HasMetered, HasConcurrent bool

	ban         *limiter.Ban
	exempt      *patterns[struct{}]
	plans       *plans
	formerPlans map[string]string // each has the name of the plan that it now stands for
	overrides   *overrides
	anonymous   *Replacement // nil if they are the usual ones
	costs       []routeCost

	// keyName begins the text of its keys, and addressMark comes before the subject in those of an address.
	keyName     []byte
	addressMark byte
	// counters has those of each limit, and then of the ban.
	counters []*Counters

	// isHeaderNull keeps addresses apart under subject_header: null, as they are in stored keys.
	isHeaderNull bool
}

// Limit is one of a policy's.
type Limit struct {
	Name string
	// Text is the rule as it was written.
	Text string
	Rule algorithms.Rule
	// Scope says where the rule is from, if it replaces the policy's own: see Replacement.
	Scope string
	Traits

	// id is the name, in a form that is quick to compare.
	id unique.Handle[string]
	// keyName is its part of a key's text, and keyStart all of that text up to there.
	keyName, keyStart []byte
}

// Traits are what a limit keeps when its rule is replaced.
type Traits struct {
	// Unit, unless empty, is what the limit is charged in place of the cost.
	Unit string
	// Per, unless empty, names the value for each of which it is counted.
	Per       string
	IsDurable bool
	// StoredAs, unless empty, takes the place of the name in its keys and records.
	StoredAs  string
	IsRetired bool
}

// StoredName returns the name in the limit's keys and records.
func (l *Limit) StoredName() string { return cmp.Or(l.StoredAs, l.Name) }

// IsConcurrent reports whether the limit caps the calls in flight.
func (l *Limit) IsConcurrent() bool { return l.Rule.Algorithm == algorithms.Lease }

// IsMetered reports whether the limit's usage is kept for export.
func (l *Limit) IsMetered() bool { return l.IsDurable && l.Rule.Calendar.Period != 0 }

var (
	errConcurrentRule = errors.New("a concurrent limit can replace only a concurrent one, and be replaced only by one")
	errMeteredRule    = errors.New("the limit is durable and has a calendar window, so a rule that replaces it needs one too, or its usage could not be exported")
)

// Admits returns nil if the rule may replace the limit's.
func (l *Limit) Admits(rule *algorithms.Rule) error {
	switch {
	case l.IsConcurrent() != (rule.Algorithm == algorithms.Lease):
		return errConcurrentRule
	case l.IsMetered() && rule.Calendar.Period == 0:
		return errMeteredRule
	}
	return nil
}

// LimitNamed returns a limit's index, or an error that lists those there are.
func (p *Policy) LimitNamed(name string) (int, error) {
	i := indexOf(p.Limits, name)
	if i < 0 {
		return i, p.Unknown("limit", []byte(name), p.limitNames())
	}
	return i, nil
}

// LimitStoredAs returns a limit by its stored name, even one that is retired, or nil.
func (p *Policy) LimitStoredAs(name string) *Limit {
	return p.findLimit(func(l Limit) bool { return l.StoredName() == name })
}

// FindLimit returns a limit, even one that is retired, or an error that lists those there are.
func (p *Policy) FindLimit(name string) (*Limit, error) {
	if l := p.findLimit(func(l Limit) bool { return l.Name == name }); l != nil {
		return l, nil
	}
	return nil, p.Unknown("limit", []byte(name), p.limitNames())
}

func (p *Policy) findLimit(isWanted func(Limit) bool) *Limit {
	for _, limits := range [...][]Limit{p.Limits, p.RetiredLimits} {
		if i := slices.IndexFunc(limits, isWanted); i >= 0 {
			return &limits[i]
		}
	}
	return nil
}

func (p *Policy) limitNames() (names []string) {
	for i := range p.Limits {
		names = append(names, p.Limits[i].Name)
	}
	return names
}

// IsSimple reports whether the policy has no plans, and every limit is just a rule for the cost.
func (p *Policy) IsSimple() bool {
	return p.Units == nil && p.Pers == nil && !p.HasDurable && !p.HasConcurrent && !p.HasPlans()
}

// FirstBan returns 0 if the policy has none.
func (p *Policy) FirstBan() algorithms.Micros {
	if len(p.Bans) == 0 {
		return 0
	}
	return p.Bans[0]
}
