package compat

import (
	"bytes"
	"math"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// The byte after an element's name.
const (
	elementGone byte = iota
	elementPresent
	elementExpiring // a hash's field, with its expiry after its value
)

// NewObject returns an empty object for an entry of any kind, a limiter's too, or
// nil if that kind has none.
func NewObject(kind shards.Kind) algorithms.Object {
	switch kind {
	case txn.KindString:
		return new(longString)
	case txn.KindHash:
		return new(hash)
	case txn.KindSortedSet:
		return new(sortedSet)
	case txn.KindSet:
		return new(memberSet)
	case txn.KindList:
		return new(list)
	}
	return algorithms.NewObject(algorithms.Algorithm(kind))
}

// AppendWhole implements algorithms.Object: the bytes themselves.
func (l *longString) AppendWhole(buf []byte, _ *codec.Cutter) []byte { return append(buf, l.text...) }

// AppendChanges implements algorithms.Object. There never are any.
func (*longString) AppendChanges(buf []byte) ([]byte, bool) { return buf, true }

// TrackChanges implements algorithms.Object.
func (*longString) TrackChanges() {}

// Apply implements algorithms.Object.
func (l *longString) Apply(data []byte) error {
	if len(data) > 0 {
		l.text = bytes.Clone(data)
	}
	return nil
}

// AppendWhole implements algorithms.Object.
func (h *hash) AppendWhole(buf []byte, cutter *codec.Cutter) []byte {
	if h.large != nil {
		return h.large.appendWhole(buf, cutter, h.large.appendField)
	}
	for f := range h.packed.all() { // in one part, as packed fields move when the hash changes
		buf = appendFieldState(codec.AppendText(buf, f.name), f.value, f.expires)
	}
	return buf
}

// AppendChanges implements algorithms.Object.
func (h *hash) AppendChanges(buf []byte) ([]byte, bool) {
	if h.large == nil {
		return buf, false
	}
	return h.large.appendChanges(buf, h.large.appendField)
}

func (l *largeHash) appendField(buf []byte, e element[string]) []byte {
	return appendFieldState(buf, e.value, l.expiries.of([]byte(e.name)))
}

func appendFieldState[T string | []byte](buf []byte, value T, expires algorithms.Micros) []byte {
	if expires == shards.Never {
		return codec.AppendText(append(buf, elementPresent), value)
	}
	return codec.AppendNumber(codec.AppendText(append(buf, elementExpiring), value), expires)
}

// TrackChanges implements algorithms.Object.
func (h *hash) TrackChanges() {
	if h.large != nil {
		h.large.changed.Restart()
	}
}

// Apply implements algorithms.Object.
func (h *hash) Apply(data []byte) error {
	r := codec.NewReader(data)
	if h.large == nil && h.packed == nil && len(h.room) < len(data) && len(data) <= maxPackedValue {
		h.packed = make([]byte, 0, len(data))
	}
	for r.More() {
		switch name, state := r.Text(), r.Byte(); state {
		case elementGone:
			h.remove(name, nil)
		case elementPresent:
			h.set(name, r.Text(), nil)
		case elementExpiring:
			h.put(field{name, r.Text(), algorithms.Micros(r.Number()) & shards.Never}, nil)
		default:
			r.Fail()
		}
	}
	return r.Err()
}

// TrackChanges implements algorithms.Object, for a set and a sorted set.
func (d *dictionary[V]) TrackChanges() { d.changed.Restart() }

func appendMember(buf []byte, _ element[struct{}]) []byte { return append(buf, elementPresent) }

// AppendWhole implements algorithms.Object.
func (s *memberSet) AppendWhole(buf []byte, cutter *codec.Cutter) []byte {
	return s.appendWhole(buf, cutter, appendMember)
}

// AppendChanges implements algorithms.Object.
func (s *memberSet) AppendChanges(buf []byte) ([]byte, bool) {
	return s.appendChanges(buf, appendMember)
}

// Apply implements algorithms.Object.
func (s *memberSet) Apply(data []byte) error {
	r := codec.NewReader(data)
	for r.More() {
		name := r.Text()
		if r.Flag() {
			s.include(name, nil)
		} else {
			s.remove(name, nil)
		}
	}
	return r.Err()
}

func appendScore(buf []byte, e element[float64]) []byte {
	return codec.AppendWord(append(buf, elementPresent), math.Float64bits(e.value))
}

// AppendWhole implements algorithms.Object.
func (z *sortedSet) AppendWhole(buf []byte, cutter *codec.Cutter) []byte {
	return z.appendWhole(buf, cutter, appendScore)
}

// AppendChanges implements algorithms.Object.
func (z *sortedSet) AppendChanges(buf []byte) ([]byte, bool) {
	return z.appendChanges(buf, appendScore)
}

// Apply implements algorithms.Object.
func (z *sortedSet) Apply(data []byte) error {
	r := codec.NewReader(data)
	for r.More() {
		name := r.Text()
		if r.Flag() {
			z.set(name, math.Float64frombits(r.Word()), nil)
		} else {
			z.remove(name, nil)
		}
	}
	return r.Err()
}

// AppendWhole implements algorithms.Object.
func (l *list) AppendWhole(buf []byte, cutter *codec.Cutter) []byte {
	first, end := l.first, l.first+l.len()
	for from, more := first, true; more; buf, more = cutter.Cut(buf) {
		to := from
		for size := 0; to < end && !cutter.IsDue(size); to++ {
			size += 1 + len(l.atPosition(to))
		}
		buf, from = l.appendOutside(buf, first, to, first, from), to
		if to == end {
			break
		}
	}
	return buf
}

// AppendChanges implements algorithms.Object.
func (l *list) AppendChanges(buf []byte) ([]byte, bool) {
	if l.keptFrom >= l.keptTo {
		return buf, false
	}
	return l.appendOutside(buf, l.first, l.first+l.len(), l.keptFrom, l.keptTo), true
}

// appendOutside writes a list that spans the positions from first to end, less the
// elements in a range that the reader already has.
func (l *list) appendOutside(buf []byte, first, end, keptFrom, keptTo int) []byte {
	for _, n := range []int{first, end - first, keptFrom - first, keptTo - first} {
		buf = codec.AppendNumber(buf, n)
	}
	for p := first; p < keptFrom; p++ {
		buf = codec.AppendText(buf, l.atPosition(p))
	}
	for p := keptTo; p < end; p++ {
		buf = codec.AppendText(buf, l.atPosition(p))
	}
	return buf
}

// atPosition is empty for an element that has gone.
func (l *list) atPosition(p int) string {
	if i := p - l.first; i >= 0 && i < l.len() {
		return l.elements.At(i)
	}
	return ""
}

// TrackChanges implements algorithms.Object.
func (l *list) TrackChanges() { l.keptFrom, l.keptTo = l.first, l.first+l.len() }

// Apply implements algorithms.Object.
func (l *list) Apply(data []byte) error {
	r := codec.NewReader(data)
	first, length, from, to := int(r.Number()), int(r.Number()), int(r.Number()), int(r.Number())
	if from < 0 || from > to || to > length || length > maxElements {
		return codec.ErrMalformed
	}
	l.cover(first+from, first+to)
	front := make([]string, from)
	for i := range front {
		front[from-1-i] = string(r.Text())
	}
	for _, element := range front {
		l.add(head, element)
	}
	for range length - to {
		l.add(tail, string(r.Text()))
	}
	return r.Err()
}

// cover makes the list span exactly these positions. It lacks some only if it is
// newer than the changes being applied, and later ones then remove the filling.
func (l *list) cover(from, to int) {
	for l.len() > 0 && l.first < from {
		l.take(head)
	}
	for l.len() > 0 && l.first+l.len() > to {
		l.take(tail)
	}
	if l.len() == 0 {
		l.first, l.keptFrom, l.keptTo = from, 0, 0
	}
	for l.first > from {
		l.add(head, "")
	}
	for l.first+l.len() < to {
		l.add(tail, "")
	}
}
