package shards

import (
	"encoding/binary"

	"github.com/rlserver/rlserver/algorithms"
)

// record is an entry and its key as they lie in a page. The slice may run past the
// record's end. There are two forms, shown from the highest bit down. A wide record holds
// any entry:
//
//	 0  expiry (53 bits) | kind (4) | key length (7)
//	 8  replayed (1 bit) | has an object (1) | rank (4) | the state's time (58)
//	16  the state's two words
//	32  the key, padded to a whole granule
//
// A narrow record holds most buckets and counters, so that a key of 16 bytes takes 40:
//
//	 0  life in ms (32) | the first word's high part (13) | rank (4) | kind (3) | 10000 | key length (7)
//	 8  the first word's low part (13) | the state's time since narrowEpoch (51)
//	16  the state's second word
//	24  the key, padded to a whole granule
//
// No wide record has the bits 10000 there: with a kind of 0 it is vacant, and has no expiry.
//
// A pinned record is wide. No time begins with the bits 1111, so those mark it, and the
// time's own four take the place of the rank.
type record []byte

// form is which of the two a record is, and the size of what comes before its key.
type form int

const (
	narrow form = 24
	wide   form = 32
)

const (
	granule = 8

	lengthBits = 7
	kindBits   = 4
	// longKey in place of a length says that the key is kept outside the page.
	longKey = 1<<lengthBits - 1

	replayedFlag = 1 << 63
	objectFlag   = 1 << 62
	timeBits     = 58
	pinAt        = timeBits - 4
)

const (
	formMask   = 0b11111 << lengthBits
	narrowMark = 0b10000 << lengthBits

	narrowKindAt, narrowKindBits = 12, 3
	narrowRankAt                 = 15
	narrowHighAt, narrowPartBits = 19, 13
	narrowLifeAt                 = 32
	narrowTimeBits               = 51
	// narrowEpoch is the start of 2025, from which narrow records reach to 2096.
	narrowEpoch = 1_735_689_600 * algorithms.Second
)

// shape is a record's form, and the room that it has if it is extended.
type shape struct {
	form form
	room int
}

// shapeOf returns the smallest that holds an entry.
func shapeOf(e *Entry) shape {
	switch p := e.packed(); {
	case p != nil:
		return shape{wide, max(1, len(e.Note)+len(p.Bytes))}
	case e.hasExtras():
		return shape{wide, len(e.Note) + wordsSize}
	case e.State.Object != nil:
		return shape{form: wide}
	}
	if _, fits := e.narrowLife(); !fits || e.Kind>>narrowKindBits != 0 || e.Replayed || e.Weight == Pinned {
		return shape{form: wide}
	}
	return shape{form: narrow}
}

// narrowLife returns an entry's life, and whether that and its state's numbers fit in a narrow record.
func (e *Entry) narrowLife() (ms uint64, fits bool) {
	life := uint64(e.Expires - e.State.Time)
	ms = life / uint64(algorithms.Millisecond)
	excess := ms>>(64-narrowLifeAt) | uint64(e.State.Time-narrowEpoch)>>narrowTimeBits | e.State.Words[0]>>(2*narrowPartBits)
	return ms, excess|(life-ms*uint64(algorithms.Millisecond)) == 0
}

// update writes an entry over a narrow one of the same kind and weight, if it can. Most writes
// are such. They change no count, and so leave the segment's line of counts shared between cores.
func (r record) update(e *Entry) bool {
	header := (*[narrow]byte)(r)
	lowBits := binary.LittleEndian.Uint64(header[:]) & (1<<narrowHighAt - 1)
	isAlike := lowBits&^(longKey|uint64(seniorMark)<<narrowRankAt) == uint64(e.Weight)<<narrowRankAt|uint64(e.Kind)<<narrowKindAt|narrowMark
	ms, fits := e.narrowLife()
	if !isAlike || !fits || e.Kind>>narrowKindBits != 0 || e.Replayed || e.State.Object != nil || e.hasExtras() {
		return false
	}
	putNarrow(header, lowBits, ms, &e.State)
	return true
}

func (r record) shape() shape { return shape{r.form(), r.room()} }

func (r record) holds(needed shape) bool {
	if r.isExtended() {
		return 0 < needed.room && needed.room <= r.room()
	}
	return needed.room == 0 && needed.form <= r.form()
}

// granules returns the size of a record whose key has this length.
func (s shape) granules(keyLength int) int { return s.form.granules(keyLength) + s.room/granule }

// granules returns the size of a header and a key of this length.
func (f form) granules(keyLength int) int {
	if keyLength >= longKey {
		keyLength = 0
	}
	return (int(f) + keyLength + granule - 1) / granule
}

func (r record) word(i int) uint64 { return binary.LittleEndian.Uint64(r[8*i:]) }

func (r record) setWord(i int, value uint64) { binary.LittleEndian.PutUint64(r[8*i:], value) }

func (r record) form() form {
	if r.word(0)&formMask == narrowMark {
		return narrow
	}
	return wide
}

func (r record) keyLength() int { return int(r[0] & longKey) }

// isCompact reports whether the record is narrow, is not vacant, and has its key within it.
func (r record) isCompact() bool {
	first := r.word(0)
	return first&formMask == narrowMark && narrowKind(first) != 0 && first&longKey != longKey
}

func (r record) inlineKey() []byte { return r[r.form():][:r.keyLength()] }

// kind is 0 for a vacant record, which keeps only its key and its shape.
func (r record) kind() Kind {
	switch {
	case r.form() == narrow:
		return narrowKind(r.word(0))
	case r.isExtended():
		return Kind(r.word(2))
	}
	return Kind(r.word(0) >> lengthBits & (1<<kindBits - 1))
}

// expires is 0 for a vacant record.
func (r record) expires() algorithms.Micros {
	switch {
	case r.form() == wide:
		return algorithms.Micros(r.word(0) >> (kindBits + lengthBits))
	case r.kind() == 0:
		return 0
	}
	return narrowTime(r.word(1)) + narrowLife(r.word(0))
}

func narrowTime(second uint64) algorithms.Micros {
	return narrowEpoch + algorithms.Micros(second&(1<<narrowTimeBits-1))
}

func narrowLife(first uint64) algorithms.Micros {
	return algorithms.Micros(first>>narrowLifeAt) * algorithms.Millisecond
}

func narrowKind(first uint64) Kind { return Kind(first >> narrowKindAt & (1<<narrowKindBits - 1)) }

func narrowRank(first uint64) rank { return rank(first>>narrowRankAt) & maxRank }

func narrowWord(first, second uint64) uint64 {
	return first>>narrowHighAt&(1<<narrowPartBits-1)<<narrowPartBits | second>>narrowTimeBits
}

// putNarrow writes a narrow record, whose bits up to the rank are given.
func putNarrow(header *[narrow]byte, lowBits, lifeMs uint64, s *algorithms.State) {
	binary.LittleEndian.PutUint64(header[:], lifeMs<<narrowLifeAt|s.Words[0]>>narrowPartBits<<narrowHighAt|lowBits)
	binary.LittleEndian.PutUint64(header[8:], s.Words[0]<<narrowTimeBits|uint64(s.Time-narrowEpoch))
	binary.LittleEndian.PutUint64(header[16:], s.Words[1])
}

func (r record) rank() rank {
	if r.form() == narrow {
		return narrowRank(r.word(0))
	}
	_, rank := wideTimeAndRank(r.word(1))
	return rank
}

func wideTimeAndRank(second uint64) (algorithms.Micros, rank) {
	stored := rank(second>>timeBits) & maxRank
	if second>>pinAt&0b1111 == 0b1111 {
		return algorithms.Micros(uint64(stored)<<pinAt | second&(1<<pinAt-1)), pinnedRank
	}
	return algorithms.Micros(second & (1<<timeBits - 1)), stored
}

func (r record) setRank(rank rank) {
	i, at := 1, timeBits
	if r.form() == narrow {
		i, at = 0, narrowRankAt
	}
	r.setWord(i, r.word(i)&^(uint64(maxRank)<<at)|uint64(rank)<<at)
}

func (r record) hasObject() bool { return r.form() == wide && r.word(1)&objectFlag != 0 }

// vacate empties the record, for a key of this length.
func (r record) vacate(s shape, keyLength int) {
	first := uint64(min(keyLength, longKey))
	if s.form == narrow {
		first |= narrowMark
	}
	r.setWord(0, first)
	r.setWord(1, 0)
	if s.room > 0 {
		r.setRoom(s.room)
	}
}

// entry reads all but the state's object. Of a vacant record, only Kind means anything.
func (r record) entry(e *Entry) {
	r = r[:narrow:cap(r)]
	first, second := r.word(0), r.word(1)
	e.State.Object, e.Incarnation, e.Note = nil, 0, ""
	if first&formMask == narrowMark {
		e.State.Time, e.Replayed = narrowTime(second), false
		e.Expires = e.State.Time + narrowLife(first)
		e.Kind, e.Weight = narrowKind(first), narrowRank(first).weight()
		e.State.Words[0], e.State.Words[1] = narrowWord(first, second), r.word(2)
		return
	}
	r = r[:cap(r)]
	time, rank := wideTimeAndRank(second)
	e.State.Time, e.Weight = time, rank.weight()
	e.Expires = algorithms.Micros(first >> (kindBits + lengthBits))
	e.Kind, e.Replayed = Kind(first>>lengthBits&(1<<kindBits-1)), second&replayedFlag != 0
	e.State.Words[0], e.State.Words[1] = r.word(2), r.word(3)
	if e.Kind == extendedMark {
		r.readExtension(e)
	}
}

// setEntry writes an entry that the record's shape holds.
func (r record) setEntry(e *Entry, rank rank) {
	first, stored := r.word(0), uint64(rank&maxRank)
	if first&formMask == narrowMark {
		life, _ := e.narrowLife()
		putNarrow((*[narrow]byte)(r), stored<<narrowRankAt|uint64(e.Kind)<<narrowKindAt|first&(formMask|longKey), life, &e.State)
		return
	}
	timeAndFlags := min(uint64(e.State.Time), 0b1111<<pinAt-1) | stored<<timeBits
	if rank == pinnedRank {
		timeAndFlags = timeAndFlags>>pinAt<<timeBits | 0b1111<<pinAt | timeAndFlags&(1<<pinAt-1)
	}
	if e.Replayed {
		timeAndFlags |= replayedFlag
	}
	if e.State.Object != nil && e.packed() == nil {
		timeAndFlags |= objectFlag
	}
	kind := e.Kind
	if r.isExtended() {
		kind = extendedMark
		r.writeExtension(e)
	} else {
		r.setWord(2, e.State.Words[0])
		r.setWord(3, e.State.Words[1])
	}
	r.setWord(0, uint64(min(e.Expires, Never))<<(kindBits+lengthBits)|uint64(kind)<<lengthBits|first&longKey)
	r.setWord(1, timeAndFlags)
}
