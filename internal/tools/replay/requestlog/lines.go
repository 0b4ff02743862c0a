package requestlog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// splitText divides text into its records, which are lines unless it is a JSON document.
func splitText(text io.Reader) (source, error) {
	buffered := bufio.NewReaderSize(text, maxLine)
	start, err := buffered.Peek(maxLine)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, readError(err)
	case documentStart.Match(start):
		return &objects{text: buffered}, nil
	case !bytes.Contains(start, []byte("\n")) && bytes.Contains(start, []byte("\r")):
		return &lines{text: buffered, end: '\r'}, nil
	}
	return &lines{text: buffered, end: '\n'}, nil
}

// lines splits text at LF, CRLF or, if it has neither, CR.
type lines struct {
	text  *bufio.Reader
	end   byte
	count int64
}

func (l *lines) next() (line, error) {
	text, err := l.text.ReadSlice(l.end)
	isLong := false
	for errors.Is(err, bufio.ErrBufferFull) {
		isLong = true
		_, err = l.text.ReadSlice(l.end)
	}
	if err != nil && (!errors.Is(err, io.EOF) || len(text) == 0) {
		return line{}, readError(err)
	}
	l.count++
	if isLong {
		return line{number: l.count, err: errLongLine}, nil
	}
	return line{number: l.count, text: trimLine(string(text))}, nil
}

// trimLine also drops a byte order mark, which files that were joined have anywhere,
// and the zeros that a truncated file is padded with.
func trimLine(line string) string {
	return strings.TrimRight(strings.TrimPrefix(strings.TrimLeft(line, "\x00"), "\ufeff"), "\r\n")
}
