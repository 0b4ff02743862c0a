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

// search points a key at its record, live or not, and returns that, or nil.
func (s *stripe) search(key *Key) record {
	key.layout, key.isLocated, key.isFound = s.layout, true, false
	seg := key.segment
	if seg == nil || !seg.covers(key) {
		seg = s.tables[key.db].segmentAt(position(key.hash))
		if seg == nil {
			return nil
		}
	}
	for i, tag := key.hash, slotTag(key.hash); ; i++ {
		slot := seg.index[i%indexSlots]
		if slot == 0 {
			return nil
		}
		if slot^tag > refMask || slot == abandonedSlot {
			continue
		}
		at := ref(slot&refMask - 1)
		r := seg.record(at)
		stored, size := []byte(r[r.form():]), r.keyLength()
		if size == longKey {
			stored = seg.longKeys[at]
			size = len(stored)
		}
		// A hidden record's name tells its own size, and has a value after it.
		if n := len(key.Name); (size == n || size > n && key.IsHidden) && string(stored[:n]) == string(key.Name) {
			key.segment, key.at, key.isFound = seg, at, true
			return r
		}
	}
}

// rewrite gives a key that has just been located its entry, and a hidden record its value, in a new
// record if need be. Other records may move.
func (s *stripe) rewrite(tx *Tx, key *Key, entry *Entry, value []byte) {
	var r, live record
	var counted stake
	if key.isFound {
		r = key.segment.record(key.at)
		counted = key.segment.stakeOf(key.at, r)
	}
	if r != nil && r.expires() > tx.now {
		live = r
	}
	old, store, rank := counted, tx.store, tx.rankFor(key, live, entry)
	if r != nil && (!r.holds(shapeOf(entry)) || key.IsHidden && !key.segment.replaceValue(key, value)) {
		key.segment.abandon(key.at, key.hash)
		r, counted = nil, stake{}
	}
	if key.db == families && isTransient(key.Name) {
		store.sawTransient(key.stripe, entry.Expires)
	} else if key.db == families && (r == nil || r.kind() == 0) {
		store.sawFamily(key.Name)
		if entry.Weight == Pinned {
			store.joinGroup(key)
		}
	}
	if r == nil {
		s.layout++
		key.segment, key.at = s.tables[key.db].insert(store, key, value, shapeToGrowIn(entry), tx.now)
		key.layout, key.isFound, r = s.layout, true, key.segment.record(key.at)
	}
	key.segment.write(key.at, r, entry, rank)
	updated := key.segment.stakeOf(key.at, r)
	key.segment.restake(counted, updated)
	if live == nil && key.home().isOfIDs() { // as it is young again
		old = stake{}
	}
	tx.charge(old, updated, entry.Expires)
	if r.hasObject() && entry.State.Object.Size() >= slowObjectSize {
		s.isSlowToSeal = true
	}
}
