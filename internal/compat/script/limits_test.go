package script

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachBoundAllowsItsLastValueAndStopsTheNext(t *testing.T) {
	for _, c := range []struct {
		source string
		most   int
		cause  error
	}{
		{"string.rep('x', n)", maxStringSize, errStringSize},
		{"local s = string.rep('x', n - 1) .. 'x'", maxStringSize, errStringSize},
		{"local function f(d) if d > 0 then pcall(f, d - 1) end end f(n)", maxPcallDepth, errStack},
		{"local function f(d) if d > 0 then f(d - 1) end end f(n - 3)", maxCallDepth, errStack}, // three frames come first
		{"local t = {} for i = 2, n do t = {t} end return t", maxNesting, errNesting},
		{"string.find('', string.rep('a?', n - 1))", maxNesting, errNesting},
		{"for i = 1, n do redis.call('x') end", maxWrites, errWrites},
		{"local s = string.rep('x', 2^20) for i = 1, n do redis.call(s) end", maxWritten >> 20, errWrites},
	} {
		for n, want := range map[int]error{c.most: nil, c.most + 1: c.cause} {
			_, err := runOn(t, newEngine(), &host{reply: wire(":1"), writes: true}, fmt.Sprintf("local n = %d %s", n, c.source))
			assert.ErrorIs(t, err, want, "n = %d: %s", n, c.source)
		}
	}
}

func TestReadsDoNotCountAsWrites(t *testing.T) {
	evalOn(t, &host{reply: wire(":1")}, "local s = string.rep('x', 2^20) for i = 1, 65 do redis.call(s) end")
}

func TestBoundsOnMemory(t *testing.T) {
	for source, cause := range map[string]error{
		"local s, t = string.rep('x', 2^22), {} for i = 1, 17 do t[i] = s end return t": errReplySize,
		"local t = {} for i = 1, 200 do t[i] = string.rep('x', 2^22) end":               errMemory,
	} {
		runtime.GC() // or earlier tests' garbage would raise the bound
		_, err := runOn(t, newEngine(), new(host), source)
		assert.ErrorIs(t, err, cause)
	}
}

// With no time at all, the first look at the clock stops a script. Each of these has
// too few instructions to get there, unless its library function counts steps too.
func TestLibraryFunctionsLookAtTheClock(t *testing.T) {
	e := NewEngine(0, slog.New(slog.DiscardHandler))
	_, err := runOn(t, e, new(host), "return string.rep('x', 2)")
	require.NoError(t, err)

	for _, call := range []string{
		"s:rep(1)", "s:upper()", "s:find('x')", "s:match('%d*')", "s:match('%b12')", "('%s'):format(s)", "tonumber(s)", "tonumber(s, 16)",
		"table.insert({}, -1000, 1)", "cjson.encode(s)", "cjson.decode(s)", "redis.sha1hex(s)", "redis.call('x')",
	} {
		h := &host{reply: wire("*100" + strings.Repeat(" :1", 100))}
		_, err := runOn(t, e, h, "local s = '"+strings.Repeat("1", 5000)+"' pcall(function() return "+call+" end)")
		assert.ErrorContains(t, err, "it ran for over 0s", call)
	}
}

func TestTheHostStopsAScriptThroughAnyPcall(t *testing.T) {
	cause := errors.New("the host's reason")
	for _, source := range []string{"redis.pcall('x')", "pcall(pcall, redis.call, 'x')", "xpcall(function() redis.call('x') end, function() redis.call('y') end)"} {
		h := &host{stop: cause}
		_, err := runOn(t, newEngine(), h, source+" redis.call('z')")
		assert.ErrorIs(t, err, cause, source)
		assert.Equal(t, 1, h.calls, source)
	}
	_, err := runOn(t, newEngine(), &host{interrupt: cause}, "for i = 1, 1e8 do pcall(type, i) end")
	assert.ErrorIs(t, err, cause)
}

func TestBoundsOnASource(t *testing.T) {
	for _, c := range []struct {
		start, repeated, end string
		most                 int
		refusal              string
	}{
		{"", " ", "", maxSourceSize, "at most 128 KiB"},
		{"", "type(function() end) ", "", maxFunctions, "at most 1000 functions"},
		{"return {", "1,", "}", maxTableItems, "at most 25000 items"},
		{"return ", "not ", "KEYS", maxSyntaxDepth - 2, "too many syntax levels"}, // the statement and the operand are two more
	} {
		_, err := newEngine().Compile([]byte(c.start + strings.Repeat(c.repeated, c.most) + c.end))
		assert.NoError(t, err, c.refusal)
		_, err = newEngine().Compile([]byte(c.start + strings.Repeat(c.repeated, c.most+1) + c.end))
		assert.ErrorContains(t, err, c.refusal)
	}
}

func TestABadShebangIsRefused(t *testing.T) {
	for source, refusal := range map[string]string{
		"#!lua":              "Invalid script shebang",
		"#!js\n":             "Unexpected engine in script shebang: #!js",
		"#!lua name=x\n":     "Unknown lua shebang option: name=x",
		"#!lua flags=fast\n": "Unexpected flag in script shebang: fast",
	} {
		_, err := newEngine().Compile([]byte(source))
		assert.ErrorContains(t, err, refusal)
	}
}
