package compat

import (
	"bytes"
	"iter"
	"math"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// A hash stays packed up to these sizes.
const (
	maxPackedFields = 128
	maxPackedText   = math.MaxUint8
)

// hash begins packed: names and values in turn, each after a byte for its length.
// Limiters keep millions of tiny hashes, and that leaves the collector nothing to
// follow. It also keeps the fields in order, as Redis does for small hashes. A field's expiry unpacks it.
type hash struct {
	packed []byte
	large  *largeHash // replaces packed, for good
	// room is where packed lies until it outgrows it, which saves an allocation and a cache miss.
	room [48]byte
}

// largeHash may hold fields that have expired, which hash's methods leave out.
type largeHash struct {
	dictionary[string]
	expiries *fieldExpiries
}

// Size implements algorithms.Object.
func (h *hash) Size() int {
	if h.large != nil {
		return 112 + h.large.size(40) + h.large.expiries.size()
	}
	if cap(h.packed) <= len(h.room) {
		return 80
	}
	return 80 + cap(h.packed)
}

func (*hash) kind() shards.Kind { return txn.KindHash }

func (h *hash) len() (n int) {
	if h.large != nil {
		return h.large.len() - h.large.expiries.countPassed()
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
		if h.large.expiries.hasPassed(name) {
			return nil, false
		}
		text, ok := h.large.get(name)
		return []byte(text), ok
	}
	if start, end := h.locate(name); start < end {
		_, value, _ = h.fieldAt(start)
		ok = true
	}
	return value, ok
}

func (h *hash) has(name []byte) bool {
	if h.large != nil {
		return h.large.has(name) && !h.large.expiries.hasPassed(name)
	}
	start, end := h.locate(name)
	return start < end
}

// all includes the expired fields that are yet to be dropped.
func (h *hash) all() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if h.large != nil {
			for _, e := range h.large.elements {
				if !yield([]byte(e.name), []byte(e.value)) {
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

// set leaves the field with no expiry.
func (h *hash) set(name, value []byte, j *algorithms.Journal) {
	h.expiries().remove(name, j)
	h.update(name, value, j)
}

// update leaves a field's expiry alone, unless it has passed.
func (h *hash) update(name, value []byte, j *algorithms.Journal) {
	if h.expiries().hasPassed(name) {
		h.expiries().remove(name, j)
	}
	if h.large == nil {
		if h.packed == nil {
			h.packed = h.room[:0]
		}
		start, end := h.locate(name)
		if len(name) <= maxPackedText && len(value) <= maxPackedText && (start < end || h.len() < maxPackedFields) {
			var scratch [64]byte
			field := append(append(scratch[:0], byte(len(name))), name...)
			j.Replace(&h.packed, start, end, append(append(field, byte(len(value))), value...))
			return
		}
		h.unpack(j)
	}
	h.large.set(name, value, j)
}

func (h *hash) remove(name []byte, j *algorithms.Journal) {
	if h.large != nil {
		h.large.remove(name, j)
		h.large.expiries.remove(name, j)
	} else if start, end := h.locate(name); start < end {
		j.Replace(&h.packed, start, end, nil)
	}
}

func (h *hash) unpack(j *algorithms.Journal) {
	large, was := new(largeHash), *h
	for name, value := range h.all() {
		large.set(name, value, nil)
	}
	j.Note(func() { *h = was })
	*h = hash{large: large}
}

func (l *largeHash) set(name, value []byte, j *algorithms.Journal) {
	if i := find(&l.dictionary, name); i >= 0 {
		l.replaceAt(i, string(value), j)
	} else {
		l.add(string(name), string(value), j)
	}
}
