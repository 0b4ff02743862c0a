package persist

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"
)

var (
	errCutShort = errors.New("it is cut short")
	errChecksum = errors.New("a frame is damaged: its checksum does not match")
)

// reader reads a file's frames.
type reader struct {
	in           *bufio.Reader
	offset, size int64
	body         []byte
}

func newReader(f *os.File) (*reader, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return &reader{in: bufio.NewReaderSize(f, 64<<10), size: info.Size()}, nil
}

// read returns the next n bytes, or as many as there are, until the next call.
func (r *reader) read(n int64) ([]byte, error) {
	n = min(n, r.size-r.offset)
	r.body, r.offset = slices.Grow(r.body[:0], int(n))[:n], r.offset+n
	_, err := io.ReadFull(r.in, r.body)
	return r.body, err
}

// next returns the frame at the offset. After errChecksum it has moved on, by a
// frame or by a byte, and may be called again to look for a sound one.
func (r *reader) next() (h frameHeader, body []byte, err error) {
	if r.size-r.offset < frameHeaderSize {
		r.offset = r.size
		return h, nil, errCutShort
	}
	head, err := r.in.Peek(frameHeaderSize)
	if err != nil {
		return h, nil, err
	}
	h, ok := decodeFrameHeader(head, r.offset)
	switch {
	case !ok:
		_, _ = r.in.Discard(1)
		r.offset++
		return h, nil, errChecksum
	case h.bodySize > r.size-r.offset-frameHeaderSize:
		r.offset = r.size
		return h, nil, errCutShort
	}
	whole, err := r.read(frameHeaderSize + h.bodySize)
	body = whole[frameHeaderSize:]
	if err == nil && checksum(body) != h.bodySum {
		err = errChecksum
	}
	return h, body, err
}
