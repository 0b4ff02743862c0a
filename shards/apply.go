package shards

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/base/fault"
)

// ErrFull reports a store that has no room, and can evict nothing.
var ErrFull = fault.New(fault.Full, "the keys do not fit in the memory allowed")

// Load runs a series of Apply on a store that is not yet shared, and then sweeps it.
// Meanwhile it lets the store grow an eighth past its bound, as a log passes that
// on the way to a state that fits.
func (s *Store) Load(now func() algorithms.Micros, apply func() error) error {
	bound := s.maxBytes.Load()
	s.maxBytes.Store(withHeadroom(bound))
	err := apply()
	s.maxBytes.Store(bound)
	for cursor := s.Walk(now()).Sweep(0); cursor != 0; {
		cursor = s.Walk(now()).Sweep(cursor)
	}
	return err
}

func withHeadroom(bound int64) int64 { return bound + bound/8 }

func (s *Store) isWithinHeadroom() bool { return s.used.Load() <= withHeadroom(s.maxBytes.Load()) }

// Apply takes in records from Cut or a Dump, which were encoded at the time written. If
// that is after now, the clock has been set back, and each key keeps the life that it then
// had. A cut of this store has all of them or none.
//
// It does not move the store's time, so a key that has expired by now is still
// there for a later patch that gave it longer.
func (s *Store) Apply(records []byte, written, now algorithms.Micros) error {
	s.applying.RLock()
	defer s.applying.RUnlock()
	return s.applyAll(records, written, now, s.apply)
}

// Restore is Apply for a store that serves, and records that clear nothing. It stops with
// ErrNotServed at a key that is not the store's to decide on, and with ErrFull if it has no
// room and can evict nothing. The same records may then be given again. For a while the store has
// the headroom of Load, as the same records may take more room than they did where they came from.
//
// It may wait for a key, so a cut does not wait for it. It drops a part of an object that
// has expired, so all of an object's parts need the expiry of its last: see Record.
func (s *Store) Restore(records []byte, written, now algorithms.Micros) error {
	s.restoringUntil.Store(int64(now + 10*algorithms.Second))
	defer s.restores.Add(1)
	return s.applyAll(records, written, now, s.restore)
}

func (s *Store) applyAll(records []byte, written, now algorithms.Micros, apply func(*decoded, *Key, *LockSet, algorithms.Micros) error) error {
	const batch = 16
	var (
		some  [batch]decoded
		keys  [batch]Key
		locks LockSet
	)
	for r := codec.NewReader(records); r.More(); {
		var n int
		var malformed error
		for ; n < batch && r.More(); n++ {
			malformed = some[n].read(&r)
			if malformed != nil {
				break
			}
			d, key := &some[n], &keys[n]
			key.Name, key.IsHidden = d.name, d.db >= hidden
			if key.IsHidden {
				key.Name = d.name[:hiddenNameSize(d.name)]
			}
			s.Hash(key, int(d.db%hidden))
		}
		for i := range n {
			keys[i].Prefetch()
		}
		for i := range n {
			if entry := &some[i].entry; entry.Expires != Never {
				entry.Expires -= max(0, written-now)
			}
			locks.Reset()
			if err := apply(&some[i], &keys[i], &locks, now); err != nil {
				return err
			}
		}
		if malformed != nil {
			return malformed
		}
	}
	return nil
}

func (s *Store) apply(d *decoded, key *Key, locks *LockSet, now algorithms.Micros) error {
	switch d.op {
	case opClearStripe:
		if len(d.name) == 0 {
			return codec.ErrMalformed
		}
		s.clearPartition(d.name[0], len(d.name) > 1)
		return nil
	case opClear:
		s.applying.RUnlock() // a cut may be waiting for that, with what AddAll needs
		defer s.applying.RLock()
		locks.AddAll()
	default:
		locks.Add(key)
	}
	tx := s.Lock(locks, 0)
	defer tx.Unlock()
	return tx.apply(d, key, now)
}

func (s *Store) restore(d *decoded, key *Key, locks *LockSet, now algorithms.Micros) error {
	locks.Add(key)
	tx := s.Lock(locks, now)
	defer tx.Unlock()
	switch {
	case d.op >= opClear:
		return codec.ErrMalformed
	case tx.Tenure(key) == 0:
		return ErrNotServed
	case s.RefusesKeys() && !s.isWithinHeadroom():
		return ErrFull
	}
	return tx.apply(d, key, now)
}

func (tx *Tx) apply(d *decoded, key *Key, now algorithms.Micros) error {
	switch {
	case d.op == opClear:
		tx.clearEverywhere(int(d.db), len(d.name) > 0)
		return nil
	case d.op == opDelete, d.op <= opObject && d.entry.Expires <= now:
		tx.Delete(key)
		return nil
	case d.op == opPatch:
		// Without its base, the key was gone or replaced by the time of the dump.
		var base Entry
		tx.Get(key, &base)
		if base.packed() != nil || base.Kind != d.entry.Kind || base.State.Object == nil {
			return nil
		}
		d.entry.State.Object = base.State.Object
	case d.op.hasObject():
		d.entry.State.Object = tx.store.options.NewObject(d.entry.Kind)
		if d.entry.State.Object == nil {
			return codec.ErrMalformed
		}
	}
	if object := d.entry.State.Object; object != nil {
		if err := object.Apply(d.object); err != nil {
			tx.Delete(key)
			return err
		}
		if d.op == opObject { // so no patch follows
			d.entry.State.Object = algorithms.Pack(object)
		}
	}
	if key.home().isOfIDs() && d.entry.Expires > now+IDLife+IDLife/16 { // format 2 gave one with a KEEP no weight
		d.entry.Weight = max(d.entry.Weight, KeptID)
	}
	tx.loadsJunior = d.isJunior
	tx.PutHidden(key, &d.entry, d.name[len(key.Name):])
	tx.loadsJunior = false
	return nil
}

// Restores counts the calls of Restore that have ended.
func (s *Store) Restores() uint64 { return s.restores.Load() }
