package script

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/rlserver/rlserver/internal/resp"
)

// What one run may log. The rest is dropped.
const (
	maxLogLines    = 100
	maxLogLineSize = 1 << 10
)

var redisLibrary = library{
	"call": func(c call) int {
		reply, failed := c.command()
		if failed {
			c.m.throw(reply)
		}
		return c.returns(reply)
	},
	"pcall": func(c call) int {
		reply, _ := c.command()
		return c.returns(reply)
	},
	"error_reply":  replyMaker("err", withErrorCode),
	"status_reply": replyMaker("ok", func(text string) string { return text }),
	"sha1hex":      sha1Hex,
	"log":          redisLog,
	"setresp": func(c call) int {
		if c.int(1) != 2 {
			c.m.throw(c.tagged("err", "ERR scripts see only RESP2 replies in rlserver"))
		}
		return 0
	},
	// There is no replication stream for these to shape.
	"replicate_commands": func(c call) int { return c.returns(lua.LTrue) },
	"set_repl":           func(call) int { return 0 },
}

// tagged returns a table such as {ok = text}.
func (c call) tagged(tag, text string) *lua.LTable {
	t := c.CreateTable(0, 1)
	t.RawSetString(tag, lua.LString(text))
	return t
}

// command runs the arguments as a command.
func (c call) command() (reply lua.LValue, failed bool) {
	m := c.m
	if c.GetTop() == 0 {
		return c.tagged("err", "ERR Please specify at least one argument for this redis lib call"), true
	}
	m.line, m.lineText = m.line[:0], m.lineText[:0]
	for i := 1; i <= c.GetTop(); i++ {
		start := len(m.lineText)
		switch v := c.Get(i).(type) {
		case lua.LString:
			m.lineText = append(m.lineText, v...)
		case lua.LNumber:
			m.lineText = appendArgument(m.lineText, float64(v))
		default:
			return c.tagged("err", "ERR Lua redis lib command arguments must be strings or integers"), true
		}
		m.line = append(m.line, m.lineText[start:len(m.lineText):len(m.lineText)])
		if len(m.lineText) > resp.MaxCommandSize {
			return c.tagged("err", "ERR a command is at most 8 MiB"), true
		}
	}

	encoded, wrote, stop := m.host.Call(m.line, m.script.mayWrite, m.pollFunc)
	stop = cmp.Or(stop, m.stopped)
	if stop != nil {
		m.stop(stop)
	}
	if wrote {
		m.writes, m.written = m.writes+1, m.written+len(m.lineText)
		if m.writes > maxWrites || m.written > maxWritten {
			m.stop(stopError(errWrites))
		}
	}
	m.spend(checkInterval / 4) // a command can take far longer than an instruction
	reply, _ = c.readReply(encoded)
	return reply, encoded[0] == '-'
}

// appendArgument keeps all of a number's digits, where tostring keeps 14.
func appendArgument(dst []byte, n float64) []byte {
	switch {
	case n == 0:
		return append(dst, '0')
	case math.IsNaN(n):
		return append(dst, formatNotFinite(n)...)
	}
	return resp.AppendFloat(dst, n)
}

func replyMaker(tag string, edit func(string) string) function {
	return func(c call) int {
		text, ok := c.Get(1).(lua.LString)
		if !ok || c.GetTop() != 1 {
			return c.returns(c.tagged("err", "ERR wrong number or type of arguments"))
		}
		return c.returns(c.tagged(tag, edit(string(text))))
	}
}

// withErrorCode takes the first of several words for the code, as Redis does.
func withErrorCode(text string) string {
	text = strings.Trim(strings.TrimPrefix(text, "-"), "\r\n")
	if !strings.Contains(text, " ") {
		return "ERR " + text
	}
	return text
}

func sha1Hex(c call) int {
	if c.GetTop() != 1 {
		c.m.throw(c.tagged("err", "ERR wrong number of arguments"))
	}
	text, _ := toString(c.Get(1))
	c.m.spend(len(text) / bytesPerStep)
	sum := digestOf([]byte(text))
	return c.returnString(string(sum[:]))
}

func redisLog(c call) int {
	levels := [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}
	level, isNumber := c.toNumber(c.Get(1))
	switch {
	case c.GetTop() < 2:
		c.m.throw(c.tagged("err", "ERR redis.log() requires two arguments or more."))
	case !isNumber:
		c.m.throw(c.tagged("err", "ERR First argument must be a number (log level)."))
	case !(level >= 0 && level < float64(len(levels))):
		c.m.throw(c.tagged("err", "ERR Invalid log level."))
	}
	c.m.logs++
	if c.m.logs > maxLogLines {
		return 0
	}
	var line string
	for i := 2; i <= c.GetTop() && len(line) < maxLogLineSize; i++ {
		if text, ok := toString(c.Get(i)); ok {
			line += " " + text[:min(len(text), maxLogLineSize-len(line))]
		}
	}
	c.m.engine.logger.Log(context.Background(), levels[int(level)], "a script logged", "script", string(c.m.script.SHA()), "text", strings.TrimSpace(line))
	return 0
}
