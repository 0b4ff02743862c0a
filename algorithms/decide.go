package algorithms

// Algorithm names a way of limiting.
type Algorithm uint8

// The algorithms. The zero value is none of them.
const (
	Token Algorithm = iota + 1 // token bucket
	Leaky                      // leaky bucket, as a queue
	SWC                        // sliding window counter
	Log                        // sliding window log
	Fixed                      // fixed window
	Lease                      // a cap on concurrent holders
)

var algorithmNames = [...]string{Token: "token", Leaky: "leaky", SWC: "swc", Log: "log", Fixed: "fixed", Lease: "lease"}

// String returns the algorithm's name in lower case.
func (a Algorithm) String() string {
	if a == 0 || int(a) >= len(algorithmNames) {
		return "unknown"
	}
	return algorithmNames[a]
}

// IsBucket reports whether the algorithm takes a rate rather than a window.
func (a Algorithm) IsBucket() bool { return a == Token || a == Leaky }

// HasObject reports whether the algorithm's state grows with use.
func (a Algorithm) HasObject() bool { return a == Log || a == Lease }

// Rule is a limit. It travels with each call, and may differ between calls on
// one state.
type Rule struct {
	Algorithm Algorithm
	Limit     Amount   // a bucket's capacity; a whole number elsewhere
	Rate      Rate     // buckets only
	Window    Micros   // the window's length, or a lease's
	FromFirst bool     // Fixed only: a window starts at its first spend
	Calendar  Calendar // Fixed only: replaces Window unless it is zero
}

// CountsLike reports whether two rules differ in nothing but their limits.
func (r *Rule) CountsLike(other *Rule) bool {
	return r.Algorithm == other.Algorithm && r.Rate == other.Rate && r.Window == other.Window &&
		r.FromFirst == other.FromFirst && r.Calendar == other.Calendar
}

// Mode says what a call does with its cost.
type Mode uint8

// The modes. A Lease knows only Spend and Release.
const (
	Spend   Mode = iota // take the cost if it fits
	Reserve             // buckets only: take it if the wait is at most Call.MaxWait
	Force               // take it, into debt if need be
	Refund              // give back what a call took Call.Age ago
	UpTo                // take as many whole units as fit, up to the cost
	Release             // give up Call.Holder's place
	AtLeast             // raise what is spent to the cost, if it is less
)

// Call is one request against a rule.
type Call struct {
	Now     Micros // since the Unix epoch, not negative
	Cost    Amount // a whole number, except on buckets
	Mode    Mode
	Peek    bool // answer, but change nothing
	MaxWait Micros
	Age     Micros
	Holder  []byte
	// Journal, unless nil, is told how to undo what the call does to the state's
	// Object. The caller can undo the rest by keeping a copy of the State.
	Journal *Journal
	// Windows, unless nil, spares working out a calendar's window on every call.
	Windows *Windows
	// Uncounted is set by a Force: the part of its cost that was past the most debt.
	Uncounted Amount
}

// requested is the amount that the call asks for when free whole units are left.
// UpTo asks for one even if there is none, so that it is told the wait for one.
func (c *Call) requested(free int64) Amount {
	if c.Mode == UpTo {
		return Units(max(1, min(free, c.Cost.whole)))
	}
	return c.Cost
}

// granted is Decision.Granted for a call that was given what it requested.
func (c *Call) granted(requested Amount) int64 {
	if c.Mode == UpTo {
		return requested.whole
	}
	return 1
}

// Never is the wait of a call that no amount of time lets through.
const Never = -1

// Decision is the answer to a call.
type Decision struct {
	// Granted is 0 if the call was denied. Otherwise it is 1, or under UpTo
	// the number of units taken.
	Granted int64
	// Limit is the rule's limit, rounded down.
	Limit int64
	// Remaining is the whole units that could be spent after this call.
	Remaining int64
	// WaitMs is, if denied, the fewest ms after which the same call passes, or
	// Never. If allowed, it is how long to hold before acting.
	WaitMs int64
	// ResetMs is the fewest ms until the whole limit is free. From then on the
	// state decides like the zero State, and can be dropped.
	ResetMs int64
	// Changed reports whether the call changed the state.
	Changed bool
}

// Decide answers a call in d, and updates the state if d says Changed. The state
// is the zero State, or one that only this algorithm has changed.
//
// It works through pointers because copying these structs would take longer
// than the arithmetic does.
func Decide(state *State, rule *Rule, call *Call, d *Decision) {
	now := max(call.Now, state.Time) // a key's time never runs backward
	*d, call.Uncounted = Decision{Limit: rule.Limit.whole}, Amount{}
	switch rule.Algorithm {
	case Token, Leaky:
		decideBucket(state, rule, call, now, d)
	case SWC:
		w := openCounter(state, rule, now)
		decideWindow(w, w.used(), state, call, d)
	case Log:
		w := openLog(state, rule, now)
		decideWindow(w, w.count, state, call, d)
	case Fixed:
		w := openFixed(state, rule, now, call.Windows)
		decideWindow(w, w.count, state, call, d)
	case Lease:
		decideLease(state, rule, call, now, d)
	default:
		panic("algorithms: the rule names no algorithm")
	}
	if d.Changed {
		state.Time = now
	}
}
