package script

import (
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"

	"github.com/rlserver/rlserver/internal/resp"
)

// untouchedArrayIndex is lua.MaxArrayIndex after all that comes before a first run.
var untouchedArrayIndex int

func TestMain(m *testing.M) {
	if _, err := newEngine().Load([]byte("return {1}")); err != nil {
		panic(err)
	}
	untouchedArrayIndex = lua.MaxArrayIndex
	m.Run()
}

func TestOnlyRunningAScriptChangesGopherLuasGlobal(t *testing.T) {
	const gopherLuasDefault = 1 << 26
	assert.Equal(t, gopherLuasDefault, untouchedArrayIndex)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Equal(t, ":7\r\n", eval(t, "local t = {} t[6000000] = 7 return t[6000000]"))
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20))
}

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

func (*host) TimeSpent() time.Duration { return 0 }

// runOn returns a script's reply in RESP2, or why it was stopped.
func runOn(t *testing.T, e *Engine, h Host, source string) (string, error) {
	t.Helper()
	s, err := e.Compile([]byte(source))
	require.NoError(t, err, source)
	var out resp.Writer
	err = e.Run(s, h, nil, nil, &out)
	return string(out.Bytes()), err
}

func evalOn(t *testing.T, h Host, source string) string {
	t.Helper()
	reply, err := runOn(t, newEngine(), h, source)
	require.NoError(t, err, source)
	return reply
}

func eval(t *testing.T, source string) string {
	t.Helper()
	return evalOn(t, new(host), source)
}

// wire turns "*1 :5" into RESP.
func wire(lines string) string { return strings.ReplaceAll(lines, " ", "\r\n") + "\r\n" }
