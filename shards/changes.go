package shards

import (
	"math/bits"
	"slices"
	"sync/atomic"
)

// What has to be encoded before a cut comes is bounded, in case none does.
const (
	// maxDropped is for the deletions of records that are gone.
	maxDropped = 8 << 20
	// maxEarly is for the changes to large objects that have been claimed again.
	maxEarly = 64 << 20
)

// changes is the state of change tracking that is not a stripe's.
type changes struct {
	// areTracked changes only while nothing else can use the store.
	areTracked bool
	// cleared has a bit for each database cleared since the last cut. It is set under all
	// stripes' locks.
	cleared uint16
	// clearedWhole says that database 0 was among them, and nothing in it was spared.
	clearedWhole bool
	// cuts counts those that have begun.
	cuts   atomic.Uint64
	format atomic.Uint32

	dropped, early atomic.Int64 // bytes, against their bounds
	lost           atomic.Bool
}

// TrackChanges makes the store remember which keys change, for one caller of Cut.
func (s *Store) TrackChanges() { s.setTracking(true) }

// IgnoreChanges undoes TrackChanges.
func (s *Store) IgnoreChanges() {
	s.setTracking(false)
	s.Cut(new(Changes))
}

func (s *Store) setTracking(isOn bool) {
	var all LockSet
	all.AddAll()
	defer s.Lock(&all, 0).Unlock()
	s.changes.areTracked, s.changes.cleared, s.changes.clearedWhole = isOn, 0, false
}

// LostChanges reports whether any were forgotten since its last call, or the last Cut,
// because they were not taken in time. Only a new Dump makes up for them.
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

// retire is for a segment that has left its table. A cut, which would let go of
// it too, does not come while the disk fails.
func (s *segment) retire() {
	if s.isListed {
		stripe := &s.store.stripes[s.stripe]
		stripe.changed = slices.DeleteFunc(stripe.changed, func(other *segment) bool { return other == s })
	}
	s.db = tableCount // so that it covers no key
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
	stripe.droppedSize += int32(len(stripe.encoded) - before)
	changes.dropped.Add(int64(len(stripe.encoded) - before))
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
