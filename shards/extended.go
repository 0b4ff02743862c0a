package shards

import (
	"encoding/binary"
	"math/bits"

	"github.com/rlserver/rlserver/algorithms"
)

// An extended record is a wide one that has room after its key. It has extendedMark in the place
// of a kind, and in the place of the state's words:
//
//	16  the incarnation (32 bits) | unused (8) | the note's size (8) | the packed algorithm, or 0 (8) | the kind (8)
//	24  the room that follows the key's padding (32 bits) | the bytes in use (32)
//
// In the room lie the note, and then an algorithms.Packed, or else the state's words.
const extendedMark = 1<<kindBits - 1

const (
	// firstRoom holds a log of six entries, or a lease whose holder is a UUID.
	firstRoom = 48
	wordsSize = 16
)

func (e *Entry) hasExtras() bool { return e.Incarnation != 0 || e.Note != "" }

func (e *Entry) packed() *algorithms.Packed {
	p, _ := e.State.Object.(*algorithms.Packed)
	return p
}

// shapeToGrowIn doubles a packed object's room, so that a log which fills up moves only a few times.
func shapeToGrowIn(e *Entry) shape {
	s := shapeOf(e)
	if p := e.packed(); p != nil {
		s.room = len(e.Note) + min(firstRoom<<bits.Len(uint(max(0, len(p.Bytes)-1))/firstRoom), algorithms.MaxPackedSize)
	}
	s.room = (s.room + granule - 1) &^ (granule - 1)
	return s
}

func (r record) isExtended() bool { return r.word(0)>>lengthBits&extendedMark == extendedMark }

func (r record) isPacked() bool { return r.isExtended() && r.packedAlgorithm() != 0 }

func (r record) packedAlgorithm() algorithms.Algorithm { return algorithms.Algorithm(r.word(2) >> 8) }

// room is 0 unless the record is extended.
func (r record) room() int {
	if r.isExtended() {
		return int(r.word(3) >> 32)
	}
	return 0
}

func (r record) setRoom(room int) {
	r.setWord(0, r.word(0)|extendedMark<<lengthBits)
	r.setWord(2, 0)
	r.setWord(3, uint64(room)<<32)
}

func (r record) afterKey() []byte { return r[wide.granules(r.keyLength())*granule:] }

// contents returns the two parts of an extended record's room.
func (r record) contents() (note, state []byte) {
	used, noteSize := r.afterKey()[:uint32(r.word(3))], uint8(r.word(2)>>16)
	return used[:noteSize], used[noteSize:]
}

// packed returns a packed record's object, whose bytes lie in the page.
func (r record) packed() algorithms.Packed {
	_, state := r.contents()
	return algorithms.Packed{Algorithm: r.packedAlgorithm(), Bytes: state}
}

func (r record) readExtension(e *Entry) {
	note, state := r.contents()
	e.Kind, e.Incarnation, e.State.Words = Kind(r.word(2)), uint32(r.word(2)>>32), [2]uint64{}
	if len(note) > 0 {
		e.Note = string(note)
	}
	if r.packedAlgorithm() == 0 && len(state) == wordsSize {
		e.State.Words = [2]uint64{binary.LittleEndian.Uint64(state), binary.LittleEndian.Uint64(state[8:])}
	}
}

func (r record) writeExtension(e *Entry) {
	header, used := uint64(e.Incarnation)<<32|uint64(len(e.Note))<<16|uint64(e.Kind), r.afterKey()[:0]
	used = append(used, e.Note...)
	if p := e.packed(); p != nil {
		header, used = header|uint64(p.Algorithm)<<8, append(used, p.Bytes...)
	} else {
		used = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(used, e.State.Words[0]), e.State.Words[1])
	}
	r.setWord(2, header)
	r.setWord(3, r.word(3)>>32<<32|uint64(len(used)))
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
