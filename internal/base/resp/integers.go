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

// room returns so many bytes past the end, for the caller to write to and then extend into.
func (w *Writer) room(n int) []byte {
	if cap(w.buf)-len(w.buf) < n {
		w.buf = slices.Grow(w.buf, n)
	}
	return w.buf[len(w.buf):][:n]
}

// Int writes an integer.
func (w *Writer) Int(n int64) {
	size := putInt((*[maxIntSize]byte)(w.room(maxIntSize)), n)
	w.buf = w.buf[:len(w.buf)+size]
}

// header writes a marker and a length.
func (w *Writer) header(marker byte, n int) {
	start := len(w.buf)
	w.Int(int64(n))
	w.buf[start] = marker
}

// AppendInt is strconv.AppendInt in base 10, but quicker.
func AppendInt(dst []byte, n int64) []byte {
	var line [maxIntSize]byte
	return append(dst, line[1:putInt(&line, n)-len("\r\n")]...)
}

// Ints writes an array of up to nine integers.
func (w *Writer) Ints(ns ...int64) {
	out := w.room(4 + len(ns)*maxIntSize)
	binary.LittleEndian.PutUint32(out, '*'|('0'+uint32(len(ns)))<<8|crlf<<16)
	end := 4
	for _, n := range ns {
		end += putInt((*[maxIntSize]byte)(out[end:]), n)
	}
	w.buf = w.buf[:len(w.buf)+end]
}

// putInt returns how many bytes the integer takes.
func putInt(out *[maxIntSize]byte, n int64) int {
	const zeroChars, eight = 0x3030303030303030, 100_000_000
	out[0] = ':'
	high := uint64(n)
	switch {
	case high < 10:
		out[1], out[2], out[3] = '0'+byte(n), '\r', '\n'
		return 4
	case high >= eight*eight:
		return len(redcon.AppendInt(out[:0], n))
	case high >= eight:
		high /= eight
	}
	digits := eightDigits(high)
	zeroBits := uint(bits.TrailingZeros64(digits)) & 56
	binary.LittleEndian.PutUint64(out[1:], (digits|zeroChars)>>zeroBits)
	end := 9 - zeroBits/8
	if n >= eight {
		binary.LittleEndian.PutUint64(out[end&15:], eightDigits(uint64(n)%eight)|zeroChars)
		end += 8
	}
	binary.LittleEndian.PutUint16(out[min(end, 17):], crlf)
	return int(end) + 2
}

// eightDigits returns a byte for each, the first lowest. It halves the number into
// lanes of one word, three times, dividing all lanes at once by multiplication.
func eightDigits(n uint64) uint64 {
	fours := uint64(uint32(n)/10000) | uint64(uint32(n)%10000)<<32
	high := fours * 10486 >> 20 & 0x0000007f0000007f // each over 100
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000f000f000f000f // each over 10
	return high | (twos-10*high)<<8
}
