package server

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/redis/script"
	"github.com/rlserver/rlserver/internal/testing/resptest"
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
			var want string
			if result == "ERROR" {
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
		"select(2, pairs(string)).leak = 1", "for _, v in pairs(_G) do if type(v) == 'table' and v ~= KEYS and v ~= ARGV then v.leak = 1 end end",
		"local f pcall(function() while true do do local q, j = 0, 1 f = function() return j end break end end type(1) return nosuch end) f().leak = 1",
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
		"local s, t = string.rep('1', 4e6), {} for i = 1, 7000 do t[i] = s end return math.max(unpack(t))",
		"local a, b = string.rep('a', 1e6), string.rep('a', 1e6) while a <= b do end",
		"redis.pcall('keys', '*' .. string.rep('a', 2000) .. 'b')",
	} {
		requireStopped(t, s, source, "it ran for over 50ms")
	}
}

func TestARunningScriptCanBeSeenAndKilledByItsUserOrAnAdmin(t *testing.T) {
	s := startWith(t, withUsers(t), unhurried)
	admin, caller := s.dialAs("admin"), s.dialAs("write")
	const spin = "redis.call('incr', 'k') while true do end"
	admin.Call("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('spin', function() "+spin+" end)")
	await := func(client *resptest.Client, command, want string) {
		require.Eventually(t, func() bool { return strings.Contains(client.Do(command), want) }, time.Minute, time.Millisecond)
	}

	caller.Send(resptest.Encode(evalArgs(spin, "k")...))
	await(s.dialAs("write"), "SCRIPT KILL", "OK")
	assert.Contains(t, caller.Receive().Text, "its writes undone: it was killed")

	admin.Send(resptest.Encode("FCALL", "spin", "1", "k", "x"))
	other := s.dialAs("admin")
	await(other, "FUNCTION STATS", "name spin command fcall spin 1 k x duration_ms")
	assert.NotContains(t, caller.Do("FUNCTION STATS"), "spin")
	assert.Contains(t, caller.Do("FUNCTION KILL"), "NOTBUSY")
	assert.Contains(t, other.Do("SCRIPT KILL"), "NOTBUSY")
	assert.Equal(t, "OK", other.Do("FUNCTION KILL"))
	assert.Contains(t, admin.Receive().Text, "it was killed")
	assert.Contains(t, other.Do("FUNCTION KILL"), "NOTBUSY")
	assert.Equal(t, "0", admin.Do("EXISTS k"))
}

func TestAScriptIsStoppedAtEachBound(t *testing.T) {
	s := startWith(t, func(c *Config) { c.MaxReplyMemory = 1 << 30 }, unhurried)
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
	large := func(i int) string { return fmt.Sprintf("return #'%s' * 0 + %d", strings.Repeat("x", 129_500), i) } // about 512 fill the cache
	loaded := client.Call("SCRIPT", "LOAD", large(0)).Text
	for i := 1; i < 530; i++ {
		require.Equal(t, fmt.Sprint(i), client.Call(evalArgs(large(i))...).Text)
	}
	assert.Regexp(t, `number_of_cached_scripts:1\d\r`, client.Do("INFO memory"))
	assert.Equal(t, "0", client.Do("EVALSHA "+loaded+" 0"))

	for i := 1; i < 10_000; i++ {
		require.Len(t, client.Call("SCRIPT", "LOAD", fmt.Sprint("return ", i)).Text, 40)
	}
	assert.Contains(t, client.Call("SCRIPT", "LOAD", "return 0").Text, "the script cache is full")
	assert.Equal(t, "0", client.Call(evalArgs("return 0")...).Text)
	assert.Equal(t, "OK", client.Do("SCRIPT FLUSH"))
	assert.Contains(t, client.Do("EVALSHA "+loaded+" 0"), "NOSCRIPT")
}

type signalWriter chan struct{}

func (w signalWriter) Write(line []byte) (int, error) {
	w <- struct{}{}
	return len(line), nil
}

// pausedScript runs a script on one key, which stands still until resume is called.
func pausedScript(t *testing.T, key, before, after string) (s *testServer, resume func() resptest.Reply) {
	logged := make(signalWriter)
	s = start(t, func(s *Server) { s.scripts = script.NewEngine(time.Hour, slog.New(slog.NewTextHandler(logged, nil))) })
	client := s.dial()
	client.Send(resptest.Encode(evalArgs(before+" redis.log(3, 'started') redis.log(3, 'paused') "+after, key)...))
	<-logged
	resume = sync.OnceValue(func() resptest.Reply {
		<-logged
		return client.Receive()
	})
	t.Cleanup(func() { resume() })
	return s, resume
}

func TestASlowScriptHoldsUpOnlyItsOwnKeys(t *testing.T) {
	s, resume := pausedScript(t, "busy", "redis.call('rl.log', KEYS[1], 5, 60)", "")
	waiting, other := s.dial(), s.dial()
	waiting.Send("RL.ALL k0 TOKEN 9 1 0 AND k1 TOKEN 9 1 0 AND k2 TOKEN 9 1 0 AND k3 TOKEN 9 1 0 AND busy LOG 5 60\r\n")

	const keys = 3000 // enough to meet every stripe
	for i := keys - 1; i >= 0; i-- {
		require.Equal(t, "1 1 0 0 1000", other.Do(fmt.Sprintf("RL.TOKEN k%d 1 1", i)))
	}
	assert.Equal(t, "1", other.Call(evalArgs("return redis.call('incr', KEYS[1])", "free")...).Text)
	assert.Equal(t, fmt.Sprint(keys+1), other.Do("DBSIZE"), "the waiting call has run, or the script's write shows")
	assert.Contains(t, other.Do("INFO"), "scripts_with_undeclared_keys:0\r\n")

	// The call that waited sees the script's spend, and is decided at the time it ends.
	s.clock.Advance(time.Second)
	resume()
	assert.Equal(t, "1 5 3 0 60000 5", waiting.Receive().String())
	assert.Equal(t, "60000", other.Do("PTTL busy"))
}

func TestShutdownStopsAScript(t *testing.T) {
	s := start(t, unhurried, func(s *Server) { s.tuning.Abort = 200 * time.Millisecond })
	client := s.dial()
	client.Send("PING\r\n")
	client.Receive()
	client.Send("MULTI\r\n" + strings.Repeat(resptest.Encode(evalArgs("while true do end")...), 3) + "EXEC\r\n")
	s.shutDown()
	open := s.commands.Stats().Open
	assert.Zero(t, open)
}

func TestAKeyDoesNotExpireInTheMiddleOfAScript(t *testing.T) {
	s, resume := pausedScript(t, "k", "redis.call('set', KEYS[1], 5, 'PX', 10)", "return redis.call('incr', KEYS[1])")
	s.clock.Advance(time.Second)
	assert.Equal(t, "6", resume().Text)
	s.play("EXISTS k -> 0") // a counter left without an expiry would block its user for ever
}

// Each is tried as a short run first, which has written by the time that it gives up.
func TestAScriptThatOutgrowsAShortRunCountsOnce(t *testing.T) {
	client := start(t, unhurried).dial()
	client.Call("SET", "large", strings.Repeat("x", 1<<19))
	for i, rest := range []string{
		"for i = 1, 1e5 do end", "redis.call('PUBLISH', 'c', 'm')", "redis.call('STRLEN', 'large')", "redis.pcall('nope')", "os.clock()",
		"redis.call('RL.FIXED', KEYS[2], 9, '1d', 'ID', 'r')", "redis.call('SETRANGE', KEYS[2], 0, '')",
	} {
		key := fmt.Sprint("k", i)
		sha := client.Call("SCRIPT", "LOAD", "local n = redis.call('HINCRBY', KEYS[1], 'n', 1) "+rest+" return n").Text
		for n := 1; n <= 250; n++ { // past several more tries, and on to an event loop
			require.Equal(t, fmt.Sprint(n), client.Do("EVALSHA "+sha+" 2 "+key+" other"+key), rest)
		}
	}
}

func TestAStoppedScriptPutsBackWhatItRemovedFromAList(t *testing.T) {
	const elements = "a x b x x c d x e"
	client := start(t).dial()
	for count, left := range map[string]string{"0": "a b c d e", "2": "a b x c d x e", "-3": "a x b c d e"} {
		client.Do("DEL l")
		client.Do("RPUSH l " + elements)
		client.Call(evalArgs("redis.call('lrem', KEYS[1], "+count+", 'x') string.rep('x', 1e7)", "l")...)
		assert.Equal(t, elements, client.Do("LRANGE l 0 -1"))
		client.Do("LREM l " + count + " x")
		assert.Equal(t, left, client.Do("LRANGE l 0 -1"))
	}
}

func TestACommandThatWeLackIsNamedAndCounted(t *testing.T) {
	var log syncBuffer
	s := startWith(t, func(c *Config) {
		c.HTTP = listen(t)
		c.Logger = slog.New(slog.NewTextHandler(&log, nil))
	})
	client := s.dial()
	for range 2 {
		assert.Contains(t, client.Call(evalArgs("return redis.call('PFADD', 'k', 1)")...).Text, "called from script: 'PFADD'")
	}
	client.Do("xadd k * f v")
	client.Do("CONFIG REWRITE")
	assert.Contains(t, client.Call(evalArgs("return redis.call('config', 'rewrite')")...).Text, "called from script: 'config rewrite'")
	client.Do("hunter2")
	for _, probe := range []string{"CLIENT MAINT_NOTIFICATIONS ON", "client capa redirect", "SENTINEL MASTERS"} {
		assert.Contains(t, client.Do(probe), "ERR unknown")
	}
	client.Do("SENTINEL get-master-addr-by-name main")
	for i := range 200 {
		client.Do("x" + strings.Repeat("a", i%20) + strings.Repeat("b", i/20))
	}
	metrics := s.get("/metrics").body
	assert.Contains(t, metrics, `rlserver_unknown_commands_total{command="pfadd"} 2`)
	assert.Contains(t, metrics, `rlserver_unknown_commands_total{command="xadd"} 1`)
	assert.Contains(t, metrics, `rlserver_unknown_commands_total{command="config|rewrite"} 2`)
	assert.Contains(t, metrics, `rlserver_unknown_commands_total{command="sentinel"} 1`)
	assert.NotContains(t, metrics, `rlserver_unknown_commands_total{command="client`)
	assert.Equal(t, 100, strings.Count(metrics, "rlserver_unknown_commands_total{"))
	assert.Equal(t, 1, strings.Count(log.String(), "command=pfadd by=script"))
	assert.NotContains(t, metrics+log.String(), "hunter2")
}
