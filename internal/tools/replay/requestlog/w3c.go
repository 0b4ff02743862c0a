package requestlog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	fieldsDirective = "#Fields:"
	maxW3CFields    = 1000
)

// w3c is the extended log format of IIS and CloudFront. A directive names the fields of the
// lines after it, and a later one may name others, as when IIS is reconfigured.
type w3c struct {
	// names has those of every directive in the sample, and columns their places.
	names   []string
	columns map[string]column

	// positions says where lines now have each field, or -1, and width how many they have.
	positions []int
	width     int

	splitter *splitter
	cells    []string
}

func isFieldsDirective(l line) bool { return strings.HasPrefix(l.text, fieldsDirective) }

func newW3C(sample []line) *w3c {
	f := &w3c{columns: map[string]column{}, splitter: newSplitter(' ')}
	for _, l := range sample {
		if !isFieldsDirective(l) {
			continue
		}
		for name := range strings.FieldsSeq(l.text[len(fieldsDirective):]) {
			if _, isKnown := f.columns[name]; !isKnown && len(f.names) < maxW3CFields {
				f.columns[name], f.names = column(len(f.names)), append(f.names, name)
			}
		}
	}
	return f
}

func (f *w3c) fields() []string { return f.names }

func (f *w3c) value(c column) string {
	if f.positions[c] < 0 {
		return ""
	}
	return f.cells[f.positions[c]]
}

func (f *w3c) load(line string) error {
	if names, ok := strings.CutPrefix(line, fieldsDirective); ok {
		f.rearrange(strings.Fields(names))
	}
	switch {
	case strings.HasPrefix(line, "#"):
		return errNoRecord
	case f.width == 0:
		return errors.New("no #Fields line comes before it")
	}
	f.cells = f.split(strings.TrimSpace(line))
	if len(f.cells) != f.width {
		return fmt.Errorf("#Fields names %d, but this has %d: %s", f.width, len(f.cells), quote(line))
	}
	return nil
}

func (f *w3c) rearrange(names []string) {
	f.positions, f.width = slices.Repeat([]int{-1}, len(f.names)), len(names)
	for position, name := range names {
		if c, ok := f.columns[name]; ok {
			f.positions[c] = position
		}
	}
}

// split knows that CloudFront writes tabs and IIS spaces, and that neither has any within
// a value. Others put such a value in quotes.
func (f *w3c) split(line string) []string {
	if strings.Contains(line, "\t") {
		return strings.Split(line, "\t")
	}
	cells := strings.Fields(line)
	if len(cells) > f.width {
		if quoted, err := f.splitter.split(line); err == nil {
			return quoted
		}
	}
	return cells
}
