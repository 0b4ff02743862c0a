package shards

import "github.com/rlserver/rlserver/algorithms"

// Tx is sole access to some keys, at one moment.
type Tx struct {
	store *Store
	held  *LockSet
	now   algorithms.Micros
}

// Lock begins a transaction, which the caller must end with Unlock. The set must
// not change until then.
func (s *Store) Lock(set *LockSet, now algorithms.Micros) Tx {
	if set.all {
		return s.lockAll(set, now)
	}
	if set.isOneKey() { // most transactions
		stripe := &s.stripes[set.keys[0].stripe]
		now = stripe.lock(now)
		if !stripe.isMarked {
			s.sealUpTo(uint32(s.changes.cuts.Load()), stripe)
			return Tx{store: s, held: set, now: now}
		}
		stripe.mu.Unlock()
	}
	for {
		marked := false
		set.each(func(i uint8) {
			now = s.stripes[i].lock(now)
			marked = marked || s.stripes[i].isMarked
		})
		if !marked || !s.mustQueue(set) {
			s.sealAll(set)
			return Tx{store: s, held: set, now: now}
		}
		set.each(func(i uint8) { s.stripes[i].mu.Unlock() })
		s.takeTurns(set)
		set.queued = true
	}
}

// lockAll has nothing to seal, since no cut is under way.
func (s *Store) lockAll(set *LockSet, now algorithms.Micros) Tx {
	s.claiming.Lock()
	s.whole.Lock()
	set.AddAll()
	set.each(func(i uint8) {
		stripe := &s.stripes[i]
		now = stripe.lock(now)
		if set.sparesFollowers && stripe.role == Following {
			stripe.mu.Unlock()
			set.stripes[i/64] &^= 1 << (i % 64)
		}
	})
	return Tx{store: s, held: set, now: now}
}

// TryLock is Lock for a caller that must not wait. It reports false if a key is claimed,
// or a stripe is held for more than a moment. The set must not be of all keys.
func (s *Store) TryLock(set *LockSet, now algorithms.Micros) (Tx, bool) {
	taken, isFree, marked := 0, true, false
	set.each(func(i uint8) {
		stripe := &s.stripes[i]
		isFree = isFree && stripe.tryLock()
		if isFree {
			stripe.advance(now)
			taken, now, marked = taken+1, max(now, stripe.now), marked || stripe.isMarked
		}
	})
	if isFree && (!marked || !s.mustQueue(set)) && s.trySealAll(set) {
		return Tx{store: s, held: set, now: now}, true
	}
	set.each(func(i uint8) {
		if taken > 0 {
			s.stripes[i].mu.Unlock()
			taken--
		}
	})
	return Tx{}, false
}

// Unlock ends the transaction. If that leaves the store full, it evicts.
func (tx Tx) Unlock() {
	set := tx.held
	set.each(func(i uint8) {
		stripe := &tx.store.stripes[i]
		stripe.advance(tx.now)
		stripe.mu.Unlock()
	})
	if set.queued {
		set.queued = false
		tx.store.endTurns(set)
	}
	if set.all {
		tx.store.whole.Unlock()
		tx.store.claiming.Unlock()
	}
	if tx.store.IsFull() && tx.store.options.Evicts {
		tx.store.evict(tx.now)
	}
}

// At returns the transaction at a later time. Those who waited for a slow one
// take over its time, so it should be brought up to date before Unlock.
func (tx Tx) At(now algorithms.Micros) Tx {
	tx.now = max(tx.now, now)
	return tx
}

// Now returns the transaction's time: the one given to Lock, or a later one
// that these stripes have already seen.
func (tx Tx) Now() algorithms.Micros { return tx.now }

// Get reads the key's entry and reports true, unless it is absent or has
// expired. The entry is then the zero Entry.
func (tx Tx) Get(key *Key, entry *Entry) bool {
	if !tx.isLive(key) {
		*entry = Entry{}
		return false
	}
	key.segment.load(key.at, entry)
	if len(tx.held.claims) > 0 && !tx.held.queued {
		tx.store.lend(key)
	}
	return true
}

// Put sets the key's entry. One that has already expired, or has no kind, deletes the key.
func (tx Tx) Put(key *Key, entry *Entry) {
	if tx.held.passesOver(key.stripe) {
		return
	}
	tx.noteWrite(key)
	if entry.Expires <= tx.now || entry.Kind == 0 {
		tx.Delete(key)
		return
	}
	tx.locate(key)
	tx.store.stripes[key.stripe].put(tx.store, key, entry, tx.now)
}

// SetWeight changes the weight of a live key, which is no write to it. It neither pins
// a key nor unpins one.
func (tx Tx) SetWeight(key *Key, weight Weight) {
	if tx.isLive(key) {
		key.segment.setWeight(key.at, weight)
		tx.store.markOf(key.id()).endLoan()
	}
}

// Delete removes the key, and reports whether it was there.
func (tx Tx) Delete(key *Key) bool {
	if !tx.isLive(key) {
		return false
	}
	tx.noteWrite(key)
	key.segment.remove(key.at, tx.now)
	return true
}

func (tx Tx) isLive(key *Key) bool {
	if tx.held.passesOver(key.stripe) {
		return false
	}
	r := tx.locate(key)
	return r != nil && r.expires() > tx.now
}

func (tx Tx) locate(key *Key) record {
	if !tx.held.hasStripe(key.stripe) {
		panic("shards: the key's stripe is not locked")
	}
	return tx.store.stripes[key.stripe].locate(key)
}
