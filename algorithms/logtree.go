package algorithms

import (
	"math/bits"
	"slices"
	"sort"
)

// maxLogEntries bounds a log's memory. Past it a spend merges with the
// newest entry, which then counts for longer: the error is on the strict side.
const maxLogEntries = 1_000_000

// logTree is a log of any length.
//
// Its amounts form a Fenwick tree. Running totals would answer the same
// questions, but a refund from the middle would have to rewrite O(n) of them.
// Here every operation is O(log n), amortised.
type logTree struct {
	entries []treeEntry
	head    int   // the entries before it are dropped, and await compaction
	total   int64 // of all entries, dropped ones included
	// Each entry that has changed since TrackChanges has a time from changedSince on, or
	// one that is in edited.
	changedSince Micros
	edited       []Micros
}

type treeEntry struct {
	time Micros
	// sum covers the amounts of the span(i) entries that end with this one.
	sum int64
}

func span(i int) int { return (i + 1) & -(i + 1) }

// Size implements Object.
func (l *logTree) Size() int { return 72 + 16*cap(l.entries) + 8*cap(l.edited) }

func (l *logTree) len() int { return len(l.entries) - l.head }

func (l *logTree) end() int { return len(l.entries) }

func (l *logTree) at(i int) (t Micros, amount int64) { return l.entries[i].time, l.amountAt(i) }

func (l *logTree) firstAfter(t Micros) int {
	live := l.entries[l.head:]
	if len(live) == 0 || live[0].time > t {
		return l.head
	}
	return l.head + sort.Search(len(live), func(i int) bool { return live[i].time > t })
}

// sumBefore returns the amounts of entries[:end].
func (l *logTree) sumBefore(end int) (sum int64) {
	for ; end > 0; end &= end - 1 {
		sum += l.entries[end-1].sum
	}
	return sum
}

func (l *logTree) sumFrom(start int) int64 { return l.total - l.sumBefore(start) }

// reaching returns the index of the entry at which the running total reaches sum.
func (l *logTree) reaching(sum int64) (i int) {
	for step := 1 << bits.Len(uint(len(l.entries))) >> 1; step > 0; step >>= 1 {
		if next := i + step; next <= len(l.entries) && l.entries[next-1].sum < sum {
			sum -= l.entries[next-1].sum
			i = next
		}
	}
	return i
}

func (l *logTree) timeOfLastAbove(count int64) Micros {
	return l.entries[l.reaching(l.total-count)].time
}

func (l *logTree) adjust(i int, delta int64, j *Journal) {
	if j != nil {
		at := i
		j.Note(func() { l.adjust(at, -delta, nil) })
	}
	l.total += delta
	l.noteChange(i)
	for ; i < len(l.entries); i += span(i) {
		l.entries[i].sum += delta
	}
}

// noteChange lists an entry on its own, unless to save all from there on is as cheap.
func (l *logTree) noteChange(i int) {
	switch t := l.entries[i].time; {
	case t >= l.changedSince:
	case 4*(len(l.edited)+1) >= len(l.entries)-i:
		l.changedSince = t
	case len(l.edited) == 0 || l.edited[len(l.edited)-1] != t:
		l.edited = append(l.edited, t)
	}
}

func (l *logTree) record(t Micros, amount int64, j *Journal) Object {
	if amount == 0 {
		return l
	}
	last := len(l.entries) - 1
	if l.len() > 0 && l.entries[last].time == t || l.len() >= maxLogEntries {
		if j != nil {
			at, was := last, l.entries[last].time
			j.Note(func() { l.entries[at].time = was })
		}
		l.changedSince = min(l.changedSince, l.entries[last].time)
		l.entries[last].time = t
	} else {
		if j != nil {
			j.Note(func() { l.entries = l.entries[:len(l.entries)-1] })
		}
		last++
		l.push(t)
	}
	l.adjust(last, amount, j)
	return l
}

// push adds an entry with an amount of 0.
func (l *logTree) push(t Micros) {
	i := len(l.entries)
	l.entries = append(l.entries, treeEntry{t, l.sumFrom(i + 1 - span(i))})
}

// amountAt returns the amount of one entry.
func (l *logTree) amountAt(i int) int64 {
	amount := l.entries[i].sum
	for child := 1; child < span(i); child <<= 1 {
		amount -= l.entries[i-child].sum
	}
	return amount
}

func (l *logTree) takeFrom(start int, n int64, j *Journal) (taken int64) {
	before := l.sumBefore(start)
	for taken < n && before < l.total {
		i := l.reaching(before + 1)
		amount := min(n-taken, l.sumBefore(i+1)-before)
		l.adjust(i, -amount, j)
		taken += amount
	}
	return taken
}

func (l *logTree) dropBefore(i int, j *Journal) {
	if j != nil {
		was := *l
		j.Note(func() { *l = was })
	}
	l.head = i
	if l.head > l.len() {
		if j != nil {
			l.entries = slices.Clone(l.entries) // the journal keeps the original
		}
		l.compact()
	}
}

// compact moves the live entries to the front, in time linear in their number.
func (l *logTree) compact() {
	l.total = l.sumFrom(l.head)
	for i := len(l.entries) - 1; i >= l.head; i-- { // from sums to plain amounts
		l.entries[i].sum = l.amountAt(i)
	}
	live := l.entries[l.head:]
	if cap(l.entries) > 64+8*len(live) {
		l.entries = slices.Clone(live)
	} else {
		l.entries = l.entries[:copy(l.entries, live)]
	}
	l.head = 0
	for i, entry := range l.entries { // and back
		if parent := i + span(i); parent < len(l.entries) {
			l.entries[parent].sum += entry.sum
		}
	}
}
