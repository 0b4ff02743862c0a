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
// has changed, in a family below FirstBusyFamily. See rest.go for how it outlasts its key.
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

// SetAnnex gives a live key an annex, unless that is too long or there is no room. The tag is as for
// BeginName. The transaction must hold the records that the text depends on, and must have read
// them since it last wrote to them.
func (tx Tx) SetAnnex(key *Key, tag, text []byte) {
	if key.db != 0 || len(text) > maxAnnexLength || !tx.isLive(key) {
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

// move puts a live key's record at the end of an arena, with room after it. That is no change to the key.
func (s *stripe) move(store *Store, key *Key, spareGranules int, now algorithms.Micros) {
	var header [wide]byte
	old, r := key.segment, key.segment.record(key.at)
	copy(header[:], r[:r.form()])
	object, isChanged := old.objects.get(key.at), old.isChanged(key.at)
	old.abandon(key.at, key.hash)
	s.insert(store, key, record(header[:]).form(), spareGranules, now)
	key.segment.adopt(key.at, header[:], object, isChanged)
}
