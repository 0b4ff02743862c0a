package policy

import (
	"errors"
	"math"
	"strings"

	"github.com/rlserver/rlserver/internal/glob"
)

// maxWildcards bounds the patterns of one list that have to be tried one by one.
const maxWildcards = 1000

var errWildcards = errors.New("a list has at most 1000 patterns with *, ?, [ or \\; plain names are not bounded")

// patterns finds the first of a list that matches a subject. Plain names, of which
// there may be one for each customer, are looked up. The zero value is empty.
type patterns[T any] struct {
	values    []T
	plain     map[string]int
	wildcards []wildcard
}

type wildcard struct {
	pattern []byte
	index   int
}

func (p *patterns[T]) add(pattern string, value T) error {
	if err := glob.Check([]byte(pattern)); err != nil {
		return err
	}
	_, isKnown := p.plain[pattern]
	switch {
	case !strings.ContainsAny(pattern, `*?[\`):
		if p.plain == nil {
			p.plain = map[string]int{}
		}
		if !isKnown {
			p.plain[pattern] = len(p.values)
		}
	case len(p.wildcards) == maxWildcards:
		return errWildcards
	default:
		p.wildcards = append(p.wildcards, wildcard{[]byte(pattern), len(p.values)})
	}
	p.values = append(p.values, value)
	return nil
}

func (p *patterns[T]) match(subject []byte) (value T, ok bool) {
	first, ok := p.plain[string(subject)]
	if !ok {
		first = math.MaxInt
	}
	for _, w := range p.wildcards {
		if w.index > first {
			break
		} else if glob.Match(w.pattern, subject) {
			return p.values[w.index], true
		}
	}
	if ok {
		value = p.values[first]
	}
	return value, ok
}
