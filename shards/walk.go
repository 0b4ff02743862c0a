package shards

import "github.com/rlserver/rlserver/algorithms"

// A cursor is a stripe above a 32-bit position. Positions are hash prefixes, so
// a cursor keeps its meaning while segments split and merge.
const (
	cursorBits = stripeBits + 32
	cursorEnd  = 1 << cursorBits
	lapLength  = tableCount * cursorEnd
)

// Walker goes over a store's keys, a segment at a time.
type Walker struct {
	store *Store
	now   algorithms.Micros
	held  *LockSet // nil outside a transaction
}

// Walk returns a walker that locks each stripe only while it is there.
func (s *Store) Walk(now algorithms.Micros) Walker { return Walker{store: s, now: now} }

// Walk returns a walker for use inside a transaction on all keys.
func (tx *Tx) Walk() Walker {
	if !tx.held.all {
		panic("shards: a walk needs every stripe locked")
	}
	return Walker{store: tx.store, now: tx.now, held: tx.held}
}

func (w Walker) inStripe(i uint64, visit func(*stripe)) {
	stripe := &w.store.stripes[i]
	if w.held == nil {
		stripe.mu.Lock()
		defer stripe.mu.Unlock()
	} else if !w.held.holds(uint8(i)) {
		return
	}
	stripe.advance(w.now)
	visit(stripe)
}

// step calls visit, under the stripe's lock, for the segment at the cursor.
// visit returns the first position that it did not cover, and step its cursor,
// which is cursorEnd after the last stripe.
func (w Walker) step(db int, cursor uint64, visit func(*stripe, *segment) uint64) uint64 {
	next := uint64(1 << 32)
	w.inStripe(cursor>>32, func(stripe *stripe) {
		if seg := stripe.tables[db].segmentAt(uint32(cursor)); seg != nil {
			next = visit(stripe, seg)
		}
	})
	return cursor>>32<<32 + next
}

func (s *segment) end() uint64 { return uint64(s.prefix) + s.width() }

// Count returns the number of keys in the database. It reads only the segments
// in which a key may have expired.
func (w Walker) Count(db int) (keys int) {
	for cursor := uint64(0); cursor < cursorEnd; {
		from := uint32(cursor)
		cursor = w.step(db, cursor, func(stripe *stripe, seg *segment) uint64 {
			if stripe.role == Following {
				return 1 << 32
			}
			keys += seg.countFrom(from, stripe.now)
			return seg.end()
		})
	}
	return keys
}

// countFrom counts unexpired keys from a position on. That is the segment's own
// first position, unless it has just merged with one that was already counted.
func (s *segment) countFrom(from uint32, now algorithms.Micros) (keys int) {
	if from == s.prefix && s.nextSweep > now {
		return int(s.live)
	}
	for at, r := range s.all() {
		if r.expires() > now && (from == s.prefix || position(hashKey(s.key(at))) >= from) {
			keys++
		}
	}
	return keys
}

// stepThroughAll is step for a cursor over all tables, which wraps to 0.
func (w Walker) stepThroughAll(cursor uint64, visit func(*stripe, *segment) uint64) uint64 {
	for cursor >= cursorEnd && w.store.directories[cursor/cursorEnd%tableCount][cursor>>32%Stripes].Load() == nil { // most tables are unused
		cursor = (cursor>>32 + 1) << 32
		if cursor >= lapLength {
			return 0
		}
	}
	db := cursor / cursorEnd % tableCount
	return (db*cursorEnd + w.step(int(db), cursor%cursorEnd, visit)) % lapLength
}

// Sweep frees the expired keys of one segment, and returns the next cursor. A
// pass over all databases begins and ends at 0.
func (w Walker) Sweep(cursor uint64) uint64 {
	if cursor == 0 && !w.store.IsCrowded() {
		w.store.holdings.forget()
	}
	return w.stepThroughAll(cursor, func(stripe *stripe, seg *segment) uint64 {
		end := seg.end() // before a merge takes in a segment that is yet to be swept
		if seg.tiers[juniors] > 0 {
			seg.promote(stripe.now)
		}
		if seg.nextSweep <= stripe.now || seg.hasSlack() && w.store.IsFull() {
			stripe.tables[seg.db].sweep(seg, stripe.now)
			stripe.layout++
		}
		return end
	})
}

// Expirations counts the expired keys that have been freed. One that was written again first is not.
func (s *Store) Expirations() int64 { return s.expirations.Load() }

// Usage is what a store holds, counting expired keys that are not yet swept.
type Usage struct {
	Keys     [Databases]int
	Expiring [Databases]int // those of Keys whose expiry is not Never

	stored, hidden, inFamilies, pinned int
}

// Stored returns the keys of all databases, with those of stripes that are Following.
func (u *Usage) Stored() int { return u.stored }

// Hidden returns the hidden records of all databases, as Keys counts them, less those with a Family.
func (u *Usage) Hidden() int { return u.hidden }

// InFamilies returns those with a Family.
func (u *Usage) InFamilies() int { return u.inFamilies }

// Pinned returns the keys and hidden records that are, with those of stripes that are Following.
func (u *Usage) Pinned() int { return u.pinned }

// Usage adds up the store's segments without reading their keys.
func (w Walker) Usage() (u Usage) {
	for i := range uint64(Stripes) {
		w.inStripe(i, func(stripe *stripe) {
			for db := range stripe.tables {
				for seg := range stripe.tables[db].segments() {
					u.add(seg, stripe.role)
				}
			}
		})
	}
	return u
}

func (u *Usage) add(seg *segment, role Role) {
	live := int(seg.live)
	u.pinned += int(seg.ranks[pinnedRank])
	if !seg.isHidden() {
		u.stored += live
	}
	switch {
	case role == Following:
	case seg.db == families:
		u.inFamilies += live
	case seg.isHidden():
		u.hidden += live
	default:
		u.Keys[seg.db] += live
		u.Expiring[seg.db] += live - int(seg.lasting)
	}
}
