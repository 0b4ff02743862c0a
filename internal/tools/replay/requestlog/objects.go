package requestlog

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"
)

// documentStart is that of JSON which does not have an object on each line.
var documentStart = regexp.MustCompile(`^\s*(\[\s*(\{|\]\s*$)|\{[ \t]*[\r\n])`)

// objects splits a JSON array, or objects that are indented over many lines, into its
// elements. Unlike a json.Decoder, it bounds each, and goes on after one that is malformed.
type objects struct {
	text     *bufio.Reader
	newlines int64
	element  []byte
}

func (o *objects) next() (line, error) {
	err := o.skipPunctuation()
	if err != nil {
		return line{}, readError(err)
	}
	l := line{number: o.newlines + 1}
	err = o.readElement()
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return line{}, readError(err)
	case len(o.element) > maxLine:
		l.err = errLongLine
	default:
		l.text = trimLine(string(o.element))
	}
	return l, nil
}

// skipPunctuation also passes from one array to the next, where files were joined.
func (o *objects) skipPunctuation() error {
	for {
		b, err := o.text.ReadByte()
		switch {
		case err != nil:
			return err
		case b == '\n':
			o.newlines++
		case strings.IndexByte("[], \t\r", b) < 0:
			return o.text.UnreadByte()
		}
	}
}

// readElement keeps at most one byte more than a line may have.
func (o *objects) readElement() error {
	o.element = o.element[:0]
	depth, isInString, isEscaped := 0, false, false
	for {
		b, err := o.text.ReadByte()
		if err != nil {
			return err
		}
		switch {
		case b == '\n': // no string goes on past it
			o.newlines++
			isInString, isEscaped = false, false
		case isEscaped:
			isEscaped = false
		case b == '"':
			isInString = !isInString
		case isInString:
			isEscaped = b == '\\'
		case b == '{':
			depth++
		case b == '}':
			depth--
		}
		if len(o.element) <= maxLine {
			o.element = append(o.element, b)
		}
		if depth <= 0 && !isInString && strings.IndexByte("},]\n", b) >= 0 {
			return nil
		}
	}
}
