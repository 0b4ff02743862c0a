package compat

import (
	"iter"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// hash begins packed. Limiters keep millions of tiny hashes, and that leaves the collector nothing to
// follow. It also keeps the fields in order, as Redis does for small hashes.
type hash struct {
	packed packedFields
	large  *largeHash // replaces packed, for good
	// mayExpire says that a packed field has had an expiry.
	mayExpire bool
	// room is where packed lies until it outgrows it, which saves an allocation and a cache miss.
	room [47]byte
}

// largeHash may hold fields that have expired, which hash's methods leave out.
type largeHash struct {
	dictionary[string]
	expiries *fieldExpiries // nil unless a field has had one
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

func (h *hash) len() int {
	if h.large != nil {
		return h.large.len() - h.large.expiries.countPassed()
	}
	return h.packed.len()
}

// get returns a value that lasts until the hash changes.
func (h *hash) get(name []byte) (value []byte, ok bool) {
	if h.large == nil {
		f, ok := h.packed.find(name)
		return f.value, ok
	}
	if h.large.expiries.hasPassed(name) {
		return nil, false
	}
	text, ok := h.large.get(name)
	return []byte(text), ok
}

func (h *hash) has(name []byte) bool {
	if h.large != nil {
		return h.large.has(name) && !h.large.expiries.hasPassed(name)
	}
	start, end := h.packed.locate(name)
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
		for f := range h.packed.all() {
			if !yield(f.name, f.value) {
				return
			}
		}
	}
}

// set leaves the field with no expiry.
func (h *hash) set(name, value []byte, j *algorithms.Journal) {
	h.put(field{name, value, shards.Never}, j)
}

// update leaves a field's expiry alone.
func (h *hash) update(name, value []byte, j *algorithms.Journal) {
	h.put(field{name, value, h.expiryOf(name)}, j)
}

func (h *hash) put(f field, j *algorithms.Journal) {
	if h.large == nil {
		if h.packed == nil {
			h.packed = h.room[:0]
		}
		h.mayExpire = h.mayExpire || f.expires != shards.Never
		if h.packed.put(f, j) {
			return
		}
		h.unpack(j)
	}
	h.large.put(f, j)
}

func (h *hash) remove(name []byte, j *algorithms.Journal) {
	if h.large != nil {
		h.large.delete(name, j)
	} else {
		h.packed.remove(name, j)
	}
}

func (h *hash) unpack(j *algorithms.Journal) {
	large, was := new(largeHash), *h
	for f := range h.packed.all() {
		large.put(f, nil)
	}
	j.Note(func() { *h = was })
	*h = hash{large: large}
}

func (l *largeHash) put(f field, j *algorithms.Journal) {
	if i := find(&l.dictionary, f.name); i >= 0 {
		l.replaceAt(i, string(f.value), j)
	} else {
		l.add(string(f.name), string(f.value), j)
	}
	l.setExpiry(f.name, f.expires, j)
}

func (l *largeHash) delete(name []byte, j *algorithms.Journal) {
	l.remove(name, j)
	l.expiries.remove(name, j)
}
