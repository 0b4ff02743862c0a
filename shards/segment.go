package shards

import (
	"unsafe"

	"github.com/rlserver/rlserver/algorithms"
)

const (
	indexSlots = 2048
	// maxRecords keeps the index at most two thirds full.
	maxRecords = 1344

	// A slot is 0, or three bits of the key's hash above a ref plus one.
	refBits = 13
	refMask = 1<<refBits - 1
	// abandonedSlot has no record, but a search must go on past it.
	abandonedSlot = 1 << refBits
)

// segment is a small hash table for the keys whose hashes share a prefix.
//
// Records are never removed one by one. They are vacated, stay in the index for
// their key to come back to, and go when the segment is rebuilt.
type segment struct {
	// nextSweep is no later than the earliest expiry.
	nextSweep algorithms.Micros
	prefix    uint32 // the top depth bits of a position; the rest are 0
	depth     uint8
	isListed  bool // in its stripe's changed segments
	home
	arena
	index [indexSlots]uint16
}

// home is where a segment's table lies. Its db counts the hidden tables too.
type home struct{ stripe, db uint8 }

// segmentSize counts against MaxBytes for all but a table's first segment, which
// would otherwise leave a small store no room for keys.
const segmentSize = int64(unsafe.Sizeof(segment{}))

func newSegment(store *Store, h home, prefix uint32, depth uint8) *segment {
	return &segment{arena: arena{store: store, holdsIDs: h.isOfIDs()}, home: h, prefix: prefix, depth: depth, nextSweep: Never}
}

// position is the part of a hash that picks a segment. The index uses the rest.
func position(hash uint64) uint32 { return uint32(hash >> 32) }

// covers reports whether the segment is where a key belongs. Its stripe must be locked.
func (s *segment) covers(key *Key) bool {
	return s.home == key.home() && uint64(position(key.hash)^s.prefix)>>((32-s.depth)%64) == 0
}

// width is how many positions the segment covers.
func (s *segment) width() uint64 { return 1 << (32 - s.depth) }

func slotTag(hash uint64) uint16 { return uint16(hash) &^ refMask }

func (s *segment) hasRoom(keyLength int, needed shape) bool {
	return s.records < maxRecords && (s.pageCount < maxPages || s.fitsInLastPage(keyLength, needed))
}

// abandon takes a record from its key, which is about to get a larger one.
func (s *segment) abandon(at ref, hash uint64) {
	i := hash
	for s.index[i%indexSlots]&refMask != uint16(at+1) {
		i++
	}
	s.index[i%indexSlots] = abandonedSlot
	s.vacate(at)
	s.unmarkChanged(at) // or it would be collected as the key's deletion
	s.sweepBy(0)        // it may now be worth shrinking
}

// insert adds a vacant record for a key that has none.
func (s *segment) insert(name, value []byte, hash uint64, needed shape) ref {
	at := s.append(name, value, needed)
	i := hash
	for s.index[i%indexSlots] != 0 {
		i++
	}
	s.index[i%indexSlots] = slotTag(hash) | uint16(at+1)
	return at
}

// sweepBy brings the next sweep forward, and never puts it off.
func (s *segment) sweepBy(due algorithms.Micros) {
	if due < s.nextSweep { // min would write to the cache line on every decision
		s.nextSweep = due
	}
}

func (s *segment) setWeight(at ref, weight Weight) {
	r := s.record(at)
	if r.rank() == pinnedRank {
		return
	}
	old := s.stakeOf(at, r)
	s.setRank(r, r.rank()&seniorMark|rank(min(weight, MaxWeight)))
	s.restake(old, s.stakeOf(at, r))
	s.markChanged(at)
}

// remove vacates a live record.
func (s *segment) remove(at ref, now algorithms.Micros) {
	if s.db == families {
		s.store.leaveGroup(s.stripe, s.nameIn(s.key(at)))
	}
	s.vacate(at)
	s.markChanged(at)
	s.sweepBy(now) // it may now be worth shrinking
}

// expire vacates the records that have expired.
func (s *segment) expire(now algorithms.Micros) {
	s.nextSweep = Never
	for at, r := range s.all() {
		if expires := r.expires(); expires > now {
			s.sweepBy(expires)
		} else if r.kind() != 0 {
			s.noteExpired()
			s.vacate(at)
		}
	}
}

func (s *segment) noteExpired() {
	if !s.isHidden() {
		s.store.expirations.Add(1)
	}
}

// isWasteful reports whether enough records are vacant to be worth a rebuild.
func (s *segment) isWasteful() bool { return 4*s.live <= 3*s.records }

// hasSlack is isWasteful for a store that is full.
func (s *segment) hasSlack() bool { return 32*s.live <= 31*s.records }

// drain empties the segment and returns what it held.
func (s *segment) drain() arena {
	old := s.arena
	*s = segment{arena: arena{store: s.store, holdsIDs: s.holdsIDs}, home: s.home, isListed: s.isListed, prefix: s.prefix, depth: s.depth, nextSweep: Never}
	return old
}
