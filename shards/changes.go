package shards

import (
	"math/bits"
	"slices"
	"sync/atomic"
)

const (
	// batchSize is about the most that one call of Collect or Dump appends, which
	// bounds how long it holds a lock.
	batchSize = 64 << 10
	// minBaseSize is the size from which only an object's changes are collected.
	minBaseSize = 1 << 10
	// maxDropped bounds the deletions that wait for Collect after their records
	// are gone.
	maxDropped = 8 << 20
)

// changes is the state of change tracking that is not a stripe's.
type changes struct {
	areTracked bool
	// cleared has a bit for each database cleared since Collect last ran. It is set
	// under all stripes' locks, and taken under any one.
	cleared uint16
	dropped atomic.Int64 // bytes, against maxDropped
	lost    atomic.Bool
}

// TrackChanges makes the store remember which keys change, for one caller of
// Collect. Call it before the store is shared.
func (s *Store) TrackChanges() { s.changes.areTracked, s.changes.cleared = true, 0 }

// LostChanges reports whether deletions were forgotten since its last call,
// because Collect stayed away too long. Only a new Dump makes up for them.
func (s *Store) LostChanges() bool { return s.changes.lost.Swap(false) }

func (a *arena) isChanged(at ref) bool {
	return a.changed != nil && *a.changedWord(at)&(1<<(at%64)) != 0
}

func (a *arena) changedWord(at ref) *uint64 { return &a.changed[int(at/64)%len(a.changed)] }

func (a *arena) unmarkChanged(at ref) {
	if a.changed != nil {
		*a.changedWord(at) &^= 1 << (at % 64)
	}
}

func (s *segment) markChanged(at ref) {
	if s.store.changes.areTracked {
		s.setChanged(at)
	}
}

func (s *segment) setChanged(at ref) {
	if s.changed == nil {
		s.changed = new([maxPages * pageGranules / 64]uint64)
	}
	*s.changedWord(at) |= 1 << (at % 64)
	wasUnchanged := s.changedRuns == 0
	s.changedRuns |= 1 << (at / runGranules % 64)
	if wasUnchanged && !s.isListed {
		stripe := &s.store.stripes[s.stripe]
		s.isListed, stripe.changed = true, append(stripe.changed, s)
	}
}

// retire is for a segment that has left its table. Collect, which would let go of
// it too, does not come while the disk fails.
func (s *segment) retire() {
	if s.isListed {
		stripe := &s.store.stripes[s.stripe]
		stripe.changed = slices.DeleteFunc(stripe.changed, func(other *segment) bool { return other == s })
	}
}

// noteDropped keeps the news of a key's end, as its record is about to go.
func (s *segment) noteDropped(name []byte) {
	changes, stripe := &s.store.changes, &s.store.stripes[s.stripe]
	if changes.dropped.Load() >= maxDropped {
		changes.lost.Store(true)
		return
	}
	before := len(stripe.encoded)
	stripe.encoded = appendKey(stripe.encoded, opDelete, s.db, name)
	stripe.droppedSize += len(stripe.encoded) - before
	changes.dropped.Add(int64(len(stripe.encoded) - before))
}

// Collect appends records of the stripe's keys that have changed since it last
// took them, and reports whether it stopped short of some. Applied in the order in
// which they were collected, the records rebuild the store.
func (s *Store) Collect(i int, buf []byte) (records []byte, more bool) {
	stripe := &s.stripes[i]
	stripe.mu.Lock()
	defer stripe.mu.Unlock()

	for ; s.changes.cleared != 0; s.changes.cleared &= s.changes.cleared - 1 {
		buf = appendKey(buf, opClear, uint8(bits.TrailingZeros16(s.changes.cleared)), nil)
	}
	limit := len(buf) + batchSize
	buf = append(buf, stripe.encoded...)
	s.changes.dropped.Add(int64(-stripe.droppedSize))
	stripe.encoded, stripe.droppedSize = stripe.encoded[:0], 0
	if cap(stripe.encoded) > 16<<10 {
		stripe.encoded = nil
	}

	listed, taken := len(stripe.changed), 0
	for ; taken < listed && len(buf) < limit; taken++ {
		buf = stripe.changed[taken].collect(buf)
	}
	left := copy(stripe.changed, stripe.changed[taken:])
	clear(stripe.changed[left:])
	stripe.changed = stripe.changed[:left]
	return buf, taken < listed
}

// collect appends the segment's changed records. It lists the segment anew if
// one of them has to wait.
func (s *segment) collect(buf []byte) []byte {
	var room [maxRecords]ref
	changed := s.takeChanged(room[:0])
	for i, at := range changed {
		if i%3 == 0 {
			s.prefetch(changed[i:])
		}
		switch r := s.record(at); {
		case r.kind() == 0:
			buf = appendKey(buf, opDelete, s.db, s.key(at))
		case !r.hasObject():
			buf = s.appendEntry(buf, opPlain, at)
		default:
			buf = s.collectUnlessClaimed(buf, at)
		}
	}
	return buf
}

// takeChanged appends the refs of the changed records, and forgets that they are.
func (s *segment) takeChanged(refs []ref) []ref {
	for runs := s.changedRuns; runs != 0; runs &= runs - 1 {
		first := ref(bits.TrailingZeros64(runs) * runGranules)
		for at := first; at < first+runGranules; at += 64 {
			word := s.changedWord(at)
			for granules := *word; granules != 0; granules &= granules - 1 {
				refs = append(refs, at+ref(bits.TrailingZeros64(granules)))
			}
			*word = 0
		}
	}
	s.changedRuns, s.isListed = 0, false
	return refs
}

func (s *segment) collectUnlessClaimed(buf []byte, at ref) []byte {
	m := s.claimOn(at)
	if m == nil {
		return s.collectObject(buf, at)
	}
	m.isOverdue = true
	s.markChanged(at)
	return buf
}

// claimOn returns the record's mark if it is claimed, when its object may be changing.
func (s *segment) claimOn(at ref) *mark {
	if !s.store.stripes[s.stripe].isMarked {
		return nil
	}
	key := Key{hash: hashKey(s.key(at)), db: s.db, stripe: s.stripe}
	if m := s.store.markOf(key.id()); m != nil && m.claims > 0 {
		return m
	}
	return nil
}

func (s *segment) collectObject(buf []byte, at ref) []byte {
	held, start, isPatched := s.objects[at], len(buf), false
	if held.isBase {
		buf = s.appendEntry(buf, opPatch, at)
		buf, isPatched = appendChanges(buf, held.object)
	}
	if !isPatched {
		held.isBase = held.size >= minBaseSize
		buf = appendWhole(s.appendEntry(buf[:start], held.wholeOp(), at), held.object)
		s.setObject(at, held)
	}
	if held.isBase {
		held.object.TrackChanges()
	}
	return buf
}

// collectIfOverdue is called by a key's claimant before it touches the object. A
// key in steady demand is claimed whenever Collect comes.
func (s *Store) collectIfOverdue(key *Key) {
	m, seg := s.markOf(key.id()), key.segment
	if m == nil || !m.isOverdue {
		return
	}
	m.isOverdue = false
	if seg.isChanged(key.at) && seg.record(key.at).hasObject() {
		stripe := &s.stripes[key.stripe]
		stripe.encoded = seg.collectObject(stripe.encoded, key.at)
		seg.unmarkChanged(key.at)
	}
}
