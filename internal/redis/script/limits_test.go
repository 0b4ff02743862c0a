package script

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rlserver/rlserver/internal/redis/lua"
)

func TestEachBoundAllowsItsLastValueAndStopsTheNext(t *testing.T) {
	for _, c := range []struct {
		source string
		most   int
		cause  error
	}{
		{"local t = {} for i = 2, n do t = {t} end return t", lua.MaxNesting, lua.ErrNesting},
		{"for i = 1, n do redis.call('x') end", maxWrites, errWrites},
		{"local s = string.rep('x', 2^20) for i = 1, n do redis.call(s) end", maxWritten >> 20, errWrites},
	} {
		for n, want := range map[int]error{c.most: nil, c.most + 1: c.cause} {
			_, err := runOn(t, newEngine(), &host{reply: wire(":1"), writes: true}, fmt.Sprintf("local n = %d %s", n, c.source))
			assert.ErrorIs(t, err, want, "n = %d: %s", n, c.source)
		}
	}
}

func TestReadsDoNotCountAsWrites(t *testing.T) {
	evalOn(t, &host{reply: wire(":1")}, "local s = string.rep('x', 2^20) for i = 1, 65 do redis.call(s) end")
}

func TestAReplyIsBounded(t *testing.T) {
	_, err := runOn(t, newEngine(), new(host), "local s, t = string.rep('x', 2^22), {} for i = 1, 17 do t[i] = s end return t")
	assert.ErrorIs(t, err, errReplySize)
}

// The runner is told when it began, so the test does not depend on its own speed.
func TestAScriptGetsItsStepsOnABusyMachine(t *testing.T) {
	const limit = time.Hour
	for _, c := range []struct {
		elapsed   time.Duration
		steps     time.Duration // as the time that they count for
		shared    *time.Duration
		isStopped bool
	}{
		{limit / 2, 2 * limit, nil, false},
		{2 * limit, limit / 2, nil, false},
		{limit, limit, nil, true},
		{MostOvertime * limit, 0, nil, true},
		{limit, 0, new(time.Duration), true},
		{limit / 2, 0, new(limit / 2), true},
	} {
		r := newRunner(NewEngine(limit, nil), scriptEnvironment())
		r.run = run{Job: Job{Server: new(host), SharedTime: c.shared}, started: time.Now().Add(-c.elapsed)}
		err := r.Protect(func() { r.Spend(lua.PollInterval + 1 + int(c.steps/stepTime)) })
		assert.Equal(t, c.isStopped, err != nil, "%+v", c)
	}
}

func TestTheHostStopsAScriptThroughAnyPcall(t *testing.T) {
	cause := errors.New("the host's reason")
	for _, source := range []string{"redis.pcall('x')", "pcall(pcall, redis.call, 'x')", "xpcall(function() redis.call('x') end, function() redis.call('y') end)"} {
		h := &host{stop: cause}
		_, err := runOn(t, newEngine(), h, source+" redis.call('z')")
		assert.ErrorIs(t, err, cause, source)
		assert.Equal(t, 1, h.calls, source)
	}
	_, err := runOn(t, newEngine(), &host{interrupt: cause}, "for i = 1, 1e8 do pcall(type, i) end")
	assert.ErrorIs(t, err, cause)
}

func TestBoundsOnASource(t *testing.T) {
	for _, c := range []struct {
		start, repeated, end string
		most                 int
		refusal              string
	}{
		{"", " ", "", maxSourceSize, "at most 128 KiB"},
		{"return ", "not ", "KEYS", lua.MaxNesting - 2, "too many syntax levels"}, // the statement and the operand are two more
	} {
		_, err := newEngine().Compile([]byte(c.start + strings.Repeat(c.repeated, c.most) + c.end))
		assert.NoError(t, err, c.refusal)
		_, err = newEngine().Compile([]byte(c.start + strings.Repeat(c.repeated, c.most+1) + c.end))
		assert.ErrorContains(t, err, c.refusal)
	}
}

func TestABadShebangIsRefused(t *testing.T) {
	for source, refusal := range map[string]string{
		"#!lua":              "Invalid script shebang",
		"#!js\n":             "Unexpected engine in script shebang: #!js",
		"#!lua name=x\n":     "Unknown lua shebang option: name=x",
		"#!lua flags=fast\n": "Unexpected flag in script shebang: fast",
	} {
		_, err := newEngine().Compile([]byte(source))
		assert.ErrorContains(t, err, refusal)
	}
}
