package keycopy

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (r *route) await(line, want string) {
	require.Eventually(r.t, func() bool { return r.to.Do(line) == want }, time.Minute, 10*time.Millisecond)
}

func TestADeletedKeyStaysDeleted(t *testing.T) {
	for _, changes := range [][]string{{"SREM slots job1"}, {"FLUSHALL"}, {"SADD slots job2", "DEL slots"}} {
		r := newRoute(t)
		r.from.Do("SADD slots job1")
		for _, change := range changes {
			r.copy()
			r.to.Do(change)
		}
		for range 2 {
			assert.Equal(t, Sample{1, []string{"slots"}}, r.copy().Deleted, changes)
			assert.Equal(t, "0", r.to.Do("DBSIZE"))
		}
		r.Replaces = true
		r.copy()
		assert.Equal(t, "job1", r.to.Do("SMEMBERS slots"))
	}
}

func TestAKeyThatIsDeletedAtTheLastMomentStaysDeleted(t *testing.T) {
	for _, before := range []string{"watch", "multi"} {
		r := newRoute(t)
		r.from.Do("MSET k 1 other 1")
		r.copy()
		r.from.Do("MSET k 2 other 2")
		r.interlope(before, "DEL k")
		assert.Equal(t, Sample{1, []string{"k"}}, r.copy().Deleted)
		assert.Equal(t, "0 2", r.to.Do("EXISTS k")+" "+r.to.Do("GET other"))
	}
}

func TestExpiringIsNoChange(t *testing.T) {
	r := newRoute(t)
	for _, line := range []string{
		"SET string 1 PX 500", "HSETEX part PX 500 FIELDS 2 a 1 b 1", "HSETEX part EX 9000 FIELDS 1 c 1",
		"HSETEX whole PX 500 FIELDS 1 a 1", "EXPIRE whole 9000",
	} {
		r.from.Do(line)
	}
	r.copy()
	r.await("EXISTS string whole", "0")
	r.await("HGETALL part", "c 1")
	for _, line := range []string{"SET string 2", "HSET part c 2", "HSET whole a 2"} {
		r.from.Do(line)
	}
	assert.Equal(t, map[string]int64{"string": 1, "hash": 2}, r.copy().Copied)

	r.from.Do("HSETEX part EX 9000 FIELDS 1 d 1")
	r.copy()
	r.to.Do("HDEL part d")
	assert.Equal(t, Sample{1, []string{"part"}}, r.copy().Kept, "a field that went before its time")
}

func TestTheHistoryIsFoundUnderAnotherName(t *testing.T) {
	r := newRoute(t)
	r.from.Do("SET k 1")
	r.copy()
	r.from.Do("SET k 2")
	renamed, err := Dial(t.Context(), Address{URL: "redis://" + strings.Replace(r.To.name, "127.0.0.1", "localhost", 1)})
	require.NoError(t, err)
	defer func() { assert.NoError(t, renamed.Close()) }()
	r.To = renamed
	assert.Equal(t, map[string]int64{"string": 1}, r.copy().Copied)

	other := startEnd(t)
	other.Do("SET k 3")
	r.From = other.Endpoint
	assert.EqualValues(t, 1, r.copy().Kept.Count, "from another source")
}

// transactionHook stands in for each pipeline that has an EXEC.
type transactionHook struct {
	interloper
	run func(send func() error) error
}

func (h transactionHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		send := func() error { return next(ctx, commands) }
		if slices.ContainsFunc(commands, func(cmd redis.Cmder) bool { return cmd.Name() == "exec" }) {
			return h.run(send)
		}
		return send()
	}
}

func TestAWriteWhoseReplyIsLostIsStillTheCopysOwn(t *testing.T) {
	for _, arrives := range []bool{true, false} {
		r, isBroken := newRoute(t), false
		r.To.primaries[0].AddHook(transactionHook{run: func(send func() error) error {
			if !isBroken {
				return send()
			}
			if arrives {
				assert.NoError(t, send())
			}
			return io.EOF
		}})
		for range 2 { // to create, and then to refresh
			r.from.Do("INCR k")
			isBroken = true
			report, err := r.Run(t.Context())
			require.ErrorIs(t, err, io.EOF)
			assert.EqualValues(t, 1, report.Keys.Unconfirmed)
			isBroken = false
			want := r.from.Do("INCR k")
			assert.Equal(t, map[string]int64{"string": 1}, r.copy().Copied)
			assert.Equal(t, want, r.to.Do("GET k"))
		}
	}
}

func TestKeysAreRefreshedTogether(t *testing.T) {
	r, transactions := newRoute(t), 0
	r.from.Repeat(200, "INCR k%d")
	r.copy()
	r.To.primaries[0].AddHook(interloper{"exec", func() { transactions++ }})
	r.from.Repeat(200, "INCR k%d")
	assert.Equal(t, map[string]int64{"string": 200}, r.copy().Copied)
	assert.Less(t, transactions, 5)

	r.from.Repeat(200, "INCR k%d")
	r.interlope("multi", "SET k7 99")
	tally := r.copy()
	assert.Equal(t, map[string]int64{"string": 199}, tally.Copied)
	assert.Equal(t, Sample{1, []string{"k7"}}, tally.Kept)
	assert.Equal(t, "3 99", r.to.Do("MGET k6 k7"))
}

func TestADeletedLibraryStaysDeleted(t *testing.T) {
	r := newRoute(t)
	for _, name := range []string{"a", "b"} {
		r.from.Call("FUNCTION", "LOAD", "#!lua name="+name+"\nredis.register_function('"+name+"', function() return 1 end)")
	}
	r.copy()
	r.to.Do("FUNCTION DELETE a")
	r.copy()
	assert.Equal(t, Sample{1, []string{"a"}}, r.report.Libraries.Deleted)
	assert.EqualValues(t, 1, r.report.Libraries.Same)
	assert.Contains(t, r.to.Do("FCALL a 0"), "not found")

	listed, err := r.From.primaries[0].listLibraries(t.Context(), "b")
	require.NoError(t, err)
	assert.Len(t, listed, 1, "no other library's code is fetched")
}
