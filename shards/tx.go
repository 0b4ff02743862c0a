package shards

import (
	"math/bits"

	"github.com/rlserver/rlserver/algorithms"
)

// LockSet names the stripes that a transaction needs. The zero value is empty.
type LockSet struct{ words [stripeCount / 64]uint64 }

// Add puts the key's stripe in the set.
func (l *LockSet) Add(key Key) { l.words[key.stripe/64] |= 1 << (key.stripe % 64) }

// AddAll puts every stripe in the set.
func (l *LockSet) AddAll() {
	for i := range l.words {
		l.words[i] = ^uint64(0)
	}
}

// each visits the stripes in ascending order, which is what rules out deadlock.
func (l *LockSet) each(visit func(stripe int)) {
	for i, word := range &l.words {
		for ; word != 0; word &= word - 1 {
			visit(i*64 + bits.TrailingZeros64(word))
		}
	}
}

// Tx is sole access to the keys of some stripes, at one moment.
type Tx struct {
	store *Store
	held  LockSet
	now   algorithms.Micros
}

// Lock begins a transaction, which the caller must end with Unlock.
func (s *Store) Lock(set LockSet, now algorithms.Micros) Tx {
	set.each(func(i int) { now = s.stripes[i].lock(now) })
	return Tx{store: s, held: set, now: now}
}

// Unlock ends the transaction.
func (tx *Tx) Unlock() {
	tx.held.each(func(i int) {
		stripe := &tx.store.stripes[i]
		stripe.now = tx.now
		stripe.mu.Unlock()
	})
}

// Now returns the transaction's time: the one given to Lock, or a later one
// that these stripes have already seen.
func (tx *Tx) Now() algorithms.Micros { return tx.now }

// Get returns the key's entry, unless it is absent or has expired.
func (tx *Tx) Get(key Key) (Entry, bool) { return tx.table(key).get(key, tx.now) }

// Put sets the key's entry. One that has already expired deletes the key.
func (tx *Tx) Put(key Key, entry *Entry) {
	if entry.Expires <= tx.now {
		tx.Delete(key)
		return
	}
	tx.table(key).put(key, entry, tx.now)
}

// Delete removes the key, and reports whether it was there.
func (tx *Tx) Delete(key Key) bool { return tx.table(key).delete(key, tx.now) }

// Clear removes the database's keys from the transaction's stripes.
func (tx *Tx) Clear(db int) {
	tx.held.each(func(i int) { tx.store.stripes[i].tables[db] = table{} })
}

func (tx *Tx) table(key Key) *table {
	if tx.held.words[key.stripe/64]&(1<<(key.stripe%64)) == 0 {
		panic("shards: the key's stripe is not locked")
	}
	return &tx.store.stripes[key.stripe].tables[key.db]
}
