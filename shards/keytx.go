package shards

import "github.com/rlserver/rlserver/algorithms"

// KeyTx is a Tx on one key, for the usual case only, in which it does the same for less.
type KeyTx struct {
	store  *Store
	stripe *stripe
	key    *Key
	now    algorithms.Micros
}

// TryLockKey begins a transaction on a key, and reads its entry as Tx.Get does. It reports
// false, and holds nothing, unless the case is the usual one: the key's stripe is free and
// served, no key in it is claimed or watched, and the entry has no object.
func (s *Store) TryLockKey(key *Key, now algorithms.Micros, entry *Entry) (KeyTx, bool) {
	stripe := &s.stripes[key.stripe]
	if !stripe.mu.TryLock() {
		return KeyTx{}, false
	}
	now = max(now, stripe.now)
	if stripe.isMarked || stripe.role != Serving || !s.HasLease(now) {
		stripe.mu.Unlock()
		return KeyTx{}, false
	}
	stripe.now = now
	r := stripe.locate(key)
	switch {
	case r == nil:
		*entry = Entry{}
	case r.hasObject():
		stripe.mu.Unlock()
		return KeyTx{}, false
	default:
		r.entry(entry)
		if entry.Kind == 0 || entry.Expires <= now {
			*entry = Entry{}
		}
	}
	return KeyTx{s, stripe, key, now}, true
}

// Now is as for a Tx.
func (tx KeyTx) Now() algorithms.Micros { return tx.now }

// Put sets the key's entry to one that has not expired.
func (tx KeyTx) Put(entry *Entry) { tx.stripe.put(tx.store, tx.key, entry, tx.now) }

// SetWeight changes the weight of the key, which must be live.
func (tx KeyTx) SetWeight(weight Weight) { tx.key.segment.setWeight(tx.key.at, weight) }

// Unlock is as for a Tx.
func (tx KeyTx) Unlock() {
	tx.stripe.mu.Unlock()
	if tx.store.IsFull() && tx.store.options.Evicts {
		tx.store.evict(tx.now)
	}
}
