package keycopy

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// maxHistory bounds how many keys are remembered. A field that expires counts as one more.
const maxHistory = 10_000_000

// history is what copies from one source have written to one destination.
// A key that it lacks is never replaced, but is created if it is absent.
type history struct {
	entries map[uint64]historyEntry // by writtenID or unconfirmedID
	size    int
}

type historyEntry struct {
	// digest is 0 once the key has been seen to differ.
	digest uint64
	// expiresMs is when the key would go by itself, or 0.
	expiresMs int64
	// fields are those that expire, the earliest first.
	fields []expiringField
}

func entryFor(f *fingerprint) historyEntry {
	slices.SortFunc(f.expiring, func(a, b expiringField) int { return cmp.Compare(a.expiresMs, b.expiresMs) })
	return historyEntry{f.digest(), f.endMs(), slices.Clip(f.expiring)}
}

// matches allows for the fields that may have expired by now.
func (e historyEntry) matches(digest uint64, nowMs int64) bool {
	expected := e.digest
	for _, field := range e.fields {
		if expected == digest || field.expiresMs > nowMs+toleranceMs {
			break
		}
		expected -= field.digest
	}
	return expected == digest
}

func writtenID(name string) uint64 { return xxhash.Sum64String(name) }

// unconfirmedID is for a write whose reply never came. The destination has either that or the one before.
func unconfirmedID(name string) uint64 { return ^writtenID(name) }

// has reports whether a key is as a copy left it.
func (h *history) has(name string, digest uint64, nowMs int64) bool {
	return slices.ContainsFunc([]uint64{writtenID(name), unconfirmedID(name)}, func(id uint64) bool {
		entry, ok := h.entries[id]
		return ok && entry.matches(digest, nowMs)
	})
}

// expects reports whether a copy wrote a key that cannot have expired yet.
func (h *history) expects(name string, nowMs int64) bool {
	isLive := func(e historyEntry) bool { return e.expiresMs == 0 || e.expiresMs > nowMs+toleranceMs }
	written, ok := h.entries[writtenID(name)]
	return ok && isLive(written) && isLive(h.entries[unconfirmedID(name)])
}

func (h *history) add(name string, entry historyEntry) {
	h.remove(unconfirmedID(name))
	h.put(writtenID(name), entry)
}

func (h *history) addUnconfirmed(name string, entry historyEntry) { h.put(unconfirmedID(name), entry) }

// markChanged still remembers a key that a copy wrote, so that its deletion will be noticed too.
func (h *history) markChanged(name string) {
	h.remove(unconfirmedID(name))
	if entry, ok := h.entries[writtenID(name)]; ok {
		h.put(writtenID(name), historyEntry{expiresMs: entry.expiresMs})
	}
}

func (h *history) put(id uint64, entry historyEntry) {
	h.remove(id)
	if size := h.size + 1 + len(entry.fields); size <= maxHistory {
		h.entries[id], h.size = entry, size
	}
}

func (h *history) remove(id uint64) {
	if entry, ok := h.entries[id]; ok {
		h.size -= 1 + len(entry.fields)
		delete(h.entries, id)
	}
}
