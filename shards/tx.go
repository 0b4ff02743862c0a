package shards

import "github.com/rlserver/rlserver/algorithms"

// Tx is sole access to some keys, at one moment. It lasts until its set is locked again.
type Tx struct {
	store *Store
	held  *LockSet
	now   algorithms.Micros
	// filler is nil unless ChargeTo has been called. loadsJunior says what the record is that Apply is writing.
	filler      *Filler
	loadsJunior bool
}

func (l *LockSet) begin(s *Store, now algorithms.Micros) *Tx {
	if l.tx.store != s || l.tx.held != l { // to store a pointer costs more than to compare one
		l.tx.store, l.tx.held = s, l
	}
	l.tx.now = now
	return &l.tx
}

// Lock begins a transaction, which the caller must end with Unlock. The set must
// not change until then.
func (s *Store) Lock(set *LockSet, now algorithms.Micros) *Tx {
	if set.all {
		return s.lockAll(set, now)
	}
	for {
		isMarked := false
		for _, i := range set.stripes {
			now = s.stripes[i].lock(now)
			isMarked = isMarked || s.stripes[i].isMarked
		}
		if !isMarked || !s.mustQueue(set) {
			break
		}
		s.unlock(set.stripes)
		s.takeTurns(set)
		set.queued = true
	}
	cuts := uint32(s.changes.cuts.Load())
	for _, i := range set.stripes {
		s.sealUpTo(cuts, &s.stripes[i])
	}
	return set.begin(s, now)
}

// lockAll has nothing to seal, since no cut is under way.
func (s *Store) lockAll(set *LockSet, now algorithms.Micros) *Tx {
	s.claiming.Lock()
	s.whole.Lock()
	set.stripes, set.members = set.stripes[:0], [len(set.members)]uint64{}
	for i := range s.stripes {
		stripe := &s.stripes[i]
		now = stripe.lock(now)
		if set.sparesFollowers && stripe.role == Following {
			stripe.mu.Unlock()
		} else {
			set.addStripe(uint8(i))
		}
	}
	return set.begin(s, now)
}

// TryLock is Lock for a caller that must not wait. It returns nil if a key is claimed,
// or a stripe is held for more than a moment. The set must not be of all keys.
func (s *Store) TryLock(set *LockSet, now algorithms.Micros) *Tx {
	// Whether there is anything to seal is known for sure only once all are locked.
	cuts, isUsual := s.changes.cuts.Load(), true
	for taken, i := range set.stripes {
		stripe := &s.stripes[i]
		if !stripe.mu.TryLock() && !stripe.retryLock() {
			s.unlock(set.stripes[:taken])
			return nil
		}
		now = max(now, stripe.now)
		if stripe.isMarked || stripe.cuts != uint32(cuts) {
			isUsual = false
		}
	}
	tx := set.begin(s, now)
	if (!isUsual || cuts != s.changes.cuts.Load()) && (s.mustQueue(set) || !s.trySeal(set)) {
		s.unlock(set.stripes)
		return nil
	}
	return tx
}

func (s *Store) unlock(stripes []uint8) {
	for _, i := range stripes {
		s.stripes[i].mu.Unlock()
	}
}

// Unlock ends the transaction. If that leaves the store full, it evicts.
func (tx *Tx) Unlock() {
	set := tx.held
	for _, i := range set.stripes {
		stripe := &tx.store.stripes[i]
		stripe.advance(tx.now)
		stripe.mu.Unlock()
	}
	if set.queued {
		set.queued = false
		tx.store.endTurns(set)
	}
	if set.all {
		tx.store.whole.Unlock()
		tx.store.claiming.Unlock()
	}
	tx.filler = nil
	if tx.store.IsFull() && tx.store.options.Evicts {
		tx.store.evict(tx.now)
	}
}

// Advance brings the transaction's time forward. Those who waited for a slow one
// take over its time, so that should be done before Unlock.
func (tx *Tx) Advance(now algorithms.Micros) { tx.now = max(tx.now, now) }

// Now returns the transaction's time: the one given to Lock, or a later one
// that these stripes have already seen.
func (tx *Tx) Now() algorithms.Micros { return tx.now }

// Get reads the key's entry and reports true, unless it is absent or has expired. The entry
// is then the zero Entry. An algorithms.Packed is a copy, which lasts until the set's Reset.
func (tx *Tx) Get(key *Key, entry *Entry) bool {
	var r record
	if tx.held.holds(key.stripe) {
		r = tx.store.stripes[key.stripe].search(key)
	}
	if r != nil {
		r.entry(entry)
	}
	switch {
	case r == nil || entry.Kind == 0 || entry.Expires <= tx.now:
		*entry = Entry{}
		return false
	case r.form() == narrow:
	case r.isPacked():
		entry.State.Object = tx.held.copyOf(r)
	case r.hasObject():
		entry.State.Object = key.segment.objects.get(key.at).object
		if len(tx.held.claims) > 0 && !tx.held.queued {
			tx.store.lend(key)
		}
	}
	return true
}

// Put sets the key's entry. One that has already expired, or has no kind, deletes the key.
func (tx *Tx) Put(key *Key, entry *Entry) { tx.PutHidden(key, entry, nil) }

// PutHidden sets a hidden record. Its value must not lie in the store, as one from GetHidden does.
func (tx *Tx) PutHidden(key *Key, entry *Entry, value []byte) {
	if !tx.held.holds(key.stripe) {
		return
	}
	stripe := &tx.store.stripes[key.stripe]
	if stripe.isMarked {
		tx.noteWrite(key)
	}
	if entry.Expires <= tx.now || entry.Kind == 0 {
		tx.Delete(key)
		return
	}
	if key.layout != stripe.layout || !key.isLocated {
		stripe.search(key)
	}
	if tx.filler != nil {
		tx.chargeLongerLife(key, entry.Expires)
	}
	if !key.isFound || key.IsHidden || !key.segment.record(key.at).update(entry) {
		stripe.rewrite(tx, key, entry, value)
	}
	key.segment.markChanged(key.at)
	key.segment.sweepBy(entry.Expires)
}

// SetWeight changes the weight of a live key, which is no write to it. It neither pins
// a key nor unpins one.
func (tx *Tx) SetWeight(key *Key, weight Weight) {
	if tx.isLive(key) {
		key.segment.setWeight(key.at, weight)
		tx.store.markOf(key.id()).endLoan()
	}
}

// Delete removes the key, and reports whether it was there.
func (tx *Tx) Delete(key *Key) bool {
	if !tx.isLive(key) {
		return false
	}
	tx.noteWrite(key)
	key.segment.remove(key.at, tx.now)
	return true
}

func (tx *Tx) isLive(key *Key) bool {
	if !tx.held.holds(key.stripe) {
		return false
	}
	r := tx.store.stripes[key.stripe].search(key)
	return r != nil && r.expires() > tx.now
}
