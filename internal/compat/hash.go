package compat

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// smallHash is the size up to which a hash has no index and, as in Redis, keeps
// its fields in the order in which they came.
const smallHash = 128

type hash struct {
	fields []field
	index  map[string]int
	bytes  int
}

type field struct{ name, value string }

// Size implements algorithms.Object.
func (h *hash) Size() int { return 48 + 32*cap(h.fields) + 48*len(h.index) + h.bytes }

func (*hash) kind() shards.Kind { return kindHash }

func (h *hash) len() int { return len(h.fields) }

// find returns -1 for a field that is absent.
func (h *hash) find(name []byte) int {
	if h.index == nil {
		return slices.IndexFunc(h.fields, func(f field) bool { return f.name == string(name) })
	}
	if i, ok := h.index[string(name)]; ok {
		return i
	}
	return -1
}

func (h *hash) get(name []byte) (value string, ok bool) {
	if i := h.find(name); i >= 0 {
		return h.fields[i].value, true
	}
	return "", false
}

func (h *hash) set(name []byte, value string, j *algorithms.Journal) {
	i := h.find(name)
	if i < 0 {
		added := field{string(name), value}
		j.Note(func() { h.removeAt(h.find([]byte(added.name))) })
		h.insertAt(len(h.fields), added)
		return
	}
	old := h.fields[i]
	j.Note(func() { h.replaceAt(h.find([]byte(old.name)), old.value) })
	h.replaceAt(i, value)
}

func (h *hash) remove(name []byte, j *algorithms.Journal) {
	if i := h.find(name); i >= 0 {
		old := h.fields[i]
		j.Note(func() { h.insertAt(i, old) })
		h.removeAt(i)
	}
}

func (h *hash) replaceAt(i int, value string) {
	h.bytes += len(value) - len(h.fields[i].value)
	h.fields[i].value = value
}

func (h *hash) insertAt(i int, f field) {
	h.bytes += len(f.name) + len(f.value)
	if h.index != nil {
		h.index[f.name] = len(h.fields)
		h.fields = append(h.fields, f)
	} else if h.fields = slices.Insert(h.fields, min(i, len(h.fields)), f); len(h.fields) > smallHash {
		h.reindex()
	}
}

func (h *hash) removeAt(i int) {
	f, last := h.fields[i], len(h.fields)-1
	h.bytes -= len(f.name) + len(f.value)
	if h.index != nil {
		h.fields[i], h.index[h.fields[last].name] = h.fields[last], i
		delete(h.index, f.name)
		i = last
	}
	if h.fields = slices.Delete(h.fields, i, i+1); cap(h.fields) > 16+4*len(h.fields) {
		h.fields = slices.Clone(h.fields)
		h.reindex() // a map never shrinks
	}
}

func (h *hash) reindex() {
	if h.index = nil; len(h.fields) > smallHash {
		h.index = make(map[string]int, len(h.fields))
		for i, f := range h.fields {
			h.index[f.name] = i
		}
	}
}
