package shards

import "github.com/rlserver/rlserver/algorithms"

// A scan's cursor is a stripe and a slot of the index. A key has the same home slot in any segment, so
// splits and merges leave a cursor valid. And a short step reads only the records that it lists.
const scanEnd = Stripes * indexSlots

// Scan calls found for about count keys, from the cursor on, and returns the
// next cursor. A full scan begins and ends at 0, and finds exactly once each key
// that is there throughout.
//
// found runs under a lock: it must be quick, and must copy the name to keep it.
func (w Walker) Scan(db int, cursor uint64, count int, found func(name []byte, kind Kind)) uint64 {
	for count > 0 && cursor < scanEnd {
		from, to := int(cursor%indexSlots), indexSlots
		w.inStripe(cursor/indexSlots, func(stripe *stripe) {
			t, seen := &stripe.tables[db], 0
			live := t.live()
			if live == 0 || stripe.role == Following {
				return
			}
			to = min(indexSlots, from+1+min(count, maxRecords)*indexSlots/live) // no pause is longer than a segment's
			for seg := range t.segments() {
				seen += seg.scan(from, to, stripe.now, found)
			}
			count -= max(seen, 1) // so that a run of expired keys is bounded work
		})
		cursor += uint64(to - from)
	}
	if cursor >= scanEnd {
		return 0
	}
	return cursor
}

func (t *table) live() (records int) {
	for s := range t.segments() {
		records += int(s.live)
	}
	return records
}

// scan finds the keys whose home slots are in a range. They lie there, or before the next free slot.
func (s *segment) scan(from, to int, now algorithms.Micros, found func(name []byte, kind Kind)) (seen int) {
	for i := from; i < to || s.index[i%indexSlots] != 0; i++ {
		slot := s.index[i%indexSlots]
		if slot == 0 || slot == abandonedSlot {
			continue
		}
		at := ref(slot&refMask - 1)
		r, name := s.record(at), s.key(at)
		probes := int((uint64(i) - hashKey(name)) % indexSlots)
		if home := i - probes; from <= home && home < to && r.expires() > now {
			found(name, r.kind())
			seen++
		}
	}
	return seen
}
