package server

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/compat/script"
	"github.com/rlserver/rlserver/internal/resptest"
)

func scriptTimeLimit(limit time.Duration) func(*Server) {
	return func(s *Server) { s.scripts = script.NewEngine(limit, s.config.Logger) }
}

// unhurried keeps a slow test machine from running a script into the time limit.
var unhurried = scriptTimeLimit(time.Hour)

func evalArgs(source string, keys ...string) []string {
	return append([]string{"EVAL", source, fmt.Sprint(len(keys))}, keys...)
}

// A line is a chunk, a tab, and what Redis's tostring makes of its result.
func TestLuaVectors(t *testing.T) {
	client := start(t, unhurried).dial()
	for _, file := range []string{"lua.tsv", "lua-library.tsv"} {
		vectors, err := os.ReadFile("../testdata/" + file)
		require.NoError(t, err)
		for line := range strings.Lines(string(vectors)) {
			chunk, result, _ := strings.Cut(strings.TrimSpace(line), "\t")
			got := client.Call(evalArgs("return tostring((function() " + chunk + " end)())")...)
			if want := ""; result == "ERROR" {
				assert.EqualValues(t, '-', got.Type, chunk)
				assert.NotContains(t, got.Text, "stopped", chunk)
			} else if assert.NoError(t, json.Unmarshal([]byte(result), &want)) {
				assert.Equal(t, want, got.Text, chunk)
			}
		}
	}
}

func TestNothingCarriesOverBetweenScripts(t *testing.T) {
	client := start(t, unhurried).dial()
	for _, attempt := range []string{
		"leak = 1", "_G.leak = 1", "function leak() end", "local a; a, leak = 1, 1", "do local leak end leak = 1", "rawset(_G, 'leak', 1)",
		"string.leak = 1", "string.rep = 1", "rawset(string, 'leak', 1)", "table.insert(string, 1)", "getmetatable('').__index.leak = 1",
		"getmetatable(string).__index.leak = 1", "setmetatable(string, nil)", "setmetatable({}, {__newindex = string}).leak = 1",
		"select(2, pairs(string)).leak = 1", "_G['(append)'](string, 0, 1)", "for _, v in pairs(_G) do if type(v) == 'table' and v ~= KEYS and v ~= ARGV then v.leak = 1 end end",
		"return getfenv", "return setfenv", "return loadstring", "return load", "return debug", "return package", "return io", "return os.getenv('HOME')",
	} {
		assert.EqualValues(t, '-', client.Call(evalArgs(attempt)...).Type, attempt)
	}
	client.Call(evalArgs("KEYS.leak = 1 math.randomseed(1)")...)
	assert.Equal(t, "nil nil nil nil aa", client.Call(evalArgs(
		"return {tostring(rawget(_G, 'leak')), tostring(string.leak), tostring(string[1]), tostring(KEYS.leak), string.rep('a', 2)}")...).String())
}

// requireStopped runs a script that writes and publishes before it passes a limit.
func requireStopped(t *testing.T, s *testServer, source, cause string) {
	t.Helper()
	client, listener := s.dial(), s.dial()
	listener.Do("SUBSCRIBE channel")
	got := client.Call(evalArgs("redis.call('incr', KEYS[1]) redis.call('publish', 'channel', 'x') "+source, "k")...)
	require.Contains(t, got.Text, "ERR the script was stopped and its writes undone", source)
	assert.Contains(t, got.Text, cause, source)
	assert.Equal(t, "0", client.Do("EXISTS k"), source)
	assert.Equal(t, "unsubscribe channel 0", listener.Do("UNSUBSCRIBE"), "a message came first")
	assert.Equal(t, "2", client.Call(evalArgs("return 1 + 1")...).Text)
}

func TestAScriptIsStoppedAtItsTimeLimit(t *testing.T) {
	s := start(t, scriptTimeLimit(50*time.Millisecond))
	client := s.dial()
	for i := range 300 {
		client.Call("SET", strings.Repeat("a", 4000)+fmt.Sprint(i), "1")
	}
	for _, source := range []string{
		"while true do end",
		"local function f() return f() end f()",
		"while true do pcall(function() while true do end end) end",
		"while true do xpcall(error, function() while true do end end) end",
		"string.find(string.rep('a', 100), string.rep('a*', 50) .. 'b')",
		"string.gsub(string.rep('(', 1e6), '%b()', '')",
		"table.insert({}, -1e9, 1)",
		"local a, b = string.rep('a', 1e6), string.rep('a', 1e6) while a <= b do end",
		"redis.pcall('keys', '*' .. string.rep('a', 2000) .. 'b')",
	} {
		requireStopped(t, s, source, "it ran for over 50ms")
	}
}

func TestAScriptIsStoppedAtEachBound(t *testing.T) {
	s := start(t, unhurried)
	for source, cause := range map[string]string{
		"pcall(string.rep, 'x', 1e18)":                                                      "a string of over 4 MiB",
		"local s = 'x' while true do s = s .. s end":                                        "a string of over 4 MiB",
		"string.gsub(string.rep('x', 1e4), '.', string.rep('y', 1e4))":                      "a string of over 4 MiB",
		"local t = {string.rep('x', 1e4)} for i = 1, 60 do t = {t, t} end cjson.encode(t)":  "a string of over 4 MiB",
		"local function f() return 1 + f() end pcall(f)":                                    "stack overflow",
		"local function f() pcall(f) end f()":                                               "stack overflow",
		"local function f(...) f(1, 2, 3, ...) end f(unpack({}, 1, 7000))":                  "stack overflow",
		"local t = setmetatable({}, {__index = function(t, k) return t[k] end}) return t.x": "stack overflow",
		"local t = {} t[1] = t return t":                                                    "nested over 1000 deep",
		"string.find('', string.rep('a?', 2000))":                                           "nested over 1000 deep",
		"while true do redis.call('rpush', KEYS[1] .. ':list', 1) end":                      "over 100000 writes",
		"while true do redis.call('set', KEYS[1], string.rep('x', 1e6)) end":                "over 64 MiB",
		"local t = {string.rep('x', 1e6)} for i = 1, 60 do t = {t, t} end return t":         "reply is over 64 MiB",
		"local t = {} while true do t[#t + 1] = string.rep('x', 1e6) end":                   "256 MiB of memory",
	} {
		requireStopped(t, s, source, cause)
	}
	s.play("DBSIZE -> 0")
}

func TestOnlyAScriptsOwnLiveMemoryCountsAgainstIt(t *testing.T) {
	others := make([]byte, 400<<20) // with this much live, the collector lets garbage pile up
	client := start(t, unhurried).dial()
	assert.Equal(t, "1", client.Call(evalArgs(`
		local function deep(n) if n > 0 then pcall(deep, n - 1) end end
		deep(10)
		for i = 1, 400 do string.rep('x', 1e6) end
		return 1`)...).Text)
	runtime.KeepAlive(others)
}

func TestWhatCannotBeCompiledIsRefused(t *testing.T) {
	client := start(t).dial()
	for source, cause := range map[string]string{
		"\nreturn 1 +": "Error compiling script (new function): user_script:2: syntax error near '<eof>'",
		"goto x ::x::": "no goto",
		"return 1e":    "malformed number",
		"\x1bLua":      "Error compiling script",
		"return " + strings.Repeat("{", 20_000) + strings.Repeat("}", 20_000): "too many syntax levels",
		"return " + strings.Repeat("1+", 20_000) + "1":                        "too many syntax levels",
		strings.Repeat(" ", 128<<10+1):                                        "at most 128 KiB",
	} {
		assert.Contains(t, client.Call(evalArgs(source)...).Text, cause)
	}
}

func TestAScriptsOwnErrorKeepsItsWrites(t *testing.T) {
	client := start(t, unhurried).dial()
	assert.Contains(t, client.Call(evalArgs("redis.call('incr', KEYS[1]) error('stack overflow')", "k")...).Text, "user_script:1: stack overflow script: ")
	assert.Equal(t, "1", client.Do("GET k"))
}

func TestTheCacheDropsOnlyScriptsThatCameByEval(t *testing.T) {
	client := start(t).dial()
	large := func(i int) string { return fmt.Sprintf("return %-131065d", i) } // 128 fill the cache
	loaded := client.Call("SCRIPT", "LOAD", large(0)).Text
	for i := 1; i < 200; i++ {
		require.Equal(t, fmt.Sprint(i), client.Call(evalArgs(large(i))...).Text)
	}
	assert.Contains(t, client.Do("INFO memory"), "number_of_cached_scripts:128\r\n")
	assert.Equal(t, "0", client.Do("EVALSHA "+loaded+" 0"))

	for i := 1; i < 128; i++ {
		require.Len(t, client.Call("SCRIPT", "LOAD", large(i)).Text, 40)
	}
	assert.Contains(t, client.Call("SCRIPT", "LOAD", large(999)).Text, "the script cache is full")
	assert.Equal(t, "999", client.Call(evalArgs(large(999))...).Text)
	assert.Equal(t, "OK", client.Do("SCRIPT FLUSH"))
	assert.Contains(t, client.Do("EVALSHA "+loaded+" 0"), "NOSCRIPT")
}

type signalWriter chan struct{}

func (w signalWriter) Write(line []byte) (int, error) {
	w <- struct{}{}
	return len(line), nil
}

func TestASlowScriptHoldsUpOnlyItsOwnKeys(t *testing.T) {
	logged := make(signalWriter, 1)
	s := start(t, func(s *Server) { s.scripts = script.NewEngine(time.Hour, slog.New(slog.NewTextHandler(logged, nil))) })
	slow, waiting, other := s.dial(), s.dial(), s.dial()
	slow.Send(resptest.Encode(evalArgs("redis.call('rl.log', KEYS[1], 5, 60) redis.log(redis.LOG_WARNING, 'running') while true do end", "busy")...))
	<-logged
	waiting.Send("RL.LOG busy 5 60\r\n")

	const keys = 3000 // enough to meet every stripe
	for i := range keys {
		other.Send(fmt.Sprintf("RL.TOKEN k%d 1 1\r\n", i))
	}
	for range keys {
		require.Equal(t, "1 1 0 0 1000", other.Receive().String())
	}
	assert.Equal(t, "1", other.Call(evalArgs("return redis.call('incr', KEYS[1])", "free")...).Text)
	assert.Equal(t, fmt.Sprint(keys+1), other.Do("DBSIZE"), "the waiting call has run, or the script's write shows")
	assert.Contains(t, other.Do("INFO"), "scripts_with_undeclared_keys:0\r\n")

	s.aborted.Store(true) // as at the end of a shutdown
	assert.Equal(t, "ERR the server is shutting down", slow.Receive().Text)
	assert.Equal(t, "1 5 4 0 60000", waiting.Receive().String())
}

func TestAKeyDoesNotExpireInTheMiddleOfAScript(t *testing.T) {
	logged := make(signalWriter)
	s := start(t, func(s *Server) { s.scripts = script.NewEngine(time.Hour, slog.New(slog.NewTextHandler(logged, nil))) })
	client := s.dial()
	client.Do("SET k 5 PX 10")
	client.Send(resptest.Encode(evalArgs("redis.log(3, 'started') redis.log(3, 'paused') return redis.call('incr', KEYS[1])", "k")...))
	<-logged
	s.clock.Advance(time.Second)
	s.await("the sweep", func() bool { return s.store.Walk(0).Usage().Keys[0] == 0 })
	<-logged
	assert.Equal(t, "6", client.Receive().Text)
	assert.Equal(t, "0", client.Do("EXISTS k"), "a counter without an expiry would block its user for ever")
}
