package yamlfile

import (
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	syntaxErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	tabIndent       = regexp.MustCompile(`^ *\t`)
)

// syntaxError reads the error's text, since the parser gives its line and cause in no other way.
func syntaxError(name, text string, err error) error {
	cause, line := err.Error(), 0
	if match := syntaxErrorLine.FindStringSubmatch(cause); match != nil {
		cause = cause[len(match[0]):]
		line, _ = strconv.Atoi(match[1])
	}
	// For a tab after a value, the parser blames the line on which that value began.
	tabLine := firstTabIndent(text, line)
	if tabLine > 0 && (tabLine == max(1, line) || strings.Contains(cause, "tab character")) {
		cause, line = "indent with spaces, not tabs", tabLine
	} else if strings.Contains(cause, "alphabetic or numeric") || strings.Contains(cause, "unknown anchor") {
		cause = "a * begins an alias, and this one names no anchor: put a value that begins with * in quotes" // it may be a password
	}
	if cause == "did not find expected key" || cause == "did not find expected '-' indicator" {
		cause, line = cause+": check this line's indent and quotes", firstLineWith(text, err)
	}
	if line > 0 {
		name += ":" + strconv.Itoa(line)
	}
	return fmt.Errorf("%s: not valid YAML: %s", name, cause)
}

// firstLineWith finds the line that brings on an error, where the parser names the one on which its block began.
func firstLineWith(text string, err error) int {
	ends := []int{0}
	for line := range strings.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	return sort.Search(len(ends)-1, func(lines int) bool {
		decoder := yaml.NewDecoder(strings.NewReader(text[:ends[lines]]))
		for {
			if found := decoder.Decode(new(yaml.Node)); found != nil {
				return found.Error() == err.Error()
			}
		}
	})
}

// firstTabIndent returns the first line from a given one that is indented with a tab, or 0.
func firstTabIndent(text string, from int) int {
	for i, line := range strings.Split(text, "\n") {
		if i+1 >= from && tabIndent.MatchString(line) {
			return i + 1
		}
	}
	return 0
}
