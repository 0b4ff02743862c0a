//go:build interop

package interop

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

const oneFunction = "\nredis.register_function('f', function() return 1 end)"

func limiterLibrary(t *testing.T) string {
	source, err := os.ReadFile("testdata/limiter.lua")
	require.NoError(t, err)
	return string(source)
}

func TestLibrariesLoadAsOnRedis(t *testing.T) {
	sources := []string{"", "#!lua", "#!lua name=a\n"}
	for _, firstLine := range []string{
		"#!lua", "#! lua name=a", "#!LUA NAME=a", "#!js name=a", "#!lua name=a-b", "#!lua name=a name=b", "#!lua x=1",
		"#!lua name=", `#!lua name="a"`, `#!lua name="a`, "#!lua name=a\r", "#!lua name=A",
	} {
		sources = append(sources, firstLine+oneFunction)
	}
	for _, body := range []string{
		"x = 1", "redis.x = 1", "local m = math", "local g = _G", "redis.call('ping')", "local n = nil + 1",
		"local function early() return tonumber('1') end early()", "local n = redis.LOG_DEBUG + #('x'):rep(2)",
		"while true do end", oneFunction,
	} {
		sources = append(sources, "#!lua name=a\n"+body+oneFunction)
	}
	for _, arguments := range []string{
		"()", "(1, f)", "('a-b', f)", "({}, f)", "('g', 1)", "('g', f, 1)", "('g')", "{}", "{f}", "{[f] = 1}",
		"{function_name = 'g'}", "{function_name = {}}", "{callback = f}", "{callback = 1}", "{description = {}}",
		"{flags = 1}", "{flags = {'x'}}", "{flags = {{}}}", "{FUNCTION_NAME = 'g', callback = f, description = ''}",
		"{function_name = 'g', callback = f, flags = {'allow-stale', 'NO-WRITES', 'no-cluster', 'allow-oom'}}",
	} {
		sources = append(sources, "#!lua name=a\nlocal function f() end redis.register_function"+arguments)
	}
	p := newPair(t)
	p.call("HELLO", "3")
	for _, source := range sources {
		p.same("FUNCTION", "LOAD", "REPLACE", source)
		p.same("FUNCTION", "LIST", "WITHCODE")
	}
}

func TestFunctionCommandsAnswerAsOnRedis(t *testing.T) {
	p := newPair(t)
	for _, protocol := range []string{"2", "3"} {
		p.call("HELLO", protocol)
		for _, name := range []string{"a", "a", "b"} {
			p.same("FUNCTION", "LOAD", "#!lua name="+name+oneFunction)
		}
		for line := range strings.SplitSeq(`FCALL F 0, FCALL g 0, FCALL g x, FCALL f x, FCALL f -1, FCALL f 1, FCALL f,
			FCALL_RO f 0, FLUSHALL, SCRIPT FLUSH, FCALL f 1 k, FUNCTION, FUNCTION STATS, FUNCTION KILL, FUNCTION LOAD x y,
			FUNCTION LIST, FUNCTION LIST LIBRARYNAME A*, FUNCTION LIST LIBRARYNAME b WITHCODE, FUNCTION LIST LIBRARYNAME,
			FUNCTION LIST WITHCODE WITHCODE, FUNCTION RESTORE x, FUNCTION RESTORE x y, FUNCTION RESTORE x y z,
			FUNCTION FLUSH x, FUNCTION FLUSH SYNC x, FUNCTION DELETE A,
			MULTI, FCALL f 0, FUNCTION DELETE a, FCALL f 0, EXEC, FUNCTION FLUSH ASYNC, FUNCTION STATS`, ",") {
			p.same(strings.Fields(line)...)
		}
	}
}

func TestFunctionsRunAsOnRedis(t *testing.T) {
	const frame = `#!lua name=a
		local count, list, floor, shared = 0, {}, nil, {n = 0}
		local byTable, alias = {[shared] = 'found', [list] = 'also'}, shared
		local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
		redis.register_function{function_name = 'f', flags = {%s}, callback = function(keys, args) %s end}`
	p := newPair(t)
	for _, body := range []string{
		"return {keys, args, fib(10), byTable[alias]}", "return KEYS", "x = 1", "error('boom')", "error({err = 'MY thing'})",
		"return redis.call('incr', keys[1])", "return redis.call('incr', 'undeclared')", "return redis.call('fcall', 'f', 0)",
		"count = count + 1 return count",
		"count = count + 1 return {count, redis.pcall('incr', 'undeclared')}",
		"count = count + 1 error('after ' .. count)",
		"floor = floor or math.floor return floor(2.5)",
		"pcall(table.insert, list, args[1] .. #list) return list",
		"shared.n = shared.n + 1 return {alias.n, byTable[alias], byTable[list]}",
		"local last = list.next list.next = function() return (last and last() or '') .. args[1] end return list.next()",
		"local had = getmetatable(list) setmetatable(list, {__index = keys}) return {had ~= nil, list[1]}",
	} {
		for _, flags := range []string{"", "'no-writes'"} {
			p.same("FUNCTION", "LOAD", "REPLACE", fmt.Sprintf(frame, flags, body))
			for _, line := range []string{"FCALL f 1 k a", "FCALL f 1 j b", "FCALL_RO f 1 k c", "MULTI", "FCALL f 1 k d", "EXEC"} {
				p.same(strings.Fields(line)...)
			}
		}
	}
	p.same("FUNCTION", "LOAD", limiterLibrary(t))
	for range 5 {
		p.same("FCALL", "sliding_log", "1", "log", "3", "3600")
		p.same("FCALL_RO", "used", "1", "log")
	}
}

func TestDumpsGoToAndFromRedis(t *testing.T) {
	p := newPair(t)
	p.same("FUNCTION", "LOAD", limiterLibrary(t))
	p.same("FUNCTION", "LOAD", "#!lua name=long\n--"+strings.Repeat("ab", 20_000)+oneFunction)
	ours, redis := p.call("FUNCTION", "DUMP")
	for _, dump := range []string{ours.Text, redis.Text} {
		p.same("FUNCTION", "FLUSH")
		assert.Equal(t, "OK", p.same("FUNCTION", "RESTORE", dump).Text)
		p.same("FUNCTION", "LIST", "LIBRARYNAME", "long", "WITHCODE")
		p.same("FUNCTION", "DELETE", "long")
		for _, policy := range []string{"APPEND", "REPLACE", "FLUSH"} {
			p.same("FUNCTION", "RESTORE", dump, policy)
			p.same("FUNCTION", "STATS")
		}
		p.same("FUNCTION", "RESTORE", dump[1:])
	}
}

func TestClientsCallFunctions(t *testing.T) {
	t.Parallel()
	for mode, port := range map[string]string{"single": startLackingNothing(t), "cluster": startCluster(t).nodes[0].port} {
		assert.Equal(t, "24", run(t, "python", "testdata/functions.py", mode, port), mode)
		assert.Equal(t, "ioredis 24\nnode-redis 24", run(t, "node", "testdata/functions.js", mode, port), mode)

		options := goredis.UniversalOptions{Addrs: []string{"127.0.0.1:" + port}, IsClusterMode: mode == "cluster"}
		client := goredis.NewUniversalClient(&options)
		require.NoError(t, client.FunctionLoadReplace(t.Context(), limiterLibrary(t)).Err())
		libraries, err := client.FunctionList(t.Context(), goredis.FunctionListQuery{WithCode: true}).Result()
		require.NoError(t, err)
		assert.Equal(t, limiterLibrary(t), libraries[0].Code)
		reply, err := client.FCall(t.Context(), "sliding_log", []string{"go"}, 3, 3600).Int64Slice()
		require.NoError(t, err)
		assert.Equal(t, []int64{1, 2}, reply)
		require.NoError(t, client.Close())
	}
}

// loadVersion loads a library whose function gives the version, and returns the reply.
func loadVersion(client *resptest.Client, version int) string {
	const source = "#!lua name=versioned\nredis.register_function('version', function() return %d end)"
	return client.Call("FUNCTION", "LOAD", "REPLACE", fmt.Sprintf(source, version)).Text
}

// expectVersion calls it on keys of every node.
func expectVersion(t *testing.T, client *resptest.Client, version int) {
	t.Helper()
	require.Equal(t, map[string]int{strconv.Itoa(version): 30}, client.Repeat(30, "FCALL version 1 k%d"))
}

func TestAClusterKeepsItsLibraries(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for version := range 9 {
		require.Equal(t, "versioned", loadVersion(c.nodes[version%3].dial(), version))
		expectVersion(t, c.nodes[(version+1)%3].dial(), version)
	}

	frozen, leader := c.pick(false), c.pick(true)
	waiting := frozen.dial()
	frozen.signal(syscall.SIGSTOP)
	require.Equal(t, "versioned", loadVersion(leader.dial(), 10))
	waiting.Send(resptest.Encode("FCALL", "version", "0") + resptest.Encode("FCALL", "version", "1", "k"))
	frozen.signal(syscall.SIGCONT)
	for range 2 {
		assert.Regexp(t, `^(10|CLUSTERDOWN .*|TRYAGAIN .*)$`, waiting.Receive().String(), "a node that missed the edit")
	}

	c.addNode().start(c.nodes[0].name)
	c.settle(c.nodes...)
	expectVersion(t, c.nodes[3].dial(), 10)
	for _, n := range c.nodes {
		n.kill()
	}
	c.startAll()
	expectVersion(t, c.nodes[0].dial(), 10)
	require.Equal(t, "OK", c.nodes[1].dial().Do("FUNCTION DELETE versioned"))
	assert.Equal(t, "ERR Function not found", c.nodes[2].dial().Do("FCALL version 1 k"))
}

func TestOneOfSeveralLoadsAtOnceWins(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	var clients []*resptest.Client
	for _, n := range c.nodes {
		clients = append(clients, n.dial())
	}
	for i, client := range clients {
		client.Send(resptest.Encode("FUNCTION", "LOAD", fmt.Sprint("#!lua name=a", i, oneFunction)))
	}
	refusals := 0
	for _, client := range clients {
		refusals += strings.Count(client.Receive().Text, "ERR Function f already exists")
	}
	assert.Equal(t, 2, refusals)
	assert.Equal(t, "ERR Library not found", clients[0].Do("FUNCTION DELETE other"))

	sha := clients[0].Call("SCRIPT", "LOAD", "return redis.call('set', KEYS[1], 1)").Text
	for reply := range clients[0].Repeat(30, "EVALSHA_RO "+sha+" 1 k%d") {
		assert.Contains(t, reply, "ERR", "a script is read-only at any key's owner")
	}
}

func TestOnlyAReloadResetsVariables(t *testing.T) {
	t.Parallel()
	const source = "#!lua name=a\nlocal n = 0 redis.register_function('inc', function() n = n + 1 return n end)"
	c := startCluster(t)
	single := resptest.Dial(t, "127.0.0.1:"+startServer(t))
	for editor, caller := range map[*resptest.Client]*resptest.Client{single: single, c.nodes[0].dial(): c.nodes[1].dial()} {
		editor.Call("FUNCTION", "LOAD", source)
		dump := editor.Call("FUNCTION", "DUMP").Text
		require.Equal(t, "1", caller.Do("FCALL inc 0"))
		for _, edit := range [][]string{{"LOAD", "REPLACE", source}, {"RESTORE", dump, "FLUSH"}, {"RESTORE", dump, "REPLACE"}} {
			editor.Call(append([]string{"FUNCTION"}, edit...)...)
			assert.Equal(t, "1", caller.Do("FCALL inc 0"), edit)
		}
		editor.Call("FUNCTION", "LOAD", source)
		editor.Call("FUNCTION", "RESTORE", dump)
		loadVersion(editor, 1)
		assert.Equal(t, "2", caller.Do("FCALL inc 0"))
	}
}
