package server

import "github.com/rlserver/rlserver/internal/resp"

// maxInputSize holds the largest command, and the header that would exceed it.
const maxInputSize = resp.MaxCommandSize + 64

// input is the bytes that have arrived and are not yet run. It grows only when
// they fill it, never because a header announces more.
type input struct {
	buf        []byte
	start, end int
}

func (in *input) pending() []byte { return in.buf[in.start:in.end] }

func (in *input) consume(n int) { in.start += n }

func (in *input) arrived(n int) { in.end += n }

// space returns room to read into, and whether the buffer had to be replaced.
func (in *input) space() (room []byte, replaced bool) {
	size, pending := len(in.buf), in.pending()
	switch {
	case len(pending) == size, in.end == size && size < batchSize:
		size = min(max(2*size, idleBufferSize), maxInputSize)
	case size > batchSize && len(pending) < batchSize/2:
		size = batchSize
	}
	if replaced = size != len(in.buf); replaced {
		in.buf = make([]byte, size)
	}
	if replaced || in.start > 0 {
		in.start, in.end = 0, copy(in.buf, pending)
	}
	return in.buf[in.end:], replaced
}
