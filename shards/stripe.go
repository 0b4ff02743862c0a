package shards

import (
	"sync"
	"time"
	"unsafe"

	"github.com/rlserver/rlserver/algorithms"
)

// stripe is the keys that one lock covers.
type stripe struct {
	mu sync.Mutex
	// now is the latest time seen under the lock. A caller that read the clock
	// and was then delayed must not act before a moment at which keys were
	// already dropped as expired.
	now algorithms.Micros
	// layout changes whenever a record may have moved.
	layout   uint64
	isMarked bool // saves a look at marks
	role     Role
	// isSlowToSeal says that a large object is among the changes.
	isSlowToSeal bool
	// cuts counts those that have the stripe's changes, or will find them in sealed.
	cuts   uint32
	tenure uint64 // counts the changes of role
	tables [tableCount]table
	marks  map[uint64]*mark

	// What the next cut will take: segments with changed records, and older changes that
	// had to be encoded before it came.
	changed                []*segment
	encoded                []byte
	droppedSize, earlySize int32 // the parts of encoded
	// sealed is for the cut that is under way.
	sealed []byte
	// encoding is the packed object that is being encoded, so that none is allocated.
	encoding algorithms.Packed
}

// Stripes are a whole number of cache lines, so that no two locks share one.
var _ = [1]struct{}{}[unsafe.Sizeof(stripe{})%64*(unsafe.Sizeof(uintptr(0))/8)]

// lock takes the stripe's lock and returns the time to act at.
func (s *stripe) lock(now algorithms.Micros) algorithms.Micros {
	s.mu.Lock()
	s.advance(now)
	return max(s.now, now)
}

// lockPatience outlasts a decision, and most work on one segment. It is spent spinning, which
// is in vain if the holder is waiting for the same core.
const lockPatience = 20 * time.Microsecond

// retryLock takes the lock after a failed try, unless someone keeps it for long.
func (s *stripe) retryLock() bool {
	const spins = 256 // about as long as a decision takes
	for began := time.Now(); time.Since(began) < lockPatience; {
		for range spins {
			if s.mu.TryLock() {
				return true
			}
		}
	}
	return false
}

func (s *stripe) advance(now algorithms.Micros) {
	if s.role == Following {
		now -= followerLag
	}
	s.now = max(s.now, now)
}

// locate points a key at its record, live or not, and returns that. If it has none, its
// segment is left nil.
func (s *stripe) locate(key *Key) record {
	if key.segment != nil && key.layout == s.layout {
		return key.segment.record(key.at)
	}
	var r record
	seg := s.tables[key.db].segmentAt(position(key.hash))
	if seg != nil {
		key.at, r = seg.find(key)
	}
	if r == nil {
		seg = nil
	}
	key.segment, key.layout = seg, s.layout
	return r
}

// put writes a key's entry, and a hidden record's value. Other records may move.
func (s *stripe) put(store *Store, key *Key, entry *Entry, value []byte, now algorithms.Micros) {
	r, needed := s.locate(key), shapeOf(entry)
	if r != nil && !(r.holds(needed) && (!key.IsHidden() || key.segment.replaceValue(key, value))) {
		key.segment.abandon(key.at, key.hash)
		r = nil
	}
	if key.db == families && (r == nil || r.kind() == 0) {
		store.sawFamily(key.name)
		if entry.Weight == Pinned {
			store.joinGroup(key)
		}
	}
	if r == nil {
		s.layout++
		key.segment, key.at = s.tables[key.db].insert(store, key, value, needed.withRoomToGrow(), now)
		key.layout, r = s.layout, key.segment.record(key.at)
	}
	seg := key.segment
	seg.write(key.at, r, entry)
	seg.markChanged(key.at)
	seg.sweepBy(entry.Expires)
	if r.hasObject() && entry.State.Object.Size() >= slowObjectSize {
		s.isSlowToSeal = true
	}
}
