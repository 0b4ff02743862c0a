package shards

import "unsafe"

// Finding a key misses the processor's cache twice: in a segment's index, and then in a
// page. The functions here start those loads early, so that they overlap with other work.
//
// They take no lock, since a lock waits for every miss before it. So they race with writers,
// but harmlessly: each read is of one word, each index is in bounds whatever is read, and
// nothing is decided by it.

// Prefetch starts to load the record of a key that has been hashed. It does best well after
// that, and a few keys' work before the record is needed.
//
//go:norace
func (k *Key) Prefetch() {
	seg := k.segment
	if seg == nil {
		return
	}
	at, size := seg.guess(k.hash), uint(narrow)+uint(len(k.Name))
	if k.IsHidden && k.db != families { // an id, which is most likely new
		seg.fetch(seg.free, 0, cacheLine, addressOf(&seg.bytes))
	} else if k.IsHidden || k.MayHoldObject {
		seg.fetch(at, size+firstRoom, size+2*cacheLine, addressOf(seg))
	}
	mark := addressOf(seg)
	if changed := seg.changed; changed != nil {
		mark = addressOf(&changed[int(at/64)%len(changed)])
	}
	seg.fetch(at, 0, size-1, mark)
}

// fetch starts to load two bytes of a record, by their offsets, and one other address.
//
//go:norace
func (a *arena) fetch(at ref, first, second uint, other uintptr) {
	if p := a.pages[at/pageGranules%maxPages]; p != nil {
		start := uint(at) * granule
		fetchSoon(addressOf(&p[(start+first)%pageSize]), addressOf(&p[(start+second)%pageSize]), other)
	}
}

const cacheLine, maxProbes = 64, 8

// guess returns the record that a hash most likely has, or if it has none, where that will go.
//
//go:norace
func (s *segment) guess(hash uint64) ref {
	for i := hash; i < hash+maxProbes; i++ {
		if slot := s.index[i%indexSlots]; slot == 0 {
			break
		} else if slot^slotTag(hash) <= refMask {
			return ref(slot&refMask - 1)
		}
	}
	return s.free
}

// PrefetchObjects comes after Prefetch, for keys that may hold objects outside their records.
// Each costs three more misses.
//
//go:norace
func PrefetchObjects(keys []Key) {
	for i := range keys {
		key := &keys[i]
		if slots := key.likelyObjects(); slots != nil {
			key.at = key.segment.guess(key.hash)
			home := homeSlot(key.at, len(slots))
			fetchSoon(addressOf(&slots[home]), addressOf(&slots[(home+1)&(len(slots)-1)]), addressOf(key))
		}
	}
	for i := range keys {
		if object := keys[i].likelyObject(); object != nil {
			fetchSoon(addressOf(object), addressOf(object)+cacheLine, addressOf(object)+2*cacheLine)
		}
	}
	for i := range keys {
		if object := keys[i].likelyObject(); object != nil { // most begin with a slice of their elements
			fetchSoon(*object, *object+cacheLine, *object)
		}
	}
}

// likelyObject returns the first word of the object that the key's record has, or nil.
//
//go:norace
func (k *Key) likelyObject() *uintptr {
	slots := k.likelyObjects()
	if slots == nil {
		return nil
	}
	// An interface's second word points to its value.
	return (*[2]*uintptr)(unsafe.Pointer(&slotFor(slots, k.at).object))[1]
}

func addressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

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
		middle := func(at ref) uintptr { return addressOf(&a.record(at)[narrow-1]) }
		fetchSoon(middle(refs[ahead]), middle(refs[ahead+1]), middle(refs[ahead+2]))
	}
}
