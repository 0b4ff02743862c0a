// Package codec has the primitives of the binary formats: little-endian words,
// unsigned varints, and byte strings that follow their length.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that no version of this program wrote.
var ErrMalformed = errors.New("malformed record")

// AppendWord appends eight bytes.
func AppendWord(buf []byte, n uint64) []byte { return binary.LittleEndian.AppendUint64(buf, n) }

// AppendNumber appends a varint. A negative number takes ten bytes.
func AppendNumber[N ~int | ~int64 | ~uint64](buf []byte, n N) []byte {
	return binary.AppendUvarint(buf, uint64(n))
}

// AppendSigned appends a varint that is as short for a negative number as for a positive one.
func AppendSigned(buf []byte, n int64) []byte { return binary.AppendVarint(buf, n) }

// AppendText appends a length and that many bytes.
func AppendText[T string | []byte](buf []byte, text T) []byte {
	return append(AppendNumber(buf, len(text)), text...)
}

// AppendFlag appends 1 or 0.
func AppendFlag(buf []byte, flag bool) []byte {
	if flag {
		return append(buf, 1)
	}
	return append(buf, 0)
}

// Reader takes back what the Append functions wrote. After a failure it yields
// zeros, so Err need be checked only before acting on what was read.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a reader whose byte strings point into data.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// More reports whether there is anything left to read.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Fail marks the data as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Err returns ErrMalformed after a failure.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Bytes reads n bytes.
func (r *Reader) Bytes(n uint64) (taken []byte) {
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	taken, r.rest = r.rest[:n:n], r.rest[n:]
	return taken
}

// Rest reads all that is left.
func (r *Reader) Rest() []byte { return r.Bytes(uint64(len(r.rest))) }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Bytes(1); b != nil {
		return b[0]
	}
	return 0
}

// Flag reads what AppendFlag wrote.
func (r *Reader) Flag() bool { return r.Byte() != 0 }

// Word reads what AppendWord wrote.
func (r *Reader) Word() uint64 {
	if b := r.Bytes(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Number reads what AppendNumber wrote.
func (r *Reader) Number() int64 {
	if rest := r.rest; len(rest) > 0 && rest[0] < 0x80 { // as most are
		r.rest = rest[1:]
		return int64(rest[0])
	}
	return r.longNumber()
}

func (r *Reader) longNumber() int64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return int64(n)
}

// Signed reads what AppendSigned wrote.
func (r *Reader) Signed() int64 {
	n := uint64(r.Number())
	return int64(n>>1) ^ -int64(n&1)
}

// Text reads what AppendText wrote.
func (r *Reader) Text() []byte { return r.Bytes(uint64(r.Number())) }
