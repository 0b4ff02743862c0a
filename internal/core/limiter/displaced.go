package limiter

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/shards"
)

// A call's plan may bring a rule that forgets sooner than the subject's own. So that this frees nothing, a key
// that such a rule has changed says so in its note, and keeps there what the subject's own rule had counted.

// planMark begins such a note. The format is in docs/storage.md.
const planMark = "p"

// displacedCount is what a subject's own rule had counted at one time, and when that would be free.
type displacedCount struct {
	time, until algorithms.Micros
	spends      []algorithms.Spent
}

// readDisplaced reports false if the note has none, or it is free by now.
func readDisplaced(note string, now algorithms.Micros) (c displacedCount, ok bool) {
	if len(note) <= len(planMark) {
		return c, false
	}
	in := codec.NewReader([]byte(note[len(planMark):]))
	c.time, c.until = algorithms.Micros(in.Number()), algorithms.Micros(in.Number())
	for in.More() {
		c.spends = append(c.spends, algorithms.Spent{Time: c.time - algorithms.Micros(in.Number()), Amount: readAmount(&in)})
	}
	return c, in.Err() == nil && c.until > now
}

// noteOf returns the note for a state of the subject's own rule, which was displaced at a time.
func (e *evaluation) noteOf(state *algorithms.State, own *algorithms.Rule, displacedAt algorithms.Micros) string {
	_, until := e.look(state, own)
	if until <= e.now {
		return planMark
	}
	buf := codec.AppendNumber(codec.AppendNumber([]byte(planMark), displacedAt), until)
	for _, spent := range state.Summarize(own) {
		buf = appendAmount(codec.AppendNumber(buf, max(0, displacedAt-spent.Time)), spent.Amount)
	}
	return string(buf)
}

// displace comes before a key is carried over to the rule of a call's plan.
func (e *evaluation) displace(layer *Layer) {
	entry, held := &layer.Entry, AlgorithmOf(&layer.Entry)
	switch {
	case layer.Meter != nil || e.request.HasAt || entry.Replayed || !e.store.IsUpgraded():
	case entry.Note != "":
	case entry.Kind == 0:
		entry.Note = planMark
	case held == 0 || held == algorithms.Lease:
		layer.CarryOver()
		entry.Note = planMark
	case held == layer.OwnRule.Algorithm:
		entry.Note = e.noteOf(&entry.State, layer.OwnRule, entry.State.Time)
	default:
		entry.Note = e.noteOf(new(entry.State.Convert(held, layer.OwnRule)), layer.OwnRule, entry.State.Time)
	}
}

// restore comes after a key has been carried back. It takes the displaced count, if that is the greater.
func (e *evaluation) restore(layer *Layer) {
	entry := &layer.Entry
	count, ok := readDisplaced(entry.Note, e.now)
	entry.Note = ""
	if !ok || layer.isPlace() {
		return
	}
	restored := algorithms.StateAfter(layer.Rule, count.spends...)
	left, free := e.look(&entry.State, layer.Rule)
	if restoredLeft, restoredFree := e.look(&restored, layer.Rule); restoredLeft < left || restoredLeft == left && restoredFree > free {
		entry.State = restored
	}
}

// refundDisplaced gives back to a displaced count too, if that may have the charge.
func (e *evaluation) refundDisplaced(layer *Layer, amount algorithms.Amount, age algorithms.Micros) {
	count, ok := readDisplaced(layer.Entry.Note, e.now)
	if !ok || layer.OwnRule == nil || e.request.Settles && e.now-age > count.time {
		return
	}
	state := algorithms.StateAfter(layer.OwnRule, count.spends...)
	if !layer.OwnRule.Algorithm.IsBucket() {
		amount = algorithms.Units(amount.Floor())
	}
	algorithms.Decide(&state, layer.OwnRule, &algorithms.Call{Now: e.now, Mode: algorithms.Refund, Cost: amount, Age: age}, new(algorithms.Decision))
	layer.Entry.Note = e.noteOf(&state, layer.OwnRule, max(count.time, state.Time))
	layer.Entry.Expires, layer.Changed = e.now+algorithms.Micros(layer.ResetMs)*algorithms.Millisecond, true
}

// look returns what a state leaves of a rule's limit, and when all of that is free.
func (e *evaluation) look(state *algorithms.State, rule *algorithms.Rule) (remaining int64, free algorithms.Micros) {
	var d algorithms.Decision
	algorithms.Decide(state, rule, &algorithms.Call{Now: e.now, Peek: true}, &d)
	return d.Remaining, e.now + algorithms.Micros(d.ResetMs)*algorithms.Millisecond
}

// keepDisplaced makes a key that has changed last as long as the count in its note does.
func (e *evaluation) keepDisplaced(entry *shards.Entry) {
	if count, ok := readDisplaced(entry.Note, e.now); ok {
		entry.Expires, entry.Weight = max(entry.Expires, count.until), max(entry.Weight, shards.MaxWeight)
	} else {
		entry.Note = planMark
	}
}
