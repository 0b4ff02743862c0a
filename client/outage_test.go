package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
)

// enoughToTrip is more failures than the breaker lets pass.
const enoughToTrip = 10

var ten = client.TokenBucket(10, 1, decade/10)

func TestEachFallbackAfterAKill(t *testing.T) {
	t.Parallel()
	s, ok := start(t), noError(t)
	open, closed, local := connect(t, s.addr, client.FailOpen()), connect(t, s.addr, client.FailClosed()), connect(t, s.addr, client.FailLocal(0.3))
	assert.False(t, ok(open.Allow(t.Context(), ten.For("k"))).Fallback)
	s.kill()

	for i := range enoughToTrip {
		assert.Equal(t, client.Decision{Allowed: true, Fallback: true}, ok(open.Allow(t.Context(), ten.For("k"))))
		assert.Equal(t, client.Decision{Fallback: true, Wait: time.Second}, ok(closed.Allow(t.Context(), ten.For("k"))))
		d := ok(local.Allow(t.Context(), ten.For("k")))
		assert.True(t, d.Fallback)
		assert.Equal(t, i < 3, d.Allowed)
	}
	assert.True(t, ok(closed.Force(t.Context(), ten.For("k"))).Allowed)
	assert.True(t, ok(closed.Allow(t.Context(), ten.For("k").Cost(0))).Allowed)
	assert.ErrorIs(t, open.Reset(t.Context(), ten.For("k")), client.ErrUnavailable)
	_, err := open.Release(t.Context(), "k", "holder")
	assert.ErrorIs(t, err, client.ErrUnavailable)
}

func TestTheLocalShare(t *testing.T) {
	t.Parallel()
	c, ok := stranded(t, client.FailLocal(0.25)), noError(t)
	bucket := client.TokenBucket(20, 4, time.Second).For("bucket").At(noon)
	assert.Equal(t, client.Decision{Allowed: true, Fallback: true, Limit: 5, Remaining: 3, Reset: 2 * time.Second, Layer: 1},
		ok(c.Allow(t.Context(), bucket.Cost(2))))
	assert.Equal(t, time.Second, ok(c.Allow(t.Context(), bucket.Cost(20))).Wait, "the server could allow it")
	assert.Equal(t, client.Never, ok(c.Allow(t.Context(), bucket.Cost(21))).Wait)

	for limit, share := range map[int64]int64{0: 0, 1: 1, 100: 25} {
		assert.Equal(t, share, ok(c.Peek(t.Context(), client.SlidingLog(limit, time.Hour).For("log"))).Limit)
	}
}

func TestAClientThatStartsDuringAnOutageFindsTheServer(t *testing.T) {
	t.Parallel()
	p := startProxy(t, "")
	c := connect(t, p.addr(), client.FailOpen())
	assert.True(t, noError(t)(c.Allow(t.Context(), ten.For("k"))).Fallback)
	p.forwardTo(serverAddr)
	awaitServer(t, c)
}

func TestASpendIsNotResent(t *testing.T) {
	t.Parallel()
	p, ok := startProxy(t, start(t).addr), noError(t)
	c := connect(t, p.addr(), client.FailClosed())
	p.dropNextReply()
	assert.True(t, ok(c.Allow(t.Context(), ten.For("k"))).Fallback)
	assert.EqualValues(t, 1, p.commands.Load())
	assert.EqualValues(t, 9, ok(c.Peek(t.Context(), ten.For("k"))).Remaining)
}

// By default, go-redis would resend after most of these.
func TestRepliesThatAreAnOutageForOneCall(t *testing.T) {
	t.Parallel()
	p, ok := startProxy(t, start(t).addr), noError(t)
	c := connect(t, p.addr(), client.FailOpen())
	for _, reply := range []string{"CLUSTERDOWN The cluster is down", "TRYAGAIN later", "IOERR lost touch", "LOADING files", "OOM command not allowed"} {
		p.commands.Store(0)
		for range enoughToTrip {
			p.refuseNext(reply)
			assert.True(t, ok(c.Allow(t.Context(), ten.For("k"))).Fallback, reply)
		}
		assert.EqualValues(t, enoughToTrip, p.commands.Load(), reply)
	}
}

func TestTheCallersMistakesAreNoOutage(t *testing.T) {
	t.Parallel()
	c, ok := connect(t, start(t).addr, client.FailOpen()), noError(t)
	ok(c.Allow(t.Context(), ten.For("k")))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for range enoughToTrip {
		d, err := c.Allow(t.Context(), client.SlidingLog(1, time.Hour).For("k"))
		require.ErrorContains(t, err, "WRONGTYPE")
		assert.False(t, d.Allowed)
		_, err = c.Allow(cancelled, ten.For("k"))
		require.ErrorIs(t, err, context.Canceled)
	}
	assert.EqualValues(t, 9, ok(c.Peek(t.Context(), ten.For("k"))).Remaining)
}
