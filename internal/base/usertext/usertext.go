// Package usertext handles text that users send: it matches keywords in it, and makes
// it safe to repeat.
package usertext

import (
	"strconv"
	"strings"
)

// maxQuoted is how much of a user's text an error repeats.
const maxQuoted = 128

// Quote is Escape, in single quotes.
func Quote(text []byte) string { return "'" + Escape(text) + "'" }

// Escape is EscapeAll for an error message: a long text is cut short.
func Escape(text []byte) string {
	if len(text) > maxQuoted {
		return EscapeAll(string(text[:maxQuoted])) + "..."
	}
	return EscapeAll(string(text))
}

// EscapeAll makes a user's text safe for a terminal or a log. It writes whatever is
// not printable as \xff or \u202e, and a backslash as two.
func EscapeAll(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// Is reports whether an argument is the keyword, in any ASCII letter case.
// Unicode folding would also take the Kelvin sign for a K.
func Is(arg []byte, keyword string) bool {
	if len(arg) != len(keyword) {
		return false
	}
	for i, b := range arg {
		if b != keyword[i] && Lower(b) != Lower(keyword[i]) {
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
