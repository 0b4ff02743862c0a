package script

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/testing/property"
)

func TestValuesBecomeReplies(t *testing.T) {
	e := newEngine()
	for _, c := range []struct{ value, resp2, resp3 string }{
		{"nil", "$-1", "_"},
		{"false", "$-1", "_"},
		{"type", "$-1", "_"},
		{"true, 2", ":1", ":1"},
		{"-3.9", ":-3", ":-3"},
		{"2^63", ":-9223372036854775808", ":-9223372036854775808"},
		{"KEYS[2] .. ARGV[1] .. #KEYS", "$4 k2a2", "$4 k2a2"},
		{"{1, {false}, nil, 4, x = 5}", "*2 :1 *1 $-1", "*2 :1 *1 _"},
		{"{1, ok = 'FINE'}", "+FINE", "+FINE"},
		{"{{ok = 'FINE', err = 'BAD'}}", "*1 -BAD", "*1 -BAD"},
		{"{err = 1}", "*0", "*0"},
		{"{double = 1.5}", "$3 1.5", ",1.5"},
		{"{big_number = '12'}", "$2 12", "(12"},
		{"{big_number = 12}", "*0", "*0"},
		{"{verbatim_string = {format = 'mkdown', string = 'a'}}", "$1 a", "=5 mkd:a"},
		{"{verbatim_string = {string = 'a'}}", "*0", "*0"},
		{"{map = {a = 1}}", "*2 $1 a :1", "%1 $1 a :1"},
		{"{set = {a = 1}}", "*1 $1 a", "~1 $1 a"},
	} {
		s, err := e.Compile([]byte("return " + c.value))
		require.NoError(t, err)
		for isRESP3, want := range map[bool]string{false: c.resp2, true: c.resp3} {
			out := resp.Writer{RESP3: isRESP3}
			require.NoError(t, e.Run(&Job{Script: s, Server: new(host), Keys: [][]byte{[]byte("k1"), []byte("k2")}, Args: [][]byte{[]byte("a")}}, &out))
			assert.Equal(t, wire(want), string(out.Bytes()), c.value)
		}
	}
}

func TestRepliesBecomeValues(t *testing.T) {
	for reply, holds := range map[string]string{
		":-7":            "r == -7",
		"$1 7":           "r == '7'",
		"$-1":            "r == false",
		"*-1":            "r == false",
		"+OK":            "r.ok == 'OK' and r.err == nil",
		"-BAD":           "r.err == 'BAD' and r.ok == nil",
		"*3 $-1 *0 :255": "#r == 3 and r[1] == false and #r[2] == 0 and r[3] == 255",

		"*40000" + strings.Repeat(" :1", 40_000): "#r == 40000",
	} {
		assert.Equal(t, wire(":1"), evalOn(t, &host{reply: wire(reply)}, "local r = redis.pcall('x') return "+holds), holds)
	}
}

func drawReply(t *rapid.T, out *resp.Writer, depth int) {
	switch rapid.IntRange(0, min(5, 4+depth)).Draw(t, "type") {
	case 0:
		out.Int(rapid.Int64Range(-1<<53, 1<<53).Draw(t, "integer"))
	case 1:
		out.Bulk(rapid.SliceOf(rapid.SampledFrom([]byte("a$\r\n\x00\xff"))).Draw(t, "bytes"))
	case 2:
		out.Null()
	case 3:
		out.OK()
	case 4:
		out.Error("ERR no good")
	default:
		n := rapid.IntRange(0, 12).Draw(t, "length")
		out.Array(n)
		for range n {
			drawReply(t, out, depth-1)
		}
	}
}

func TestAReplyPassesThroughAScriptUnchanged(t *testing.T) {
	e := newEngine()
	property.Check(t, func(rt *rapid.T) {
		var out resp.Writer
		drawReply(rt, &out, 3)
		got, err := runOn(t, e, &host{reply: string(out.Bytes())}, "return redis.pcall('x')")
		require.NoError(rt, err)
		require.Equal(rt, string(out.Bytes()), got)
	})
}

func TestWhatTheHostIsAsked(t *testing.T) {
	h := &host{reply: wire("+OK")}
	evalOn(t, h, "redis.call('set', '', 2^53 - 1, 0.1 + 0.2, -1 / math.huge)")
	assert.Equal(t, []string{"set", "", "9007199254740991", "0.30000000000000004", "0"}, h.lastLine)
	assert.True(t, h.mayWrite)

	evalOn(t, h, "#!lua flags=allow-oom,no-writes\nredis.call('get')")
	assert.False(t, h.mayWrite)
}

func TestErrorsBecomeReplies(t *testing.T) {
	for _, c := range []struct {
		source, text string
		line         int // 0 if the error is returned, not raised
	}{
		{"error('boom')", "ERR user_script:1: boom", 1},
		{"#!lua\n\nerror('boom', 0)", "ERR boom", 3},
		{"error({err = 'MINE too many'})", "MINE too many", 1},
		{"error({})", "ERR unknown error", 1},
		{"\nredis.call('x') return 1", "WRONGTYPE no", 2},
		{"redis.call()", "ERR Please specify at least one argument for this redis lib call", 1},
		{"redis.call('get', {})", "ERR Lua redis lib command arguments must be strings or integers", 1},
		{"local s = ('x'):rep(2^22) redis.call('x', s, s)", "ERR a command is at most 8 MiB", 1},
		{"redis.setresp(3)", "ERR scripts see only RESP2 replies in rlserver", 1},
		{"redis.log(4, 'x')", "ERR Invalid log level.", 1},
		{"return {err = select(2, pcall(redis.call, 'x'))}", "WRONGTYPE no", 0},
		{"return redis.error_reply('alone')", "ERR alone", 0},
		{"return redis.error_reply('-MINE too many')", "MINE too many", 0},
		{`return {err = 'A b\r\n+OK'}`, "A b  +OK", 0},
	} {
		want := "-" + c.text
		if c.line > 0 {
			want += fmt.Sprintf(" script: %s, on @user_script:%d.", digestOf([]byte(c.source)), c.line)
		}
		assert.Equal(t, want+"\r\n", evalOn(t, &host{reply: "-WRONGTYPE no\r\n"}, c.source))
	}
}

func TestTheLogIsBoundedForEachRun(t *testing.T) {
	var log strings.Builder
	e := NewEngine(time.Hour, slog.New(slog.NewTextHandler(&log, nil)))
	for range 2 {
		_, err := runOn(t, e, new(host), "for i = 1, 150 do redis.log(redis.LOG_WARNING, ('#'):rep(600), ('#'):rep(600)) end")
		require.NoError(t, err)
	}
	assert.Equal(t, 2*maxLogLines, strings.Count(log.String(), "level=WARN"))
	assert.InDelta(t, maxLogLineSize, strings.Count(log.String(), "#")/(2*maxLogLines), 2)
}
