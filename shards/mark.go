package shards

import (
	"cmp"
	"slices"
	"sync"
)

// keyID stands for a key without its name. If two keys should share one, they
// would only wait for each other, or set off each other's watches.
type keyID struct {
	hash   uint64
	stripe uint8
}

func (k *Key) id() keyID { return keyID{k.hash + uint64(k.db), k.stripe} }

// mark exists while a key is claimed or watched, whether or not it has a record.
type mark struct {
	turn sync.Mutex // held by the claim in force
	// Under the stripe's lock:
	claims, watches int
	writes          uint64
	// asLent, unless empty, is the key's record as its claimant got it: see lend.
	asLent []byte
}

var markPool = sync.Pool{New: func() any { return new(mark) }}

// changeMark adds to the counts of a key's mark, making or dropping it as need
// be, and returns the mark and its writes so far.
func (s *Store) changeMark(id keyID, claims, watches int) (*mark, uint64) {
	stripe := &s.stripes[id.stripe]
	stripe.mu.Lock()
	defer stripe.mu.Unlock()
	m := stripe.marks[id.hash]
	if m == nil {
		if stripe.marks == nil {
			stripe.marks = map[uint64]*mark{}
		}
		m, _ = markPool.Get().(*mark)
		stripe.marks[id.hash] = m
	}
	m.claims += claims
	m.watches += watches
	writes := m.writes
	if m.claims+m.watches == 0 {
		delete(stripe.marks, id.hash)
		m.endLoan()
		markPool.Put(m)
	}
	stripe.isMarked = len(stripe.marks) > 0
	return m, writes
}

// markOf returns nil for most keys. The stripe must be locked.
func (s *Store) markOf(id keyID) *mark {
	if stripe := &s.stripes[id.stripe]; stripe.isMarked {
		return stripe.marks[id.hash]
	}
	return nil
}

// Claim reserves the set's keys until Release, for work too slow to do under a
// lock. A transaction on any of them waits, unless it is locked with this set;
// other keys are not held up, even in the same stripes.
//
// From its Get of a key until its Put, the holder may change the key's object in place
// without a lock. The keys still expire meanwhile.
func (s *Store) Claim(set *LockSet) {
	s.claiming.RLock()
	s.takeTurns(set)
}

// Release ends a Claim.
func (s *Store) Release(set *LockSet) {
	s.endTurns(set)
	s.claiming.RUnlock()
}

// takeTurns queues for the set's keys.
//
// It tries to wait for one key with none of the others in hand, since those who
// want them would have to wait too. Keys in steady demand might never be free
// all at once, so in the end it takes them in order, which cannot deadlock.
func (s *Store) takeTurns(set *LockSet) {
	const politeRounds = 8
	slices.SortFunc(set.keys, func(a, b keyID) int { return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.stripe, b.stripe)) })
	set.keys = slices.Compact(set.keys)
	for _, id := range set.keys {
		m, _ := s.changeMark(id, 1, 0)
		set.claims = append(set.claims, m)
	}
	awaited := 0
	for round := 0; round < politeRounds && len(set.claims) > 0; round++ {
		awaited = takeAllOrNone(set.claims, awaited)
		if awaited < 0 {
			return
		}
	}
	for _, m := range set.claims {
		m.turn.Lock()
	}
}

// takeAllOrNone waits for one mark's turn, and takes the rest if they are free.
// It returns -1 with all of them taken, or else the one that was not free.
func takeAllOrNone(marks []*mark, awaited int) int {
	marks[awaited].turn.Lock()
	for i, m := range marks {
		if i == awaited || m.turn.TryLock() {
			continue
		}
		for _, taken := range marks[:i] {
			taken.turn.Unlock()
		}
		if awaited > i {
			marks[awaited].turn.Unlock()
		}
		return i
	}
	return -1
}

func (s *Store) endTurns(set *LockSet) {
	for i, m := range set.claims {
		m.turn.Unlock()
		s.changeMark(set.keys[i], -1, 0)
	}
	set.claims = set.claims[:0]
}

// mustQueue reports whether someone else claims a key of the set, whose stripes
// are locked.
func (s *Store) mustQueue(set *LockSet) bool {
	return len(set.claims) == 0 && slices.ContainsFunc(set.keys, func(id keyID) bool {
		m := s.markOf(id)
		return m != nil && m.claims > 0
	})
}

// Watch notices writes to a key. It does not notice expiry or Clear.
type Watch struct {
	id     keyID
	writes uint64
}

// Watch begins a watch, which must be ended with Unwatch.
func (s *Store) Watch(key *Key) Watch {
	_, writes := s.changeMark(key.id(), 0, 1)
	return Watch{key.id(), writes}
}

// Unwatch ends a watch.
func (s *Store) Unwatch(w Watch) { s.changeMark(w.id, 0, -1) }

// WasWritten reports whether the key has been written since the watch began. The
// key must be in the transaction's set.
func (tx *Tx) WasWritten(w Watch) bool {
	return !tx.held.holds(w.id.stripe) || tx.store.markOf(w.id).writes != w.writes
}

func (tx *Tx) noteWrite(key *Key) {
	if m := tx.store.markOf(key.id()); m != nil {
		m.writes++
		m.endLoan()
	}
}
