package keycopy

import (
	"log/slog"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func copyKeys(t *testing.T, from, to testEnd, isDryRun bool, patterns ...string) *Report {
	job := Job{From: from.Endpoint, To: to.Endpoint, Patterns: patterns, IsDryRun: isDryRun, Progress: func(int64) {}}
	report, err := job.Run(t.Context())
	require.NoError(t, err)
	return report
}

func TestEachTypeIsCopiedWholeOverWhatWasThere(t *testing.T) {
	from, to := startEnd(t), startEnd(t)
	for _, write := range []string{"RPUSH list %d", "HSET hash %d v", "ZADD zset 1 %d", "SADD set %d"} {
		from.Repeat(2*pageSize+1, write)
	}
	from.Do("SET string v EX 1000")
	to.Do("RPUSH list stale")
	to.Do("SET hash of-another-type")
	for range 2 {
		report := copyKeys(t, from, to, false, "*")
		assert.Equal(t, map[string]int64{"list": 1, "hash": 1, "zset": 1, "set": 1, "string": 1}, report.Copied)
		for _, read := range []string{"LRANGE list 0 -1", "HLEN hash", "HGET hash 0", "ZRANGE zset 0 -1 WITHSCORES", "SCARD set", "GET string", "TTL list"} {
			assert.Equal(t, from.Do(read), to.Do(read), read)
		}
		assert.Regexp(t, `^(9\d\d|1000)$`, to.Do("TTL string"))
	}
}

func TestAKeyThatMatchesSeveralPatternsIsCopiedOnce(t *testing.T) {
	from, to := startEnd(t), startEnd(t)
	from.Do("MSET ab 1 ax 1 xb 1 xx 1")
	assert.Equal(t, map[string]int64{"string": 3}, copyKeys(t, from, to, true, "a*", "*b").Copied)
	assert.Equal(t, "0", to.Do("DBSIZE"), "after a dry run")
	assert.Equal(t, map[string]int64{"string": 3}, copyKeys(t, from, to, false, "a*", "*b").Copied)
	assert.Equal(t, "3", to.Do("EXISTS ab ax xb xx"))
}

func TestAServerIsNotCopiedOntoItself(t *testing.T) {
	end := startEnd(t)
	_, err := (&Job{From: end.Endpoint, To: end.Endpoint, Patterns: []string{"*"}}).Run(t.Context())
	assert.ErrorIs(t, err, errSameKeys)
}
