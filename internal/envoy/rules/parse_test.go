package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parse(descriptors string) (*Set, error) {
	return Parse([]File{{"f", []byte("domain: d\ndescriptors:\n" + descriptors)}}, false)
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for descriptors, want := range map[string]string{
		"- {value: v}":                            "f:3: a descriptor has no key",
		"- key: k\n  ratelimit: {}":               `f:4: unknown field "ratelimit"`,
		"  key: k":                                "f:3: descriptors must be a list",
		"- k":                                     `f:3: a descriptor must be written as "name: value"`,
		"- {key: k_v}\n- {key: k, value: v}":      `f:4: the descriptor "k_v" appears twice in "d"`,
		"- {key: k, share_threshold: true}":       "f:3: share_threshold needs a *",
		"- {key: k, shadow_mode: maybe}":          "f:3: shadow_mode must be true or false",
		"- {key: k, metadata: [a]}":               "f:3: metadata must be written as",
		"- {key: k, metadata: {at: 2027-01-15}}":  "f:3: metadata takes only what JSON does",
		"- {key: k, rate_limit: {}}":              "f:3: the unit must be",
		"- {key: k, rate_limit: {unit: unknown}}": "f:3: the unit must be",
		"- &loop {key: k, descriptors: [*loop]}":  "nested over 32 deep",

		"- {key: k, rate_limit: {unit: day, unlimited: true}}":                "unlimited has no unit",
		"- {key: k, rate_limit: {unit: day, requests_per_unit: -1}}":          "requests_per_unit must be a whole number",
		"- {key: k, rate_limit: {unit: day, requests_per_unit: 1.5}}":         "requests_per_unit must be a whole number",
		"- {key: k, rate_limit: {unit: day, requests_per_unit: 4294967296}}":  "requests_per_unit must be a whole number",
		"- {key: k, rate_limit: {unit: day, replaces: [{}]}}":                 "the name of another limit",
		"- {key: k, rate_limit: {unit: day, name: n, replaces: [{name: n}]}}": "the name of another limit",

		"- {key: k, policy: p, rate_limit: {unit: day}}": "not both",
		"- {key: k, policy: p, shadow_mode: true}":       "do not go with a policy",
		"- {key: k, policy: {name: p, per: {key: j}}}":   `"j" is not the key of this descriptor`,
		"- {key: k, policy: {name: p, per: {key: ~}}}":   "put it in quotes",
		"- {key: k, policy: {name: p, subject: [null]}}": "put it in quotes",
		"- {key: k, policy: {subject: k}}":               "the policy has no name",
		"- {key: k, policy: {name: p, subject: j}}":      `"j" is not the key of this descriptor`,
	} {
		_, err := parse(descriptors)
		assert.ErrorContains(t, err, want, descriptors)
	}
}

func TestAliasesCannotMultiplyWithoutBound(t *testing.T) {
	text := "- {key: k0, descriptors: &l0 [{key: a}, {key: b}]}\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("- {key: k%d, descriptors: &l%[1]d [{key: a, descriptors: *l%d}, {key: b, descriptors: *l%[2]d}]}\n", i, i-1)
	}
	_, err := parse(text)
	assert.ErrorContains(t, err, "over 100000 descriptors")
}

func TestWhatThatServiceTakesLoads(t *testing.T) {
	set, err := parse(`
- {key: port, value: 080, rate_limit: &shared {unit: SECOND, requests_per_unit: 1_000}}
- {key: flag, value: yes, shadow_mode: on, rate_limit: {<<: *shared, requests_per_unit: 0x10}}
- {key: empty, value: ~, shadow_mode: , descriptors: , rate_limit: {unlimited: true, unit: none}}
- {key: bare, rate_limit: }
- {key: misplaced, rate_limit: {unit: day, shadow_mode: true}}
- {key: parent, shadow_mode: true}
- {key: quoted, value: "null", rate_limit: {<<: [{unit: day}, *shared]}}`)
	require.NoError(t, err)
	assert.Equal(t, "[d.port_080 (1000 per second) d.flag_yes (16 per second, shadow_mode) d.empty (unlimited) d.misplaced (0 per day) d.quoted_null (1000 per day)]", fmt.Sprint(set.Rules))
	require.Len(t, set.Warnings, 2)
	assert.ErrorContains(t, set.Warnings[0], "f:8: shadow_mode has no effect in a rate_limit")
	assert.ErrorContains(t, set.Warnings[1], "f:9: shadow_mode and quota_mode have no effect here")
}

func TestADirectory(t *testing.T) {
	dir := t.TempDir()
	for name, key := range map[string]string{"a.yaml": "a", "below/b": "b", ".swap": "a", ".old/a.yaml": "a"} {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte("domain: d\ndescriptors: [{key: "+key+", policy: p}]"), 0o600))
	}
	files, err := Read(dir)
	require.NoError(t, err)
	_, err = Parse(files, false)
	assert.ErrorContains(t, err, `b:1: another file or document has the domain "d"`)
	set, err := Parse(files, true)
	require.NoError(t, err)
	assert.Equal(t, "[d.a (policy p) d.b (policy p)]", fmt.Sprint(set.Rules))
	_, err = Parse([]File{{"f", nil}}, false)
	assert.ErrorContains(t, err, "f:1: the file has no domain")
}

func TestRulesAreToldFromPolicies(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for text, want := range map[string]bool{"domain: d": true, "descriptors: []": true, "domain: {limits: {l: log 1 1s}}": false, "": false} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		assert.Equal(t, want, AreAt(path), text)
	}
	assert.True(t, AreAt(filepath.Dir(path)))
}

func TestEachDocumentOfAFileIsLoaded(t *testing.T) {
	const text = "---\nname: first\ndomain: a\ndescriptors: [{key: k, policy: p}]\n---\n# empty\n---\ndomain: b\ndescriptors: [{key: k, policy: p}]\n"
	set, err := Parse([]File{{"f", []byte(text)}}, false)
	require.NoError(t, err)
	assert.Equal(t, "[a.k (policy p) b.k (policy p)]", fmt.Sprint(set.Rules))
	assert.Empty(t, set.Warnings)
	_, err = Parse([]File{{"f", []byte(text + "---\ndomain: c\ndescriptors: [{}]")}}, false)
	assert.ErrorContains(t, err, "f:12: a descriptor has no key")
}
