package shards

import (
	"bytes"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
)

// batchSize is about how much a dump encodes under one lock.
const batchSize = 64 << 10

// Dump encodes a store's keys a batch at a time, while they go on changing. It
// finds each key that is there throughout. With the records collected since it
// began applied after them, its records rebuild the store.
type Dump struct {
	Store *Store
	Now   func() algorithms.Micros
	// Buffer is what records are appended to.
	Buffer []byte
	// Flush takes the buffer when it has a batch, and returns the next one. It is
	// called with no lock held.
	Flush func(buf []byte) ([]byte, error)
	// Between, unless nil, is called after each Flush that has ended with a whole key.
	// The changes of cuts that have come since the dump began may be put in there.
	Between func() error

	err error
}

// Stripes dumps those from first up to end, and flushes what is left.
func (d *Dump) Stripes(first, end int) error {
	for i := first; i < end; i++ {
		for db := range tableCount {
			for cursor := uint64(i) << 32; cursor>>32 == uint64(i) && d.err == nil; {
				cursor = d.segment(db, cursor)
			}
		}
	}
	d.flush()
	return d.err
}

func (d *Dump) flush() {
	if d.err == nil {
		d.Buffer, d.err = d.Flush(d.Buffer)
	}
}

func (d *Dump) segment(db int, cursor uint64) uint64 {
	// The keys whose objects are claimed, or too large to encode under a lock.
	var slow [][]byte
	cursor = d.Store.Walk(d.Now()).step(db, cursor, func(stripe *stripe, seg *segment) uint64 {
		for at, r := range seg.all() {
			switch {
			case r.hasObject() && (len(d.Buffer)+seg.objects.get(at).size > 4*batchSize || seg.claimOn(at) != nil):
				slow = append(slow, bytes.Clone(seg.key(at))) // even if expired: its claimant may give it longer
			case r.expires() <= stripe.now:
			case r.isPacked():
				d.Buffer = seg.appendPacked(d.Buffer, at)
			case r.hasObject():
				held := seg.objects.get(at)
				d.Buffer = appendWhole(seg.appendEntry(d.Buffer, held.wholeOp(), at), held.object)
			default:
				d.Buffer = seg.appendEntry(d.Buffer, opPlain, at)
			}
		}
		return seg.end()
	})
	for i := 0; ; i++ {
		if len(d.Buffer) >= batchSize {
			d.flush()
			if d.err == nil && d.Between != nil {
				d.err = d.Between()
			}
		}
		if i == len(slow) || d.err != nil {
			return cursor
		}
		d.slowKey(d.Store.Key(db, slow[i]))
	}
}

// slowKey claims a key for a batch at a time, so that only those who want that one
// have to wait, and never for Flush.
func (d *Dump) slowKey(key Key) {
	var locks LockSet
	var entry Entry
	var ranked rank
	claim := func() {
		locks.Reset()
		locks.Add(&key)
		d.Store.Claim(&locks)
		tx := d.Store.Lock(&locks, d.Now())
		if tx.Get(&key, &entry) {
			ranked = key.segment.record(key.at).rank()
		}
		tx.Unlock()
	}
	begin := func(buf []byte, o op) []byte {
		return appendFields(appendKey(buf, o, key.db, key.Name), &entry, ranked)
	}
	claim()
	defer d.Store.Release(&locks)

	object := entry.State.Object
	if object == nil {
		if entry.Kind != 0 {
			d.Buffer = begin(d.Buffer, opPlain)
		}
		return
	}
	d.Buffer = begin(d.Buffer, opBase)
	lengthAt := len(d.Buffer)
	d.Buffer = object.AppendWhole(codec.AppendWord(d.Buffer, 0), &codec.Cutter{Size: 2 * batchSize, Cut: func(buf []byte) ([]byte, bool) {
		d.Buffer = fillInLength(buf, lengthAt)
		d.Store.Release(&locks)
		d.flush()
		claim()
		if entry.State.Object != object || d.err != nil {
			lengthAt = -1
			return appendKey(d.Buffer, opDelete, key.db, key.Name), false
		}
		buf = begin(d.Buffer, opPatch)
		lengthAt = len(buf)
		return codec.AppendWord(buf, 0), true
	}})
	if lengthAt >= 0 {
		fillInLength(d.Buffer, lengthAt)
	}
}
