package resp

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/tidwall/redcon"
)

// Every decision ends here, so integers are written a word at a time, with no loop over
// their digits.

const (
	crlf = '\r' | '\n'<<8
	// maxIntSize is more than any integer takes, with the overrun of its last word.
	maxIntSize = 32
)

// line is room for the longest run of integers that is written at once. No offset of
// one byte can lie outside it, which saves checking each.
type line [256 + maxIntSize]byte

// room returns a line past the end, for the caller to write to and then extend into.
func (w *Writer) room() *line {
	if cap(w.buf)-len(w.buf) < len(line{}) {
		w.buf = slices.Grow(w.buf, len(line{}))
	}
	return (*line)(w.buf[len(w.buf):cap(w.buf)])
}

// Int writes an integer.
func (w *Writer) Int(n int64) { w.number(':', n) }

// header writes a marker and a length.
func (w *Writer) header(marker byte, n int) { w.number(marker, int64(n)) }

func (w *Writer) number(marker byte, n int64) {
	if uint64(n) < 10 {
		w.buf = append(w.buf, marker, '0'+byte(n), '\r', '\n')
		return
	}
	out := w.room()
	end := out.put(0, n)
	out[0], w.buf = marker, w.buf[:len(w.buf)+int(end)]
}

// AppendInt is strconv.AppendInt in base 10, but quicker.
func AppendInt(dst []byte, n int64) []byte {
	var out line
	return append(dst, out[1:int(out.put(0, n))-len("\r\n")]...)
}

// Ints writes an array of up to nine integers.
func (w *Writer) Ints(ns ...int64) {
	out, end := w.room(), uint8(4)
	binary.LittleEndian.PutUint32(out[:], '*'|('0'+uint32(len(ns)))<<8|crlf<<16)
	for _, n := range ns {
		if uint64(n) < 10 { // as half of a decision's are
			binary.LittleEndian.PutUint32(out[int(end):int(end)+4], ':'|('0'+uint32(n))<<8|crlf<<16)
			end += 4
		} else {
			end = out.put(end, n)
		}
	}
	w.buf = w.buf[:len(w.buf)+int(end)]
}

// put writes an integer at an offset, and returns where it ends.
func (l *line) put(at uint8, n int64) uint8 {
	const zeroChars, eight = 0x3030303030303030, 100_000_000
	high := uint64(n)
	if high >= eight {
		if high >= eight*eight {
			return uint8(len(redcon.AppendInt(l[:at], n)))
		}
		high /= eight
	}
	digits := eightDigits(high)
	zeroBits := uint(bits.TrailingZeros64(digits|1<<56)) & 56
	l[at] = ':'
	binary.LittleEndian.PutUint64(l[int(at)+1:int(at)+9], (digits|zeroChars)>>zeroBits)
	at += 9 - uint8(zeroBits/8)
	if n >= eight {
		binary.LittleEndian.PutUint64(l[int(at):int(at)+8], eightDigits(uint64(n)%eight)|zeroChars)
		at += 8
	}
	binary.LittleEndian.PutUint16(l[int(at):int(at)+2], crlf)
	return at + 2
}

// eightDigits returns a byte for each, the first lowest. It halves the number into
// lanes of one word, three times, dividing all lanes at once by multiplication.
func eightDigits(n uint64) uint64 {
	high := n * 109951163 >> 40 // over 10000
	fours := high | (n-10000*high)<<32
	high = fours * 10486 >> 20 & 0x0000007f0000007f // each over 100
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000f000f000f000f // each over 10
	return high | (twos-10*high)<<8
}
