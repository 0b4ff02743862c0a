package algorithms

import (
	"maps"
	"sort"

	"github.com/tidwall/btree"

	"github.com/rlserver/rlserver/internal/base/codec"
)

// endedPerChange is how many ended leases one change clears away: more than it
// adds, so the set shrinks, and few, so that no call pays for a crowd that left.
const endedPerChange = 16

type lease struct {
	end    Micros
	holder string
}

// leaseTree finds leases by holder and by the order in which they end.
type leaseTree struct {
	byHolder  map[string]lease
	byEnd     *btree.BTreeG[lease]
	peak      int // the most that byHolder has held, since a map never shrinks
	nameBytes int
	changed   codec.Changed
}

func newLeaseTree() *leaseTree {
	endsFirst := func(a, b lease) bool { return a.end < b.end || a.end == b.end && a.holder < b.holder }
	return &leaseTree{
		byHolder: map[string]lease{},
		byEnd:    btree.NewBTreeGOptions(endsFirst, btree.Options{NoLocks: true}),
	}
}

// Size implements Object.
func (s *leaseTree) Size() int { return 640 + 72*s.peak + 40*len(s.byHolder) + s.nameBytes }

func (s *leaseTree) holds(holder []byte, now Micros) bool {
	return s.byHolder[string(holder)].end > now
}

func (s *leaseTree) heldAt(now Micros) int64 {
	n := s.byEnd.Len()
	if first, _ := s.byEnd.Min(); first.end > now {
		return int64(n)
	}
	return int64(sort.Search(n, func(i int) bool { return s.nthLatestEnd(int64(i+1)) <= now }))
}

func (s *leaseTree) nthLatestEnd(n int64) Micros {
	if n == 1 {
		last, _ := s.byEnd.Max()
		return last.end
	}
	l, _ := s.byEnd.GetAt(s.byEnd.Len() - int(n))
	return l.end
}

func (s *leaseTree) grant(holder []byte, now, end Micros, j *Journal) Object {
	l, known := s.byHolder[string(holder)]
	if !known {
		l.holder = string(holder)
	}
	s.setEnd(l.holder, end, j)
	s.tidy(now, j)
	return s
}

func (s *leaseTree) release(holder []byte, now Micros, j *Journal) {
	s.setEnd(s.byHolder[string(holder)].holder, 0, j)
	s.tidy(now, j)
}

// setEnd makes or moves a holder's lease, or with an end of 0 removes it.
func (s *leaseTree) setEnd(holder string, end Micros, j *Journal) {
	old := s.byHolder[holder]
	if old.end == end {
		return
	}
	if j != nil {
		j.Note(func() { s.setEnd(holder, old.end, nil) })
	}
	s.changed.Note(holder, len(s.byHolder))
	if end == 0 {
		delete(s.byHolder, holder)
	} else {
		s.byHolder[holder] = lease{end, holder}
		s.byEnd.Set(lease{end, holder})
		s.nameBytes += len(holder)
		s.peak = max(s.peak, len(s.byHolder))
	}
	if old.end != 0 {
		s.byEnd.Delete(old) // last, as a tree that empties drops its root
		s.nameBytes -= len(holder)
	}
}

func (s *leaseTree) tidy(now Micros, j *Journal) {
	for range endedPerChange {
		first, ok := s.byEnd.Min()
		if !ok || first.end > now {
			break
		}
		s.setEnd(first.holder, 0, j)
	}
	if s.peak > 64+8*len(s.byHolder) {
		// maps.Clone would keep the old capacity.
		s.byHolder, s.peak = maps.Collect(maps.All(s.byHolder)), len(s.byHolder)
	}
}
