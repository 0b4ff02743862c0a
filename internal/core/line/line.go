// Package line says whose turn it is, among calls that wait for the same limits.
//
// It has no clock, lock or I/O, and knows no limit: it is told the time, and asks each call's
// request whether that passes. The same times and events always give the same turns.
package line

import (
	"container/list"
	"iter"
	"math"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
)

const (
	// MaxCalls is the most that one line holds.
	MaxCalls = 100_000
	// Priorities are from 0, which goes first, up to this.
	Priorities = 10
	// CollectWithin is how long a call has to learn that its turn has come.
	CollectWithin = 2 * algorithms.Second
	// Never is the time of what will not happen.
	Never algorithms.Micros = math.MaxInt64
	// maxSteps bounds one Run, so that a long line delays nobody for long.
	maxSteps = 256
)

// Request is what a call does at the limits.
type Request interface {
	// Try spends if it can.
	Try() Verdict
	// Notice is told each state that Run brings the call into. For Uncollected, it gives back what it has spent.
	Notice(State)
}

// Verdict is the outcome of a try. With neither field set, the call can never pass.
type Verdict struct {
	HasPassed bool
	// RetryAt is when the call may pass. OwnLimit, unless empty, is the one of its OwnLimits that it waits for.
	RetryAt  algorithms.Micros
	OwnLimit string
}

// State is how far a call has come. Those after Admitted are out of the line.
type State uint8

// The states.
const (
	Waiting State = iota
	Admitted
	Expired
	Refused
	Uncollected
)

// Call is one that waits, or that has yet to learn of its turn.
type Call struct {
	// Name tells it from the others in its line.
	Name     string
	Priority int
	Share    string
	// Cost is what its turn takes from its share: its size, divided by its weight.
	Cost float64
	// OwnLimits name those that only some of the line's calls are under.
	OwnLimits []string
	Request   Request

	State    State
	JoinedAt algorithms.Micros

	deadline algorithms.Micros
	arrival  uint64
	// hasPaid says that it has had a turn, and was held back by a limit of its own.
	hasPaid        bool
	lane           *lane
	inLane, inLine *list.Element
	heapIndex
}

func (c *Call) before(other *Call) bool {
	return c.deadline < other.deadline || c.deadline == other.deadline && c.arrival < other.arrival
}

// Line is not safe for concurrent use. The zero value is empty.
type Line struct {
	calls     map[string]*Call
	deadlines heapOf[*Call]
	// waiting is in the order of arrival.
	waiting  list.List
	arrivals uint64
	levels   [Priorities]*level
	holds    holds

	nextTurn algorithms.Micros
}

// Find returns nil if the line has no call of that name.
func (l *Line) Find(name []byte) *Call { return l.calls[string(name)] }

// Calls returns them all, in no order.
func (l *Line) Calls() []*Call { return slices.Clone(l.deadlines) }

// Len counts the calls that are waiting.
func (l *Line) Len() int { return l.waiting.Len() }

// Oldest returns the call that has waited longest, or nil.
func (l *Line) Oldest() *Call {
	if l.waiting.Len() == 0 {
		return nil
	}
	return callIn(l.waiting.Front())
}

// Waiting yields the calls that are, in the order of their arrival.
func (l *Line) Waiting() iter.Seq[*Call] {
	return func(yield func(*Call) bool) {
		for e := l.waiting.Front(); e != nil && yield(callIn(e)); {
			e = e.Next()
		}
	}
}

func callIn(e *list.Element) *Call {
	c, _ := e.Value.(*Call)
	return c
}

// Join adds a call whose name is new, and reports false if the line is full.
func (l *Line) Join(c *Call, now, deadline algorithms.Micros) bool {
	if l.Len() >= MaxCalls {
		return false
	}
	if l.calls == nil {
		l.calls = map[string]*Call{}
	}
	if l.levels[c.Priority] == nil {
		l.levels[c.Priority] = &level{shares: map[string]*share{}}
	}
	l.arrivals++
	c.JoinedAt, c.deadline, c.arrival, c.inLine = now, deadline, l.arrivals, l.waiting.PushBack(c)
	l.calls[c.Name] = c
	l.deadlines.add(c)
	l.levels[c.Priority].add(c)
	return true
}

// SetDeadline changes how long a call waits. It keeps its place.
func (l *Line) SetDeadline(c *Call, deadline algorithms.Micros) {
	c.deadline = deadline
	l.deadlines.fix(c)
}

// Remove takes out a call that has left, or has collected its turn.
func (l *Line) Remove(c *Call) {
	if c.State == Waiting {
		l.endWait(c)
	}
	l.deadlines.remove(c)
	delete(l.calls, c.Name)
}

func (l *Line) endWait(c *Call) {
	l.waiting.Remove(c.inLine)
	c.lane.remove(c)
	c.lane, c.inLane, c.inLine = nil, nil, nil
}

// NoteRoom says that one of the calls' own limits may have room sooner than it said.
func (l *Line) NoteRoom(ownLimit string) { l.holds.release(l.holds.byLimit[ownLimit]) }

// NoteRoomInAll says so of them all.
func (l *Line) NoteRoomInAll() { l.holds.releaseUpTo(Never) }

// Front is what a call that is not in the line needs to know of it.
type Front struct {
	// Priority is the best of the calls that wait for a turn, or else Priorities.
	Priority int
	// NextTurn is when the first of those may pass.
	NextTurn algorithms.Micros
}

// Front is as of the last Run.
func (l *Line) Front() Front {
	f := Front{Priority: Priorities}
	if first := l.first(); first != nil {
		f.Priority, f.NextTurn = first.Priority, l.nextTurn
	}
	return f
}

// Blocks returns until when a new call must stand back, which is not after now if it need not.
func (f Front) Blocks(priority int, now algorithms.Micros) (until algorithms.Micros) {
	if f.Priority <= priority {
		return max(f.NextTurn, now+1)
	}
	return 0
}

// Blocks also sees the calls that wait for the new one's own limits.
func (l *Line) Blocks(priority int, ownLimits []string, now algorithms.Micros) (until algorithms.Micros) {
	until = l.Front().Blocks(priority, now)
	if h := l.holds.over(priority, ownLimits); h != nil {
		until = max(until, h.until, now+1)
	}
	return until
}

// first returns the call whose turn it is, or nil.
func (l *Line) first() *Call {
	for _, level := range &l.levels {
		if level != nil && len(level.ready) > 0 {
			return level.ready[0].head
		}
	}
	return nil
}

// Run gives turns while calls pass, and returns when it must be called again. It must be after any other change too.
func (l *Line) Run(now algorithms.Micros) (due algorithms.Micros) {
	for range maxSteps {
		l.holds.releaseUpTo(now)
		if len(l.deadlines) > 0 && l.deadlines[0].deadline <= now {
			l.expire(l.deadlines[0])
			continue
		}
		l.nextTurn = 0
		if first := l.first(); first == nil || !l.giveTurn(first, now) {
			return l.due(now)
		}
	}
	l.nextTurn = now
	return now
}

func (l *Line) due(now algorithms.Micros) algorithms.Micros {
	due := Never
	if l.nextTurn > now {
		due = l.nextTurn
	}
	if len(l.deadlines) > 0 {
		due = min(due, l.deadlines[0].deadline)
	}
	if len(l.holds.ends) > 0 {
		due = min(due, l.holds.ends[0].until)
	}
	return due
}

func (l *Line) expire(c *Call) {
	if c.State == Waiting {
		l.end(c, Expired)
	} else {
		l.Cancel(c)
	}
}

// Cancel takes out a call that has been admitted, and will not learn of it.
func (l *Line) Cancel(c *Call) {
	l.end(c, Uncollected)
	for _, limit := range c.OwnLimits {
		l.NoteRoom(limit)
	}
}

func (l *Line) end(c *Call, state State) {
	l.Remove(c)
	c.State = state
	c.Request.Notice(state)
}

// giveTurn reports false if the call has to wait, and all others behind it.
func (l *Line) giveTurn(c *Call, now algorithms.Micros) bool {
	if h := l.holds.over(c.Priority, c.OwnLimits); h != nil {
		h.take(c.lane)
		return true
	}
	share := c.lane.share
	share.beginTurn()
	switch v := c.Request.Try(); {
	case v.HasPassed:
		share.pay()
		l.endWait(c)
		c.State = Admitted
		l.SetDeadline(c, now+CollectWithin)
		c.Request.Notice(Admitted)
	case v.RetryAt == 0:
		l.end(c, Refused)
	case v.OwnLimit != "":
		share.pay()
		c.hasPaid = true
		l.holds.on(v.OwnLimit, c.Priority, max(v.RetryAt, now+1)).take(c.lane)
	default:
		l.nextTurn = max(v.RetryAt, now+1)
		return false
	}
	return true
}
