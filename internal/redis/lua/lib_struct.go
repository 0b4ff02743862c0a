package lua

import (
	"iter"
	"math"
	"strings"
)

var structLibrary = Library{"pack": structPack, "unpack": structUnpack, "size": structSize}

// packed is one item of a struct format.
type packed struct {
	code      byte
	size      int // 0 for a string whose length varies
	alignment int
	bigEndian bool
}

var packedSizes = map[byte]int{'x': 1, 'b': 1, 'B': 1, 'h': 2, 'H': 2, 'i': 4, 'I': 4, 'l': 8, 'L': 8, 'T': 8, 'f': 4, 'd': 8, 'c': 1, 's': 0}

// packedItems yields the items of the format in the first argument.
func (c Call) packedItems() iter.Seq[packed] {
	return func(yield func(packed) bool) {
		format, bigEndian, alignment := c.string(1), false, 1
		number := func(otherwise int) (n int) {
			if format == "" || !isDigit(format[0]) {
				return otherwise
			}
			for ; format != "" && isDigit(format[0]); format = format[1:] {
				n = min(10*n+int(format[0]-'0'), MaxStringSize+1)
			}
			return n
		}
		c.Spend(ItemSteps * len(format))
		for format != "" {
			code := format[0]
			format = format[1:]
			size, isItem := packedSizes[code]
			switch code {
			case ' ':
			case '<', '>':
				bigEndian = code == '>'
			case '!':
				alignment = number(8)
				if alignment == 0 || alignment&(alignment-1) != 0 {
					c.raise("alignment %d is not a power of 2", alignment)
				}
			case 'c':
				size = number(size)
			case 'i', 'I':
				size = number(size)
				if size > 32 {
					c.raise("integral size %d is larger than limit of 32", size)
				}
			default:
				if !isItem {
					c.badArgument(1, "invalid format option '"+string(code)+"'")
				}
			}
			if isItem && !yield(packed{code, size, alignment, bigEndian}) {
				return
			}
		}
	}
}

// padding returns the bytes that align the item after so many.
func (p packed) padding(after int) int {
	if p.size == 0 || p.code == 'c' {
		return 0
	}
	unit := min(p.size, p.alignment)
	return (unit - after&(unit-1)) & (unit - 1)
}

// shift is how far the item's byte i is from the low end of its number, in bits.
func (p packed) shift(i int) int {
	if p.bigEndian {
		return 8 * (p.size - 1 - i)
	}
	return 8 * i
}

func (p packed) encode(n float64) string {
	bits := uint64(Truncate(n))
	switch {
	case p.code == 'f':
		bits = uint64(math.Float32bits(float32(n)))
	case p.code == 'd':
		bits = math.Float64bits(n)
	case n >= 1<<63 && n < 1<<64:
		bits = uint64(n)
	}
	encoded := make([]byte, p.size)
	for i := range encoded {
		encoded[i] = byte(bits >> p.shift(i))
	}
	return string(encoded)
}

func (p packed) decode(encoded string) float64 {
	var bits uint64
	for i := range p.size {
		bits |= uint64(encoded[i]) << p.shift(i)
	}
	switch {
	case p.code == 'f':
		return float64(math.Float32frombits(uint32(bits)))
	case p.code == 'd':
		return math.Float64frombits(bits)
	case p.code >= 'a':
		spare := max(0, 64-8*p.size)
		return float64(int64(bits<<spare) >> spare)
	}
	return float64(bits)
}

func structPack(c Call) int {
	out, argument := c.newBuilder(), 1
	for p := range c.packedItems() {
		out.add(strings.Repeat("\x00", p.padding(len(out.text))))
		if p.code == 'x' {
			out.addByte(0)
			continue
		}
		argument++
		switch {
		case p.code == 's':
			out.add(c.string(argument) + "\x00")
		case p.code != 'c':
			out.add(p.encode(c.number(argument)))
		case p.size == 0:
			out.add(c.string(argument))
		case p.size > len(c.string(argument)):
			c.badArgument(argument+1, "string too short") // Redis counts one on
		default:
			out.add(c.string(argument)[:p.size])
		}
	}
	return c.Return(out.value())
}

func structUnpack(c Call) int {
	data, at := c.string(2), c.intOr(3, 1)-1
	if at < 0 {
		c.badArgument(3, "offset must be 1 or greater")
	}
	take := func(size int) string {
		if size < 0 || at+size > len(data) {
			c.badArgument(2, "data string too short")
		}
		at += size
		return data[at-size : at]
	}
	var results []Value
	for p := range c.packedItems() {
		take(p.padding(at))
		if p.code == 'c' && p.size == 0 { // the number before it is its length
			last := len(results) - 1
			if last < 0 || !results[last].isNumber() {
				c.raise("format 'c0' needs a previous size")
			}
			p.size, results = int(min(results[last].Number(), MaxStringSize+1)), results[:last]
		}
		switch p.code {
		case 'x':
			take(1)
		case 'c':
			results = append(results, copyString(c.Machine, take(p.size)))
		case 's':
			end := strings.IndexByte(data[at:], 0)
			if end < 0 {
				c.raise("unfinished string in data")
			}
			results = append(results, copyString(c.Machine, take(end + 1)[:end]))
		default:
			results = append(results, Number(p.decode(take(p.size))))
		}
		if len(results) > maxResults {
			c.raise("stack overflow (too many results)")
		}
	}
	return c.Return(results...) + c.returnInt(at+1)
}

func structSize(c Call) int {
	size := 0
	for p := range c.packedItems() {
		if p.size == 0 && (p.code == 's' || p.code == 'c') {
			c.badArgument(1, "options 'c0' - 's' have undefined sizes")
		}
		size += p.padding(size) + p.size
	}
	return c.returnInt(size)
}
