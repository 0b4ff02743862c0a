package limiter

import (
	"cmp"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/shards"
)

// Under a policy with plans, calls bring different rules to one key. A rule that forgets sooner than the last one
// would free what was spent under that. So the key keeps such a count in its note, until it would have been free,
// and gives it back to the next rule that remembers for as long.

// maxDisplaced bounds the counts in a note. Past it, the one that is free first goes.
const maxDisplaced = 4

// displacedCount is what a key had spent, as of its last change, and when that would have been free.
type displacedCount struct {
	spent       algorithms.Amount
	time, until algorithms.Micros
}

// keyNote is a key's note. Its format is in docs/storage.md.
type keyNote struct {
	// until is when the key's own state is free.
	until  algorithms.Micros
	counts []displacedCount
}

// readNote leaves out the counts that are free by now.
func readNote(entry *shards.Entry, now algorithms.Micros) keyNote {
	if entry.Note == "" {
		return keyNote{until: entry.Expires}
	}
	in := codec.NewReader([]byte(entry.Note))
	note := keyNote{until: algorithms.Micros(in.Number())}
	for in.More() {
		c := displacedCount{readAmount(&in), algorithms.Micros(in.Number()), algorithms.Micros(in.Number())}
		if c.until > now {
			note.counts = append(note.counts, c)
		}
	}
	return note
}

func (n *keyNote) encode() string {
	if len(n.counts) == 0 {
		return ""
	}
	slices.SortFunc(n.counts, func(a, b displacedCount) int { return cmp.Compare(b.until, a.until) })
	buf := codec.AppendNumber(nil, n.until)
	for _, c := range n.counts[:min(len(n.counts), maxDisplaced)] {
		buf = codec.AppendNumber(codec.AppendNumber(appendAmount(buf, c.spent), c.time), c.until)
	}
	return string(buf)
}

func (e *evaluation) mayDisplace(layer *Layer) bool {
	held := AlgorithmOf(&layer.Entry)
	isCount := held != 0 && held != algorithms.Lease && !layer.isPlace()
	isBan := e.request.HasBan() && layer == &e.request.Layers[len(e.request.Layers)-1]
	return isCount && !isBan && !layer.Entry.Replayed && !e.request.HasAt && e.store.IsUpgraded()
}

// switchRule carries a key over to its layer's rule. It sets aside what that would forget, and takes back what it would not.
func (e *evaluation) switchRule(layer *Layer) {
	entry := &layer.Entry
	note, held, before := readNote(entry, e.now), AlgorithmOf(entry), entry.State
	layer.CarryOver()
	remaining, free := e.look(&entry.State, layer.Rule)
	if entry.Note == "" && !isSooner(free, note.until) {
		return
	}
	note.counts = slices.DeleteFunc(note.counts, func(c displacedCount) bool {
		restored := algorithms.StateAfter(c.spent, c.time, layer.Rule)
		left, until := e.look(&restored, layer.Rule)
		if isSooner(until, c.until) {
			return false
		}
		if left < remaining || left == remaining && until > free {
			entry.State, remaining, free = restored, left, until
		}
		return true
	})
	if isSooner(free, note.until) {
		note.counts = append(note.counts, displacedCount{before.Spent(held), before.Time, note.until})
	}
	entry.Note = note.encode()
}

// look returns what a state leaves of a rule's limit, and when all of that is free.
func (e *evaluation) look(state *algorithms.State, rule *algorithms.Rule) (remaining int64, free algorithms.Micros) {
	var d algorithms.Decision
	e.lookCall.Now, e.lookCall.Peek, e.lookCall.Windows = e.now, true, e.call.Windows
	algorithms.Decide(state, rule, &e.lookCall, &d)
	return d.Remaining, e.now + algorithms.Micros(d.ResetMs)*algorithms.Millisecond
}

// isSooner allows for times that were rounded up to whole milliseconds from different moments.
func isSooner(a, b algorithms.Micros) bool { return a+algorithms.Millisecond <= b }

// keepDisplaced makes a key that has changed last as long as its note's counts do.
func (e *evaluation) keepDisplaced(layer *Layer) {
	entry := &layer.Entry
	note := readNote(entry, e.now)
	note.until = e.now + algorithms.Micros(layer.ResetMs)*algorithms.Millisecond
	for _, c := range note.counts {
		entry.Expires, entry.Weight = max(entry.Expires, c.until), max(entry.Weight, shards.MaxWeight)
	}
	entry.Note = note.encode()
}
