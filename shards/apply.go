package shards

import (
	"errors"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/codec"
)

var errPartitioned = errors.New("it is a cluster node's log, and only its snapshot opens elsewhere")

// Load runs a series of Apply on a store that is not yet shared, and then sweeps it.
// Meanwhile it lets the store grow an eighth past its bound, as a log passes that
// on the way to a state that fits.
func (s *Store) Load(now func() algorithms.Micros, apply func() error) error {
	headroom := s.options.MaxBytes / 8
	s.options.MaxBytes += headroom
	err := apply()
	s.options.MaxBytes -= headroom
	for cursor := s.Walk(now()).Sweep(0); cursor != 0; {
		cursor = s.Walk(now()).Sweep(cursor)
	}
	return err
}

// Apply takes in records from Collect or a Dump, which were encoded at the time
// written. If that is after now, the clock has been set back, and each key keeps
// the life that it then had.
//
// It does not move the store's time, so a key that has expired by now is still
// there for a later patch that gave it longer.
func (s *Store) Apply(records []byte, written, now algorithms.Micros) error {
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
			s.SetKey(&keys[n], int(some[n].db), some[n].name)
		}
		s.Prefetch(keys[:n])
		for i := range n {
			if err := s.apply(&some[i], &keys[i], &locks, written, now); err != nil {
				return err
			}
		}
		if malformed != nil {
			return malformed
		}
	}
	return nil
}

func (s *Store) apply(d *decoded, key *Key, locks *LockSet, written, now algorithms.Micros) error {
	if d.op == opClearStripe {
		if !s.IsPartitioned() || len(d.name) != 1 {
			return errPartitioned
		}
		s.ClearStripe(int(d.name[0]))
		return nil
	}
	if d.entry.Expires != Never {
		d.entry.Expires -= max(0, written-now)
	}
	locks.Reset()
	if d.op == opClear {
		locks.AddAll()
	} else {
		locks.Add(key)
	}
	tx := s.Lock(locks, 0)
	defer tx.Unlock()
	return tx.apply(d, key, now)
}

func (tx Tx) apply(d *decoded, key *Key, now algorithms.Micros) error {
	switch {
	case d.op == opClear:
		tx.clearEverywhere(int(d.db))
		return nil
	case d.op == opDelete, d.op <= opObject && d.entry.Expires <= now:
		tx.Delete(key)
		return nil
	case d.op == opPatch:
		// Without its base, the key was gone or replaced by the time of the dump.
		var base Entry
		tx.Get(key, &base)
		if base.Kind != d.entry.Kind || base.State.Object == nil {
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
	}
	tx.Put(key, &d.entry)
	return nil
}
