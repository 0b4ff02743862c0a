// Package glob matches Redis's patterns: *, ?, [abc], [^abc], [a-c] and \ to
// escape. Unlike path.Match, it works on bytes, gives / no special meaning and
// finds no pattern malformed.
package glob

import "errors"

const maxPatternSize = 4 << 10

var errPatternSize = errors.New("a pattern is at most 4096 bytes")

// Check refuses a pattern so long that matching could be slow.
func Check(pattern []byte) error {
	if len(pattern) > maxPatternSize {
		return errPatternSize
	}
	return nil
}

// Match reports whether the whole of text matches the pattern. It takes time at
// most proportional to the product of their lengths.
func Match(pattern, text []byte) bool {
	// Only the last star ever needs to take more text.
	var afterStar, starText []byte
	sawStar := false
	for len(text) > 0 {
		if len(pattern) > 0 && pattern[0] == '*' {
			pattern = pattern[1:]
			afterStar, starText, sawStar = pattern, text, true
			continue
		}
		if rest, ok := matchByte(pattern, text[0]); ok {
			pattern, text = rest, text[1:]
			continue
		}
		if !sawStar {
			return false
		}
		starText = starText[1:]
		pattern, text = afterStar, starText
	}
	for len(pattern) > 0 && pattern[0] == '*' {
		pattern = pattern[1:]
	}
	return len(pattern) == 0
}

// matchByte matches the pattern's first element, and returns what follows it.
func matchByte(pattern []byte, b byte) (rest []byte, ok bool) {
	switch {
	case len(pattern) == 0:
		return nil, false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == b
	}
	return pattern[1:], pattern[0] == b
}

// matchClass matches what follows a [. The pattern's end also closes a class.
func matchClass(class []byte, b byte) (rest []byte, ok bool) {
	negated := len(class) > 0 && class[0] == '^'
	if negated {
		class = class[1:]
	}
	for len(class) > 0 && class[0] != ']' {
		low, high, width := class[0], class[0], 1
		switch {
		case class[0] == '\\' && len(class) > 1:
			low, high, width = class[1], class[1], 2
		case len(class) > 2 && class[1] == '-':
			low, high, width = min(class[0], class[2]), max(class[0], class[2]), 3
		}
		ok = ok || low <= b && b <= high
		class = class[width:]
	}
	return class[min(1, len(class)):], ok != negated
}

// Literal returns the one text that a pattern matches, if it has no wildcard.
func Literal(pattern []byte) (text []byte, ok bool) {
	for i := 0; i < len(pattern); i++ {
		switch b := pattern[i]; {
		case b == '*' || b == '?' || b == '[':
			return nil, false
		case b == '\\' && i+1 < len(pattern):
			i++
		}
		text = append(text, pattern[i])
	}
	return text, true
}
