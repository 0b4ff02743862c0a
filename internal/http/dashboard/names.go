package dashboard

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/top"
)

var outerSpaces = regexp.MustCompile(`^ +| +$`)

// labelOf escapes what would not be seen, which includes spaces at the ends. It leaves a backslash
// as it is, where nothing else needs an escape.
func labelOf(name []byte) string {
	escaped := escapeName(name)
	if escaped == strings.ReplaceAll(string(name), `\`, `\\`) {
		return string(name)
	}
	return escaped
}

// escapeName shows the spaces at a name's ends too, which a page would hide.
func escapeName(name []byte) string {
	return outerSpaces.ReplaceAllStringFunc(usertext.EscapeAll(string(name)), func(spaces string) string {
		return strings.Repeat(`\x20`, len(spaces))
	})
}

// unescape takes text that escapeName could not have written as it stands.
func unescape(text string) string {
	if name, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`); err == nil {
		return name
	}
	return text
}

// mayBeCut reports whether a name is as long as those that the lists of the heaviest cut short.
func mayBeCut(name string) bool {
	return slices.ContainsFunc([]string{"", "…", "..."}, func(mark string) bool {
		return len(name) == top.MaxNameSize+len(mark) && strings.HasSuffix(name, mark)
	})
}
