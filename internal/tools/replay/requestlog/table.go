package requestlog

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// table is CSV with a header. It is split a line at a time, so that a quote which is
// never closed spoils one line and not all that follow.
type table struct {
	header
	lines    *lookahead
	splitter *splitter
	cells    []string
}

// newTable passes over the header and so many lines before it.
func newTable(lines *lookahead, h header, preamble int) *table {
	lines.skip(preamble + 1)
	return &table{header: h, lines: lines, splitter: newSplitter(h.separator)}
}

func (f *table) fields() []string      { return f.names }
func (f *table) value(c column) string { return f.cells[c] }

func (f *table) load(line string) (err error) {
	f.cells, err = f.splitter.split(line)
	if err != nil && !f.loadAcrossLines(line) {
		return fmt.Errorf("its quotes do not match: %s", quote(line))
	}
	for i := range f.cells {
		f.cells[i] = strings.TrimSpace(strings.TrimRight(f.cells[i], "\x00")) // as fixed widths are padded
	}
	switch width := len(f.names); {
	case areEmpty(f.cells):
		return errNoRecord
	case len(f.cells) < width || !areEmpty(f.cells[width:]):
		return fmt.Errorf("the header has %d fields, but this has %d: %s", width, len(f.cells), quote(line))
	case slices.Equal(f.cells[:width], f.names): // of a file that was joined on
		return errNoRecord
	}
	return nil
}

// loadAcrossLines takes further lines too, if that makes a whole record.
func (f *table) loadAcrossLines(first string) bool {
	record := []string{first}
	for quotes := strings.Count(first, `"`); quotes%2 == 1; {
		next, ok := f.lines.peek(len(record) - 1)
		if !ok {
			return false
		}
		record = append(record, next.text)
		quotes += strings.Count(next.text, `"`)
	}
	cells, err := newCSVReader(strings.NewReader(strings.Join(record, "\n")), f.separator).Read()
	if err != nil || len(cells) != len(f.names) {
		return false
	}
	f.lines.skip(len(record) - 1)
	f.cells = cells
	return true
}

func areEmpty(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}

// splitter feeds one CSV reader line after line, to reuse its buffers.
type splitter struct {
	line   strings.Reader
	reader *csv.Reader
}

func newSplitter(separator rune) *splitter {
	s := new(splitter)
	s.reader = newCSVReader(&s.line, separator)
	return s
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator, -1, true
	reader.TrimLeadingSpace = separator != '\t' // where it would swallow empty cells
	return reader
}

// split returns a line's cells, which last until the next call.
func (s *splitter) split(line string) ([]string, error) {
	s.line.Reset(line)
	cells, err := s.reader.Read()
	if errors.Is(err, csv.ErrBareQuote) { // inside a cell that is not quoted, so it hides no separator
		s.line.Reset(line)
		s.reader.LazyQuotes = true
		cells, err = s.reader.Read()
		s.reader.LazyQuotes = false
	}
	return cells, err
}
