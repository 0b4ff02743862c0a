package policy

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parseOne(t *testing.T, text string) *Policy {
	set, err := Parse("f", []byte(text))
	require.NoError(t, err)
	return set.All()[0]
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	example, err := os.ReadFile("../../examples/policies.yaml")
	require.NoError(t, err)
	clean := parseOne(t, string(example))
	assert.Equal(t, clean, parseOne(t, "\ufeff"+strings.ReplaceAll(string(example), "\n", " \r\n")))
	for i, limit := range parseOne(t, strings.NewReplacer("token 20 10/s", "Token  20\t10/S", "swc 1000 1h", "SWC\u00a01000 1H").Replace(string(example))).Limits {
		assert.Equal(t, clean.Limits[i].Rule, limit.Rule)
	}
	merged := parseOne(t, "b: &b {limits: {l: fixed 1 1 fromfirst}, ban: 1}\na: {<<: *b, ban: 2}")
	assert.True(t, merged.Limits[0].Rule.FromFirst)
	assert.EqualValues(t, 2e6, merged.Ban)
}

func TestAMistakeNamesItsLine(t *testing.T) {
	const ok = "p:\n  limits: {l: swc 1 1m}\n"
	for text, want := range map[string]string{
		"":                                    "f:1: the file is empty",
		"p:":                                  `f:1: the policy "p" has no limits`,
		"p:\n  limits: {}":                    "f:2: a policy needs a limit",
		"p:\n  limit: {}":                     `f:2: unknown field "limit"`,
		"p:\n  limits: swc 1 1m":              `f:2: limits must be written as "name: value"`,
		"p:\n  limits:\n    l: leaky 1 1":     "f:3: in the limit \"l\": a policy holds no leaky",
		"p:\n  limits:\n    l: swc 1 1M":      "minutes or months",
		"p:\n  limits:\n    l: swc 1":         "f:3: in the limit \"l\": a limit is",
		"p:\n  limits:\n    l: swc 1 1m 2":    "'2' is one word too many",
		"p:\n  limits:\n    l: [swc, 1]":      "f:3: the limit \"l\" needs a single value",
		ok + "  overrides: {a: {m: log 1 1}}": `f:3: there is no limit "m" to replace: the policy has l`,
		ok + "  overrides:\n    *:a: {}":      "in quotes",
		ok + "  costs: {GET /: 0.5}":          "f:3: invalid cost \"0.5\": expected a whole number",
		ok + "  costs: {GET search: 2}":       "f:3: invalid route",
		ok + "  ban: soon":                    `f:3: invalid ban "soon"`,
		ok + "  shadow: maybe":                "f:3: shadow must be true or false",
		ok + "  subject_header: X Api":        "f:3: subject_header must be",
		ok + ok:                               `f:3: "p" appears twice`,
		ok + "---\n" + ok:                     "f:4: a second document",
		ok + "  ban: [":                       "f:3: not valid YAML",
		"p: &p {<<: *p}":                      "nested too deeply",
	} {
		_, err := Parse("f", []byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAliasesCannotMultiplyAFileWithoutBound(t *testing.T) {
	text := "p0: &p\n  limits: {l: log 1 1}\n  exempt: [" + strings.Repeat("a,", 5000) + "]\n"
	for i := range 1000 {
		text += fmt.Sprintf("q%d: *p\n", i)
	}
	_, err := Parse("f", []byte(text))
	assert.ErrorContains(t, err, "with its aliases written out")
}

func TestTheFirstOverrideThatMatchesWins(t *testing.T) {
	p := parseOne(t, `p:
  overrides: {ab: {l: log 1 1}, "a*": {l: log 2 1}, ac: {l: log 3 1}, b: {}, "*": {l: log 4 1}}
  exempt: ["ax*"]
  anonymous: {l: log 5 1}
  limits: {l: log 9 1}`)
	for subject, want := range map[string]string{"ab": "log 1 1", "ac": "log 2 1", "b": "log 9 1", "c": "log 4 1"} {
		assert.Equal(t, want, p.LimitsFor([]byte(subject), false)[0].Text, subject)
	}
	assert.Equal(t, "log 5 1", p.LimitsFor([]byte("ab"), true)[0].Text)
	assert.Nil(t, p.LimitsFor([]byte("axe"), false))
}

func TestNoSpellingOfAPathMakesItCheaper(t *testing.T) {
	p := parseOne(t, `p:
  limits: {l: token 99 1}
  costs: {post /search: 10, GET /health: 0, "/static/*": 0.5, DELETE: 3}`)
	for request, want := range map[string]string{
		"POST /search": "10", "GET /search": "1", "POST /search?a=/b": "10", "POST /search#a": "10", "POST https://h/search": "10",
		"POST /search/": "10", "POST //search": "10", "POST /%73earch": "10", "POST /static/../search": "10", "POST /static/%2e%2e/search": "10",
		"GET /health": "0", "GET /other/../health": "1", "GET /static/../other": "1", "GET /other?/health": "1", "GET /%zz": "1",
		"GET /static/": "0.5", "DELETE /static/a/b": "0.5", "DELETE /other": "3", "DELETE ": "3", "GET ": "1",
	} {
		method, target, _ := strings.Cut(request, " ")
		assert.Equal(t, want, p.CostOf(method, target).String(), request)
	}
}
