package transport

// input is the bytes that have arrived and are not yet run. It grows only when
// they fill it, never because a header announces more.
type input struct {
	buf        []byte
	start, end int
}

func (in *input) pending() []byte { return in.buf[in.start:in.end] }

func (in *input) consume(n int) { in.start += n }

func (in *input) arrived(n int) { in.end += n }

// nextSize returns what the buffer's size should be for the next read.
func (in *input) nextSize(maxSize int) int {
	switch size, pending := len(in.buf), len(in.pending()); {
	case pending == size, in.end == size && size < BatchSize:
		return min(max(2*size, idleBufferSize), maxSize)
	case size > BatchSize && pending < BatchSize/2:
		return BatchSize
	default:
		return size
	}
}

// space returns room to read into, in a buffer of a size.
func (in *input) space(size int) []byte {
	pending := in.pending()
	isReplaced := size != len(in.buf)
	if isReplaced {
		in.buf = make([]byte, size)
	}
	if isReplaced || in.start > 0 {
		in.start, in.end = 0, copy(in.buf, pending)
	}
	return in.buf[in.end:]
}
