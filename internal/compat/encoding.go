package compat

import (
	"bytes"
	"math"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/codec"
	"github.com/rlserver/rlserver/internal/txn"
	"github.com/rlserver/rlserver/shards"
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

// appendField writes a name, whether it is there, and if so its value.
func appendField[T string | []byte](buf []byte, name T, value []byte, isPresent bool) []byte {
	buf = codec.AppendFlag(codec.AppendText(buf, name), isPresent)
	if isPresent {
		buf = codec.AppendText(buf, value)
	}
	return buf
}

// AppendWhole implements algorithms.Object.
func (h *hash) AppendWhole(buf []byte, cutter *codec.Cutter) []byte {
	if h.large == nil {
		cutter = nil // packed fields move when the hash changes
	}
	for name, value := range h.all() {
		var more bool
		buf, more = cutter.CutIfDue(appendField(buf, name, value, true))
		if !more {
			break
		}
	}
	return buf
}

// AppendChanges implements algorithms.Object.
func (h *hash) AppendChanges(buf []byte) ([]byte, bool) {
	if h.large == nil {
		return buf, false
	}
	names, ok := h.large.changed.Names()
	for _, name := range names {
		value, isPresent := h.large.fields[name]
		buf = appendField(buf, name, value, isPresent)
	}
	return buf, ok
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
	if h.large == nil && h.packed == nil && len(data) <= maxPackedText {
		h.packed = make([]byte, 0, len(data))
	}
	for r.More() {
		name := r.Text()
		if r.Flag() {
			h.set(name, r.Text(), nil)
		} else {
			h.remove(name, nil)
		}
	}
	return r.Err()
}

// appendMember writes a name, whether it is there, and if so its score.
func appendMember(buf []byte, m member, isPresent bool) []byte {
	buf = codec.AppendFlag(codec.AppendText(buf, m.name), isPresent)
	if isPresent {
		buf = codec.AppendWord(buf, math.Float64bits(m.score))
	}
	return buf
}

// AppendWhole implements algorithms.Object.
func (z *sortedSet) AppendWhole(buf []byte, cutter *codec.Cutter) []byte {
	for name, score := range z.scores { // unlike the tree, the map may change on the way
		var more bool
		buf, more = cutter.CutIfDue(appendMember(buf, member{score, name}, true))
		if !more {
			break
		}
	}
	return buf
}

// AppendChanges implements algorithms.Object.
func (z *sortedSet) AppendChanges(buf []byte) ([]byte, bool) {
	names, ok := z.changed.Names()
	for _, name := range names {
		score, isPresent := z.scores[name]
		buf = appendMember(buf, member{score, name}, isPresent)
	}
	return buf, ok
}

// TrackChanges implements algorithms.Object.
func (z *sortedSet) TrackChanges() { z.changed.Restart() }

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
