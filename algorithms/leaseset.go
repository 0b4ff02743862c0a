package algorithms

import (
	"maps"
	"sort"

	"github.com/tidwall/btree"
)

// endedPerChange is how many ended leases one change clears away: more than it
// adds, so the set shrinks, and few, so that no call pays for a crowd that left.
const endedPerChange = 16

type lease struct {
	end    Micros
	holder string
}

// leaseSet finds leases by holder and by the order in which they end. A nil
// set can be read, as an empty one.
type leaseSet struct {
	byHolder  map[string]lease
	byEnd     *btree.BTreeG[lease]
	peak      int // the most that byHolder has held, since a map never shrinks
	nameBytes int
}

func newLeaseSet() *leaseSet {
	endsFirst := func(a, b lease) bool { return a.end < b.end || a.end == b.end && a.holder < b.holder }
	return &leaseSet{
		byHolder: map[string]lease{},
		byEnd:    btree.NewBTreeGOptions(endsFirst, btree.Options{NoLocks: true}),
	}
}

// Size implements Object.
func (s *leaseSet) Size() int { return 640 + 72*s.peak + 40*len(s.byHolder) + s.nameBytes }

func (s *leaseSet) holds(holder []byte, now Micros) bool {
	return s != nil && s.byHolder[string(holder)].end > now
}

// heldAt counts the leases that end after now.
func (s *leaseSet) heldAt(now Micros) int64 {
	if s == nil {
		return 0
	}
	n := s.byEnd.Len()
	if first, _ := s.byEnd.Min(); first.end > now {
		return int64(n)
	}
	return int64(sort.Search(n, func(i int) bool { return s.nthLatestEnd(int64(i+1)) <= now }))
}

// nthLatestEnd returns the moment from which fewer than n leases are held.
func (s *leaseSet) nthLatestEnd(n int64) Micros {
	if n == 1 {
		last, _ := s.byEnd.Max()
		return last.end
	}
	l, _ := s.byEnd.GetAt(s.byEnd.Len() - int(n))
	return l.end
}

func (s *leaseSet) grant(holder []byte, now, end Micros) {
	old, known := s.byHolder[string(holder)]
	l := lease{end, old.holder}
	if !known {
		l.holder = string(holder)
		s.nameBytes += len(holder)
	}
	s.byHolder[l.holder] = l
	s.byEnd.Set(l)
	if known && old != l {
		s.byEnd.Delete(old) // last, as a tree that empties drops its root
	}
	s.peak = max(s.peak, len(s.byHolder))
	s.tidy(now)
}

func (s *leaseSet) release(holder []byte, now Micros) {
	s.remove(s.byHolder[string(holder)])
	s.tidy(now)
}

func (s *leaseSet) remove(l lease) {
	s.byEnd.Delete(l)
	delete(s.byHolder, l.holder)
	s.nameBytes -= len(l.holder)
}

func (s *leaseSet) tidy(now Micros) {
	for range endedPerChange {
		first, ok := s.byEnd.Min()
		if !ok || first.end > now {
			break
		}
		s.remove(first)
	}
	if s.peak > 64+8*len(s.byHolder) {
		// maps.Clone would keep the old capacity.
		s.byHolder, s.peak = maps.Collect(maps.All(s.byHolder)), len(s.byHolder)
	}
}
