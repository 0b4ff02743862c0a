package command

import (
	"bytes"
	"encoding/binary"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
)

// A plain call's bytes are its head, its key, its rule, and perhaps its cost and its id:
//
//	*5␍␊$8␍␊RL.TOKEN  ␍␊$6␍␊user:1  ␍␊$2␍␊10␍␊$1␍␊1␍␊  $1␍␊4␍␊
const (
	minRuleSize, maxRuleSize = 16, 64
	// shortRuleSize is how much of a rule is compared a word at a time.
	shortRuleSize = 32

	setBits, ways = 6, 4

	crlf = '\r' | '\n'<<8
)

// window is the start of the input, and anything after its end. It holds the longest plain
// call, and no offset of one byte can lie outside it, which saves checking each.
type window [256 + maxRuleSize]byte

func (w *window) word(at uint8, plus int) uint64 { return binary.LittleEndian.Uint64(w[int(at)+plus:]) }

func (w *window) nameSize() int { return int(w[5] - '0') }

// key returns where the key lies, if the name has 6 to 8 bytes and the key up to 99.
// Otherwise the start is 0.
func (w *window) key() (start, end uint8) {
	start = 8 + w[5] - '0'
	header := w.word(start, 0)
	first, second := uint8(header>>24)-'0', uint8(header>>32)-'0'
	switch {
	case start-14 > 2:
	case header&0xffff_0000_ffffff == crlf<<40|'$'<<16|crlf && first-1 < 9 && second <= 9:
		return start + 7, start + 7 + 10*first + second
	case header&0xffff_00_ffffff == crlf<<32|'$'<<16|crlf && first <= 9:
		return start + 6, start + 6 + first
	}
	return 0, 0
}

// cost reads an argument of up to nine digits, and returns where it ends, or else 0.
func (w *window) cost(at uint8) (cost int64, end uint8) {
	digits := w[at+1] - '0'
	if uint32(w.word(at, 0))&^0xff00 != crlf<<16|'$' || digits-1 > 8 || uint16(w.word(at+4+digits, 0)) != crlf {
		return 0, 0
	}
	end = at + 4 + digits
	for at += 4; at != end; at++ {
		digit := w[at] - '0'
		if digit > 9 {
			return 0, 0
		}
		cost = 10*cost + int64(digit)
	}
	return cost, end + 2
}

// readID reads the arguments "ID id", for an id of 1 to 99 bytes, and returns their size or else 0.
func readID(in []byte) (id []byte, size int) {
	const name, shortest = "$2\r\nID\r\n$", len("$2\r\nID\r\n$1\r\nx\r\n")
	if len(in) < shortest || string(in[:len(name)]) != name || in[len(name)]-'1' > 8 {
		return nil, 0
	}
	at, length := len(name)+1, int(in[len(name)]-'0')
	if digit := in[at] - '0'; digit <= 9 {
		at, length = at+1, 10*length+int(digit)
	}
	size = at + 2 + length + 2
	if size > len(in) || binary.LittleEndian.Uint16(in[at:]) != crlf || binary.LittleEndian.Uint16(in[size-2:]) != crlf {
		return nil, 0
	}
	return in[at+2 : size-2], size
}

// shape is a plain call, less its key, its cost and its id.
type shape struct {
	head [2]uint64
	// The rule's first words, and which bits of the last two are the rule's.
	ruleWords      [shortRuleSize / 8]uint64
	ruleMasks      [2]uint64
	ruleSize       uint8 // 0 if the shape is unused
	hasCost, hasID bool
	ruleRest       [maxRuleSize - shortRuleSize]byte

	rule    algorithms.Rule
	allowed resp.Allowed
	cmd     *command
}

func (s *shape) hasRest(rest []byte) bool {
	return bytes.HasPrefix(rest, s.ruleRest[:s.ruleSize-shortRuleSize])
}

// shapes is those that were seen lately. The zero value is empty.
type shapes struct {
	sets [1 << setBits]*[ways]shape
	// spare is a window for input that is too near the end of its memory.
	spare window
}

func (all *shapes) windowOn(in []byte) *window {
	if cap(in) >= len(window{}) {
		return (*window)(in[:len(window{})])
	}
	copy(all.spare[:], in)
	return &all.spare
}

func (all *shapes) setOf(w *window, rule uint8) **[ways]shape {
	const spread = 0x9e3779b97f4a7c15
	return &all.sets[((w.word(8, 0)+w.word(rule, 0))*spread>>32^w.word(rule, 8))*spread>>(64-setBits)]
}

// find returns the shape of a call whose rule is at an offset, or nil.
func (all *shapes) find(w *window, rule uint8) *shape {
	set := *all.setOf(w, rule)
	if set == nil {
		return nil
	}
	for i := range set {
		s := &set[i]
		differences := (s.head[0] ^ w.word(0, 0)) | (s.head[1] ^ w.word(8, 0)) | (s.ruleWords[0] ^ w.word(rule, 0)) | (s.ruleWords[1] ^ w.word(rule, 8)) |
			(s.ruleWords[2]^w.word(rule, 16))&s.ruleMasks[0] | (s.ruleWords[3]^w.word(rule, 24))&s.ruleMasks[1]
		if differences == 0 && s.ruleSize != 0 && (s.ruleSize <= shortRuleSize || s.hasRest(w[int(rule)+shortRuleSize:])) {
			return s
		}
	}
	return nil
}

// add takes a shape's bytes from a call, and pushes the oldest out of its set.
func (all *shapes) add(w *window, rule uint8, s *shape) {
	s.head = [2]uint64{w.word(0, 0), w.word(8, 0)}
	for i := range s.ruleWords {
		s.ruleWords[i] = w.word(rule, 8*i)
	}
	for i := range s.ruleMasks {
		s.ruleMasks[i] = 1<<(8*min(8, max(0, int(s.ruleSize)-minRuleSize-8*i))) - 1
	}
	copy(s.ruleRest[:], w[int(rule)+shortRuleSize:])
	set := all.setOf(w, rule)
	if *set == nil {
		*set = new([ways]shape)
	}
	copy((*set)[1:], (*set)[:])
	(*set)[0] = *s
}
