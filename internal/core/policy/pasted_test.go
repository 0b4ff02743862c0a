package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPatternThatPastingHasSpoiltIsRefused(t *testing.T) {
	files := func(pattern string) []string {
		const start = "p:\n  limits: {l: log 1 1}\n"
		return []string{
			start + "  exempt:\n    - ann\n    - " + pattern,
			start + "  overrides:\n    ann: {l: log 2 1}\n    " + pattern + ": {l: log 2 1}",
		}
	}
	for pattern, want := range map[string]string{
		"\"2001:db8::/32\u00a0\"": "unusual space, U+00A0", "'\u202fvip*'": "unusual space, U+202F",
		"“2001:db8::/32”": "curly quote", "‘vip’": "curly quote",
		"«10.0.0.0/8»": "U+00AB", "\"10.0.0.0\u00a0/8\"": "U+00A0",
	} {
		for _, file := range files(pattern) {
			_, err := Parse("f", []byte(file))
			assert.ErrorContains(t, err, "f:5: ", file)
			assert.ErrorContains(t, err, want, file)
		}
	}
	for _, pattern := range []string{"O’Brien", "James’", `\“vip”`, "«Ромашка»", "Zoë Lee"} {
		for _, file := range files(pattern) {
			parseOne(t, file)
		}
	}
}
