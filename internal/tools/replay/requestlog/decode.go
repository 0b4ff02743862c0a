package requestlog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// foreignFiles are what may be taken for a log, by their first bytes.
var foreignFiles = []struct{ magic, advice string }{
	{"PK\x03\x04", "a zip archive or a spreadsheet: unpack it, or save it as CSV"},
	{"\x28\xb5\x2f\xfd", "compressed with zstd: pipe it in through zstdcat"},
	{"\xfd7zXZ", "compressed with xz: pipe it in through xzcat"},
	{"BZh9", "compressed with bzip2: pipe it in through bzcat"},
}

// decode undoes gzip, and the encoding that a byte order mark names. Without a mark,
// bytes stay as they are, so that subjects which differ in any encoding stay apart.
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
	return transform.NewReader(log, unicode.BOMOverride(transform.Nop)), nil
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
