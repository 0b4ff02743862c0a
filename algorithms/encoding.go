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
		return new(ledger)
	case Lease:
		return newLeaseSet()
	}
	return nil
}

// AppendWhole implements Object. The longest log is too small to need cutting.
func (l *ledger) AppendWhole(buf []byte, _ *codec.Cutter) []byte { return l.appendSince(buf, 0) }

// editMark begins an edit. No time is so early.
const editMark = math.MinInt64

// AppendChanges implements Object. An older entry that has changed, as by a refund, is written
// without all those after it.
func (l *ledger) AppendChanges(buf []byte) ([]byte, bool) {
	for _, t := range l.edited {
		if i, ok := l.find(t); ok && t < l.changedSince {
			buf = codec.AppendNumber(codec.AppendNumber(codec.AppendNumber(buf, int64(editMark)), t), l.amountAt(i))
		}
	}
	return l.appendSince(buf, l.changedSince), true
}

func (l *ledger) find(t Micros) (i int, ok bool) {
	i = l.firstAfter(t - 1)
	return i, i < len(l.entries) && l.entries[i].time == t
}

// TrackChanges implements Object.
func (l *ledger) TrackChanges() { l.changedSince, l.edited = math.MaxInt64, nil }

// appendSince writes the oldest entry's time, then since, then the entries from
// that time on, each as its distance from the one before and its amount.
func (l *ledger) appendSince(buf []byte, since Micros) []byte {
	oldest := Micros(math.MaxInt64)
	if l.len() > 0 {
		oldest = l.entries[l.head].time
	}
	buf = codec.AppendNumber(codec.AppendNumber(buf, oldest), since)
	for i := l.firstAfter(since - 1); i < len(l.entries); i++ {
		buf = codec.AppendNumber(codec.AppendNumber(buf, l.entries[i].time-since), l.amountAt(i))
		since = l.entries[i].time
	}
	return buf
}

// Apply implements Object.
func (l *ledger) Apply(data []byte) error {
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
func (s *leaseSet) AppendWhole(buf []byte, cutter *codec.Cutter) []byte {
	for _, l := range s.byHolder { // unlike the tree, the map may change on the way
		var more bool
		buf, more = cutter.CutIfDue(l.appendTo(buf))
		if !more {
			break
		}
	}
	return buf
}

// AppendChanges implements Object. An end of 0 says that the holder has gone.
func (s *leaseSet) AppendChanges(buf []byte) ([]byte, bool) {
	holders, ok := s.changed.Names()
	for _, holder := range holders {
		buf = lease{s.byHolder[holder].end, holder}.appendTo(buf)
	}
	return buf, ok
}

func (l lease) appendTo(buf []byte) []byte {
	return codec.AppendNumber(codec.AppendText(buf, l.holder), l.end)
}

// TrackChanges implements Object.
func (s *leaseSet) TrackChanges() { s.changed.Restart() }

// Apply implements Object.
func (s *leaseSet) Apply(data []byte) error {
	r := codec.NewReader(data)
	for r.More() {
		s.setEnd(string(r.Text()), Micros(r.Number()), nil)
	}
	return r.Err()
}
