package policy

import (
	"errors"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/base/glob"
)

// maxWildcards bounds the patterns of one list, which may have to be tried one by one.
const maxWildcards = 1000

const wildcardMarks = `*?[\`

var errWildcards = errors.New("a list has at most 1000 patterns with *, ?, [ or \\; plain names are not bounded")

// wildcards finds the globs that may match a subject by their plain ends, such as those of "team7:*" and "*@example.com".
type wildcards struct {
	all    []wildcard
	byEnds map[ends][]wildcard
	sizes  []endSizes
}

type wildcard struct {
	pattern []byte
	index   int
}

type (
	ends     struct{ head, tail string }
	endSizes struct{ head, tail int }
)

func endsOf(pattern string) ends {
	e := ends{head: pattern[:strings.IndexAny(pattern, wildcardMarks)]}
	if !strings.Contains(pattern, "[") { // a class may run to the end
		e.tail = pattern[strings.LastIndexAny(pattern, wildcardMarks)+1:]
	}
	return e
}

func (ws *wildcards) add(pattern string, index int) {
	if ws.byEnds == nil {
		ws.byEnds = map[ends][]wildcard{}
	}
	w, e := wildcard{[]byte(pattern), index}, endsOf(pattern)
	ws.all, ws.byEnds[e] = append(ws.all, w), append(ws.byEnds[e], w)
	if size := (endSizes{len(e.head), len(e.tail)}); !slices.Contains(ws.sizes, size) {
		ws.sizes = append(ws.sizes, size)
	}
}

// first returns the first that matches, or else one whose index is noMatch.
func (ws *wildcards) first(subject []byte) wildcard {
	first := wildcard{index: noMatch}
	for _, size := range ws.sizes {
		if size.head+size.tail > len(subject) {
			continue
		}
		for _, w := range ws.byEnds[ends{string(subject[:size.head]), string(subject[len(subject)-size.tail:])}] {
			if w.index > first.index {
				break
			} else if glob.Match(w.pattern, subject) {
				first = w
			}
		}
	}
	return first
}
