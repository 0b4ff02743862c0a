package keycopy

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/slot"
	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/server"
)

// These copy between two of our own servers. The interop suite copies to and from Redis, and clusters.

type testEnd struct {
	*resptest.Client
	*Endpoint
}

func startEnd(t *testing.T) testEnd {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	done := make(chan error)
	go func() {
		done <- server.New(server.Config{Logger: slog.New(slog.DiscardHandler)}).Serve(t.Context(), listener)
	}()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	client := resptest.Dial(t, listener.Addr().String())
	require.Equal(t, "PONG", client.Do("PING"))
	endpoint, err := Dial(t.Context(), Address{URL: "redis://" + listener.Addr().String()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, endpoint.Close()) })
	return testEnd{client, endpoint}
}

// route is two servers, and the job that copies all from one to the other.
type route struct {
	Job
	t        *testing.T
	from, to testEnd
}

func newRoute(t *testing.T) *route {
	from, to := startEnd(t), startEnd(t)
	job := Job{From: from.Endpoint, To: to.Endpoint, Patterns: []string{"*"}, HistoryDir: t.TempDir(), Progress: func(int64) {}}
	return &route{job, t, from, to}
}

func (r *route) copy() Tally {
	report, err := r.Run(r.t.Context())
	require.NoError(r.t, err)
	require.NoError(r.t, report.UnsavedHistory)
	require.Empty(r.t, r.to.Do("KEYS *rlserver-copy*"), "parts are left")
	return report.Keys
}

// interloper runs a command just before each pipeline that has another.
type interloper struct {
	before string
	run    func()
}

func (interloper) DialHook(next redis.DialHook) redis.DialHook { return next }

func (interloper) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (i interloper) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if slices.ContainsFunc(commands, func(cmd redis.Cmder) bool { return cmd.Name() == i.before }) {
			i.run()
		}
		return next(ctx, commands)
	}
}

func (r *route) interlope(before, line string) {
	r.To.primaries[0].AddHook(interloper{before, func() { r.to.Do(line) }})
}

func TestEachTypeIsCopiedWholeAndThenKeptUpToDate(t *testing.T) {
	r := newRoute(t)
	for round := range 2 {
		for _, write := range []string{"RPUSH list %d#", "HSETEX hash EX 5000 FIELDS 1 %d# v", "ZADD zset 0.1 %d#", "SADD set %d#"} {
			r.from.Repeat(2*pageSize+1, strings.Replace(write, "#", strconv.Itoa(round), 1))
		}
		r.from.Do("SET string " + strconv.Itoa(round) + " EX 1000")
		r.from.Do("HSET hash lasting 1")
		assert.Equal(t, map[string]int64{"list": 1, "hash": 1, "zset": 1, "set": 1, "string": 1}, r.copy().Copied)
		for _, read := range []string{
			"LRANGE list 0 -1", "HLEN hash", "HGET hash 10", "HTTL hash FIELDS 1 lasting", "ZRANGE zset 0 -1 WITHSCORES",
			"SCARD set", "GET string", "TTL list", "TTL hash", "DBSIZE",
		} {
			assert.Equal(t, r.from.Do(read), r.to.Do(read), read)
		}
		assert.Regexp(t, `^(9\d\d|100\d) (49|50)\d\d$`, r.to.Do("TTL string")+" "+r.to.Do("HTTL hash FIELDS 1 10"))
	}
}

func TestAKeyThatIsNotAsTheCopyLeftItIsKept(t *testing.T) {
	for _, change := range []string{
		"HINCRBY k f 1", "HSET k g 1", "HEXPIRE k 9001 FIELDS 1 f", "HPERSIST k FIELDS 1 f", "EXPIRE k 99999", "SET k 99",
		"EVAL redis.call('del','k')redis.call('rl.fixed','k',5,'1h') 1 k",
	} {
		r := newRoute(t)
		r.from.Do("HSETEX k EX 9000 FIELDS 1 f 5")
		r.copy()
		require.NotContains(t, r.to.Do(change), "ERR")
		r.from.Do("HSET k f 7")
		for _, r.IsDryRun = range []bool{true, false, false} {
			assert.Equal(t, Sample{1, []string{"k"}}, r.copy().Kept, change)
			assert.NotEqual(t, "7", r.to.Do("HGET k f"), change)
		}
		r.Replaces = true
		assert.Equal(t, map[string]int64{"hash": 1}, r.copy().Copied, change)
		assert.Equal(t, "f 7", r.to.Do("HGETALL k"), change)
	}
}

func TestAKeyThatTheCopyDidNotWriteIsKept(t *testing.T) {
	r := newRoute(t)
	r.from.Do("MSET alike 5 other 5")
	r.to.Do("MSET alike 5 other 99")
	tally := r.copy()
	assert.EqualValues(t, 1, tally.Same)
	assert.Equal(t, Sample{1, []string{"other"}}, tally.Kept)

	r.from.Do("MSET alike 6 new 1")
	assert.EqualValues(t, 2, r.copy().Kept.Count)
	r.from.Do("SET new 2")
	r.HistoryDir = t.TempDir()
	assert.EqualValues(t, 3, r.copy().Kept.Count, "without its history")
	assert.Equal(t, "5 99 1", r.to.Do("MGET alike other new"))
}

func TestAWriteAtTheLastMomentIsKept(t *testing.T) {
	for _, earlierCopies := range []int{0, 1} {
		r := newRoute(t)
		r.from.Do("SET k 1")
		for range earlierCopies {
			r.copy()
		}
		r.from.Do("SET k 5")
		r.interlope("multi", "SET k 99")
		assert.EqualValues(t, 1, r.copy().Kept.Count)
		assert.Equal(t, "99", r.to.Do("GET k"))
	}
}

func TestAKeyThatLosesItsFirstPagesIsNotPublished(t *testing.T) {
	for _, before := range []string{"rpush", "multi"} {
		r := newRoute(t)
		r.from.Repeat(2*pageSize+1, "RPUSH list %d")
		r.interlope(before, "FLUSHALL")
		assert.Equal(t, []Failure{{partLost, Sample{1, []string{"list"}}}}, r.copy().Failures)
		assert.Equal(t, "0", r.to.Do("DBSIZE"))
	}
}

func TestAStagedNameIsInTheSlotOfItsKey(t *testing.T) {
	long := strings.Repeat("x", 2000)
	for _, name := range []string{"", "plain", "a{tag}b", "a{", "a}", "{}{tag}", "}{", long, long + "{tag}", "{" + long + "}"} {
		assert.Equal(t, slot.Of([]byte(name)), slot.Of([]byte(stagedName(name, true))), name)
	}
}

func TestAKeyThatMatchesSeveralPatternsIsCopiedOnce(t *testing.T) {
	r := newRoute(t)
	r.from.Do("MSET ab 1 ax 1 xb 1 xx 1")
	r.Patterns, r.IsDryRun = []string{"a*", "*b"}, true
	assert.Equal(t, map[string]int64{"string": 3}, r.copy().Copied)
	assert.Equal(t, "0", r.to.Do("DBSIZE"), "after a dry run")
	r.IsDryRun = false
	assert.Equal(t, Tally{Copied: map[string]int64{"string": 3}, total: 3}, r.copy())
	assert.Equal(t, "3", r.to.Do("EXISTS ab ax xb xx"))
}

func TestAServerIsNotCopiedOntoItself(t *testing.T) {
	end := startEnd(t)
	_, err := (&Job{From: end.Endpoint, To: end.Endpoint, Patterns: []string{"*"}}).Run(t.Context())
	assert.ErrorIs(t, err, errSameKeys)
}
