package shards

import "unsafe"

// Finding a key misses the processor's cache twice: in a segment's index, and then in a
// page. The functions here start those loads early, so that they overlap with other work.
//
// They take no lock, since a lock waits for every miss before it. So they race with writers,
// but harmlessly: each read is of one word, each index is in bounds whatever is read, and
// nothing is decided by it.

// aim fills in a key, and starts to load its part of the index.
//
//go:norace
func (s *Store) aim(key *Key, table int, name []byte, hash uint64, stripe uint8) {
	var seg *segment
	if directory := s.directories[table][stripe].Load(); directory != nil {
		seg = (*directory)[directorySlot(hash, len(*directory))]
	}
	key.name, key.segment = name, seg
	key.hash, key.db, key.stripe, key.isLocated, key.MayHoldObject = hash, uint8(table), stripe, false, false
	if seg != nil {
		fetchSoon(unsafe.Pointer(&seg.index[hash%indexSlots]), unsafe.Pointer(&seg.nextSweep), unsafe.Pointer(&s.stripes[stripe]))
	}
}

// Prefetch starts to load the records of new keys. It does best well after they were
// made, and a few keys' work before the records are needed.
//
//go:norace
func Prefetch(keys []Key) {
	for i := range keys {
		key := &keys[i]
		seg := key.segment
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
			home := homeSlot(keys[i].segment.guess(keys[i].hash), len(slots))
			fetchSoon(unsafe.Pointer(&slots[home]), unsafe.Pointer(&slots[home]), unsafe.Pointer(&slots[(home+1)&(len(slots)-1)]))
		}
	}
	for i := range keys {
		if slots := keys[i].likelyObjects(); slots != nil {
			slot := slotFor(slots, keys[i].segment.guess(keys[i].hash))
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
	if k.segment == nil {
		return nil
	}
	table := k.segment.objects.slots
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
