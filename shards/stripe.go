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
	_      [32]byte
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

// tryLock takes the stripe's lock, unless someone keeps it for long.
func (s *stripe) tryLock() bool { return s.mu.TryLock() || s.retryLock() }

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

// put writes the entry of a key that has just been located. Other records may move.
func (s *stripe) put(store *Store, key *Key, entry *Entry, now algorithms.Micros) {
	needed := formOf(entry)
	if seg := key.segment; seg != nil && (seg.record(key.at).form() < needed || key.IsHidden() && !seg.replaceValue(key)) {
		key.segment.abandon(key.at, key.hash)
		key.segment = nil
	}
	if key.db == families && (key.segment == nil || key.segment.record(key.at).kind() == 0) {
		store.sawFamily(key.name)
		if entry.Weight == Pinned {
			store.joinGroup(key)
		}
	}
	if key.segment == nil {
		s.layout++
		key.segment, key.at = s.tables[key.db].insert(store, key, needed, now)
		key.layout = s.layout
	}
	key.segment.set(key.at, entry)
	if object := entry.State.Object; object != nil && object.Size() >= slowObjectSize {
		s.isSlowToSeal = true
	}
}
