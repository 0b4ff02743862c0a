package shards

import (
	"encoding/binary"

	"github.com/rlserver/rlserver/algorithms"
)

// record is an entry and its key as they lie in a page:
//
//	 0  expiry (53 bits) | kind (4) | key length (7)
//	 8  replayed (1 bit) | has an object (1) | weight (4) | the state's time (58)
//	16  the state's two words
//	32  the key, padded to a whole granule
//
// So a key of up to 16 bytes takes 48. The slice may run past the record's end.
type record []byte

const (
	granule    = 16
	headerSize = 32

	lengthBits = 7
	kindBits   = 4
	// longKey in place of a length says that the key is kept outside the page.
	longKey = 1<<lengthBits - 1

	replayedFlag = 1 << 63
	objectFlag   = 1 << 62
	timeBits     = 58
)

// granulesFor returns the size of a record whose key has this length.
func granulesFor(length int) int {
	if length >= longKey {
		length = 0
	}
	return (headerSize + length + granule - 1) / granule
}

func (r record) word(i int) uint64 { return binary.LittleEndian.Uint64(r[8*i:]) }

func (r record) setWord(i int, value uint64) { binary.LittleEndian.PutUint64(r[8*i:], value) }

func (r record) keyLength() int { return int(r[0] & longKey) }

func (r record) inlineKey() []byte { return r[headerSize : headerSize+r.keyLength()] }

// kind is 0 for a vacant record, which keeps only its key.
func (r record) kind() Kind { return Kind(r.word(0) >> lengthBits & (1<<kindBits - 1)) }

// expires is 0 for a vacant record.
func (r record) expires() algorithms.Micros {
	return algorithms.Micros(r.word(0) >> (kindBits + lengthBits))
}

func (r record) weight() Weight { return Weight(r.word(1)>>timeBits) & MaxWeight }

func (r record) hasObject() bool { return r.word(1)&objectFlag != 0 }

// vacate empties the record, for a key of this length.
func (r record) vacate(keyLength int) {
	r.setWord(0, uint64(min(keyLength, longKey)))
	r.setWord(1, 0)
}

// entry reads all but the state's object.
func (r record) entry(e *Entry) {
	r = r[:headerSize]
	e.Expires, e.Kind, e.Weight = r.expires(), r.kind(), r.weight()
	e.State.Time, e.Replayed = algorithms.Micros(r.word(1)&(1<<timeBits-1)), r.word(1)&replayedFlag != 0
	e.State.Words[0], e.State.Words[1], e.State.Object = r.word(2), r.word(3), nil
}

func (r record) setEntry(e *Entry) {
	r = r[:headerSize]
	timeAndFlags := uint64(e.State.Time) | uint64(e.Weight&MaxWeight)<<timeBits
	if e.Replayed {
		timeAndFlags |= replayedFlag
	}
	if e.State.Object != nil {
		timeAndFlags |= objectFlag
	}
	r.setWord(0, uint64(min(e.Expires, Never))<<(kindBits+lengthBits)|uint64(e.Kind)<<lengthBits|uint64(r.keyLength()))
	r.setWord(1, timeAndFlags)
	r.setWord(2, e.State.Words[0])
	r.setWord(3, e.State.Words[1])
}
