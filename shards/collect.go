package shards

import "math/bits"

const (
	// minBaseSize is the size from which only an object's changes are collected.
	minBaseSize = 1 << 10
	// slowObjectSize is the size from which that may take a good part of a millisecond.
	slowObjectSize = 256 << 10
)

func (s *Store) takeClears(buf []byte) []byte {
	for ; s.changes.cleared != 0; s.changes.cleared &= s.changes.cleared - 1 {
		db := uint8(bits.TrailingZeros16(s.changes.cleared))
		var mark []byte
		if db == 0 && !s.changes.clearedWhole {
			mark = []byte{sparingMark}
		}
		buf, s.changes.clearedWhole = appendKey(buf, opClear, db, mark), false
	}
	return buf
}

// collect appends the changes of a stripe that is locked, and forgets them.
func (s *Store) collect(stripe *stripe, buf []byte) []byte {
	if stripe.droppedSize != 0 || stripe.earlySize != 0 {
		s.changes.dropped.Add(-int64(stripe.droppedSize))
		s.changes.early.Add(-int64(stripe.earlySize))
	}
	buf = append(buf, stripe.encoded...)
	stripe.encoded, stripe.droppedSize, stripe.earlySize, stripe.isSlowToSeal = emptied(stripe.encoded), 0, 0, false

	for _, seg := range stripe.changed {
		buf = seg.collect(buf)
	}
	clear(stripe.changed)
	stripe.changed = stripe.changed[:0]
	return buf
}

// emptied keeps a stripe's buffer unless it is large.
func emptied(buf []byte) []byte {
	if cap(buf) > 16<<10 {
		return nil
	}
	return buf[:0]
}

func (s *segment) collect(buf []byte) []byte {
	var room [maxRecords]ref
	changed, plain := s.takeChanged(room[:0]), firstByte(opPlain, s.db)
	for i, at := range changed {
		if i%3 == 0 {
			s.prefetch(changed[i:])
		}
		switch record := s.record(at); {
		case record.isCompact():
			buf = appendNarrow(buf, plain, record)
		case record.kind() == 0:
			buf = appendKey(buf, opDelete, s.db, s.key(at))
		case record.isPacked():
			buf = s.appendPacked(buf, at)
		case !record.hasObject():
			buf = s.appendEntry(buf, opPlain, at)
		default:
			buf = s.collectMaybeClaimed(buf, at)
		}
	}
	return buf
}

func (s *segment) collectMaybeClaimed(buf []byte, at ref) []byte {
	m := s.claimOn(at)
	if m == nil || len(m.asLent) == 0 {
		return s.collectObject(buf, at)
	}
	buf, m.asLent = append(buf, m.asLent...), m.asLent[:0]
	return buf
}

// claimOn returns the record's mark if it is claimed, when its object may be changing.
func (s *segment) claimOn(at ref) *mark {
	if !s.store.stripes[s.stripe].isMarked {
		return nil
	}
	key := Key{hash: hashKey(s.key(at)), db: s.db, stripe: s.stripe}
	if m := s.store.markOf(key.id()); m != nil && m.claims > 0 {
		return m
	}
	return nil
}

func (s *segment) collectObject(buf []byte, at ref) []byte {
	held, start, isPatched := s.objects.get(at), len(buf), false
	if held.isBase {
		buf = s.appendEntry(buf, opPatch, at)
		buf, isPatched = appendChanges(buf, held.object)
	}
	if !isPatched {
		held.isBase = held.size >= minBaseSize
		buf = appendWhole(s.appendEntry(buf[:start], held.wholeOp(), at), held.object)
		s.setObject(at, held)
	}
	if held.isBase {
		held.object.TrackChanges()
	}
	return buf
}

// lend is called as a claimant gets a key's object, which it may then change with no lock
// held. A cut must neither read that nor wait for it, so what it would take is encoded now.
//
// Of a large object that is a patch, which is as good as taken. A small one is set aside in
// case a cut comes, so that a key in steady demand still costs one record for each.
func (s *Store) lend(key *Key) {
	m, seg, stripe := s.markOf(key.id()), key.segment, &s.stripes[key.stripe]
	if m == nil || len(m.asLent) > 0 || !seg.isChanged(key.at) {
		return
	}
	if held := seg.objects.get(key.at); !held.isBase && held.size < minBaseSize {
		m.asLent = seg.collectObject(m.asLent, key.at)
		return
	}
	seg.unmarkChanged(key.at)
	if s.changes.early.Load() >= maxEarly {
		s.changes.lost.Store(true)
		return
	}
	before := len(stripe.encoded)
	stripe.encoded = seg.collectObject(stripe.encoded, key.at)
	stripe.earlySize += int32(len(stripe.encoded) - before)
	s.changes.early.Add(int64(len(stripe.encoded) - before))
}

// endLoan is called when the key is written, so that what was set aside is out of date.
func (m *mark) endLoan() {
	if m != nil {
		m.asLent = m.asLent[:0]
	}
}
