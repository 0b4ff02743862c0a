package compat

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// A hash stays packed up to these sizes.
const (
	maxPackedFields = 128
	maxPackedName   = math.MaxInt8
	maxPackedValue  = math.MaxUint8
)

// expiresFlag, in the byte of a name's length, says that the field ends with its expiry.
const expiresFlag, expirySize = maxPackedName + 1, 8

// packedFields are names and values in turn, each after a byte for its length.
type packedFields []byte

type field struct {
	name, value []byte
	expires     algorithms.Micros
}

func (f field) isPackable() bool {
	return len(f.name) <= maxPackedName && len(f.value) <= maxPackedValue
}

func (p packedFields) nameAt(start int) []byte { return p[start+1:][:p[start]&maxPackedName] }

func (p packedFields) endOf(start int) int {
	valueAt := start + 1 + int(p[start]&maxPackedName)
	return valueAt + 1 + int(p[valueAt]) + int(p[start]/expiresFlag)*expirySize
}

func (p packedFields) at(start int) field {
	name := p.nameAt(start)
	rest := p[start+1+len(name):]
	f := field{name, rest[1:][:rest[0]], shards.Never}
	if p[start]&expiresFlag != 0 {
		f.expires = algorithms.Micros(binary.LittleEndian.Uint64(rest[1+len(f.value):]))
	}
	return f
}

func (p packedFields) len() (n int) {
	for start := 0; start < len(p); start = p.endOf(start) {
		n++
	}
	return n
}

func (p packedFields) all() iter.Seq[field] {
	return func(yield func(field) bool) {
		for start := 0; start < len(p) && yield(p.at(start)); {
			start = p.endOf(start)
		}
	}
}

// locate returns where a field lies, or an empty range at the end.
func (p packedFields) locate(name []byte) (start, end int) {
	for ; start < len(p); start = end {
		end = p.endOf(start)
		if string(p.nameAt(start)) == string(name) {
			break
		}
	}
	return start, end
}

// find gives an absent field no expiry.
func (p packedFields) find(name []byte) (f field, ok bool) {
	if start, end := p.locate(name); start < end {
		return p.at(start), true
	}
	return field{expires: shards.Never}, false
}

// put adds or replaces a field, and reports false if it does not fit.
func (p *packedFields) put(f field, j *algorithms.Journal) bool {
	start, end := p.locate(f.name)
	if !f.isPackable() || start == end && p.len() == maxPackedFields {
		return false
	}
	var scratch [64]byte
	packed := append(append(scratch[:0], byte(len(f.name))), f.name...)
	packed = append(append(packed, byte(len(f.value))), f.value...)
	if f.expires != shards.Never {
		packed[0] |= expiresFlag
		packed = binary.LittleEndian.AppendUint64(packed, uint64(f.expires))
	}
	j.Replace((*[]byte)(p), start, end, packed)
	return true
}

func (p *packedFields) remove(name []byte, j *algorithms.Journal) {
	if start, end := p.locate(name); start < end {
		j.Replace((*[]byte)(p), start, end, nil)
	}
}

func (p *packedFields) dropExpired(now algorithms.Micros, j *algorithms.Journal) {
	for start := 0; start < len(*p); {
		end := p.endOf(start)
		if p.at(start).expires <= now {
			j.Replace((*[]byte)(p), start, end, nil)
		} else {
			start = end
		}
	}
}
