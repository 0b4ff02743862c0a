package shards

import "unsafe"

// Finding a key misses the processor's cache twice: in a segment's index, and then in a
// page. The functions here start those loads early, so that they overlap with other work.
//
// They take no lock, since a lock waits for every miss before it. So they race with writers,
// but harmlessly: each read is of one word, each index is in bounds whatever is read, and
// nothing is decided by it.

// Prefetch brings the keys' records into the cache.
func (s *Store) Prefetch(keys []Key) {
	for i := range keys {
		s.PrefetchIndex(&keys[i])
	}
	for i := range keys {
		if k := &keys[i]; k.likelySegment != nil {
			k.guessRecord()
			pointer := unsafe.Pointer(&k.likelySegment.pages[k.likelyAt/pageGranules%maxPages])
			fetchSoon(pointer, pointer, pointer)
		}
	}
	for i := range keys {
		if k := &keys[i]; k.likelySegment != nil {
			k.fetchRecord()
		}
	}
}

// PrefetchIndex is the first half of Prefetch.
//
//go:norace
func (s *Store) PrefetchIndex(key *Key) {
	var seg *segment
	if directory := s.directories[key.db][key.stripe].Load(); directory != nil {
		seg = (*directory)[key.hash>>32*uint64(len(*directory))>>32]
	}
	key.likelySegment = seg
	if seg != nil {
		fetchSoon(unsafe.Pointer(&seg.index[key.hash%indexSlots]), unsafe.Pointer(&seg.nextSweep), unsafe.Pointer(&s.stripes[key.stripe]))
	}
}

// PrefetchRecord is the second half. It does best well after the first, and a few keys'
// work before the record is needed.
//
//go:norace
func (k *Key) PrefetchRecord() {
	if k.likelySegment != nil {
		k.guessRecord()
		k.fetchRecord()
	}
}

//go:norace
func (k *Key) guessRecord() {
	seg := k.likelySegment
	// To choose between the first two slots takes no branch, which would often be mispredicted.
	slot, next := seg.index[k.hash%indexSlots], seg.index[(k.hash+1)%indexSlots]
	if slot^slotTag(k.hash) > refMask {
		slot = next
	}
	for probe := uint64(2); slot^slotTag(k.hash) > refMask && slot != 0 && probe < 8; probe++ {
		slot = seg.index[(k.hash+probe)%indexSlots]
	}
	k.likelyAt = ref(slot&refMask - 1)
}

//go:norace
func (k *Key) fetchRecord() {
	seg, at := k.likelySegment, k.likelyAt
	p := seg.pages[at/pageGranules%maxPages]
	if p == nil {
		return
	}
	start := uint(at%pageGranules) * granule
	size := uint(narrow) + uint(len(k.name))
	if k.db == families { // whose record is wide, and has a value
		size += 40
	}
	first, middle, last := unsafe.Pointer(&p[start]), unsafe.Pointer(&p[(start+size/2)%pageSize]), unsafe.Pointer(&p[(start+size-1)%pageSize])
	changed := seg.changed
	if changed == nil || k.db == families {
		fetchSoon(first, middle, last)
	}
	if changed != nil {
		fetchSoon(first, last, unsafe.Pointer(&changed[int(at/64)%len(changed)]))
	}
}

// PrefetchObjects comes after Prefetch, for keys that may hold objects. Each costs two more misses.
//
//go:norace
func PrefetchObjects(keys []Key) {
	for i := range keys {
		if slots := keys[i].likelyObjects(); slots != nil {
			home := homeSlot(keys[i].likelyAt, len(slots))
			fetchSoon(unsafe.Pointer(&slots[home]), unsafe.Pointer(&slots[home]), unsafe.Pointer(&slots[(home+1)&(len(slots)-1)]))
		}
	}
	for i := range keys {
		if slots := keys[i].likelyObjects(); slots != nil {
			// An interface's second word points to its value.
			if object := (*[2]unsafe.Pointer)(unsafe.Pointer(&slotFor(slots, keys[i].likelyAt).object))[1]; object != nil {
				fetchSoon(object, object, object)
			}
		}
	}
}

// likelyObjects returns nil too for a table whose words have not all reached this core.
//
//go:norace
func (k *Key) likelyObjects() []objectSlot {
	if k.likelySegment == nil {
		return nil
	}
	table := k.likelySegment.objects.slots
	if table == nil {
		return nil
	}
	if slots := *table; len(slots) > 0 {
		return slots
	}
	return nil
}

// PrefetchRoom comes after PrefetchIndex, for keys that are about to be added. It brings
// the places where their records will go into the cache.
//
//go:norace
func PrefetchRoom(keys []Key) {
	for i := range keys {
		if seg := keys[i].likelySegment; seg != nil {
			fetchSoon(unsafe.Pointer(&seg.pageCount), unsafe.Pointer(&seg.filled[maxPages/2]), unsafe.Pointer(&seg.home))
		}
	}
	for i := range keys {
		if seg := keys[i].likelySegment; seg != nil {
			last := unsafe.Pointer(&seg.pages[uint(seg.pageCount-1)%maxPages])
			fetchSoon(last, last, last)
		}
	}
	for i := range keys {
		seg := keys[i].likelySegment
		if seg == nil {
			continue
		}
		keys[i].PrefetchRecord() // of a key with a like hash, which must be ruled out
		last := uint(seg.pageCount-1) % maxPages
		if p, end := seg.pages[last], uint(seg.filled[last])*granule; p != nil {
			fetchSoon(unsafe.Pointer(&p[end%pageSize]), unsafe.Pointer(&p[(end+63)%pageSize]), unsafe.Pointer(&p[end%pageSize]))
		}
	}
}

// prefetch is for three records a little way down a list, whose stripe is locked.
func (a *arena) prefetch(refs []ref) {
	const ahead = 9
	if len(refs) >= ahead+3 {
		middle := func(at ref) unsafe.Pointer { return unsafe.Pointer(&a.record(at)[narrow-1]) }
		fetchSoon(middle(refs[ahead]), middle(refs[ahead+1]), middle(refs[ahead+2]))
	}
}
