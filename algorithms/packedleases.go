package algorithms

import (
	"encoding/binary"
	"iter"
)

// packedLeases has for each lease, the latest to end first, its end in a word, the size of
// its holder's name in a byte, and that name.
type packedLeases Packed

const leaseHeadSize = 9

// leaseAt reads the lease at an offset, and returns the offset of the next.
func (s *packedLeases) leaseAt(at int) (holder []byte, end Micros, next int) {
	head := s.Bytes[at:][:leaseHeadSize]
	next = at + leaseHeadSize + int(head[leaseHeadSize-1])
	return s.Bytes[at+leaseHeadSize : next], Micros(binary.LittleEndian.Uint64(head)), next
}

func (s *packedLeases) all() iter.Seq2[[]byte, Micros] {
	return func(yield func([]byte, Micros) bool) {
		for at := 0; at < len(s.Bytes); {
			holder, end, next := s.leaseAt(at)
			if !yield(holder, end) {
				return
			}
			at = next
		}
	}
}

// firstEndedBy returns the offset of the first lease that has ended by a time.
func (s *packedLeases) firstEndedBy(t Micros) (at int) {
	for at < len(s.Bytes) {
		_, end, next := s.leaseAt(at)
		if end <= t {
			break
		}
		at = next
	}
	return at
}

func (s *packedLeases) holds(holder []byte, now Micros) bool {
	for name, end := range s.all() {
		if string(name) == string(holder) {
			return end > now
		}
	}
	return false
}

func (s *packedLeases) heldAt(now Micros) (held int64) {
	for _, end := range s.all() {
		if end > now {
			held++
		}
	}
	return held
}

func (s *packedLeases) nthLatestEnd(n int64) Micros {
	for _, end := range s.all() {
		n--
		if n == 0 {
			return end
		}
	}
	return 0
}

func (s *packedLeases) fits(holder []byte) bool {
	return len(s.Bytes)+leaseHeadSize+len(holder) <= MaxPackedSize
}

func (s *packedLeases) insert(holder []byte, end Micros, j *Journal) {
	var room [MaxPackedSize]byte
	lease := append(binary.LittleEndian.AppendUint64(room[:0], uint64(end)), byte(len(holder)))
	at := s.firstEndedBy(end)
	j.Replace(&s.Bytes, at, at, append(lease, holder...))
}

func (s *packedLeases) grant(holder []byte, now, end Micros, j *Journal) Object {
	s.release(holder, now, j)
	if !s.fits(holder) {
		return s.tree().grant(holder, now, end, nil)
	}
	s.insert(holder, end, j)
	return (*Packed)(s)
}

// release also clears away the leases that have ended.
func (s *packedLeases) release(holder []byte, now Micros, j *Journal) {
	if ended := s.firstEndedBy(now); ended < len(s.Bytes) {
		j.Replace(&s.Bytes, ended, len(s.Bytes), nil)
	}
	for at := 0; at < len(s.Bytes); {
		name, _, next := s.leaseAt(at)
		if string(name) == string(holder) {
			j.Replace(&s.Bytes, at, next, nil)
			return
		}
		at = next
	}
}

func (s *packedLeases) tree() *leaseTree {
	tree := newLeaseTree()
	for holder, end := range s.all() {
		tree.setEnd(string(holder), end, nil)
	}
	return tree
}
