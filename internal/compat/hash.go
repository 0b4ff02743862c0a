package compat

import (
	"bytes"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/codec"
	"github.com/rlserver/rlserver/internal/txn"
	"github.com/rlserver/rlserver/shards"
)

// A hash stays packed up to these sizes.
const (
	maxPackedFields = 128
	maxPackedText   = math.MaxUint8
)

// hash begins packed: names and values in turn, each after a byte for its length.
// Limiters keep millions of tiny hashes, and that leaves the collector nothing to
// follow. It also keeps the fields in order, as Redis does for small hashes.
type hash struct {
	packed []byte
	large  *largeHash // replaces packed, for good
}

type largeHash struct {
	fields      map[string][]byte
	peak, bytes int // a map never shrinks below its peak
	changed     codec.Changed
}

// Size implements algorithms.Object.
func (h *hash) Size() int {
	if h.large != nil {
		return 96 + 64*h.large.peak + h.large.bytes
	}
	return 32 + cap(h.packed)
}

func (*hash) kind() shards.Kind { return txn.KindHash }

func (h *hash) len() (n int) {
	if h.large != nil {
		return len(h.large.fields)
	}
	for at := 0; at < len(h.packed); n++ {
		_, _, at = h.fieldAt(at)
	}
	return n
}

func (h *hash) fieldAt(at int) (name, value []byte, next int) {
	valueAt := at + 1 + int(h.packed[at])
	next = valueAt + 1 + int(h.packed[valueAt])
	return h.packed[at+1 : valueAt], h.packed[valueAt+1 : next], next
}

// locate returns where a packed field lies, or an empty range at the end.
func (h *hash) locate(name []byte) (start, end int) {
	for ; start < len(h.packed); start = end {
		var found []byte
		found, _, end = h.fieldAt(start)
		if bytes.Equal(found, name) {
			break
		}
	}
	return start, end
}

// get returns a value that lasts until the hash changes.
func (h *hash) get(name []byte) (value []byte, ok bool) {
	if h.large != nil {
		value, ok = h.large.fields[string(name)]
	} else if start, end := h.locate(name); start < end {
		_, value, _ = h.fieldAt(start)
		ok = true
	}
	return value, ok
}

func (h *hash) has(name []byte) bool {
	_, ok := h.get(name)
	return ok
}

func (h *hash) all() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if h.large != nil {
			for name, value := range h.large.fields {
				if !yield([]byte(name), value) {
					return
				}
			}
		}
		for at := 0; at < len(h.packed); {
			var name, value []byte
			name, value, at = h.fieldAt(at)
			if !yield(name, value) {
				return
			}
		}
	}
}

func (h *hash) set(name, value []byte, j *algorithms.Journal) {
	if h.large == nil {
		start, end := h.locate(name)
		if len(name) <= maxPackedText && len(value) <= maxPackedText && (start < end || h.len() < maxPackedFields) {
			var scratch [64]byte
			field := append(append(scratch[:0], byte(len(name))), name...)
			h.splice(start, end, append(append(field, byte(len(value))), value...), j)
			return
		}
		h.unpack(j)
	}
	h.large.change(string(name), append([]byte{}, value...), j)
}

func (h *hash) remove(name []byte, j *algorithms.Journal) {
	if h.large != nil {
		h.large.change(string(name), nil, j)
	} else if start, end := h.locate(name); start < end {
		h.splice(start, end, nil, j)
	}
}

func (h *hash) splice(start, end int, field []byte, j *algorithms.Journal) {
	if j != nil {
		old, newEnd := bytes.Clone(h.packed[start:end]), start+len(field)
		j.Note(func() { h.packed = slices.Replace(h.packed, start, newEnd, old...) })
	}
	h.packed = slices.Replace(h.packed, start, end, field...)
}

func (h *hash) unpack(j *algorithms.Journal) {
	large, was := &largeHash{fields: map[string][]byte{}}, *h
	for name, value := range h.all() {
		large.put(string(name), bytes.Clone(value))
	}
	j.Note(func() { *h = was })
	*h = hash{large: large}
}

// change sets a field, or with a nil value removes it.
func (l *largeHash) change(name string, value []byte, j *algorithms.Journal) {
	old := l.fields[name]
	j.Note(func() { l.put(name, old) })
	l.put(name, value)
}

func (l *largeHash) put(name string, value []byte) {
	l.changed.Note(name, len(l.fields))
	if old, ok := l.fields[name]; ok {
		l.bytes -= len(name) + len(old)
	}
	if value == nil {
		delete(l.fields, name)
	} else {
		l.fields[name] = value
		l.bytes += len(name) + len(value)
	}
	l.peak = max(l.peak, len(l.fields))
	if l.peak > 64+8*len(l.fields) {
		l.fields, l.peak = maps.Collect(maps.All(l.fields)), len(l.fields)
	}
}
