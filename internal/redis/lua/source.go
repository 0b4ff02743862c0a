package lua

import "bytes"

// forParser returns a source that means to gopher-lua's lexer what the original does to Lua's.
// That lexer takes any comment that begins with "[=" for a long one, and knows fewer kinds of space.
// No byte moves, so errors keep their lines.
func forParser(source []byte) []byte {
	mended := bytes.Clone(source)
	for rest := mended; len(rest) > 0; {
		size := 1
		switch {
		case rest[0] == '\f' || rest[0] == '\v':
			rest[0] = ' '
		case rest[0] == '"' || rest[0] == '\'':
			size = quotedSize(rest)
		case rest[0] == '[':
			size = max(1, longBracketSize(rest))
		case bytes.HasPrefix(rest, []byte("--")):
			comment := rest[len("--"):]
			size = longBracketSize(comment)
			if size == 0 {
				size = blankLine(comment)
			}
			size += len("--")
		}
		rest = rest[size:]
	}
	return mended
}

// quotedSize measures the quoted string that a text begins with.
func quotedSize(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return i + 1
		}
	}
	return len(text)
}

// longBracketSize measures what a text begins with, up to the closing bracket of the same
// level or else the end. It returns 0 if the text opens no long bracket.
func longBracketSize(text []byte) int {
	if len(text) == 0 || text[0] != '[' {
		return 0
	}
	level := countEquals(text[1:])
	if !bytes.HasPrefix(text[1+level:], []byte("[")) {
		return 0
	}
	for i := level + 2; i+level+1 < len(text); i++ {
		if text[i] == ']' && countEquals(text[i+1:]) == level && text[i+level+1] == ']' {
			return i + level + 2
		}
	}
	return len(text)
}

func countEquals(text []byte) int { return len(text) - len(bytes.TrimLeft(text, "=")) }

// blankLine overwrites a text's first line with spaces, and returns its size.
func blankLine(text []byte) (size int) {
	for ; size < len(text) && text[size] != '\n' && text[size] != '\r'; size++ {
		text[size] = ' '
	}
	return size
}
