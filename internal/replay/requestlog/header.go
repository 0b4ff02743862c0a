package requestlog

import (
	"slices"
	"strings"
)

const separators = ",;\t| "

// header is the line of a table that names its columns.
type header struct {
	separator rune
	names     []string
}

// parseHeader reports whether a line, split at some separator, names a time and a subject.
func parseHeader(line string, options Options) (header, bool) {
	for _, separator := range separators {
		h := splitHeader(line, separator)
		has := func(given string, usual []string) bool {
			return len(given) > 0 && len(named(h.names, given)) > 0 || len(usuallyNamed(h.names, usual)) > 0
		}
		// A title such as "Requests by user and date" is words, but not all names.
		isProse := separator == ' ' && len(usuallyNamed(h.names[:min(2, len(h.names))], timeNames)) == 0
		if !isProse && has(options.Time, timeNames) && has(options.Subject, clientNames) {
			return h, true
		}
	}
	return header{}, false
}

func splitHeader(line string, separator rune) header {
	names, _ := newSplitter(separator).split(asUTF8(line))
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return header{separator, slices.Clone(names)}
}

// likeliestHeader returns the cells of the first line that has the most.
func likeliestHeader(lines []string) (widest []string) {
	for _, line := range lines {
		for _, separator := range strings.TrimSuffix(separators, " ") {
			if names := splitHeader(line, separator).names; len(names) > len(widest) {
				widest = names
			}
		}
	}
	return widest
}
