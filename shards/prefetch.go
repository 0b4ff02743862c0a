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
	s.PrefetchIndexes(keys)
	PrefetchRecords(keys)
}

// PrefetchIndexes is the first half of Prefetch.
//
//go:norace
func (s *Store) PrefetchIndexes(keys []Key) {
	for i := range keys {
		key := &keys[i]
		var seg *segment
		if directory := s.directories[key.db][key.stripe].Load(); directory != nil {
			seg = (*directory)[key.hash>>32*uint64(len(*directory))>>32]
			fetchSoon(unsafe.Pointer(&seg.index[key.hash%indexSlots]), unsafe.Pointer(&seg.nextSweep), unsafe.Pointer(&s.stripes[key.stripe]))
		}
		key.likelySegment = seg
	}
}

// PrefetchRecords is the second half. It does best well after the first, and a few keys'
// work before the records are needed.
//
//go:norace
func PrefetchRecords(keys []Key) {
	for i := range keys {
		key := &keys[i]
		seg := key.likelySegment
		if seg == nil {
			continue
		}
		at := seg.guess(key.hash)
		p := seg.pages[at/pageGranules%maxPages]
		if p == nil {
			continue
		}
		start, size := uint(at%pageGranules)*granule, uint(narrow)+uint(len(key.name))
		byteAt := func(offset uint) unsafe.Pointer { return unsafe.Pointer(&p[(start+offset)%pageSize]) }
		if key.IsHidden() || key.MayHoldObject {
			fetchSoon(byteAt(cacheLine), byteAt(2*cacheLine), byteAt(size+firstRoom))
		}
		mark := byteAt(0)
		if changed := seg.changed; changed != nil {
			mark = unsafe.Pointer(&changed[int(at/64)%len(changed)])
		}
		fetchSoon(byteAt(0), byteAt(size-1), mark)
	}
}

const cacheLine = 64

// guess returns the record that a hash most likely has, or if it has none, where that will go.
//
//go:norace
func (s *segment) guess(hash uint64) ref {
	// To choose between the first two slots takes no branch, which would often be mispredicted.
	slot, next := s.index[hash%indexSlots], s.index[(hash+1)%indexSlots]
	if slot^slotTag(hash) > refMask {
		slot = next
	}
	for probe := uint64(2); slot^slotTag(hash) > refMask && slot != 0 && probe < 8; probe++ {
		slot = s.index[(hash+probe)%indexSlots]
	}
	if slot == 0 {
		return s.free
	}
	return ref(slot&refMask - 1)
}

// PrefetchObjects comes after Prefetch, for keys that may hold objects outside their records.
// Each costs two more misses.
//
//go:norace
func PrefetchObjects(keys []Key) {
	for i := range keys {
		if slots := keys[i].likelyObjects(); slots != nil {
			home := homeSlot(keys[i].likelySegment.guess(keys[i].hash), len(slots))
			fetchSoon(unsafe.Pointer(&slots[home]), unsafe.Pointer(&slots[home]), unsafe.Pointer(&slots[(home+1)&(len(slots)-1)]))
		}
	}
	for i := range keys {
		if slots := keys[i].likelyObjects(); slots != nil {
			slot := slotFor(slots, keys[i].likelySegment.guess(keys[i].hash))
			// An interface's second word points to its value.
			if object := (*[2]unsafe.Pointer)(unsafe.Pointer(&slot.object))[1]; object != nil {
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

// prefetch is for three records a little way down a list, whose stripe is locked.
func (a *arena) prefetch(refs []ref) {
	const ahead = 9
	if len(refs) >= ahead+3 {
		middle := func(at ref) unsafe.Pointer { return unsafe.Pointer(&a.record(at)[narrow-1]) }
		fetchSoon(middle(refs[ahead]), middle(refs[ahead+1]), middle(refs[ahead+2]))
	}
}
