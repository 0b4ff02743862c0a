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
		s.claiming.Lock()
	}
	for {
		marked := false
		set.each(func(i uint8) {
			now = s.stripes[i].lock(now)
			marked = marked || s.stripes[i].isMarked
		})
		if !marked || !s.mustQueue(set) {
			return Tx{store: s, held: set, now: now}
		}
		set.each(func(i uint8) { s.stripes[i].mu.Unlock() })
		s.takeTurns(set)
		set.queued = true
	}
}

// Unlock ends the transaction.
func (tx Tx) Unlock() {
	set := tx.held
	set.each(func(i uint8) {
		stripe := &tx.store.stripes[i]
		stripe.now = tx.now
		stripe.mu.Unlock()
	})
	if set.queued {
		set.queued = false
		tx.store.endTurns(set)
	}
	if set.all {
		tx.store.claiming.Unlock()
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
	return true
}

// Put sets the key's entry. One that has already expired deletes the key.
func (tx Tx) Put(key *Key, entry *Entry) {
	tx.noteWrite(key)
	if entry.Expires <= tx.now {
		tx.Delete(key)
		return
	}
	if stripe := tx.locate(key); key.segment == nil {
		stripe.layout++
		key.segment, key.at = stripe.tables[key.db].insert(key.name, key.hash, tx.now)
		key.layout = stripe.layout
	}
	key.segment.set(key.at, entry)
}

// Delete removes the key, and reports whether it was there.
func (tx Tx) Delete(key *Key) bool {
	if !tx.isLive(key) {
		return false
	}
	tx.noteWrite(key)
	key.segment.vacate(key.at)
	key.segment.nextSweep = tx.now // it may now be worth shrinking
	return true
}

// Clear removes the database's keys from the transaction's stripes.
func (tx Tx) Clear(db int) {
	tx.held.each(func(i uint8) {
		stripe := &tx.store.stripes[i]
		stripe.tables[db] = table{}
		stripe.layout++
	})
}

func (tx Tx) isLive(key *Key) bool {
	tx.locate(key)
	return key.segment != nil && key.segment.record(key.at).expires() > tx.now
}

// locate points the key at its record, live or not, or leaves its segment nil.
func (tx Tx) locate(key *Key) *stripe {
	if !tx.held.hasStripe(key.stripe) {
		panic("shards: the key's stripe is not locked")
	}
	stripe := &tx.store.stripes[key.stripe]
	if key.segment == nil || key.layout != stripe.layout {
		key.segment, key.at = stripe.tables[key.db].find(key.name, key.hash)
		key.layout = stripe.layout
	}
	return stripe
}
