package shards

import (
	"encoding/binary"

	"github.com/rlserver/rlserver/algorithms"
)

// KeyTx is a Tx on one key whose state has no object. It is for the usual case only, in
// which it does the same for less. It can be used again after Unlock.
type KeyTx struct {
	// State and Weight are those of the key's entry, and zero if it is absent.
	State  algorithms.State
	Weight Weight
	// Now is as for a Tx.
	Now algorithms.Micros

	store  *Store
	stripe *stripe
	key    *Key
	kind   Kind
	// header is the key's record, if that is narrow and of the kind, live or not.
	header *[narrow]byte
}

// TryLock begins a transaction on a key of a kind, and reads it. It reports false, and
// holds nothing, unless the case is the usual one: the key's stripe is free and served, no key
// in it is claimed or watched, and the key is of that kind, or is absent and may be added.
func (tx *KeyTx) TryLock(s *Store, key *Key, kind Kind, now algorithms.Micros) bool {
	stripe := &s.stripes[key.stripe]
	if !stripe.mu.TryLock() && !stripe.retryLock() {
		return false
	}
	now = max(now, stripe.now)
	if stripe.isMarked || stripe.role != Serving || !s.HasLease(now) ||
		stripe.cuts != uint32(s.changes.cuts.Load()) && !s.trySealUpTo(uint32(s.changes.cuts.Load()), stripe) {
		stripe.mu.Unlock()
		return false
	}
	stripe.now = now
	tx.store, tx.stripe, tx.key, tx.kind, tx.Now, tx.header = s, stripe, key, kind, now, key.narrowRecord(stripe, kind)
	if h := tx.header; h != nil {
		first, second := binary.LittleEndian.Uint64(h[:]), binary.LittleEndian.Uint64(h[8:])
		if written := narrowTime(second); now < written+narrowLife(first) {
			tx.State.Time, tx.State.Words[0], tx.State.Words[1] = written, narrowWord(first, second), binary.LittleEndian.Uint64(h[16:])
			tx.Weight = narrowWeight(first)
			return true
		}
	}
	return tx.readAnyRecord()
}

// narrowRecord is locate for a short name, if the first record that it finds is the key's,
// narrow and of a kind. Otherwise it returns nil.
func (k *Key) narrowRecord(stripe *stripe, kind Kind) *[narrow]byte {
	directory, n := stripe.tables[k.db].directory, len(k.name)
	if len(directory) == 0 || n >= longKey {
		return nil
	}
	seg := directory[k.hash>>32*uint64(len(directory))>>32]
	at, ok := seg.firstCandidate(k.hash)
	if !ok {
		return nil
	}
	r := seg.record(at)
	if len(r) < int(narrow)+n || r.word(0)&(1<<narrowWeightAt-1) != uint64(kind)<<narrowKindAt|narrowMark|uint64(n) {
		return nil
	}
	name, order := r[narrow:][:n], binary.LittleEndian
	if 8 <= n && n <= 16 { // which spares a call
		if order.Uint64(name) != order.Uint64(k.name) || order.Uint64(name[n-8:]) != order.Uint64(k.name[n-8:]) {
			return nil
		}
	} else if string(name) != string(k.name) {
		return nil
	}
	k.segment, k.at, k.layout = seg, at, stripe.layout
	return (*[narrow]byte)(r)
}

func (tx *KeyTx) readAnyRecord() bool {
	var entry Entry
	r := tx.stripe.locate(tx.key)
	if r != nil && r.expires() > tx.Now {
		r.entry(&entry)
	}
	if entry.Kind == 0 && tx.store.RefusesKeys() || entry.Kind != 0 && (entry.Kind != tx.kind || r.hasObject()) {
		tx.stripe.mu.Unlock()
		return false
	}
	tx.State, tx.Weight = entry.State, entry.Weight
	return true
}

// Put stores State, for so many ms from now, which must be above 0. A key that is Pinned stays so.
func (tx *KeyTx) Put(lifeMs int64, weight Weight) {
	state, key, h := &tx.State, tx.key, tx.header
	expires := tx.Now + algorithms.Micros(lifeMs)*algorithms.Millisecond
	if h == nil || state.Time != tx.Now || !isNarrow(uint64(lifeMs), state) {
		tx.stripe.put(tx.store, key, &Entry{State: *state, Expires: expires, Kind: tx.kind, Weight: max(weight, tx.Weight&Pinned)}, tx.Now)
		return
	}
	first, seg := binary.LittleEndian.Uint64(h[:]), key.segment
	if old := narrowWeight(first); old != weight {
		seg.weights[old]--
		seg.weights[weight&MaxWeight]++
	}
	putNarrow(h, uint64(weight&MaxWeight)<<narrowWeightAt|first&(1<<narrowWeightAt-1), uint64(lifeMs), state)
	seg.sweepBy(expires)
	if tx.store.changes.areTracked {
		seg.setChanged(key.at)
	}
}

// TryLockHidden adds to the transaction a hidden record that is yet to be made. It comes
// before any write. If the case is not the usual one, it reports false and holds no more
// than it did.
func (tx *KeyTx) TryLockHidden(key *Key) bool {
	s := tx.store
	other := &s.stripes[key.stripe]
	if s.RefusesKeys() || other != tx.stripe && !other.tryLock() {
		return false
	}
	cuts := uint32(s.changes.cuts.Load())
	if s.trySealUpTo(cuts, tx.stripe) && s.trySealUpTo(cuts, other) && other.locate(key) == nil {
		return true
	}
	tx.UnlockHidden(key)
	return false
}

// PutHidden makes that record. It comes after any Put.
func (tx *KeyTx) PutHidden(key *Key, entry *Entry, value []byte) {
	key.setValue(value)
	tx.store.stripes[key.stripe].put(tx.store, key, entry, tx.Now)
}

// UnlockHidden ends what TryLockHidden began.
func (tx *KeyTx) UnlockHidden(key *Key) {
	if other := &tx.store.stripes[key.stripe]; other != tx.stripe {
		other.advance(tx.Now)
		other.mu.Unlock()
	}
}

// SetWeight changes the weight of the key, which must be live.
func (tx *KeyTx) SetWeight(weight Weight) { tx.key.segment.setWeight(tx.key.at, weight) }

// Unlock is as for a Tx.
func (tx *KeyTx) Unlock() {
	tx.stripe.mu.Unlock()
	if tx.store.IsFull() && tx.store.options.Evicts {
		tx.store.evict(tx.Now)
	}
}
