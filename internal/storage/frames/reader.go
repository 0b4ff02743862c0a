package frames

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
)

// Why bytes are not a frame.
var (
	ErrCutShort = errors.New("it is cut short")
	ErrChecksum = errors.New("a frame is damaged: its checksum does not match")
)

// Reader reads a file's frames.
type Reader struct {
	in          *bufio.Reader
	offset, end int64
	buf         []byte
}

// NewReader reads the part of a file from an offset up to end.
func NewReader(file io.ReaderAt, offset, end int64) *Reader {
	return &Reader{in: bufio.NewReaderSize(io.NewSectionReader(file, offset, end-offset), 64<<10), offset: offset, end: end}
}

// Offset returns where the reader is.
func (r *Reader) Offset() int64 { return r.offset }

// End returns where it stops.
func (r *Reader) End() int64 { return r.end }

// More reports whether there is anything left to read.
func (r *Reader) More() bool { return r.offset < r.end }

// read returns the next n bytes, or as many as there are, until the next call.
func (r *Reader) read(n int64) ([]byte, error) {
	n = min(n, r.end-r.offset)
	r.buf, r.offset = slices.Grow(r.buf[:0], int(n))[:n], r.offset+n
	_, err := io.ReadFull(r.in, r.buf)
	return r.buf, err
}

// Header reads the start of the file. After ErrHeader, frames may still be read.
func (r *Reader) Header(magic Magic) (Header, error) {
	buf, err := r.read(HeaderSize)
	if err != nil {
		return Header{}, err
	}
	return decodeHeader(buf, magic)
}

// Next returns the frame at the offset, which lasts until the next call. After ErrChecksum
// it has moved on, by a frame or by a byte, and may be called again to look for a sound one.
func (r *Reader) Next() (Frame, error) {
	if r.end-r.offset < frameHeaderSize {
		r.offset = r.end
		return Frame{}, ErrCutShort
	}
	head, err := r.in.Peek(frameHeaderSize)
	if err != nil {
		return Frame{}, err
	}
	f := Frame{Kind: Kind(head[7]), Written: algorithms.Micros(le.Uint64(head[8:]))}
	bodySize, bodySum := int64(le.Uint64(head)&(1<<56-1)), le.Uint32(head[16:])
	switch {
	case f.Kind < Records || f.Kind > Libraries || le.Uint32(head[20:]) != crc32.Update(uint32(r.offset), castagnoli, head[:20]):
		_, _ = r.in.Discard(1)
		r.offset++
		return Frame{}, ErrChecksum
	case bodySize > r.end-r.offset-frameHeaderSize:
		r.offset = r.end
		return Frame{}, ErrCutShort
	}
	whole, err := r.read(frameHeaderSize + bodySize)
	f.Body = whole[frameHeaderSize:]
	if err == nil && checksum(f.Body) != bodySum {
		err = ErrChecksum
	}
	return f, err
}
