package lua

import (
	"strings"

	"github.com/rlserver/rlserver/internal/base/usertext"
)

const (
	maxCaptures = 32
	noMatch     = -1
	// What a capture has in place of an end.
	unfinished   = -1
	justPosition = -2
)

// matcher matches Lua patterns by backtracking. That can take exponential time,
// so every step counts against the script's limit.
type matcher struct {
	m        *Machine
	text     string
	captures []capture
	depth    int
}

type capture struct{ start, end int }

// matchAt returns where a match that begins at an offset ends, or noMatch.
func (x *matcher) matchAt(at int, pattern string) int {
	x.captures = x.captures[:0]
	return x.match(at, pattern)
}

func (x *matcher) match(at int, pattern string) int {
	x.depth++
	if x.depth > MaxNesting {
		x.m.Stop(ErrNesting)
	}
	for at != noMatch && pattern != "" {
		x.m.Spend(ItemSteps)
		at, pattern = x.step(at, pattern)
	}
	x.depth--
	return at
}

// step matches the pattern's first item and returns the rest. An item that may
// have to be tried again matches the rest too, and returns none.
func (x *matcher) step(at int, pattern string) (end int, rest string) {
	switch {
	case strings.HasPrefix(pattern, "()"):
		return x.openCapture(capture{at, justPosition}, pattern[2:]), ""
	case pattern[0] == '(':
		return x.openCapture(capture{at, unfinished}, pattern[1:]), ""
	case pattern[0] == ')':
		return x.closeCapture(at, pattern[1:]), ""
	case pattern == "$":
		return endIf(at == len(x.text), at), ""
	case strings.HasPrefix(pattern, "%b"):
		return x.balanced(at, pattern[2:]), pattern[4:]
	case strings.HasPrefix(pattern, "%f"):
		return x.frontier(at, pattern[2:])
	case len(pattern) > 1 && pattern[0] == '%' && isDigit(pattern[1]):
		return x.backReference(at, int(pattern[1])-'1'), pattern[2:]
	}

	class, rest := x.cutClass(pattern)
	if rest == "" || strings.IndexByte("?*+-", rest[0]) < 0 {
		return endIf(x.accepts(class, at), at+1), rest
	}
	repeat, rest := rest[0], rest[1:]
	switch repeat {
	case '?':
		return x.longest(class, at, 0, 1, rest), ""
	case '*':
		return x.longest(class, at, 0, len(x.text), rest), ""
	case '+':
		return x.longest(class, at, 1, len(x.text), rest), ""
	default:
		return x.shortest(class, at, rest), ""
	}
}

func endIf(matches bool, end int) int {
	if matches {
		return end
	}
	return noMatch
}

func (x *matcher) longest(class string, at, fewest, most int, rest string) int {
	n := 0
	for n < most && x.accepts(class, at+n) {
		n++
	}
	for ; n >= fewest; n-- {
		if end := x.match(at+n, rest); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (x *matcher) shortest(class string, at int, rest string) int {
	for ; ; at++ {
		if end := x.match(at, rest); end != noMatch || !x.accepts(class, at) {
			return end
		}
	}
}

func (x *matcher) openCapture(c capture, rest string) int {
	n := len(x.captures)
	if n == maxCaptures {
		x.m.raise("too many captures")
	}
	x.captures = append(x.captures, c)
	end := x.match(c.start, rest)
	if end == noMatch {
		x.captures = x.captures[:n]
	}
	return end
}

func (x *matcher) closeCapture(at int, rest string) int {
	i := len(x.captures) - 1
	for i >= 0 && x.captures[i].end != unfinished {
		i--
	}
	if i < 0 {
		x.m.raise("invalid pattern capture")
	}
	x.captures[i].end = at
	end := x.match(at, rest)
	if end == noMatch {
		x.captures[i].end = unfinished
	}
	return end
}

func (x *matcher) backReference(at, i int) int {
	if i < 0 || i >= len(x.captures) || x.captures[i].end == unfinished {
		x.m.raise("invalid capture index")
	}
	c := x.captures[i]
	if c.end == justPosition {
		return noMatch
	}
	x.m.Spend((c.end - c.start) / BytesPerStep)
	return endIf(strings.HasPrefix(x.text[at:], x.text[c.start:c.end]), at+c.end-c.start)
}

func (x *matcher) balanced(at int, pair string) int {
	if len(pair) < 2 {
		x.m.raise("unbalanced pattern")
	}
	if at == len(x.text) || x.text[at] != pair[0] {
		return noMatch
	}
	for i, open := at+1, 1; i < len(x.text); i++ {
		x.m.Spend(ItemSteps)
		switch x.text[i] {
		case pair[1]:
			open--
			if open == 0 {
				return i + 1
			}
		case pair[0]:
			open++
		}
	}
	return noMatch
}

func (x *matcher) frontier(at int, pattern string) (end int, rest string) {
	if !strings.HasPrefix(pattern, "[") {
		x.m.raise("missing '[' after '%%f' in pattern")
	}
	set, rest := x.cutClass(pattern)
	var before, after byte
	if at > 0 {
		before = x.text[at-1]
	}
	if at < len(x.text) {
		after = x.text[at]
	}
	return endIf(!inSet(set, before) && inSet(set, after), at), rest
}

// cutClass splits off what matches one byte: a, ., %d or [a-z].
func (x *matcher) cutClass(pattern string) (class, rest string) {
	end := 1
	switch pattern[0] {
	case '%':
		end = 2
		if len(pattern) < 2 {
			x.m.raise("malformed pattern (ends with '%%')")
		}
	case '[':
		if strings.HasPrefix(pattern, "[^") {
			end++
		}
		for first := end; end == first || end < len(pattern) && pattern[end] != ']'; end++ {
			if end < len(pattern) && pattern[end] == '%' {
				end++
			}
		}
		end++
		if end > len(pattern) {
			x.m.raise("malformed pattern (missing ']')")
		}
		x.m.Spend(end / BytesPerStep)
	}
	return pattern[:end], pattern[end:]
}

func (x *matcher) accepts(class string, at int) bool {
	x.m.Spend(1 + len(class)/BytesPerStep)
	if at >= len(x.text) {
		return false
	}
	b := x.text[at]
	switch class[0] {
	case '.':
		return true
	case '%':
		return inClass(class[1], b)
	case '[':
		return inSet(class, b)
	default:
		return class[0] == b
	}
}

// inSet takes a set with its brackets.
func inSet(set string, b byte) bool {
	set, negated := strings.CutPrefix(set[1:len(set)-1], "^")
	for set != "" {
		found, width := set[0] == b, 1
		if set[0] == '%' && len(set) > 1 {
			found, width = inClass(set[1], b), 2
		} else if len(set) > 2 && set[1] == '-' {
			found, width = set[0] <= b && b <= set[2], 3
		}
		if found {
			return !negated
		}
		set = set[width:]
	}
	return negated
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// inClass takes the letter after a %. A capital negates it.
func inClass(letter, b byte) bool {
	isLetter := usertext.Lower(b)-'a' < 26
	var in bool
	switch usertext.Lower(letter) {
	case 'a':
		in = isLetter
	case 'c':
		in = b < ' ' || b == 0x7f
	case 'd':
		in = isDigit(b)
	case 'l':
		in = isLetter && b >= 'a'
	case 'p':
		in = ' ' < b && b < 0x7f && !isLetter && !isDigit(b)
	case 's':
		in = strings.IndexByte(whitespace, b) >= 0
	case 'u':
		in = isLetter && b < 'a'
	case 'w':
		in = isLetter || isDigit(b)
	case 'x':
		in = isDigit(b) || usertext.Lower(b)-'a' < 6
	case 'z':
		in = b == 0
	default:
		return letter == b
	}
	return in == (letter >= 'a')
}

// captured returns capture i of the match from start to end. A pattern with no
// captures has the whole match for its first.
func (x *matcher) captured(i, start, end int) Value {
	if i >= len(x.captures) {
		if i > 0 {
			x.m.raise("invalid capture index")
		}
		return copyString(x.m, x.text[start:end])
	}
	c := x.captures[i]
	switch c.end {
	case unfinished:
		x.m.raise("unfinished capture")
	case justPosition:
		return integer(c.start + 1)
	}
	return copyString(x.m, x.text[c.start:c.end])
}

func (x *matcher) allCaptured(start, end int) []Value {
	values := make([]Value, max(1, len(x.captures)))
	for i := range values {
		values[i] = x.captured(i, start, end)
	}
	return values
}
