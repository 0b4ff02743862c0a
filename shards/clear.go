package shards

import "github.com/rlserver/rlserver/internal/base/slot"

// LastingKind is that of the hidden records which, like those with a Family but Transient, outlast Clear.
const LastingKind Kind = 2

// sparingMark ends the key of a record that clears something, if that spares what is lasting.
const sparingMark = 1

// Clear removes the database's keys, and its hidden records unless they are lasting. Until the store IsUpgraded, none is.
// The transaction must be on all keys. A partitioned store has only database 0, and clears the stripes that it serves.
func (tx *Tx) Clear(db int) {
	spares := tx.store.IsUpgraded()
	if !tx.store.IsPartitioned() {
		tx.clearEverywhere(db, spares)
		return
	}
	for _, i := range tx.held.stripes {
		if db == 0 && tx.Tenure(&Key{stripe: i}) != 0 {
			tx.store.clearStripe(i, spares)
		}
	}
}

func (tx *Tx) clearEverywhere(db int, spares bool) {
	changes := &tx.store.changes
	changes.cleared |= 1 << db
	changes.clearedWhole = changes.clearedWhole || db == 0 && !spares
	for _, i := range tx.held.stripes {
		tx.store.clearDatabase(i, db, spares)
	}
}

// clearDatabase needs the stripe's lock.
func (s *Store) clearDatabase(i uint8, db int, spares bool) {
	stripe := &s.stripes[i]
	stripe.tables[db].clear()
	if db == 0 && !spares {
		s.clearFamilies(i)
	}
	if db == 0 && spares {
		stripe.tables[hidden].keepLasting()
		if s.mayHoldTransient(i, stripe.now) {
			stripe.tables[families].keepLasting()
		}
	} else {
		stripe.tables[hidden+db].clear()
	}
	stripe.encoded = dropKeys(stripe.encoded, db)
	stripe.layout++
}

// keepLasting removes the table's other records, and leaves no news of that.
func (t *table) keepLasting() {
	isAnyLeft := false
	for seg := range t.segments() {
		for at, r := range seg.all() {
			if seg.isLasting(at, r) {
				isAnyLeft = true
			} else if r.kind() != 0 {
				seg.vacate(at)
				seg.unmarkChanged(at)
			}
		}
		// A lasting record that has been deleted may have yet to be collected.
		isAnyLeft = isAnyLeft || seg.changedRuns != 0 && seg.hasChanges()
		seg.sweepBy(0)
	}
	if !isAnyLeft {
		t.clear()
	}
}

func (s *segment) isLasting(at ref, r record) bool {
	if s.db == families {
		return r.kind() != 0 && !isTransient(s.key(at))
	}
	return s.db == hidden && r.kind() == LastingKind
}

func (s *segment) hasChanges() bool { return *s.changed != [len(s.changed)]uint64{} }

// ClearStripe removes all that a partitioned store has in one stripe.
func (s *Store) ClearStripe(i int) { s.lockAndClearStripe(uint8(i), false) }

func (s *Store) lockAndClearStripe(i uint8, spares bool) {
	s.stripes[i].mu.Lock()
	defer s.stripes[i].mu.Unlock()
	s.sealUpTo(uint32(s.changes.cuts.Load()), &s.stripes[i])
	s.clearStripe(i, spares)
}

func (s *Store) clearStripe(i uint8, spares bool) {
	for db := range Databases {
		s.clearDatabase(i, db, spares)
	}
	if !s.changes.areTracked {
		return
	}
	stripe := &s.stripes[i]
	if spares { // it goes first, where Changes.Clears looks; a clear of the whole stripe may follow
		stripe.encoded = append(appendKey(nil, opClearStripe, 0, []byte{i, sparingMark}), stripe.encoded...)
	} else {
		stripe.encoded = appendKey(stripe.encoded[:0], opClearStripe, 0, []byte{i})
	}
}

// clearPartition lets the files of a cluster's node open on a server that is on its own.
func (s *Store) clearPartition(i uint8, spares bool) {
	if s.IsPartitioned() {
		s.lockAndClearStripe(i, spares)
		return
	}
	clearSegment := func(stripe *stripe, seg *segment) uint64 {
		for at, r := range seg.all() {
			isSpared := spares && seg.isLasting(at, r)
			if r.kind() != 0 && !isSpared && StripeOfSlot(slot.Of(seg.key(at))) == int(i) {
				seg.remove(at, stripe.now)
			}
		}
		return seg.end()
	}
	for _, db := range []int{0, hidden, families} {
		for cursor := uint64(0); cursor < cursorEnd; {
			cursor = s.Walk(0).step(db, cursor, clearSegment)
		}
	}
}

// dropKeys removes the records of one database's keys, in place. Those of hidden records are all
// deletions, which do no harm after a clear.
func dropKeys(records []byte, db int) []byte {
	kept := records[:0]
	_ = EachRecord(records, func(r Record) { // the store wrote them itself
		first := r.Encoded[0]
		if r.DB != db || first&hiddenBit != 0 || op(first>>4) == opClearStripe && len(r.Name) == 1 {
			kept = append(kept, r.Encoded...)
		}
	})
	return kept
}
