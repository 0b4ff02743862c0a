package requestlog

import (
	"regexp"
	"slices"
	"strings"
)

const separators = ",;\t| "

// header is the line of a table that names its columns.
type header struct {
	separator rune
	names     []string
}

// findHeader returns the first near the top, and its position.
func findHeader(sample []line, options Options) (h header, at int, ok bool) {
	first := max(0, slices.IndexFunc(sample, func(l line) bool { return !l.isBlank() }))
	for i := first; i < min(len(sample), first+maxPreamble); i++ {
		if h, ok := parseHeader(sample[i].text, options); ok {
			return h, i, true
		}
	}
	return header{}, 0, false
}

// parseHeader reports whether a line, split at some separator, names a time and a subject.
func parseHeader(line string, options Options) (header, bool) {
	for _, separator := range separators {
		h := splitHeader(line, separator)
		has := func(given string, usual vocabulary) bool {
			return len(given) > 0 && len(named(h.names, given)) > 0 || len(usuallyNamed(h.names, usual)) > 0
		}
		_, isKnown := declarationOf(h.names)
		// A title such as "Requests by user and date" is words, but not all names.
		isProse := separator == ' ' && len(usuallyNamed(h.names[:min(2, len(h.names))], timeNames)) == 0
		if !isProse && (isKnown || has(options.Time, timeNames) && (has(options.Subject, clientNames) || has(options.Address, vocabulary{}))) {
			return h, true
		}
	}
	return header{}, false
}

func splitHeader(line string, separator rune) header {
	names, _ := newSplitter(separator).split(line)
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return header{separator, slices.Clone(names)}
}

// dataLike is found in times, addresses, paths and quoted text, and hardly in a column's name.
var dataLike = regexp.MustCompile(`\d[.:/-]\d|\d{5}|^/|["=]`)

// likeliestHeader returns the first line near the top that has the most cells, of those
// whose cells could all be names. A line of a server's log has commas too, but is no such line.
func likeliestHeader(sample []line) (widest []string, at int) {
	for i, l := range sample[:min(len(sample), maxPreamble)] {
		for _, separator := range strings.TrimSuffix(separators, " ") {
			names := splitHeader(l.text, separator).names
			hasRow := i+1 == len(sample) || sample[i+1].isBlank() || strings.Count(sample[i+1].text, string(separator)) >= len(names)-1
			if len(names) > max(1, len(widest)) && hasRow && !slices.ContainsFunc(names, dataLike.MatchString) {
				widest, at = names, i
			}
		}
	}
	return widest, at
}
