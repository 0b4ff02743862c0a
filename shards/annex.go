package shards

import (
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
)

// A key of database 0 can have an annex: a few bytes that the caller has worked out from family
// records in the key's slot. It lies right after the key's record, so to read it spares the
// cache misses of finding those.
//
// An annex is only in memory, and may go at any time. It is void once any record with its tag
// has changed, in a family below FirstBusyFamily. Until then, one that has any text keeps its
// key's record from being freed, while the store is at most half full: that record is resting.
//
// In a page, an annex is a word and then its text:
//
//	a counter's value (38 bits) | which counter (13) | 100000 | the text's length (7)
//
// No record begins with those bits, and the unused end of a page is zero.
const (
	annexMask      = 0b111111 << lengthBits
	annexMark      = 0b100000 << lengthBits
	maxAnnexLength = 1<<lengthBits - 1

	counterAt, counterBits = 13, 13
	counterValueAt         = counterAt + counterBits
)

// FirstBusyFamily and those above it are for records that change too often for an annex to depend on.
const FirstBusyFamily Family = 0xfe

// changeCounters count the changes that void annexes. Tags share them, so that all stay in the cache.
type changeCounters [1 << counterBits]atomic.Uint64

func counterOf(tag []byte) uint64 {
	const spread = 0x9e3779b1
	return uint64((uint32(tag[0]) | uint32(tag[1])<<8 | uint32(tag[2])<<16) * spread >> (32 - counterBits))
}

// header is the first word of a new annex, less the length.
func (c *changeCounters) header(counter uint64) uint64 {
	return c[counter].Load()<<counterValueAt | counter<<counterAt | annexMark
}

// holds reports whether a word begins an annex that is not void.
func (c *changeCounters) holds(word uint64) bool {
	return word&^maxAnnexLength == c.header(word>>counterAt%uint64(len(c)))
}

// voidAnnexes is for a family record that is written, removed or swept.
func (s *Store) voidAnnexes(name []byte) {
	if Family(name[0]) < FirstBusyFamily {
		s.counters[counterOf(name[familyTagAt:])].Add(1)
	}
}

// mayRest reports whether a record is worth keeping for its annex alone.
func (s *Store) mayRest(r record) bool {
	annex := r.annex()
	return len(annex) > granule && s.counters.holds(annex.word(0)) && s.hasRoomToRest()
}

// hasRoomToRest leaves the sweep time to free resting records before any key lacks room.
func (s *Store) hasRoomToRest() bool { return s.used.Load() <= s.options.MaxBytes/2 }

// Annex returns the text of the key's annex, and false if that is absent or void. It lasts until
// the next write or Unlock.
func (tx Tx) Annex(key *Key) (text []byte, ok bool) {
	if r := tx.locate(key); r != nil {
		if annex := r.annex(); annex != nil && tx.store.counters.holds(annex.word(0)) {
			return annex[granule:][:annex.keyLength()], true
		}
	}
	return nil, false
}

// SetAnnex gives a live key an annex, unless that is too long or there is no room. The transaction
// must hold the records that it depends on, and must have read them since it last wrote to them.
func (tx Tx) SetAnnex(key *Key, tag, text []byte) {
	if len(text) > maxAnnexLength || !tx.isLive(key) {
		return
	}
	size := annexGranules(len(text))
	annex := key.segment.roomForAnnex(key.at, size)
	if annex == nil {
		if tx.store.IsFull() {
			return
		}
		tx.store.stripes[key.stripe].move(tx.store, key, size, tx.now)
		annex = key.segment.roomForAnnex(key.at, size)
	}
	annex.setWord(0, tx.store.counters.header(counterOf(tag))|uint64(len(text)))
	copy(annex[granule:], text)
}

func annexGranules(length int) int { return 1 + (length+granule-1)/granule }

// annex returns the one that follows the record, void or not, or nil.
func (r record) annex() record {
	rest := r[r.granules()*granule:]
	if len(rest) == 0 || rest.word(0)&annexMask != annexMark {
		return nil
	}
	return rest[:annexGranules(rest.keyLength())*granule]
}

// voidAnnex gives any annex a value that its counter will not reach.
func (r record) voidAnnex() {
	if annex := r.annex(); annex != nil {
		annex.setWord(0, annex.word(0)|^uint64(1<<counterValueAt-1))
	}
}

// roomForAnnex returns nil unless the record has an annex of just that size, or has none and can grow by it.
func (a *arena) roomForAnnex(at ref, granules int) record {
	r := a.record(at)
	if annex := r.annex(); len(annex) == granules*granule {
		return annex
	}
	last := a.pageCount - 1
	if int(at)+r.granules() != last*pageGranules+int(a.filled[last]) || !a.fitsInLastPage(granules) {
		return nil
	}
	a.filled[last] += uint8(granules)
	return r[r.granules()*granule:][:granules*granule]
}

// move puts a live key's record at the end of an arena, with room after it.
func (s *stripe) move(store *Store, key *Key, spareGranules int, now algorithms.Micros) {
	var entry Entry
	key.segment.load(key.at, &entry)
	key.segment.abandon(key.at, key.hash)
	s.insert(store, key, formOf(&entry), spareGranules, now)
	s.put(store, key, &entry, now)
}
