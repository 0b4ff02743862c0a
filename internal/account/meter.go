package account

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/codec"
	"github.com/rlserver/rlserver/shards"
)

// maxClosed bounds a meter's closed periods. It has one, unless its rule has lately changed.
const maxClosed = 64

// Period is what a subject used of a limit in one window.
type Period struct {
	Start, End  algorithms.Micros
	Used, Limit int64
}

type keptPeriod struct {
	Period
	// keptUntil is the end of the window after it. No change of rule brings that forward, so
	// whoever exports once in each window misses nothing.
	keptUntil algorithms.Micros
}

// meter is the account of a durable calendar limit. Each charge is in exactly one of its periods,
// and no two of those have the same end. The limit's key only repeats the open one. One that is used again keeps its memory.
type meter struct {
	// last is the time of the latest change to the key.
	last   algorithms.Micros
	open   keptPeriod
	closed []keptPeriod // oldest first
	// plan is the one that the latest call named. Like isAnonymous, it is for finding the rule without a call.
	plan        []byte
	isAnonymous bool

	encoded []byte
}

// read takes an absent record too.
func (m *meter) read(entry *shards.Entry, value []byte) error {
	m.last, m.open, m.closed, m.plan = entry.State.Time, keptPeriod{}, m.closed[:0], m.plan[:0]
	if entry.Kind == 0 {
		return nil
	}
	in := codec.NewReader(value)
	readPeriod := func() (p keptPeriod) {
		p.Start = algorithms.Micros(in.Number()) * algorithms.Second
		p.End = p.Start + algorithms.Micros(in.Number())*algorithms.Second
		p.keptUntil = p.Start + algorithms.Micros(in.Number())*algorithms.Second
		p.Used, p.Limit = in.Number(), in.Number()
		return p
	}
	m.isAnonymous, m.plan = in.Flag(), append(m.plan, in.Text()...)
	for m.open = readPeriod(); in.More(); {
		m.closed = append(m.closed, readPeriod())
	}
	return in.Err()
}

// encode gives an entry that has expired, if there is nothing to keep.
func (m *meter) encode(entry *shards.Entry) []byte {
	*entry = shards.Entry{Kind: meterKind, State: algorithms.State{Time: m.last}, Weight: shards.Pinned}
	buf := codec.AppendText(codec.AppendFlag(m.encoded[:0], m.isAnonymous), m.plan)
	appendPeriod := func(p *keptPeriod) {
		for _, t := range [...]algorithms.Micros{p.Start, p.End - p.Start, max(0, p.keptUntil-p.Start)} {
			buf = codec.AppendNumber(buf, t/algorithms.Second)
		}
		buf = codec.AppendNumber(codec.AppendNumber(buf, p.Used), p.Limit)
		if p.Used > 0 {
			entry.Expires = max(entry.Expires, p.keptUntil, m.open.End)
		}
	}
	appendPeriod(&m.open)
	for i := range m.closed {
		appendPeriod(&m.closed[i])
	}
	m.encoded = buf
	return buf
}

// advance makes the open period the one that holds a time, and returns where the rule's window starts.
//
// If the rule changes, a period whose last charge is in the new window goes on to that window's end,
// as a key's count would. Any other ends early.
func (m *meter) advance(rule *algorithms.Rule, now algorithms.Micros) (windowStart algorithms.Micros) {
	now = max(now, m.open.Start, m.last)
	start, end := rule.Calendar.WindowAt(now)
	if m.open.Used > 0 && (now >= m.open.End || m.last < start) {
		if now < m.open.End {
			_, m.open.End = rule.Calendar.WindowAt(m.last)
		}
		m.keepOpenFor(rule)
		m.closed, m.open.Used = append(m.closed, m.open), 0
	}
	if m.open.Used == 0 {
		m.open = keptPeriod{Period: Period{Start: start}}
		if n := len(m.closed); n > 0 {
			m.open.Start = max(start, m.closed[n-1].End)
		}
	}
	m.dropOld(now)
	m.open.End, m.open.Limit = end, rule.Limit.Floor()
	return start
}

// observe is advance for a reader, who stores nothing. So it moves no period's end: a rule that holds
// only for a while could otherwise show a period as closed, that is later open again.
func (m *meter) observe(rule *algorithms.Rule, now algorithms.Micros) {
	if now >= m.open.End {
		m.advance(rule, now)
		return
	}
	m.open.Limit = rule.Limit.Floor()
	m.dropOld(max(now, m.last))
}

func (m *meter) dropOld(now algorithms.Micros) {
	m.closed = slices.DeleteFunc(m.closed, func(p keptPeriod) bool { return p.keptUntil <= now && p.End < m.open.Start })
	m.closed = m.closed[max(0, len(m.closed)-maxClosed):]
}

func (m *meter) keepOpenFor(rule *algorithms.Rule) {
	_, next := rule.Calendar.WindowAt(m.open.End)
	m.open.keptUntil = max(m.open.keptUntil, next)
}

// lead brings the meter up to a time, and makes its key's entry agree. A key that is newer is left as it
// is: the limit was not durable when that was charged.
func (m *meter) lead(entry *shards.Entry, rule *algorithms.Rule, now algorithms.Micros) (windowStart algorithms.Micros) {
	if entry.Kind != 0 && entry.State.Time > m.last {
		return m.advance(rule, max(now, entry.State.Time))
	}
	windowStart = m.advance(rule, now)
	if m.open.Used == 0 {
		*entry = shards.Entry{State: algorithms.State{Time: max(m.last, m.open.Start)}} // so that nothing is charged to a closed period
		return windowStart
	}
	entry.Kind, entry.State = shards.Kind(algorithms.Fixed), stateWith(rule, algorithms.Units(m.open.Used), m.last)
	entry.Expires = max(entry.Expires, m.open.End)
	return windowStart
}

// follow takes in what a decision has made of the entry that lead gave.
func (m *meter) follow(entry *shards.Entry, rule *algorithms.Rule, windowStart algorithms.Micros) {
	m.open.Used, m.last = 0, max(m.last, entry.State.Time)
	if entry.State.Time >= windowStart {
		m.open.Used = entry.State.Spent(algorithms.Fixed).Floor()
	}
	m.keepOpenFor(rule)
}

// refund is for one as of a time before the present window or the open period, of which the key knows nothing.
func (m *meter) refund(amount int64, at algorithms.Micros) {
	take := func(p *keptPeriod) {
		if p.Start <= at && at < p.End {
			p.Used = max(0, p.Used-amount)
		}
	}
	take(&m.open)
	for i := range m.closed {
		take(&m.closed[i])
	}
}

// reset empties what has not closed by a time, and reports whether there was anything. That
// also undoes a call whose AT was in the future.
func (m *meter) reset(now algorithms.Micros) bool {
	if now >= m.open.End || m.open.Used == 0 && m.last <= now {
		return false
	}
	m.open.Used = 0
	if m.last > now {
		m.last, m.open.Start = 0, 0
		m.closed = slices.DeleteFunc(m.closed, func(p keptPeriod) bool { return p.End > now })
	}
	return true
}

// stateWith returns the state in which an amount was spent at one time.
func stateWith(rule *algorithms.Rule, spent algorithms.Amount, at algorithms.Micros) (state algorithms.State) {
	algorithms.Decide(&state, rule, &algorithms.Call{Now: at, Cost: spent, Mode: algorithms.Force}, new(algorithms.Decision))
	return state
}
