package glob

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct{ pattern, matches, rejects string }{
		{"*", "a/b", ""},
		{"user:*", "user:", "user"},
		{"*:1", "a:1:1", "a:1:2"},
		{"a*b*c", "abcbc", "abcb"},
		{"h?llo", "h\xffllo", "héllo"},
		{"h[ae]llo", "hallo", "hillo"},
		{"h[^e]llo", "hallo", "hello"},
		{"[a-c]", "b", "d"},
		{"[c-a]", "b", "-"},
		{`[\]]`, "]", `\`},
		{`a\*`, "a*", "ab"},
		{`a\`, `a\`, "a"},
		{"[ab", "a", "[ab"},
		{"", "", "a"},
		{strings.Repeat("a*", 100) + "b", strings.Repeat("a", 200) + "b", strings.Repeat("a", 4000)},
	} {
		assert.True(t, Match([]byte(c.pattern), []byte(c.matches)), "%q on %q", c.pattern, c.matches)
		if c.rejects != "" {
			assert.False(t, Match([]byte(c.pattern), []byte(c.rejects)), "%q on %q", c.pattern, c.rejects)
		}
	}
}
