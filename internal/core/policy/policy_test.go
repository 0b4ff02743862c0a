package policy

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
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

func limitsFor(p *Policy, subject string, isAnonymous bool) (limits []Limit) {
	choice := p.Choose([]byte(subject), isAnonymous)
	for i := 0; i < len(p.Limits) && !choice.IsExempt; i++ {
		chosen, scope := choice.Of(&p.Limits[i])
		limits = append(limits, Limit{Text: chosen.Text, Scope: scope})
	}
	return limits
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	example, err := os.ReadFile("../../../examples/policies.yaml")
	require.NoError(t, err)
	clean := parseOne(t, string(example))
	assert.Equal(t, clean, parseOne(t, "\ufeff"+strings.ReplaceAll(string(example), "\n", " \r\n")))
	for i, limit := range parseOne(t, strings.NewReplacer("token 20 10/s", "Token  20\t10/S", "swc 1000 1h", "SWC\u00a01000 1H").Replace(string(example))).Limits {
		assert.Equal(t, clean.Limits[i].Rule, limit.Rule)
	}
	merged := parseOne(t, "b: &b {limits: {l: fixed 1 1 fromfirst}, ban: 1}\na: {<<: *b, ban: 2}")
	assert.True(t, merged.Limits[0].Rule.FromFirst)
	assert.EqualValues(t, 2e6, merged.FirstBan())
}

func TestNullIsNotText(t *testing.T) {
	for _, null := range []string{"null", "Null", "NULL", "~"} {
		file := func(text string) []byte { return []byte(strings.ReplaceAll(text, "?", null)) }
		set, err := Parse("f", file("?: {limits: {?: log 1 1}, subject_header: ? , exempt: [? , a]}"))
		require.NoError(t, err)
		p := set.All()[0]
		assert.Equal(t, []string{null, null, ""}, []string{p.Name, p.Limits[0].Name, p.SubjectHeader})
		assert.Equal(t, []string{"a"}, p.Exemptions())
		assert.Contains(t, strings.Join(set.Warnings(), ""), `f:1: "exempt" has an item that is null`)
		assert.Contains(t, strings.Join(set.Warnings(), ""), `f:1: "subject_header" is null`)
		assert.True(t, p.SeparatesAddresses(), "as its stored keys do")
		headerless, err := Parse("f", file("?: {limits: {?: log 1 1}, exempt: [a]}"))
		require.NoError(t, err)
		assert.NotEqual(t, headerless.digest, set.digest, "their keys differ")

		p = parseOne(t, string(file("p: {limits: {l: {rule: log 1 1, per: '?', unit: '?'}}, subject_header: '?', exempt: ['?']}")))
		assert.Equal(t, []string{null, null, null, null}, []string{p.Pers[0], p.Units[0], p.SubjectHeader, p.Exemptions()[0]})

		for _, field := range []string{"per", "unit"} {
			_, err = Parse("f", file("p: {limits: {l: {rule: log 1 1, "+field+": ? }}}"))
			assert.ErrorContains(t, err, "f:1: "+field+" is "+null+", which in YAML means no value: leave it out, or put it in quotes")
		}
	}
}

func TestTheFirstOfSeveralMergesWins(t *testing.T) {
	p := parseOne(t, "b: &b {limits: {b: log 1 1}, ban: 1}\nc: &c {limits: {c: log 1 1}, ban: 2, shadow: on}\na: {ban: 3, <<: [*b, *c]}")
	assert.Equal(t, []string{"b"}, p.limitNames())
	assert.True(t, p.Shadow)
	assert.EqualValues(t, 3e6, p.FirstBan())

	nested := "&m0 {}"
	for i := range 8 {
		nested = fmt.Sprintf("&m%d {<<: [%s%s]}", i+1, nested, strings.Repeat(fmt.Sprintf(", *m%d", i), 100))
	}
	_, err := Parse("f", []byte("p: "+nested))
	assert.ErrorContains(t, err, "with its aliases written out")
}

func TestAMistakeNamesItsLine(t *testing.T) {
	const ok = "p:\n  limits: {l: swc 1 1m}\n"
	for text, want := range map[string]string{
		"":                                     "f:1: the file is empty",
		"p:":                                   `f:1: the policy "p" has no limits`,
		"p:\n  limits: {}":                     "f:2: a policy needs a limit",
		"p:\n  limit: {}":                      `f:2: unknown field "limit"`,
		"p:\n  limits: swc 1 1m":               `f:2: limits must be written as "name: value"`,
		"p:\n  limits:\n    l: leaky 1 1":      "f:3: in the limit \"l\": a policy holds no leaky",
		"p:\n  limits:\n    l: swc 1 1M":       "minutes or months",
		"p:\n  limits:\n    l: swc 1":          "f:3: in the limit \"l\": a limit is",
		"p:\n  limits:\n    l: swc 1 1m 2":     "'2' is one word too many",
		"p:\n  limits:\n    l: [swc, 1]":       "f:3: the limit \"l\" needs a single value",
		ok + "  overrides: {a: {m: log 1 1}}":  `f:3: there is no limit "m" to replace: the policy has l`,
		ok + "  overrides:\n    *:a: {}":       "in quotes",
		ok + "  costs: {GET /: 0.5}":           "f:3: invalid cost \"0.5\": expected a whole number",
		ok + "  costs: {GET search: 2}":        "f:3: invalid route",
		ok + "  ban: soon":                     `f:3: invalid ban "soon"`,
		ok + "  ban: [1m, 0]":                  "f:3: invalid ban \"0\": each step",
		ok + "  plans:\n    pro: {m: log 1 1}": `f:4: there is no limit "m" to replace`,
		ok + "  plans: {a: {l: log 2 1}, b: {l: concurrent 1 1}}":                         "f:3: in the limit \"l\": a concurrent limit can replace only",
		ok + "  overrides: {a: {l: {rule: log 2 1, unit: u}}}":                            "f:3: only the rule",
		"p:\n  limits:\n    l: {rule: concurrent 1 1, unit: u}":                           "f:3: the limit \"l\" counts calls in flight",
		"p:\n  limits:\n    l: concurrent 1 8d":                                           "invalid lease '8d'",
		"p:\n  limits: {l: {rule: fixed 1 day, durable: on}}\n  anonymous: {l: log 1 1}":  "f:3: in the limit \"l\": the limit is durable",
		"p:\n  limits: {l: token 1 1}\n  plans: {a: {l: log 1 1}}\n  costs: {GET /: 0.5}": "f:4: invalid cost",
		ok + "  shadow: maybe":         "f:3: shadow must be true or false",
		ok + "  subject_header: X Api": "f:3: subject_header must be",
		ok + ok:                        `f:3: "p" appears twice`,
		ok + "---\n" + ok:              "f:4: a second document",
		ok + "  subject_header:":       "f:3: subject_header needs a single value",
		ok + "  ban: [":                "f:3: not valid YAML",
		"p: &p {<<: [*p]}":             "nested too deeply",
		"p: &p {<<: *p}":               "nested too deeply",

		ok + "  subject_header: " + strings.Repeat("h", 129):                  "f:3: subject_header must be",
		ok + "q:\n  limits: {l: log 1 1}\n  stored_as: p":                     `f:3: the policies "p" and "q" are both stored as "p"`,
		"p:\n  limits:\n    l: log 1 1\n    m: {rule: log 1 1, stored_as: l}": `f:4: the limits "l" and "m" are both stored as "l"`,
		"p:\n  limits: {l: {rule: log 1 1, retired: true}}":                   "f:2: a policy needs a limit",
		ok + "  plans: {a: }\n  former_plans: {a: a}":                         `f:4: "a" is both a plan and a former plan`,
		ok + "  former_plans: {a: b}":                                         `f:3: the former plan "a" stands for "b", which is not among`,
	} {
		_, err := Parse("f", []byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func repeated(n int, template string) (text string) {
	var all strings.Builder
	for i := range n {
		fmt.Fprintf(&all, template, i)
	}
	return all.String()
}

func TestAliasesCannotMultiplyAFileWithoutBound(t *testing.T) {
	const first = "p: &p\n  limits: {l: log 1 1}\n"
	for _, text := range []string{
		first + "  overrides: &o {" + repeated(5000, "s%d: {},") + "}\n" + repeated(1000, "q%d: {<<: *p, overrides: {<<: *o}}\n"),
		first + "  exempt: [&e " + strings.Repeat("h", 4000) + "]\n" + repeated(1000, "q%d: {<<: *p, exempt: ["+strings.Repeat("*e, ", 40)+"]}\n"),
	} {
		_, err := Parse("f", []byte(text))
		assert.ErrorContains(t, err, "with its aliases written out")
	}
}

func TestWhatIsAliasedIsKeptOnce(t *testing.T) {
	text := "p: &p\n  limits: &l {" + repeated(16, "l%d: log 1 1,") + "}\n  overrides: {" + repeated(1900, "s%d: {l3: log 2 1},") + "}\n" +
		"  exempt: [" + repeated(5000, "e%d,") + "]\n" + repeated(1000, "q%d: {<<: *p, limits: {<<: *l}}\n")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	set, err := Parse("f", []byte(text))
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(100<<20))
	limits := limitsFor(set.All()[500], "s7", false)
	assert.Equal(t, "log 1 1, log 2 1 for s7", limits[2].Text+limits[2].Scope+", "+limits[3].Text+" "+limits[3].Scope)
}

func TestADigestChangesOnlyWithWhatAFileMeans(t *testing.T) {
	const text = `a:
  limits: {x: token 5 60/m, y: fixed 9 day@Asia/Tokyo}
  overrides: {u: {x: swc 1 1m}, w: {}, "v*": {y: log 2 1h}}
  exempt: [e, f]
  costs: {GET /a: 2, /b: 3}
  ban: 1m
b: {limits: {z: log 1 1}}
`
	digest := func(old, changed string) string {
		require.Contains(t, text, old)
		set, err := Parse("f", []byte(strings.Replace(text, old, changed, 1)))
		require.NoError(t, err, changed)
		return set.Digest()
	}
	original := digest("", "")
	assert.Equal(t, "185d30c52fe45856bac97ff1c6b7451066a9a07fbf431528cfd862e50f328f49", original)
	for old, changed := range map[string]string{
		"a:": "\ufeff# a comment\r\n'a':", "60/m": "1/s", "token": "TOKEN ", "ban: 1m": "ban: 60\n  shadow: no", "[e, f]": "[f, e]", "GET": "get",
		"u: {x: swc 1 1m}, w: {}": "w: {}, u: {x: swc 1 60s}",
	} {
		assert.Equal(t, original, digest(old, changed), changed)
	}
	for old, changed := range map[string]string{
		"a:": "c:", "60/m": "61/m", "token 5": "token 6", "Asia/Tokyo": "UTC", "day": "week", "swc 1": "log 1", "u:": "t:", "v*": "v?", "[e, f]": "[e]",
		"/b: 3": "/b: 4", "GET": "PUT", "ban: 1m": "ban: 2m", "b: {": "b: {shadow: true, ", "{z:": "{zz:", "log 1 1}}": "log 1 1}, anonymous: {}}",
		"day@Asia/Tokyo": "month:2@Asia/Tokyo", "1m\nb": "[1m, 1h]\nb", "z: log 1 1": "z: {rule: log 1 1, unit: u}", "{z: log 1 1}": "{z: log 1 1}, plans: {a: {}}",
		"GET /a: 2, /b: 3": "/b: 3, GET /a: 2", "b: {l": "b: {subject_header: K, l",
	} {
		assert.NotEqual(t, original, digest(old, changed), changed)
	}
}

func TestFilesThatDifferInOneFieldHaveDifferentDigests(t *testing.T) {
	digests := map[string]string{}
	for _, text := range []string{
		"fixed 1 month}", "fixed 1 month:2}", "fixed 1 year}", "fixed 1 year:02-01}", "{rule: log 1 1, unit: a}}", "{rule: log 1 1, per: a}}", "{rule: log 1 1, durable: on}}",
		"log 1 1}, plans: {a: {l: log 2 1}}", "log 1 1}, plans: {b: {l: log 2 1}}", "log 1 1}, plans: {a: {l: log 3 1}}", "log 1 1}, ban: [1, 2]", "log 1 1}, ban: [1, 3]",
		"log 1 1}, overrides: {10.0.0.0/8: {l: log 2 1}, 10.0.0.1: {}}", "log 1 1}, overrides: {10.0.0.1: {}, 10.0.0.0/8: {l: log 2 1}}",
		"log 1 1}", "{rule: log 1 1, stored_as: m}}", "log 1 1}, stored_as: q", "log 1 1}, retired: true", "log 1 1, m: {rule: log 1 1, retired: true}}",
		"log 1 1}, plans: {a: {l: log 2 1}}, former_plans: {b: a}",
	} {
		set, err := Parse("f", []byte("p: {limits: {l: "+text+"}"))
		require.NoError(t, err, text)
		assert.Empty(t, digests[set.Digest()], text)
		digests[set.Digest()] = text
	}
}

func TestTheFirstOverrideThatMatchesWins(t *testing.T) {
	p := parseOne(t, `p:
  overrides: {ab: {l: log 1 1}, "a*": {l: log 2 1}, ac: {l: log 3 1}, b: {}, "*": {l: log 4 1}}
  exempt: ["ax*"]
  anonymous: {l: log 5 1}
  limits: {l: log 9 1}`)
	for subject, want := range map[string]string{"ab": "log 1 1", "ac": "log 2 1", "b": "log 9 1", "c": "log 4 1"} {
		assert.Equal(t, want, limitsFor(p, subject, false)[0].Text, subject)
	}
	assert.Equal(t, "log 5 1", limitsFor(p, "ab", true)[0].Text)
	assert.Nil(t, limitsFor(p, "axe", false))
}

func TestARouteMayHaveANoBreakSpace(t *testing.T) {
	p := parseOne(t, "p: {limits: {l: \"token\u00a099\u00a01\"}, costs: {\"POST\u00a0/a\": 2}}")
	assert.Equal(t, "2", p.CostOf("POST", "/a").String())
}

func TestAPatternWithAPortIsNoNetwork(t *testing.T) {
	assert.NotNil(t, limitsFor(parseOne(t, `p: {limits: {l: log 1 1}, exempt: ["10.0.0.2:80"]}`), "10.0.0.2", true))
}

func TestNoSpellingOfAPathMakesItCheaper(t *testing.T) {
	p := parseOne(t, `p:
  limits: {l: token 99 1}
  costs: {post /search: 10, GET /health: 0, "/static/*": 0.5, DELETE: 3, GET /export: 20, GET /big: 9, HEAD /big: 2,
    "/users/:id": 4, "/items/{id}/parts/*": 5, "/f/{name}.json": 6, "/d/{rest...}": 7, /caf%C3%A9: 8, /%2A: 11, /Docs: 0, /docs: 12, /Admin: 13}`)
	for request, want := range map[string]string{
		"POST /search": "10", "GET /search": "1", "POST /search?a=/b": "10", "POST /search#a": "10", "POST https://h/search": "10",
		"POST www.example.com/search?a": "10", "GET web:8080/health": "0", "POST [::1]/search": "10", "POST api/search": "1", "GET ../health": "1",
		"POST /search/": "10", "POST //search": "10", "POST /%73earch": "10", "POST /static/../search": "10", "POST /static/%2e%2e/search": "10",
		"GET /health": "0", "GET /other/../health": "1", "GET /static/../other": "1", "GET /other?/health": "1", "GET /%zz": "1",
		"GET /static/": "0.5", "DELETE /static/a/b": "0.5", "DELETE /other": "3", "DELETE ": "3", "GET ": "1",
		"HEAD /export": "20", "HEAD /big": "2", "HEAD /health": "0", "POST /search;v=1": "10", "POST /static/..;/search": "10", `POST /static/..\search`: "10",
		"POST /static/..%5Csearch": "10", "POST /static/%252e%252e/search": "10", "POST /%73earch;%zz": "10", "POST /search;a%2Fb": "10", "POST /static/a;v=1": "0.5",
		"POST /SEARCH": "10", "GET /HEALTH": "1", "GET /static/A": "0.5", "GET /Docs": "0", "GET /admin": "13",
		"GET /users/7": "4", "GET /users/7/": "4", "GET /users/": "1", "GET /users/7/posts": "1", "GET /items/1/parts/a/b": "5", "GET /items/1/2/parts/a": "1",
		"GET /f/a.json": "6", "GET /f/a.xml": "1", "GET /d/a/b": "7", "GET /café": "8", "GET /caf%c3%a9": "8", "GET /*": "11",
	} {
		method, target, _ := strings.Cut(request, " ")
		assert.Equal(t, want, p.CostOf(method, target).String(), request)
	}
}

func TestNoSpellingEscapesToALaterRoute(t *testing.T) {
	p := parseOne(t, `p:
  limits: {l: token 99 1}
  costs: {DELETE: 3, /Admin: 13, /u/export: 20, "/u/:id": 2, /s/: 5, /api/q: 10, /q: 9, "/f/{n}.JSON": 6, "/r/*": 7, "/A/*": 8, "/a/*": 4, "*": 0.5}`)
	for target, want := range map[string]string{
		"/admin": "13", "/u/EXPORT": "20", "/f/a.json": "6", "/a/X": "4", "/A/x": "8",
		"/u/a%2Fb": "2", "/x%2Fy/../q": "9", "/api//../q": "10", "/api//..//q": "9",
		"/s": "5", "//s/": "5", "/x/../s/": "5", "/s/x/..": "5", "//r/": "7", "/r": "0.5", "/": "0.5",
		"/r/" + strings.Repeat("a%20", 3000): "7", "/r/" + strings.Repeat("a", maxReadingBytes): "20",
		"/r/" + strings.Repeat(`a;b%3B%255C\./`, 10): "7", "/r/" + strings.Repeat(`a;b%3B%255C\./`, 500): "20",
	} {
		assert.Equal(t, want, p.CostOf("GET", target).String(), "%.40s", target)
	}
	assert.Equal(t, "3", p.CostOf("DELETE", "/Q").String())
}

func TestARuleThatCannotApplyIsWarnedOf(t *testing.T) {
	for field, want := range map[string]string{
		`costs: {search: 2}`:                        `"search" is read as a method`,
		`costs: {GTE /a: 2}`:                        `"GTE /a" is read as a method`,
		`costs: {"/find?q=*": 2}`:                   `"/find?q=*" never applies to a query`,
		`costs: {"/a/{id:[0-9]+}": 2}`:              "has a placeholder",
		`costs: {"/*/:id": 2}`:                      "has a placeholder",
		`costs: {"/api/*": 2, "POST /api/a*": 3}`:   `"POST /api/a*" never applies, since an earlier cost`,
		`costs: {"/u/:id": 2, /u/me: 3}`:            `"/u/me" never applies`,
		`costs: {"/u/:id": 2, "/u/{name}": 3}`:      `"/u/{name}" never applies`,
		`costs: {"/u/:id/*": 2, "/u/:id/posts": 3}`: `"/u/:id/posts" never applies`,
		`costs: {"/u/[id]": 2}`:                     "has a placeholder",
		`costs: {"/{a}.json": 2, "/{a}.xml": 3, "/u/:id": 1, "/u/*": 2, "/v[12]": 1, /%7Bx: 1}`: "",
		`costs: {POST: 2, post /a: 3}`:                          `"post /a" never applies`,
		`overrides: {"*": {}, vip: {}}`:                         `"vip" is hidden by an earlier override`,
		`overrides: {"a*": {}, "ab*": {}}`:                      `"ab*" is hidden`,
		`overrides: {10.0.0.0/8: {}, 10.1.0.0/16: {}}`:          `"10.1.0.0/16" never applies to an address`,
		`exempt: [10.0.0.0/33]`:                                 "not a valid CIDR block",
		"exempt: ['v*']\n  overrides: {vip: {}}":                `"vip" is exempt`,
		`subject_header: Connection`:                            "is not a header that a proxy passes on",
		`subject_header: Host`:                                  "",
		`overrides: {vip: {}, "a?": {}, "a*": {}, "*": {}}`:     "",
		`overrides: {10.1.0.0/16: {}, 10.0.0.0/8: {}, 2/3: {}}`: "",
		`costs: {GET /a: 1, /a: 2, delete: 3, SEARCH: 4, "/v?/b": 5, "/u/:id": 1, "/u/:id/x": 2, /caf%C3%A9: 1, "*": 6}`: "",
	} {
		set, err := Parse("f", []byte("p:\n  limits: {l: log 1 1}\n  "+field))
		require.NoError(t, err, field)
		if want == "" {
			assert.Empty(t, set.Warnings(), field)
		} else if assert.Len(t, set.Warnings(), 1, field) {
			assert.Regexp(t, "^f:3: .*"+regexp.QuoteMeta(want), set.Warnings()[0])
		}
	}
}
