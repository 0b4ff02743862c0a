package script

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"strings"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/redis/lua"
)

// What one run may log. The rest is dropped.
const (
	maxLogLines    = 100
	maxLogLineSize = 1 << 10
)

var redisConstants = map[string]lua.Value{
	"LOG_DEBUG": lua.Number(0), "LOG_VERBOSE": lua.Number(1), "LOG_NOTICE": lua.Number(2), "LOG_WARNING": lua.Number(3),
	"REPL_NONE": lua.Number(0), "REPL_AOF": lua.Number(1), "REPL_SLAVE": lua.Number(2), "REPL_REPLICA": lua.Number(2), "REPL_ALL": lua.Number(3),
	"REDIS_VERSION": lua.Constant(resp.RedisVersion), "REDIS_VERSION_NUM": lua.Number(resp.RedisVersionNumber),
	// Valkey began at the same version.
	"VALKEY_VERSION": lua.Constant(resp.RedisVersion), "VALKEY_VERSION_NUM": lua.Number(resp.RedisVersionNumber),
	"SERVER_NAME": lua.Constant("rlserver"),
}

var redisLibrary = lua.Library{
	"call": func(c lua.Call) int {
		reply, failed := c.Host.(*runner).command(c)
		if failed {
			c.Throw(reply)
		}
		return c.Return(reply)
	},
	"pcall": func(c lua.Call) int {
		reply, _ := c.Host.(*runner).command(c)
		return c.Return(reply)
	},
	"error_reply":  replyMaker(lua.ErrorField, withErrorCode),
	"status_reply": replyMaker(okField, func(text string) string { return text }),
	"sha1hex":      sha1Hex,
	"log":          method((*runner).log),
	"setresp": func(c lua.Call) int {
		if c.Int(1) != 2 {
			c.Throw(failure(c, "ERR scripts see only RESP2 replies in rlserver"))
		}
		return 0
	},
	// There is no replication stream for these to shape.
	"replicate_commands": func(c lua.Call) int { return c.Return(lua.True) },
	"set_repl":           func(lua.Call) int { return 0 },
	// Nor is there a debugger.
	"breakpoint": func(c lua.Call) int { return c.Return(lua.False) },
	"debug":      func(lua.Call) int { return 0 },
}

func failure(c lua.Call, text string) lua.Value {
	return c.NewRecord(lua.ErrorField, lua.Constant(text))
}

// command runs the arguments as a command.
func (r *runner) command(c lua.Call) (reply lua.Value, failed bool) {
	if c.Count == 0 {
		return failure(c, "ERR Please specify at least one argument for this redis lib call"), true
	}
	line, text := r.line[:0], r.lineText[:0]
	for i := 1; i <= c.Count; i++ {
		start := len(text)
		switch v := c.Argument(i); v.Kind() {
		case lua.KindString:
			text = append(text, v.Text()...)
		case lua.KindNumber:
			text = appendArgument(text, v.Number())
		default:
			r.Spend(len(text) / lua.BytesPerStep)
			return failure(c, "ERR Lua redis lib command arguments must be strings or integers"), true
		}
		line = append(line, text[start:len(text):len(text)])
		if len(text) > resp.MaxCommandSize {
			r.Spend(len(text) / lua.BytesPerStep)
			return failure(c, "ERR a command is at most 8 MiB"), true
		}
	}
	r.line, r.lineText = line, text
	r.Spend(commandSteps + 4*lua.ItemSteps*len(line) + len(text)/lua.BytesPerStep)

	encoded, wrote, stop := r.Server.Call(line, r.Script.mayWrite && !r.IsReadOnly, r.pollFunc)
	if stop != nil || r.stopped != nil {
		r.Stop(cmp.Or(stop, r.stopped))
	}
	if wrote {
		r.writes, r.written = r.writes+1, r.written+len(text)
		if r.writes > maxWrites || r.written > maxWritten {
			r.Stop(errWrites)
		}
	}
	if !r.IsShort { // where one command can take far longer than its steps
		r.PollSooner()
	}
	reply, _ = r.readReply(encoded)
	return reply, encoded[0] == '-'
}

// appendArgument keeps all of a number's digits, where tostring keeps 14.
func appendArgument(dst []byte, n float64) []byte {
	switch {
	case n == 0:
		return append(dst, '0')
	case math.IsNaN(n):
		return append(dst, lua.Number(n).String()...)
	}
	return resp.AppendFloat(dst, n)
}

func replyMaker(tag lua.Field, edit func(string) string) lua.Function {
	return func(c lua.Call) int {
		if c.Argument(1).Kind() != lua.KindString || c.Count != 1 {
			return c.Return(failure(c, "ERR wrong number or type of arguments"))
		}
		return c.Return(c.NewRecord(tag, c.NewString([]byte(edit(c.Argument(1).Text())))))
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

func sha1Hex(c lua.Call) int {
	if c.Count != 1 {
		c.Throw(failure(c, "ERR wrong number of arguments"))
	}
	text, _ := c.ToString(c.Argument(1))
	c.Spend(commandSteps + len(text)/4)
	sum := digestOf([]byte(text))
	return c.Return(c.NewString(sum[:]))
}

func (r *runner) log(c lua.Call) int {
	levels := [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}
	level, isNumber := c.ToNumber(c.Argument(1))
	switch {
	case c.Count < 2:
		c.Throw(failure(c, "ERR redis.log() requires two arguments or more."))
	case !isNumber:
		c.Throw(failure(c, "ERR First argument must be a number (log level)."))
	case !(level >= 0 && level < float64(len(levels))):
		c.Throw(failure(c, "ERR Invalid log level."))
	}
	if r.logs == maxLogLines || !r.engine.logger.Enabled(context.Background(), levels[int(level)]) {
		return 0
	}
	r.leaveShortRun()
	r.logs++
	var line string
	for i := 2; i <= c.Count && len(line) < maxLogLineSize; i++ {
		if text, ok := c.ToString(c.Argument(i)); ok {
			line += " " + text[:min(len(text), maxLogLineSize-len(line))]
		}
	}
	r.engine.logger.Log(context.Background(), levels[int(level)], "a script logged", "script", r.Script.Name, "text", strings.TrimSpace(line))
	return 0
}
