package lua

import (
	"fmt"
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
		{"string.rep('x', n)", MaxStringSize, ErrStringSize},
		{"local s = string.rep('x', n - 1) .. 'x'", MaxStringSize, ErrStringSize},
		{"local function f(d) if d > 0 then f(d - 1) end end f(n - 2)", maxCalls, ErrStack}, // two calls come first
		{"string.find('', string.rep('a?', n - 1))", MaxNesting, ErrNesting},
	} {
		for n, want := range map[int]error{c.most: nil, c.most + 1: c.cause} {
			_, err := runOn(t, newMachine(ampleSteps), fmt.Sprintf("local n = %d %s", n, c.source))
			assert.ErrorIs(t, err, want, "n = %d: %s", n, c.source)
		}
	}
}

func TestNoRecursionOverflowsGosStack(t *testing.T) {
	for _, source := range []string{
		"local function f() pcall(f) end f()",
		"local function f() return " + strings.Repeat("not ", 990) + "f() end f()",
		"local function f(s) s:gsub('.', f) end f('a')",
		"local t = {} setmetatable(t, {__index = function() return t.x end}) return t.x",
		"local function f(...) return f(1, ...) end f(unpack({}, 1, 8000))",
		"local function f(...) f(unpack({}, 1, 8000)) end f()",
	} {
		_, err := runOn(t, newMachine(1e8), source)
		assert.Contains(t, []error{ErrStack, errTooManySteps}, err, source)
	}
}

// Each hides what it holds in another way.
func TestMemoryIsCountedWhereverItIsHeld(t *testing.T) {
	const start = "local function big() return ('x'):rep(2^22) end "
	for _, source := range []string{
		"local t = {} for i = 1, 70 do t[i] = big() end",
		"local f for i = 1, 70 do local s, g = big(), f f = function() return s, g end end",
		"local t for i = 1, 70 do t = setmetatable({big()}, t) end",
		"local t = {} for i = 1, 70 do t[i] = big():gmatch('x') end",
		"local function f(n) return n > 0 and big() == f(n - 1) end f(70)",
		"local function f(n) return n > 0 and {[big()] = f(n - 1)} end f(70)",
		"local s = big() local function f(n) ('ab'):gsub('.', function(c) return c == 'a' and s or n > 0 and f(n - 1) end) end f(70)",
	} {
		_, err := runOn(t, newMachine(ampleSteps), start+source)
		assert.ErrorIs(t, err, ErrMemory, source)
	}
	for _, source := range []string{
		"for i = 1, 200 do big() end",
		"local s, t = big(), {} for i = 1, 100 do t[i] = s big() end",
		"local t = {} for i = 1, 100 do t[i] = big():sub(1, 100) end",
	} {
		_, err := runOn(t, newMachine(ampleSteps), start+source)
		assert.NoError(t, err, source)
	}
}

// None has enough operators to reach a poll, unless its library function counts steps too.
func TestLibraryFunctionsCountTheirSteps(t *testing.T) {
	start := "local s = '" + strings.Repeat("1", 10*PollInterval) + "' "
	_, err := runOn(t, newMachine(0), start+"return #s")
	require.NoError(t, err)
	for _, call := range []string{
		"s:rep(1)", "s:upper()", "s:find('x')", "s:match('%d*')", "s:match('%b12')", "('%s'):format(s)", "tonumber(s)", "tonumber(s, 16)", "({})[s]",
		"table.insert({}, -1e5, 1)", "cjson.encode(s)", "cjson.decode(s)", "cmsgpack.pack(s)", "cmsgpack.unpack(s)", "s .. s",
		strings.Repeat("s == s, ", 9) + "1", "struct.size('c' .. s:sub(1, 9000))", strings.Repeat("math.fmod(1e308, 1e-308), ", 9) + "1",
	} {
		_, err := runOn(t, newMachine(0), start+"pcall(function() return "+call+" end)")
		assert.ErrorIs(t, err, errTooManySteps, call)
	}
}

func TestEveryEndlessLoopIsStopped(t *testing.T) {
	for _, source := range []string{
		"while true do end", "repeat until false", "for i = 1, 0, 0 do end for i = 0, 0, 0 do end", "for _ in rawequal, 1, 2 do end",
		"local function f() return f() end f()", "while true do pcall(function() while true do end end) end",
	} {
		_, err := runOn(t, newMachine(1e6), source)
		assert.ErrorIs(t, err, errTooManySteps, source)
	}
}

type pollCounter struct{ polls int }

func (c *pollCounter) Poll() error { c.polls++; return nil }

func TestWorkOnTheWayBackFromARecursionIsPolled(t *testing.T) {
	host := new(pollCounter)
	_, err := runOn(t, environment.NewMachine(host), "local function f(n) if n > 0 then f(n - 1) end n = n % 7 end f(1000)")
	require.NoError(t, err)
	assert.Greater(t, host.polls, 100)
}
