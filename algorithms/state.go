package algorithms

import "github.com/rlserver/rlserver/internal/base/codec"

// State is what a key holds between calls. The zero State has nothing spent.
// Its fields are exported so that it can be stored; only Decide gives them
// meaning.
type State struct {
	Time   Micros    // of the last change
	Words  [2]uint64 // all there is to a bucket, a counter or a fixed window
	Object Object    // a log or a set of leases
}

// Object is the part of a state that grows with use. Only this module
// implements it.
type Object interface {
	// Size estimates the bytes that the object occupies.
	Size() int

	// AppendWhole appends the object's encoding, in parts if the cutter is not nil.
	AppendWhole(buf []byte, cutter *codec.Cutter) []byte
	// AppendChanges appends the present value of what has changed since
	// TrackChanges. If it has lost track, it appends nothing and reports false.
	AppendChanges(buf []byte) ([]byte, bool)
	// TrackChanges forgets the changes so far, and keeps track from now on.
	TrackChanges()
	// Apply takes in a whole encoding, if the object is empty, or changes. Changes
	// that it already has do no harm, if all later ones follow.
	Apply(data []byte) error
}

// Spent returns what a state that the algorithm wrote had spent at its last change. Of a
// sliding window counter, that is both its windows' counts.
func (s *State) Spent(a Algorithm) Amount {
	switch a {
	case Token, Leaky:
		return nearestAmount(storedLevel(s))
	case SWC:
		return Units(min(int64(s.Words[0]+s.Words[1]), maxSpent))
	case Fixed:
		return Units(int64(s.Words[0]))
	case Log:
		log := logIn(s.Object)
		return Units(log.sumFrom(log.firstAfter(-1)))
	case Lease:
		return Units(leasesIn(s.Object).heldAt(s.Time))
	}
	return Amount{}
}

// Level returns what a bucket held at its last change, rounded up.
func (s *State) Level() Amount { return amountAbove(storedLevel(s)) }

// Convert returns the state that has spent under a rule what this one has under another
// algorithm, as if that had all been at its last change. Neither may be Lease.
func (s *State) Convert(from Algorithm, to *Rule) State {
	return StateAfter(to, Spent{s.Time, s.Spent(from)})
}

// Spent is an amount that was spent at one time.
type Spent struct {
	Time   Micros
	Amount Amount
}

// StateAfter returns the state that has spent some amounts in turn, under a rule that is not a Lease.
func StateAfter(rule *Rule, spends ...Spent) (s State) {
	for _, spent := range spends {
		if !rule.Algorithm.IsBucket() && !spent.Amount.IsWhole() {
			spent.Amount = Units(spent.Amount.Floor() + 1)
		}
		Decide(&s, rule, &Call{Now: spent.Time, Cost: spent.Amount, Mode: Force}, new(Decision))
	}
	return s
}

// summarySteps is how finely a summary divides the window of a long log.
const summarySteps = 10

// Summarize returns up to a dozen spends from which StateAfter makes the state again. A long log's come out a little later.
func (s *State) Summarize(rule *Rule) (spends []Spent) {
	switch {
	case rule.Algorithm == SWC:
		return []Spent{{max(0, s.Time-rule.Window), Units(int64(s.Words[1]))}, {s.Time, Units(int64(s.Words[0]))}}
	case rule.FromFirst:
		return []Spent{{Micros(s.Words[1]), s.Spent(Fixed)}}
	case rule.Algorithm != Log:
		return []Spent{{s.Time, s.Spent(rule.Algorithm)}}
	}
	log := logIn(s.Object)
	i, step := log.firstAfter(s.Time-rule.Window), Micros(1)
	if log.end()-i > summarySteps+2 {
		step = rule.Window / summarySteps
	}
	for i < log.end() {
		first, _ := log.at(i)
		last := min(s.Time, (first+step-1)/step*step)
		next := log.firstAfter(last)
		spends, i = append(spends, Spent{last, Units(log.sumFrom(i) - log.sumFrom(next))}), next
	}
	return spends
}

// Field is one named number of a state, for people to read.
type Field struct {
	Name  string
	Whole int64
	// Decimal replaces Whole, unless empty, for a number that can have a fraction.
	Decimal string
}

// Describe lists what a state that the algorithm wrote held at its last change.
func (s *State) Describe(a Algorithm) []Field {
	fields := []Field{{Name: "updated_at_ms", Whole: int64(s.Time / Millisecond)}}
	add := func(name string, value int64) { fields = append(fields, Field{Name: name, Whole: value}) }
	switch a {
	case Token, Leaky:
		fields = append(fields, Field{Name: "level", Decimal: s.Spent(a).String()})
	case SWC:
		add("current", int64(s.Words[0]))
		add("previous", int64(s.Words[1]))
	case Fixed:
		add("count", int64(s.Words[0]))
		add("window_start_ms", int64(s.Words[1])/int64(Millisecond))
	case Log:
		log := logIn(s.Object)
		add("count", s.Spent(a).whole)
		add("entries", int64(log.end()-log.firstAfter(-1)))
	case Lease:
		add("holders", s.Spent(a).whole)
	}
	return fields
}
