package requestlog

import (
	"net/url"
	"strconv"
	"strings"
)

// closingQuote returns the position of the first quote that no backslash escapes, or -1.
func closingQuote(text string) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return -1
}

// unescapeBackslashes undoes nginx's \x22 and Apache's \", and Apache's "" for nothing.
func unescapeBackslashes(value string) string {
	if value == `""` {
		return ""
	}
	if strings.Contains(value, `\`) {
		if plain, err := strconv.Unquote(`"` + value + `"`); err == nil {
			return plain
		}
	}
	return value
}

// unescapePercents undoes CloudFront's %20, which it puts on top of a URL's own.
func unescapePercents(value string) string {
	if plain, err := url.PathUnescape(value); err == nil {
		return plain
	}
	return value
}

// unescapeHAProxy undoes its #22, and its braces around captured headers.
func unescapeHAProxy(value string) string {
	if headers, ok := strings.CutPrefix(value, "{"); ok {
		value, _, _ = strings.Cut(headers, "}")
	}
	if !strings.Contains(value, "#") {
		return value
	}
	return unescapePercents(strings.NewReplacer("%", "%25", "#", "%").Replace(value))
}
