package shards

import (
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
)

// A key of database 0 can have a note: a few bytes that the caller has worked out from family
// records in the key's slot. It lies right after the key's record, so to read it spares the
// cache misses of finding those.
//
// A note is only in memory, and may go at any time. It is void once any record with its tag
// has changed, in a family below FirstBusyFamily. Until then, one that has any text keeps its
// key's record from being freed, unless the store is full: that record is resting.
//
// In a page, a note is a word and then its text:
//
//	a counter's value (38 bits) | which counter (13) | 100000 | the text's length (7)
//
// No record begins with those bits, and the unused end of a page is zero.
const (
	noteMask      = 0b111111 << lengthBits
	noteMark      = 0b100000 << lengthBits
	maxNoteLength = 1<<lengthBits - 1

	counterAt, counterBits = 13, 13
	counterValueAt         = counterAt + counterBits
)

// FirstBusyFamily and those above it are for records that change too often for a note to rest on.
const FirstBusyFamily Family = 0xfe

// changeCounters count the changes that void notes. Tags share them, so that all stay in the cache.
type changeCounters [1 << counterBits]atomic.Uint64

func counterOf(tag []byte) uint64 {
	const spread = 0x9e3779b1
	return uint64((uint32(tag[0]) | uint32(tag[1])<<8 | uint32(tag[2])<<16) * spread >> (32 - counterBits))
}

// header is the first word of a new note, less the length.
func (c *changeCounters) header(counter uint64) uint64 {
	return c[counter].Load()<<counterValueAt | counter<<counterAt | noteMark
}

// holds reports whether a word begins a note that is not void.
func (c *changeCounters) holds(word uint64) bool {
	return word&^maxNoteLength == c.header(word>>counterAt%uint64(len(c)))
}

// voidNotes is for a family record that is written or removed.
func (s *Store) voidNotes(name []byte) {
	if Family(name[0]) < FirstBusyFamily {
		s.counters[counterOf(name[familyTagAt:])].Add(1)
	}
}

// mayRest reports whether a record is worth keeping for its note alone.
func (s *Store) mayRest(r record) bool {
	note := r.note()
	return len(note) > granule && s.counters.holds(note.word(0)) && !s.IsFull()
}

// Note returns the text of the key's note, and false if that is absent or void. It lasts until
// the next write or Unlock.
func (tx Tx) Note(key *Key) (text []byte, ok bool) {
	if r := tx.locate(key); r != nil {
		if note := r.note(); note != nil && tx.store.counters.holds(note.word(0)) {
			return note[granule:][:note.keyLength()], true
		}
	}
	return nil, false
}

// SetNote gives a live key a note, unless that is too long or there is no room. The transaction
// must hold the records that it rests on, and must have read them since it last wrote to them.
func (tx Tx) SetNote(key *Key, tag, text []byte) {
	if len(text) > maxNoteLength || !tx.isLive(key) {
		return
	}
	size := noteGranules(len(text))
	note := key.segment.roomForNote(key.at, size)
	if note == nil {
		if tx.store.IsFull() {
			return
		}
		tx.store.stripes[key.stripe].move(tx.store, key, size, tx.now)
		note = key.segment.roomForNote(key.at, size)
	}
	note.setWord(0, tx.store.counters.header(counterOf(tag))|uint64(len(text)))
	copy(note[granule:], text)
}

func noteGranules(length int) int { return 1 + (length+granule-1)/granule }

// note returns the one that follows the record, void or not, or nil.
func (r record) note() record {
	rest := r[r.granules()*granule:]
	if len(rest) == 0 || rest.word(0)&noteMask != noteMark {
		return nil
	}
	return rest[:noteGranules(rest.keyLength())*granule]
}

// voidNote gives any note a value that its counter will not reach.
func (r record) voidNote() {
	if note := r.note(); note != nil {
		note.setWord(0, note.word(0)|^uint64(1<<counterValueAt-1))
	}
}

// roomForNote returns nil unless the record has a note of just that size, or has none and can grow by it.
func (a *arena) roomForNote(at ref, granules int) record {
	r := a.record(at)
	if note := r.note(); len(note) == granules*granule {
		return note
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
