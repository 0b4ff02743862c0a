package algorithms

import (
	"math"

	"github.com/rlserver/rlserver/internal/base/codec"
)

// NewObject returns an empty object of the kind that the algorithm keeps, or nil
// if it keeps none.
func NewObject(a Algorithm) Object {
	switch a {
	case Log:
		return new(logTree)
	case Lease:
		return newLeaseTree()
	}
	return nil
}

// AppendWhole implements Object. The longest log is too small to need cutting.
func (l *logTree) AppendWhole(buf []byte, _ *codec.Cutter) []byte { return appendLog(buf, l, 0) }

// editMark begins an edit. No time is so early.
const editMark = math.MinInt64

// AppendChanges implements Object. An older entry that has changed, as by a refund, is written
// without all those after it.
func (l *logTree) AppendChanges(buf []byte) ([]byte, bool) {
	for _, t := range l.edited {
		if i, ok := l.find(t); ok && t < l.changedSince {
			buf = codec.AppendNumber(codec.AppendNumber(codec.AppendNumber(buf, int64(editMark)), t), l.amountAt(i))
		}
	}
	return appendLog(buf, l, l.changedSince), true
}

func (l *logTree) find(t Micros) (i int, ok bool) {
	i = l.firstAfter(t - 1)
	return i, i < len(l.entries) && l.entries[i].time == t
}

// TrackChanges implements Object.
func (l *logTree) TrackChanges() { l.changedSince, l.edited = math.MaxInt64, nil }

// appendLog writes the oldest entry's time, then since, then the entries from
// that time on, each as its distance from the one before and its amount.
func appendLog(buf []byte, l logEntries, since Micros) []byte {
	oldest := Micros(math.MaxInt64)
	if first := l.firstAfter(-1); first < l.end() {
		oldest, _ = l.at(first)
	}
	buf = codec.AppendNumber(codec.AppendNumber(buf, oldest), since)
	for i := l.firstAfter(since - 1); i < l.end(); i++ {
		t, amount := l.at(i)
		buf = codec.AppendNumber(codec.AppendNumber(buf, t-since), amount)
		since = t
	}
	return buf
}

// Apply implements Object.
func (l *logTree) Apply(data []byte) error {
	r := codec.NewReader(data)
	oldest := Micros(r.Number())
	for ; oldest == editMark; oldest = Micros(r.Number()) {
		t, amount := Micros(r.Number()), r.Number()
		if i, ok := l.find(t); ok {
			l.adjust(i, amount-l.amountAt(i), nil)
		}
	}
	t := Micros(r.Number())
	l.changedSince = min(l.changedSince, t)
	l.entries = l.entries[:l.firstAfter(t-1)]
	l.total = l.sumBefore(len(l.entries))
	for r.More() {
		t += Micros(r.Number())
		l.push(t)
		l.adjust(len(l.entries)-1, r.Number(), nil)
	}
	l.dropBefore(l.firstAfter(oldest-1), nil)
	return r.Err()
}

// AppendWhole implements Object: each holder, and the end of its lease.
func (s *leaseTree) AppendWhole(buf []byte, cutter *codec.Cutter) []byte {
	for _, l := range s.byHolder { // unlike the tree, the map may change on the way
		var more bool
		buf, more = cutter.CutIfDue(appendLease(buf, l.holder, l.end))
		if !more {
			break
		}
	}
	return buf
}

// AppendChanges implements Object. An end of 0 says that the holder has gone.
func (s *leaseTree) AppendChanges(buf []byte) ([]byte, bool) {
	holders, ok := s.changed.Names()
	for _, holder := range holders {
		buf = appendLease(buf, holder, s.byHolder[holder].end)
	}
	return buf, ok
}

func appendLease[T string | []byte](buf []byte, holder T, end Micros) []byte {
	return codec.AppendNumber(codec.AppendText(buf, holder), end)
}

// TrackChanges implements Object.
func (s *leaseTree) TrackChanges() { s.changed.Restart() }

// Apply implements Object.
func (s *leaseTree) Apply(data []byte) error {
	r := codec.NewReader(data)
	for r.More() {
		s.setEnd(string(r.Text()), Micros(r.Number()), nil)
	}
	return r.Err()
}
