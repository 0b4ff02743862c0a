package shards

import (
	"math/bits"

	"github.com/rlserver/rlserver/algorithms"
)

// A packed record is a wide one that has an algorithms.Packed after its key. It has packedMark
// in the place of a kind, and in the place of the state's words:
//
//	16  the algorithm (8 bits) | the kind (8)
//	24  the room that follows the key's padding (32 bits) | the bytes in use (32)
const packedMark = 1<<kindBits - 1

// firstRoom holds a log of six entries, or a lease whose holder is a UUID.
const firstRoom = 48

// withRoomToGrow doubles the room, so that a log which fills up moves only a few times.
func (s shape) withRoomToGrow() shape {
	if s.room > 0 {
		s.room = min(firstRoom<<bits.Len(uint(s.room-1)/firstRoom), algorithms.MaxPackedSize)
	}
	return s
}

func (r record) isPacked() bool { return r.word(0)>>lengthBits&packedMark == packedMark }

// room is 0 unless the record is packed.
func (r record) room() int {
	if r.isPacked() {
		return int(r.word(3) >> 32)
	}
	return 0
}

func (r record) setRoom(room int) {
	r.setWord(0, r.word(0)|packedMark<<lengthBits)
	r.setWord(2, 0)
	r.setWord(3, uint64(room)<<32)
}

// packed returns a packed record's object, whose bytes lie in the page.
func (r record) packed() algorithms.Packed {
	return algorithms.Packed{Algorithm: algorithms.Algorithm(r.word(2) >> 8), Bytes: r.afterKey()[:uint32(r.word(3))]}
}

func (r record) afterKey() []byte { return r[wide.granules(r.keyLength())*granule:] }

func (r record) setPacked(kind Kind, p *algorithms.Packed) {
	r.setWord(2, uint64(p.Algorithm)<<8|uint64(kind))
	r.setWord(3, r.word(3)>>32<<32|uint64(len(p.Bytes)))
	copy(r.afterKey(), p.Bytes)
}

// copyOf returns a copy of a packed record's object, which lasts until the set's Reset.
func (l *LockSet) copyOf(r record) *algorithms.Packed {
	if l.copiesInUse == len(l.copies) {
		l.copies = append(l.copies, new(algorithms.Packed))
	}
	stored, p := r.packed(), l.copies[l.copiesInUse]
	l.copiesInUse++
	p.Algorithm, p.Bytes = stored.Algorithm, append(p.Bytes[:0], stored.Bytes...)
	return p
}

// appendPacked encodes a packed record as any other with an object is.
func (s *segment) appendPacked(buf []byte, at ref) []byte {
	object := &s.store.stripes[s.stripe].encoding
	*object = s.record(at).packed()
	buf = appendWhole(s.appendEntry(buf, opObject, at), object)
	object.Bytes = nil
	return buf
}
