package command

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/top"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/internal/testing/property"
)

func TestASessionThatMustNotWaitStopsBeforeWhatWould(t *testing.T) {
	for _, slow := range []string{
		"EVAL return(1) 0", "AUTH default x", "KEYS *", "SINTER a b", "WATCH k", "SAVE", "FLUSHALL", "SUBSCRIBE news", "INFO",
		"RL.LEAKY paced 9 1 MAXWAIT 1m BLOCK", "RL.TOKEN claimed 1 1", "RL.ALL other LOG 1 1 AND claimed LOG 1 1", "INCR claimed",
	} {
		service, conn := newTestService(t), new(recorder)
		script := txn.NewView(service.Engine.Store, service.Engine.Now)
		script.Declare(0, []byte("claimed"))
		script.Claim()

		quick := encode("RL.FIXED k 5 1", "INCR n", "PING")
		used, isQuick, err := service.Open(conn).Handle(append(quick, encode(slow, "RL.FIXED k 5 1")...), false)
		require.NoError(t, err, slow)
		assert.Equal(t, len(quick), used, slow)
		assert.False(t, isQuick, slow)
		assert.Equal(t, "*5\r\n:1\r\n:5\r\n:4\r\n:0\r\n:1000\r\n:1\r\n+PONG\r\n", conn.take(), slow)
		assert.EqualValues(t, 3, service.Engine.Total().Commands, slow)
		script.Close()
	}
}

func TestOnlyASmallCollectionIsReadInASessionThatMustNotWait(t *testing.T) {
	service, conn := newTestService(t), new(recorder)
	s := service.Open(conn)
	_, _, _ = s.Handle(encode("HSET small f 1", "HSET large f "+strings.Repeat("x", shortRunBytes)), true)
	conn.take()

	quick, manyKeys := encode("HGETALL small", "TTL large"), "EXISTS"+strings.Repeat(" small", shortRunWords)
	for _, slow := range []string{"HGETALL large", manyKeys} {
		used, isQuick, err := s.Handle(append(quick, encode(slow)...), false)
		require.NoError(t, err)
		assert.Equal(t, len(quick), used)
		assert.False(t, isQuick)
		assert.Equal(t, "*2\r\n$1\r\nf\r\n$1\r\n1\r\n:-1\r\n", conn.take())
	}
}

func TestOnlyAShortTransactionRunsInASessionThatMustNotWait(t *testing.T) {
	const script = "return(redis.call('RL.TOKEN',KEYS[1],1,1,'DURABLE'))"
	multi := func(lines ...string) []string {
		return slices.Concat([]string{"MULTI", "INCR n"}, lines, []string{"EXEC"})
	}
	for _, c := range []struct {
		lines   []string
		isShort bool
	}{
		{multi("EXPIRE n 60", "ZADD z 1 a", "RL.TOKEN k 1 1"), true},
		{multi("INCR claimed"), false},
		{multi("KEYS *"), false},
		{multi("RL.TOKEN k 1 1 DURABLE"), false},
		{multi("RL.CHECK k api"), false},
		{multi("GET large"), false},
		{multi(slices.Repeat([]string{"PING"}, shortRunWords)...), false},
		{[]string{"INCR n", "EVAL " + script + " 1 k"}, false},
	} {
		service, conn := newTestService(t), new(recorder)
		service.Engine.AwaitSafe = func(context.Context, []changelog.Commit) {}
		s, holder := service.Open(conn), txn.NewView(service.Engine.Store, service.Engine.Now)
		_, _, _ = s.Handle(encode("SET large "+strings.Repeat("x", 900_000), "SCRIPT LOAD "+script), true)
		holder.Declare(0, []byte("claimed"))
		holder.Claim()
		in, last := encode(c.lines...), encode(c.lines[len(c.lines)-1])

		used, isQuick, err := s.Handle(in, false)
		require.NoError(t, err)
		holder.Close()
		assert.Equal(t, c.isShort, isQuick, c.lines)
		if !c.isShort {
			assert.Equal(t, len(in)-len(last), used, c.lines)
			_, _, _ = s.Handle(last, true)
		}
		assert.NotContains(t, conn.take(), "\n-", c.lines)
		_, _, _ = s.Handle(encode("GET n"), false)
		assert.Equal(t, "$1\r\n1\r\n", conn.take(), "it has run once: %s", c.lines)
	}
}

func TestAnAbandonedShortRunCountsForNothing(t *testing.T) {
	service := newTestService(t)
	_, _, err := service.Open(new(recorder)).Handle(encode("MULTI", "RL.TOKEN a 9 1", "RL.TOKEN b 9 1 ID 1", "EXEC"), true)
	require.NoError(t, err)
	heaviest := top.Heaviest(service.Engine.Heaviest(engine.Allowed), 9)
	require.Len(t, heaviest, 2)
	assert.Equal(t, []int64{1, 1}, []int64{heaviest[0].Count, heaviest[1].Count})
}

func TestASessionThatMustNotWaitStopsOnceItHasRunForLong(t *testing.T) {
	service, conn := newTestService(t), new(recorder)
	service.table.byName.add(&command{name: "slow", arity: 1, flags: flagQuick, run: func(s *Session, _ [][]byte) error {
		service.now += 400
		return s.okUnless(nil)
	}})
	in, s := []byte(strings.Repeat("SLOW\r\n", 10)), service.Open(conn)
	used, isQuick, err := s.Handle(in, false)
	require.NoError(t, err)
	assert.False(t, isQuick)
	assert.Equal(t, strings.Repeat("+OK\r\n", 3), conn.take())
	_, _, err = s.Handle(in[used:], true)
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat("+OK\r\n", 7), conn.take())
}

func TestALargeInputIsNotKeptAliveByThoseWhoComeAfter(t *testing.T) {
	service := newTestService(t)
	large := append(make([]byte, 0, 1<<20), encode("RL.TOKEN a 1 1", "RL.TOKEN b 1 1", "RL.ALL c LOG 1 1 AND d LOG 1 1", "EXISTS a b c d e f")...)
	isAlive, s := weak.Make(&large[0]), service.Open(new(recorder))
	_, _, err := s.Handle(large, true)
	require.NoError(t, err)
	for range 3 { // often enough to keep what is pooled, and too briefly to overwrite it
		_, _, err = s.Handle(encode("RL.TOKEN a 1 1 PEEK"), true)
		require.NoError(t, err)
		runtime.GC()
	}
	assert.True(t, isAlive.Value() == nil) //nolint:testifylint // which would print it
	runtime.KeepAlive(s)
}

func TestAPanicClosesOnlyItsConnection(t *testing.T) {
	service, conn := newTestService(t), new(recorder)
	service.table.byName.add(&command{name: "bug", arity: 2, flags: flagView | flagQuick, keys: firstArgument, run: func(*Session, [][]byte) error {
		panic("with the key locked")
	}})
	for i, mayWait := range []bool{false, true} {
		s := service.Open(conn)
		_, _, err := s.Handle([]byte("BUG k\r\n"), mayWait)
		require.ErrorIs(t, err, errBug)
		s.Close(err)
		assert.Empty(t, conn.take())

		_, _, err = service.Open(conn).Handle(encode("RL.LOG k 2 1"), false)
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprintf("*5\r\n:1\r\n:2\r\n:%d\r\n:0\r\n:1000\r\n", 1-i), conn.take())
	}
}

func drawLine(t *rapid.T) string {
	pick := func(label, choices string) string {
		return rapid.SampledFrom(strings.Split(choices, "|")).Draw(t, label)
	}
	key := pick("key", `a|b|c|dd|"quoted key"|`+strings.Repeat("k", 16)+"|"+strings.Repeat("k", 130))
	rule := pick("limit", "3|30|03|1e1|0|300000|x") + " " + pick("rate", "1|10|1.0|0.5|1/m|1000000000|1000000001|day")
	cost, option := pick("cost", "||| 1| 2| 20| 0| 0.5| 200000"), pick("option", "|||||| PEEK| FORCE| UPTO| FROMFIRST| REFUND 1| AT 5000| NOPE")
	switch kind := pick("kind", "one|one|one|one|one|all|check|other"); kind {
	case "one":
		return pick("name", "RL.TOKEN|RL.TOKEN|rl.token|RL.LEAKY|RL.SWC|RL.FIXED|RL.LOG") + " " + key + " " + rule + cost + option
	case "all":
		return "RL.ALL " + key + " TOKEN " + rule + cost + " AND e " + pick("algorithm", "SWC|FIXED|LOG") + " 5 1" + option
	case "check":
		return "RL.CHECK " + key + " " + pick("policy", "api|login|nope") + cost + option
	}
	return strings.ReplaceAll(pick("other", "PING|INCR k|DEL k|RL.INFO k|SELECT 1|SELECT 0|MULTI|EXEC|NOPE|RL.TOKEN k|CL.THROTTLE k 3 1 1|RL.ACQUIRE k 1 1 h"), " k", " "+key)
}

// One session gets a pipeline in random pieces, as from a loop and then a goroutine. Its twin
// gets each command alone, and may not batch.
func TestAPipelineIsAnsweredAsItsCommandsAreOneByOne(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		quick, general, quickConn, generalConn := newTestService(t), newTestService(t), new(recorder), new(recorder)
		general.slowlog.threshold = 0
		s, twin := quick.Open(quickConn), general.Open(generalConn)
		for range 4 {
			step := algorithms.Micros(rapid.IntRange(0, 1_500_000).Draw(t, "step"))
			quick.now, general.now = quick.now+step, general.now+step
			var in []byte
			for _, line := range rapid.SliceOfN(rapid.Custom(drawLine), 1, 100).Draw(t, "lines") {
				_, _, err := twin.Handle([]byte(line+"\r\n"), true)
				require.NoError(t, err)
				if strings.Contains(line, `"`) {
					in = append(in, line+"\r\n"...)
				} else {
					in = append(in, encode(line)...)
				}
			}
			for done, arrived := 0, 0; done < len(in); {
				arrived = min(len(in), arrived+rapid.IntRange(1, 6000).Draw(t, "piece"))
				for _, mayWait := range []bool{false, true} {
					used, _, err := s.Handle(in[done:arrived], mayWait)
					require.NoError(t, err)
					done += used
				}
			}
			require.Equal(t, generalConn.take(), quickConn.take())
		}
		require.Equal(t, general.Engine.Total(), quick.Engine.Total())
	})
}
