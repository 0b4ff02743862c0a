package resp

import (
	"strconv"
	"strings"
)

// maxQuoted is how much of a user's text an error repeats.
const maxQuoted = 128

// Quote is Escape, in single quotes.
func Quote(text []byte) string { return "'" + Escape(text) + "'" }

// Escape returns a user's text for an error message. It is cut short, and
// whatever a terminal or a log might act on is escaped.
func Escape(text []byte) string {
	ellipsis := ""
	if len(text) > maxQuoted {
		text, ellipsis = text[:maxQuoted], "..."
	}
	quoted := strconv.Quote(string(text))
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`) + ellipsis
}

// Is reports whether an argument is the keyword, in any ASCII letter case.
// Unicode folding would also take the Kelvin sign for a K.
func Is(arg []byte, keyword string) bool {
	if len(arg) != len(keyword) {
		return false
	}
	for i, b := range arg {
		if Lower(b) != Lower(keyword[i]) {
			return false
		}
	}
	return true
}

// Lower returns an ASCII letter in lower case, and any other byte as it is.
func Lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}
