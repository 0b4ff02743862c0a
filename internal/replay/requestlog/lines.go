package requestlog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// maxLine bounds a line, and is also how far ahead a log is looked at.
const maxLine = 256 << 10

var errLongLine = errors.New("it is longer than 256 KiB")

// lines splits text at LF, CRLF or, if it has neither, CR.
type lines struct {
	text *bufio.Reader
	end  byte
	// number is that of the line last read, from 1.
	number int64
	// err is a failure met while looking ahead, which bufio would report only once.
	err error
}

func newLines(text io.Reader) (*lines, error) {
	l := &lines{text: bufio.NewReaderSize(text, maxLine), end: '\n'}
	if start := l.ahead(); !bytes.Contains(start, []byte("\n")) && bytes.Contains(start, []byte("\r")) {
		l.end = '\r'
	}
	return l, l.err
}

// next returns a line without its end. It can go on after errLongLine.
func (l *lines) next() (string, error) {
	if l.err != nil {
		return "", l.err
	}
	line, err := l.text.ReadSlice(l.end)
	isLong := false
	for errors.Is(err, bufio.ErrBufferFull) {
		isLong = true
		_, err = l.text.ReadSlice(l.end)
	}
	if err != nil && (!errors.Is(err, io.EOF) || len(line) == 0) {
		return "", readError(err)
	}
	l.number++
	if isLong {
		return "", errLongLine
	}
	return trimLine(string(line)), nil
}

// trimLine also drops a byte order mark, which files that were joined have anywhere,
// and the zeros that a truncated file is padded with.
func trimLine(line string) string {
	return strings.TrimRight(strings.TrimPrefix(strings.TrimLeft(line, "\x00"), "\ufeff"), "\r\n")
}

// ahead returns the text that comes next, until the next call.
func (l *lines) ahead() []byte {
	text, err := l.text.Peek(maxLine)
	if err != nil && !errors.Is(err, io.EOF) {
		l.err = readError(err)
	}
	return text
}

// sample returns the lines that come next. The last may be cut short.
func (l *lines) sample() (sample []string) {
	for line := range strings.SplitSeq(string(l.ahead()), string(l.end)) {
		sample = append(sample, trimLine(line))
	}
	return sample
}

// skip passes over the start of what ahead returned.
func (l *lines) skip(text []byte) {
	l.number += int64(bytes.Count(text, []byte{l.end}))
	_, _ = l.text.Discard(len(text)) // it is in the buffer
}
