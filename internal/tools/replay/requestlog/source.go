package requestlog

import (
	"errors"
	"strings"

	"github.com/gammazero/deque"
)

// maxLine bounds a line, and is also how far ahead a log is looked at.
const maxLine = 256 << 10

var errLongLine = errors.New("it is longer than 256 KiB")

// line is what may be one record.
type line struct {
	// number is where in the file it starts, from 1.
	number int64
	text   string
	// err, if there is one, is why this line has no text. The next line may have.
	err error

	// A wrapper may say which service wrote it, and whether to standard error.
	service  string
	isStderr bool
}

func (l line) isBlank() bool { return l.err == nil && strings.TrimSpace(l.text) == "" }

// source gives lines until io.EOF, or another error that ends the reading.
type source interface {
	next() (line, error)
}

// lookahead is a source whose coming lines can be looked at.
type lookahead struct {
	source source
	queue  deque.Deque[line]
	bytes  int
	// err follows the lines in the queue.
	err error
}

func (a *lookahead) next() (line, error) {
	if a.queue.Len() > 0 {
		l := a.queue.PopFront()
		a.bytes -= len(l.text) + 1
		return l, nil
	} else if a.err != nil {
		return line{}, a.err
	}
	return a.source.next()
}

// peek returns a coming line, counted from 0, unless it is beyond the end or too far ahead.
func (a *lookahead) peek(i int) (line, bool) {
	for a.queue.Len() <= i && a.bytes < maxLine && a.err == nil {
		var l line
		l, a.err = a.source.next()
		if a.err == nil {
			a.queue.PushBack(l)
			a.bytes += len(l.text) + 1
		}
	}
	if a.queue.Len() <= i {
		return line{}, false
	}
	return a.queue.At(i), true
}

// skip passes over lines that have been peeked at.
func (a *lookahead) skip(count int) {
	for range count {
		_, _ = a.next() // they are in the queue
	}
}

// sample returns all the lines that can be peeked at.
func (a *lookahead) sample() (sample []line) {
	for l, ok := a.peek(0); ok; l, ok = a.peek(len(sample)) {
		sample = append(sample, l)
	}
	return sample
}

// sourceReader joins a source's lines into text again.
type sourceReader struct {
	source source
	rest   strings.Reader
}

func (r *sourceReader) Read(buffer []byte) (int, error) {
	if r.rest.Len() == 0 {
		l, err := r.source.next()
		if err != nil {
			return 0, err
		} else if l.err != nil {
			return 0, errors.New(l.describeError())
		}
		r.rest.Reset(l.text + "\n")
	}
	return r.rest.Read(buffer)
}
