package lua

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/fault"
)

// The interop suite runs random programs beside Redis. These need no Redis.
var language = map[string]string{
	"local f = 1 local f = function() return f end return f()":                                                  "1",
	"local function f(n) if n == 0 then return 'end' end return f(n - 1) end return f(1e5)":                     "end",
	"local t = {} for i = 1, 2 do t[i] = function() i = i + 1 return i end end return t[1](), t[1](), t[2]()":   "2 3 3",
	"local a = 1 local function f() a = 10 return 1 end return a + f()":                                         "11",
	"local t, i = {}, 1 i, t[i] = 2, 'x' return i, t[1]":                                                        "2 x",
	"local function f(a, ...) return select('#', ...), (...) end return f(1, nil, 3)":                           "2 nil",
	"local function f(...) return arg.n, arg[2] end return f('a', 'b')":                                         "2 b",
	"local n = 0 repeat local done = n > 1 n = n + 1 until done return n":                                       "3",
	"local s = '' for i = '3', 1, -1 do s = s .. i end return s":                                                "321",
	"return 010 + '0x10', -7 % 3, 2 ^ -1, 1e15 .. '', 0.1 + 0.2":                                                "26 2 0.5 1e+15 0.3",
	"local a0x1p4 = 0xep1 return 0X1p4, 0x1P4..'', a0x1p4, 0x1p9999, 0x0p1, '0x1p4'":                            "16 16 28 inf 0 0x1p4",
	"return nil and 1, false or nil, not 0, 'a' < 'b', 2 >= 3":                                                  "nil nil false true false",
	"local o = {n = 1} function o:add(k) return self.n + k end return o:add(2)":                                 "3",
	"return setmetatable({}, {__call = function(_, a) return a end, __index = {5}})(7)":                         "7",
	"local m = {__lt = function() return false end} return setmetatable({}, m) <= setmetatable({}, m)":          "true",
	"local u = {} local t = setmetatable({}, {__newindex = u, __index = u}) t.k = 1 return rawget(t, 'k'), t.k": "nil 1",

	"return #{[60] = 5, [3600] = 100}, #{1, nil, 3}, #{1, nil, 3, nil}":                  "0 3 1",
	"local t = {} t[60] = 5 table.insert(t, 7) return #t, t[1]":                          "1 7",
	"local t = {} t[6000000] = 7 return #t, t[6000000]":                                  "0 7",
	"local t = {[1] = 'a', 'b', 'c'} for k in pairs(t) do t[k] = nil end return next(t)": "nil",

	"local t = {} return t.a.b":                   "user_script:1: attempt to index field 'a' (a nil value)",
	"local n return 1 + n":                        "user_script:1: attempt to perform arithmetic on local 'n' (a nil value)",
	"return 1 > nil":                              "user_script:1: attempt to compare nil with number",
	"return ('a'):nope()":                         "user_script:1: attempt to call method 'nope' (a nil value)",
	"return 'a' .. {} .. 'b'":                     "user_script:1: attempt to concatenate a table value",
	"local t = {} t[0 / 0] = 1":                   "user_script:1: table index is NaN",
	"return pcall(error, 'bare')":                 "false bare",
	"local function f()\nerror('up', 2) end\nf()": "user_script:3: up",
}

func TestTheLanguage(t *testing.T) {
	for chunk, want := range language {
		assert.Equal(t, want, show(t, chunk), chunk)
	}
}

func TestWhatDoesNotCompile(t *testing.T) {
	for source, refusal := range map[string]string{
		"return +":                               "user_script:1: syntax error near '+'",
		"\nbreak":                                "user_script:2: no loop to break",
		"while 1 do f(function() break end) end": "no loop to break",
		"return function() return ... end":       "outside a vararg function",
		"::here::":                               "no goto",
		"return 1e":                              "malformed number",
		"return " + strings.Repeat("not ", MaxNesting) + "1": "too many syntax levels",
	} {
		_, err := environment.Compile([]byte(source))
		assert.ErrorContains(t, err, refusal)
	}
}

// Run it with: go test -fuzz AnyProgram ./internal/redis/lua
func FuzzAnyProgram(f *testing.F) {
	for _, chunks := range []map[string]string{language, libraryResults, libraryRefusals} {
		for chunk := range chunks {
			f.Add(chunk)
		}
	}
	m := newMachine(200_000)
	f.Fuzz(func(t *testing.T, source string) {
		if _, err := environment.Compile([]byte(source)); err != nil {
			require.NotContains(t, err.Error(), "runtime error")
			return
		}
		if _, err := runOn(t, m, source); fault.Is[LimitError](err) {
			require.NotContains(t, err.Error(), "the interpreter failed")
		} else if err == nil {
			require.Len(t, m.stack, 1, "only the result is left")
			require.Zero(t, m.height+len(m.callLines)+m.building)
		}
	})
}

func TestABugOnlyStopsTheRun(t *testing.T) {
	m := newMachine(ampleSteps)
	err := m.Protect(func() {
		m.apply(environment.constants["pcall"], Library{"bug": func(c Call) int { return len(c.callLines[:c.Count-1]) }}.values()["bug"])
	})
	assert.ErrorContains(t, err, "the interpreter failed")
}
