package shards

import (
	"bytes"

	"github.com/rlserver/rlserver/algorithms"
)

// Dumper encodes a store's keys a batch at a time, while they go on changing. It
// finds each key that is there throughout. With the records collected since it
// began applied after them, its records rebuild the store.
type Dumper struct {
	store       *Store
	cursor, end uint64
	// slow are keys whose objects are too large to encode under a lock, or claimed.
	slow []slowKey
}

type slowKey struct {
	db   uint8
	name []byte
}

// Dump returns a dumper for every key.
func (s *Store) Dump() *Dumper { return &Dumper{store: s, end: lapLength} }

// Next appends a batch of records, and reports whether there are more.
func (d *Dumper) Next(buf []byte, now algorithms.Micros) (records []byte, more bool) {
	for limit := len(buf) + batchSize; len(buf) < limit; {
		switch last := len(d.slow) - 1; {
		case last >= 0:
			buf, d.slow = d.appendSlow(buf, d.slow[last], now), d.slow[:last]
		case d.cursor < d.end:
			buf = d.appendSegment(buf, now)
		default:
			return buf, false
		}
	}
	return buf, true
}

// appendSegment takes the databases of one stripe before those of the next.
func (d *Dumper) appendSegment(buf []byte, now algorithms.Micros) []byte {
	i, db, from := d.cursor>>32/Databases, d.cursor>>32%Databases, uint32(d.cursor)
	limit, start := len(buf)+4*batchSize, i<<32|uint64(from)
	next := d.store.Walk(now).step(int(db), start, func(stripe *stripe, seg *segment) uint64 {
		for at, r := range seg.all() {
			switch {
			case r.expires() <= stripe.now:
			case !r.hasObject():
				buf = seg.appendEntry(buf, opPlain, at)
			case len(buf)+seg.objects[at].size > limit || seg.claimOn(at) != nil:
				d.slow = append(d.slow, slowKey{seg.db, bytes.Clone(seg.key(at))})
			default:
				held := seg.objects[at]
				buf = appendWhole(seg.appendEntry(buf, held.wholeOp(), at), held.object)
			}
		}
		return seg.end()
	})
	d.cursor += next - start
	return buf
}

// appendSlow claims a key, so that only those who want that one have to wait.
func (d *Dumper) appendSlow(buf []byte, slow slowKey, now algorithms.Micros) []byte {
	var locks LockSet
	var entry Entry
	key := d.store.Key(int(slow.db), slow.name)
	locks.Add(&key)
	d.store.Claim(&locks)
	defer d.store.Release(&locks)
	tx := d.store.Lock(&locks, now)
	isLive := tx.Get(&key, &entry)
	tx.Unlock()

	switch {
	case !isLive:
		return buf
	case entry.State.Object == nil:
		return appendFields(appendKey(buf, opPlain, slow.db, slow.name), &entry)
	}
	return appendWhole(appendFields(appendKey(buf, opBase, slow.db, slow.name), &entry), entry.State.Object)
}
