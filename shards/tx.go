package shards

import (
	"math/bits"

	"github.com/rlserver/rlserver/algorithms"
)

// LockSet names the stripes that a transaction needs. The zero value is empty.
type LockSet struct {
	words [stripeCount / 64]uint64
	// usedWords has a bit for each word that is not 0. Testing the words in turn
	// would cost a mispredicted branch on most calls.
	usedWords uint
}

// Add puts the key's stripe in the set.
func (l *LockSet) Add(key *Key) {
	l.words[key.stripe/64] |= 1 << (key.stripe % 64)
	l.usedWords |= 1 << (key.stripe / 64)
}

// AddAll puts every stripe in the set.
func (l *LockSet) AddAll() {
	for i := range l.words {
		l.words[i] = ^uint64(0)
		l.usedWords |= 1 << i
	}
}

// Has reports whether the key's stripe is in the set.
func (l *LockSet) Has(key *Key) bool { return l.words[key.stripe/64]&(1<<(key.stripe%64)) != 0 }

// each visits the stripes in ascending order, which is what rules out deadlock.
func (l *LockSet) each(visit func(stripe uint8)) {
	for used := l.usedWords; used != 0; used &= used - 1 {
		i := bits.TrailingZeros(used)
		for word := l.words[i]; word != 0; word &= word - 1 {
			visit(uint8(i*64 + bits.TrailingZeros64(word)))
		}
	}
}

// Tx is sole access to the keys of some stripes, at one moment.
type Tx struct {
	store *Store
	held  *LockSet
	now   algorithms.Micros
}

// Lock begins a transaction, which the caller must end with Unlock. The set must
// not change until then.
func (s *Store) Lock(set *LockSet, now algorithms.Micros) Tx {
	set.each(func(i uint8) { now = s.stripes[i].lock(now) })
	return Tx{store: s, held: set, now: now}
}

// Unlock ends the transaction.
func (tx Tx) Unlock() {
	tx.held.each(func(i uint8) {
		stripe := &tx.store.stripes[i]
		stripe.now = tx.now
		stripe.mu.Unlock()
	})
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
	if !tx.held.Has(key) {
		panic("shards: the key's stripe is not locked")
	}
	stripe := &tx.store.stripes[key.stripe]
	if key.segment == nil || key.layout != stripe.layout {
		key.segment, key.at = stripe.tables[key.db].find(key.name, key.hash)
		key.layout = stripe.layout
	}
	return stripe
}
