package requestlog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// maxPreamble is how many lines, such as a title, may come before a header.
const maxPreamble = 50

const formatAdvice = "For a server's own format, give its log_format or LogFormat with --log-format. Text must be UTF-8, or UTF-16 with a byte order mark"

// detectFormat leaves the lines at the first that may be a record.
func detectFormat(lines *lookahead, options Options) (format, error) {
	sample := lines.sample()
	first := slices.IndexFunc(sample, func(l line) bool { return !l.isBlank() })
	switch {
	case first < 0:
		return format{}, errors.New("the log is empty")
	case options.LogFormat != "":
		return givenFormat(options.LogFormat)
	case slices.ContainsFunc(sample, isFieldsDirective):
		return withDeclaration(newW3C(sample), declaration{name: "W3C", isUTC: true}), nil
	}
	// What looks like a header in or after a record of another format is a client's doing.
	if h, at, ok := findHeader(sample, options); ok && bestFit(fitsOf(sample[:at+1])).lines == 0 {
		return withDeclaration(newTable(lines, h, at), declaration{name: "CSV"}), nil
	}
	fits := fitsOf(sample)
	switch best, rival := bestFit(fits), fitNamed(fits, forwardedFirstName); {
	case best.lines == 0:
	case best.name == combinedName && 2*rival.lines > best.lines:
		return chooseAddress(sample, best, rival, options)
	default:
		return best.format, nil
	}
	if names, at := likeliestHeader(sample); names != nil {
		return format{}, fmt.Errorf("found no header that names a time and a subject: choose with --time and --subject from %s; %s", listNames(names), options.show(sample[at]))
	}
	return format{}, fmt.Errorf("the log is in no known format: %s\nCSV with no header needs one that names its fields. %s", options.show(sample[first]), formatAdvice)
}

// withDeclaration takes the fields for those of a known format, if they are.
func withDeclaration(s syntax, otherwise declaration) format {
	if d, ok := declarationOf(s.fields()); ok {
		return format{s, d}
	}
	return format{s, otherwise}
}

// fit is how well a format reads a sample.
type fit struct {
	format
	lines, stdoutLines int
}

func fitsOf(sample []line) []fit {
	fits := []fit{withDeclaration(newJSONLines(sample), declaration{name: "JSON Lines"}).try(sample)}
	for _, d := range textFormats {
		fits = append(fits, format{d.newSyntax(), d}.try(sample))
	}
	return fits
}

// bestFit reads the most lines, with those on standard error as a tie-break only.
func bestFit(fits []fit) fit {
	return slices.MaxFunc(fits, func(a, b fit) int { return cmp.Or(a.stdoutLines-b.stdoutLines, a.lines-b.lines) })
}

func fitNamed(fits []fit, name string) fit {
	return fits[slices.IndexFunc(fits, func(f fit) bool { return f.name == name })]
}

func (d declaration) newSyntax() syntax {
	if d.name == combinedName {
		return new(combined)
	}
	return mustParseLayout(d.layout, d.optional)
}

func (f format) try(sample []line) fit {
	result := fit{format: f}
	for _, l := range sample {
		if f.load(l.text) != nil {
			continue
		}
		result.lines++
		if !l.isStderr {
			result.stdoutLines++
		}
	}
	return result
}

// asDocument splits anew the lines of a JSON document that a wrapper held.
func asDocument(lines *lookahead) (*lookahead, error) {
	first, _ := lines.peek(0)
	second, _ := lines.peek(1)
	if !documentStart.MatchString(first.text + "\n" + second.text) {
		return lines, nil
	}
	records, err := splitText(&sourceReader{source: lines})
	return &lookahead{source: records}, err
}
