package script

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/resp"
)

// newEngine returns one whose time limit no test machine is slow enough to meet.
func newEngine() *Engine { return NewEngine(time.Hour, slog.New(slog.DiscardHandler)) }

// host gives every command the same answer.
type host struct {
	reply           string
	writes          bool
	stop, interrupt error

	calls    int
	lastLine []string // each word cut to 32 bytes
	mayWrite bool
}

func (h *host) Call(line [][]byte, mayWrite bool, _ func() error) ([]byte, bool, error) {
	h.calls, h.lastLine, h.mayWrite = h.calls+1, nil, mayWrite
	for _, word := range line {
		h.lastLine = append(h.lastLine, string(word[:min(len(word), 32)]))
	}
	return []byte(h.reply), h.writes, h.stop
}

func (h *host) Interrupted() error { return h.interrupt }

// runOn returns a script's reply in RESP2, or why it was stopped.
func runOn(t *testing.T, e *Engine, h Server, source string) (string, error) {
	t.Helper()
	s, err := e.Compile([]byte(source))
	require.NoError(t, err, source)
	var out resp.Writer
	err = e.Run(&Job{Script: s, Server: h}, &out)
	return string(out.Bytes()), err
}

func evalOn(t *testing.T, h Server, source string) string {
	t.Helper()
	reply, err := runOn(t, newEngine(), h, source)
	require.NoError(t, err, source)
	return reply
}

// wire turns "*1 :5" into RESP.
func wire(lines string) string { return strings.ReplaceAll(lines, " ", "\r\n") + "\r\n" }

func TestWhatAShortRunCannotDo(t *testing.T) {
	e := NewEngine(time.Hour, slog.New(slog.NewTextHandler(io.Discard, nil)))
	for source, want := range map[string]error{
		"for i = 1, 20 do redis.call('x') end redis.log(redis.LOG_DEBUG, 'dropped')": nil,
		"for i = 1, 1e5 do end": ErrNotShort, "pcall(os.clock)": ErrNotShort, "redis.log(redis.LOG_WARNING, 'x')": ErrNotShort,
	} {
		s, err := e.Compile([]byte(source))
		require.NoError(t, err)
		assert.ErrorIs(t, e.Run(&Job{Script: s, Server: &host{reply: wire(":1")}, IsShort: true}, new(resp.Writer)), want, source)
		assert.NoError(t, e.Run(&Job{Script: s, Server: &host{reply: wire(":1")}}, new(resp.Writer)), source)
	}
}

func TestAScriptLeavesNoGarbage(t *testing.T) {
	r := newRunner(newEngine(), scriptEnvironment())
	s, err := r.engine.Compile([]byte("local t = {n = ARGV[1] + 0.5} local function f() return t.n .. KEYS[1] end return {f(), redis.call('x', t.n)[1]}"))
	require.NoError(t, err)
	var out resp.Writer
	job := &Job{Script: s, Server: fixedHost(wire("*1 $1 7")), Keys: [][]byte{[]byte("k")}, Args: [][]byte{[]byte("1")}, IsShort: true}
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		out.Reset()
		err = r.execute(job, &out)
		r.Reset()
	}))
	require.NoError(t, err)
	assert.Equal(t, wire("*2 $4 1.5k $1 7"), string(out.Bytes()))
}

type fixedHost []byte

func (h fixedHost) Call([][]byte, bool, func() error) ([]byte, bool, error) { return h, false, nil }

func (fixedHost) Interrupted() error { return nil }

func TestAFunctionThatOnlyReadsItsLibraryLeavesNoGarbage(t *testing.T) {
	e := newEngine()
	require.NoError(t, e.SetLibraries([][]byte{[]byte(`#!lua name=a
		local costs = {search = 5}
		local function cost(name) return costs[name] end
		redis.register_function('f', function(keys, args) return {keys[1], cost(args[1])} end)`)}))
	r, name := newRunner(e, functionEnvironment()), []byte("F")
	job := Job{Keys: [][]byte{[]byte("k")}, Args: [][]byte{[]byte("search")}, IsShort: true, Transaction: new(Transaction)}
	var out resp.Writer
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		out.Truncate(0)
		job.Script = e.Libraries().Function(name)
		_ = r.execute(&job, &out)
		r.Reset()
	}))
	assert.Equal(t, "*2\r\n$1\r\nk\r\n:5\r\n", string(out.Bytes()))
}

func TestServerIsAnotherNameForRedis(t *testing.T) {
	const body = "return {server == redis, server.call('x'), server.SERVER_NAME, server.VALKEY_VERSION}"
	want, h := wire("*4 :1 :7 $8 rlserver $5 7.2.0"), &host{reply: wire(":7")}
	assert.Equal(t, want, evalOn(t, h, "server.debug(server.breakpoint()) "+body))

	library, err := newEngine().CompileLibrary([]byte("#!lua name=a\nserver.register_function('f', function() " + body + " end)"))
	require.NoError(t, err)
	var out resp.Writer
	require.NoError(t, newEngine().Run(&Job{Script: library.Functions[0], Server: h, Transaction: new(Transaction)}, &out))
	assert.Equal(t, want, string(out.Bytes()))
}
