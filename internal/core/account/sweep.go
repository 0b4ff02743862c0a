package account

import (
	"bytes"
	"cmp"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// Sweep goes over what all subjects have in one stripe, while they go on being decided.
type Sweep struct {
	Store  *shards.Store
	Stripe int
	Now    func() algorithms.Micros
	// Pause is called now and then with no lock held, so that decisions can have the core.
	Pause func()

	locks shards.LockSet
	meter meter
	found [][]byte
}

// anyCalendar is for loading a ledger whose limit is not at hand. Only the days of format 2 depend on it.
var anyCalendar = algorithms.Calendar{Zone: time.UTC}

// each shows a table's records to isWanted under the stripe's lock, and then calls act, if it is not nil, for each
// of those that are wanted.
func (s *Sweep) each(table shards.Table, isWanted func(from source, name []byte, entry *shards.Entry, value []byte) bool, act func(name []byte) error) (err error) {
	const wholeSegment = 1 << 16
	for place := shards.Place(0); place < shards.LastPlace && err == nil; s.Pause() {
		s.found = s.found[:0]
		err = s.Store.Read(s.Stripe, s.Now(), func(r shards.Reader) {
			place = r.List(table, place, wholeSegment, func(name []byte, entry *shards.Entry, value []byte) {
				if isWanted(&r, name, entry, value) {
					s.found = append(s.found, bytes.Clone(name))
				}
			})
		})
		for _, name := range s.found {
			err = cmp.Or(err, act(name))
		}
	}
	return err
}

// lock calls edit with a key or a hidden record, and with some other keys, so that no transaction has those.
func (s *Sweep) lock(key shards.Key, others [][]byte, edit func(*shards.Tx, *shards.Key) error) error {
	s.locks.Reset()
	s.locks.Add(&key)
	for _, other := range others {
		s.locks.Add(new(s.Store.Key(0, other)))
	}
	tx := s.Store.Lock(&s.locks, s.Now())
	defer tx.Unlock()
	if tx.Tenure(&key) == 0 {
		return shards.ErrNotServed
	}
	return edit(tx, &key)
}

// editRecord calls edit with a family record, while it holds the keys that whoever else uses that would.
func (s *Sweep) editRecord(name []byte, edit func(records *byName, text *policy.KeyText, entry *shards.Entry, value []byte) error) error {
	var text policy.KeyText
	text.Read(shards.FamilyText(name))
	own := text.Own()
	key := s.Store.HiddenKey(0, name)
	return s.lock(key, [][]byte{text.Key(), own.Key()}, func(tx *shards.Tx, _ *shards.Key) error {
		records := &byName{space: tx, store: s.Store}
		entry, value := records.GetHidden(name)
		if entry.Kind == 0 {
			return nil
		}
		return edit(records, &text, &entry, value)
	})
}
