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

// space returns room to read into, in a buffer of at most maxSize.
func (in *input) space(maxSize int) []byte {
	size, pending := len(in.buf), in.pending()
	switch {
	case len(pending) == size, in.end == size && size < BatchSize:
		size = min(max(2*size, idleBufferSize), maxSize)
	case size > BatchSize && len(pending) < BatchSize/2:
		size = BatchSize
	}
	isReplaced := size != len(in.buf)
	if isReplaced {
		in.buf = make([]byte, size)
	}
	if isReplaced || in.start > 0 {
		in.start, in.end = 0, copy(in.buf, pending)
	}
	return in.buf[in.end:]
}
