package shards

import (
	"iter"
	"slices"
	"sync"
)

const (
	pageSize     = 1024
	pageGranules = pageSize / granule
	maxPages     = 64
	// The changed records are summed up in 64 bits, one for each run of granules.
	runGranules = maxPages * pageGranules / 64
	// mapEntrySize is roughly what one entry of longKeys or objects takes.
	mapEntrySize = 72
)

type page [pageSize]byte

// pagePool lets a rebuilt segment take over the old one's pages, so that growth
// leaves no garbage behind.
var pagePool = sync.Pool{New: func() any { return new(page) }}

// ref is a record's place in an arena, in granules.
type ref uint16

// arena is an append-only run of records, and what they keep outside the pages.
type arena struct {
	// These begin a segment's first cache line, since most writes touch them.
	store       *Store
	changedRuns uint64 // a bit for each run with a changed record
	// changed has a bit at the first granule of each changed record. It is nil until one is.
	changed *[maxPages * pageGranules / 64]uint64

	// free is where the last record ends.
	free      ref
	pageCount uint8
	records   int32
	live      int32 // records that are not vacant
	lasting   int32 // live records that never expire

	ranks    [pinnedRank + 1]uint16 // live records of each
	holdsIDs bool
	tiers    [tierCount]int // the stakes of the live records
	bytes    int            // of pages, long keys and objects
	longKeys map[ref][]byte
	objects  objectTable
	filled   [maxPages]uint8 // granules in use, in all pages but the last
	pages    [maxPages]*page
}

func (a *arena) grow(bytes int) {
	if bytes != 0 {
		a.bytes += bytes
		a.store.used.Add(int64(bytes))
	}
}

func (a *arena) record(at ref) record {
	p := a.pages[at/pageGranules%maxPages]
	if p == nil { // the compiler's own check would read the page's first line, and miss the cache
		panic("shards: a record in no page")
	}
	return p[at%pageGranules*granule:]
}

func (a *arena) key(at ref) []byte {
	if r := a.record(at); r.keyLength() != longKey {
		return r.inlineKey()
	}
	return a.longKeys[at]
}

func (a *arena) fitsInLastPage(keyLength int, s shape) bool {
	return int(a.free)+s.granules(keyLength) <= int(a.pageCount)*pageGranules
}

// append adds a vacant record, whose key is a name and any hidden value.
func (a *arena) append(name, value []byte, s shape) ref {
	keyLength := len(name) + len(value)
	if !a.fitsInLastPage(keyLength, s) {
		a.addPage()
	}
	at := a.free
	a.records, a.free = a.records+1, at+ref(s.granules(keyLength))

	r := a.record(at)
	r.vacate(s, keyLength)
	if keyLength < longKey {
		key := r.inlineKey()
		copy(key[copy(key, name):], value)
		return at
	}
	if a.longKeys == nil {
		a.longKeys = map[ref][]byte{}
	}
	a.longKeys[at] = slices.Concat(name, value)
	a.grow(longKeySize(a.longKeys[at]))
	return at
}

func (a *arena) addPage() {
	if last := int(a.pageCount) - 1; last >= 0 {
		a.filled[last] = uint8(int(a.free) - last*pageGranules)
	}
	a.pages[a.pageCount], _ = pagePool.Get().(*page)
	a.free = ref(a.pageCount) * pageGranules
	a.pageCount++
	a.grow(pageSize)
}

// pageBytes returns how much of bytes is in pages.
func (a *arena) pageBytes() int { return int(a.pageCount) * pageSize }

// longKeySize allows for the allocator's rounding.
func longKeySize(name []byte) int { return len(name) + len(name)/8 + mapEntrySize }

// write leaves the record's stake to the caller.
func (a *arena) write(at ref, r record, entry *Entry, rank rank) {
	isCounted := r.kind() != 0 && r.rank() == rank && r.expires() != Never && entry.Expires < Never
	if !isCounted {
		a.count(r, -1)
	}
	if object := entry.State.Object; object != nil && entry.packed() == nil {
		// Whoever takes the records may have evicted the base, before it was pinned.
		old, isNewlyPinned := a.objects.get(at), rank == pinnedRank && r.rank() != pinnedRank
		a.replaceObject(at, old, sizedObject{object, object.Size() + mapEntrySize, old.isBase && old.object == object && !isNewlyPinned})
	} else if r.hasObject() {
		a.setObject(at, sizedObject{})
	}
	r.setEntry(entry, rank)
	if !isCounted {
		a.count(r, 1)
	}
}

func (a *arena) setRank(r record, rank rank) {
	a.count(r, -1)
	r.setRank(rank)
	a.count(r, 1)
}

// count adds a record to the counts, or takes it out of them.
func (a *arena) count(r record, sign int32) {
	if r.kind() != 0 {
		a.live += sign
		a.ranks[r.rank()] += uint16(sign)
	}
	if r.expires() == Never {
		a.lasting += sign
	}
}

// vacate empties a record.
func (a *arena) vacate(at ref) {
	r := a.record(at)
	a.restake(a.stakeOf(at, r), stake{})
	if r.hasObject() {
		a.setObject(at, sizedObject{})
	}
	a.count(r, -1)
	r.vacate(r.shape(), r.keyLength())
}

func (a *arena) setObject(at ref, updated sizedObject) {
	a.replaceObject(at, a.objects.get(at), updated)
}

func (a *arena) replaceObject(at ref, old, updated sizedObject) {
	a.grow(updated.size - old.size)
	if updated != old {
		a.objects.set(at, updated)
	}
}

// all yields every record, vacant ones too.
func (a *arena) all() iter.Seq2[ref, record] {
	return func(yield func(ref, record) bool) {
		for p := range a.pageCount {
			at, end := ref(p)*pageGranules, a.free
			if p < a.pageCount-1 {
				end = at + ref(a.filled[p])
			}
			for at < end {
				r := a.record(at)
				if !yield(at, r) {
					return
				}
				at += ref(r.shape().granules(r.keyLength()))
			}
		}
	}
}

// recycle gives up the pages. The arena must not be used again.
func (a *arena) recycle() {
	for _, p := range a.pages[:a.pageCount] {
		pagePool.Put(p)
	}
	a.release()
	*a = arena{}
}
