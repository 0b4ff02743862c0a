package requestlog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
)

// foreignFiles are what may be taken for a log, by their first bytes.
var foreignFiles = []struct{ magic, advice string }{
	{"PK\x03\x04", "a zip archive or a spreadsheet: unpack it, or save it as CSV"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd: pipe it in through zstdcat"},
	{"\xfd7zXZ", "compressed with xz: pipe it in through xzcat"},
	{"BZh9", "compressed with bzip2: pipe it in through bzcat"},
	{"\xff\xfe\x00\x00", "in UTF-32: save it as UTF-8"},
	{"\x00\x00\xfe\xff", "in UTF-32: save it as UTF-8"},
}

// decode undoes gzip and UTF-16.
func decode(log io.Reader) (io.Reader, error) {
	log, start, err := peek(log)
	if bytes.HasPrefix(start, []byte("\x1f\x8b")) {
		log, err = gzip.NewReader(log)
		if err == nil {
			log, start, err = peek(log)
		}
	}
	if err != nil {
		return nil, readError(err)
	}
	for _, file := range foreignFiles {
		if bytes.HasPrefix(start, []byte(file.magic)) {
			return nil, fmt.Errorf("the log is %s", file.advice)
		}
	}
	// Without a byte order mark, UTF-16 shows by the zero halves of its ASCII.
	switch {
	case len(start) < 4:
	case string(start[:2]) == "\xff\xfe" || start[0] != 0 && start[1] == 0 && start[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(log), nil
	case string(start[:2]) == "\xfe\xff" || start[0] == 0 && start[1] != 0 && start[2] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(log), nil
	}
	return log, nil
}

// peek returns a stream's first bytes, and a reader that still has them.
func peek(stream io.Reader) (whole io.Reader, start []byte, err error) {
	buffered := bufio.NewReader(stream)
	start, err = buffered.Peek(8)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, start, err
}

func readError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip file is cut short")
	}
	return err
}
