package requestlog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxPreamble is how many lines, such as a title, may come before a log proper.
const maxPreamble = 50

var (
	// errNoRecord is for a line that was never meant as a request, such as an empty one.
	errNoRecord = errors.New("no record")
	// errAmbiguous ends a reading: to skip such lines would be to judge by the rest.
	errAmbiguous = errors.New("ambiguous")
)

// format splits lines into named fields.
type format interface {
	name() string
	fields() []string
	// load makes a line the current record.
	load(line string) error
	// value returns a field of the current record, or "" if it has none.
	value(c column) string
}

// detectFormat leaves the lines at the first that may be a record.
func detectFormat(l *lines, options Options) (format, error) {
	sample := l.sample()
	first := slices.IndexFunc(sample, func(line string) bool { return strings.TrimSpace(line) != "" })
	if first < 0 {
		return nil, errors.New("the log is empty")
	}
	if start := strings.Join(strings.Fields(sample[first]), ""); start == "[" || start == "{" || strings.HasPrefix(start, "[{") {
		return nil, errors.New("the log is JSON, but not one object a line: pipe it in through jq -c '.[]' for an array, or jq -c . for objects")
	}
	start := sample[:min(len(sample), first+maxPreamble)]
	for i, line := range start {
		if isJSONObject(line) {
			return newJSONLines(sample), nil
		} else if header, ok := parseHeader(line, options); ok {
			return newTable(l, header, i)
		} else if new(combined).load(line) == nil {
			return new(combined), nil
		}
	}
	if names := likeliestHeader(start); len(names) > 1 {
		return nil, fmt.Errorf("found no header that names a time and a subject: add one, or choose with --time and --subject from %s", listNames(names))
	}
	return nil, fmt.Errorf("the log is not in the combined format, JSON Lines or CSV: line %d is %s", first+1, quote(sample[first]))
}

func isJSONObject(line string) bool {
	return strings.HasPrefix(strings.TrimSpace(line), "{") && gjson.Valid(line)
}
