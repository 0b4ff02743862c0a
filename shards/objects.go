package shards

import "github.com/rlserver/rlserver/algorithms"

// sizedObject remembers the size that was counted, since objects change in place.
type sizedObject struct {
	object algorithms.Object
	size   int
	// isBase says that the object has been collected under this key, and has
	// tracked its changes since.
	isBase bool
}

// objectTable finds the objects of an arena's records. It is not a map so that a lookup
// can be prefetched. A record keeps its place for the arena's life, so no slot is ever freed.
type objectTable struct {
	// slots is replaced whole, as prefetching reads it with no lock. Its length is a power of two.
	slots *[]objectSlot
	used  int
}

type objectSlot struct {
	object algorithms.Object
	size   int
	owner  ref // plus one, so that 0 is a free slot
	isBase bool
}

// homeSlot is where the search for a record's slot begins, in a table of this length.
func homeSlot(at ref, length int) int {
	const spread = 0x9e3779b9
	return int(uint64(uint32(at)*spread) * uint64(length) >> 32)
}

// slotFor returns the record's slot, or else the free one that it would take.
//
//go:norace
func slotFor(slots []objectSlot, at ref) *objectSlot {
	i := homeSlot(at, len(slots))
	for slots[i].owner != 0 && slots[i].owner != at+1 {
		i = (i + 1) & (len(slots) - 1)
	}
	return &slots[i]
}

func (t *objectTable) get(at ref) sizedObject {
	if t.slots == nil {
		return sizedObject{}
	}
	s := slotFor(*t.slots, at)
	return sizedObject{s.object, s.size, s.isBase}
}

func (t *objectTable) set(at ref, held sizedObject) {
	if t.slots == nil || 4*t.used >= 3*len(*t.slots) {
		t.grow()
	}
	s := slotFor(*t.slots, at)
	if s.owner == 0 {
		t.used++
	}
	*s = objectSlot{held.object, held.size, at + 1, held.isBase}
}

func (t *objectTable) grow() {
	var old []objectSlot
	if t.slots != nil {
		old = *t.slots
	}
	slots := make([]objectSlot, max(4, 2*len(old)))
	for _, s := range old {
		if s.owner != 0 {
			*slotFor(slots, s.owner-1) = s
		}
	}
	t.slots = &slots
}
