package lua

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
)

// forParser returns a source that means to gopher-lua's lexer what the original does to Lua's.
// That lexer takes any comment that begins with "[=" for a long one, and knows fewer kinds of space
// and of number. Nothing changes its line.
func forParser(source []byte) []byte {
	mended := make([]byte, 0, len(source))
	for rest := bytes.Clone(source); len(rest) > 0; {
		size := 1
		switch word := rest[:wordSize(rest)]; {
		case len(word) > 0 && word[0] == '0' && binaryExponent.Match(word):
			mended, rest = appendDecimal(mended, word), rest[len(word):]
			continue
		case len(word) > 0:
			size = len(word)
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
		mended, rest = append(mended, rest[:size]...), rest[size:]
	}
	return mended
}

// binaryExponent matches such numbers as 0x1p4. Lua's lexer lets them have no point and no sign.
var binaryExponent = regexp.MustCompile(`^0[xX][[:xdigit:]]+[pP][0-9]+$`)

// wordSize measures the letters, digits and underscores that a text begins with.
func wordSize(text []byte) int {
	return len(text) - len(bytes.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"))
}

// appendDecimal rewrites a number, with spaces that keep it apart from any dots.
func appendDecimal(dst, number []byte) []byte {
	n, _ := parseNumber(string(number))
	if math.IsInf(n, 1) {
		return append(dst, " 1e999 "...)
	}
	return append(strconv.AppendFloat(append(dst, ' '), n, 'g', -1, 64), ' ')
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
