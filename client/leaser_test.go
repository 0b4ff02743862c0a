package client_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
)

// thousand refills one token in four days.
var thousand = client.TokenBucket(1000, 1000, decade)

func newLeaser(t *testing.T, c *client.Client, limit client.Limit, o client.LeaseOptions) *client.Leaser {
	l, err := c.NewLeaser(limit, o)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func tenLeasers(t *testing.T, addr string, limit client.Limit, o client.LeaseOptions) (leasers []*client.Leaser) {
	for range 10 {
		leasers = append(leasers, newLeaser(t, connect(t, addr, client.FailClosed()), limit, o))
	}
	return leasers
}

// spendTogether has two goroutines call each leaser for as long as goOn says, and counts what was allowed.
func spendTogether(t *testing.T, leasers []*client.Leaser, goOn func(client.Decision) bool) int64 {
	var allowed atomic.Int64
	var callers sync.WaitGroup
	for i := range 2 * len(leasers) {
		callers.Go(func() {
			for {
				d, err := leasers[i/2].Allow(t.Context(), "k", 1)
				if d.Allowed {
					allowed.Add(1)
				}
				if !assert.NoError(t, err) || !goOn(d) {
					return
				}
			}
		})
	}
	callers.Wait()
	return allowed.Load()
}

func untilDenied(d client.Decision) bool { return d.Allowed }

func tokensLeft(t *testing.T, c *client.Client, key string) int64 {
	d, err := c.Peek(t.Context(), thousand.For(key))
	assert.NoError(t, err)
	return d.Remaining
}

func TestTenLeasersReachTheErrorBoundAndNoMore(t *testing.T) {
	t.Parallel()
	const batch = 20
	// Each lease holds a batch less the one token that began it.
	const held = 10 * (batch - 1)
	s := start(t)
	c := connect(t, s.addr, client.FailClosed())
	startLeases := func() []*client.Leaser {
		require.NoError(t, c.Reset(t.Context(), thousand.For("k")))
		leasers := tenLeasers(t, s.addr, thousand, client.LeaseOptions{Batch: batch, TTL: time.Hour})
		for _, l := range leasers {
			require.True(t, noError(t)(l.Allow(t.Context(), "k", 1)).Allowed)
		}
		return leasers
	}

	// The most over: the bucket fills up again while every lease is held.
	leasers := startLeases()
	require.NoError(t, c.Reset(t.Context(), thousand.For("k")))
	assert.EqualValues(t, 1000+held, spendTogether(t, leasers, untilDenied))

	// The most under: nine sit on their leases while the tenth is denied.
	leasers = startLeases()
	const idle = held - (batch - 1)
	assert.EqualValues(t, 1000-10-idle, spendTogether(t, leasers[:1], untilDenied))
	for _, l := range leasers {
		require.NoError(t, l.Close())
	}
	assert.EqualValues(t, idle, tokensLeft(t, c, "k"))
}

func TestTenLeasersLoseNoTokenAndMakeNoneWhileLeasesComeAndGo(t *testing.T) {
	t.Parallel()
	s := start(t)
	leasers := tenLeasers(t, s.addr, thousand, client.LeaseOptions{Batch: 20, TTL: time.Millisecond})
	var calls atomic.Int64
	allowed := spendTogether(t, leasers, func(client.Decision) bool {
		time.Sleep(time.Millisecond)
		return calls.Add(1) < 900
	})
	for _, l := range leasers {
		require.NoError(t, l.Close())
	}
	assert.Positive(t, allowed)
	assert.Equal(t, 1000-allowed, tokensLeft(t, connect(t, s.addr, client.FailClosed()), "k"))
}

func TestTenLeasersKeepToARefillingBucket(t *testing.T) {
	t.Parallel()
	const capacity, perSecond = 200, 2000
	leasers := tenLeasers(t, start(t).addr, client.TokenBucket(capacity, perSecond, time.Second), client.LeaseOptions{Batch: 20})
	var seen atomic.Int64
	started := time.Now()
	allowed := spendTogether(t, leasers, func(d client.Decision) bool {
		if d.Allowed {
			seen.Add(1)
		}
		time.Sleep(d.Wait)
		return seen.Load() < 5*capacity
	})
	assert.LessOrEqual(t, float64(allowed), capacity+perSecond*time.Since(started).Seconds()+10*20)
}

func TestALeaserAsksOnceABatchAndLeavesADryBucketAlone(t *testing.T) {
	t.Parallel()
	p, ok := startProxy(t, start(t).addr), noError(t)
	l := newLeaser(t, connect(t, p.addr(), client.FailClosed()), thousand, client.LeaseOptions{Batch: 100, TTL: time.Hour})
	for i := range int64(3000) {
		d := ok(l.Allow(t.Context(), "k", 1))
		require.Equal(t, i < 1000, d.Allowed)
		require.Equal(t, max(0, 999-i), d.Remaining)
		require.Equal(t, d.Allowed, d.Wait == 0)
	}
	assert.EqualValues(t, 11, p.commands.Load())
}

func TestAnIdleLeaseIsRefunded(t *testing.T) {
	t.Parallel()
	c := fresh(t)
	l := newLeaser(t, c, thousand, client.LeaseOptions{Batch: 100, TTL: 20 * time.Millisecond})
	noError(t)(l.Allow(t.Context(), "k", 3))
	assert.Eventually(t, func() bool { return tokensLeft(t, c, "k") == 997 }, patience, poll)
}

func TestCallsThatNoLeaseCoversGoToTheServer(t *testing.T) {
	t.Parallel()
	c, ok := fresh(t), noError(t)
	l := newLeaser(t, c, thousand, client.LeaseOptions{Batch: 100, TTL: time.Hour, MaxKeys: 1})
	ok(l.Allow(t.Context(), "large", 101))
	ok(l.Allow(t.Context(), "leased", 1))
	ok(l.Allow(t.Context(), "one too many", 1))
	assert.EqualValues(t, 900, tokensLeft(t, c, "leased"))
	require.NoError(t, l.Close())
	ok(l.Allow(t.Context(), "closed", 1))
	for key, want := range map[string]int64{"large": 899, "leased": 999, "one too many": 999, "closed": 999} {
		assert.Equal(t, want, tokensLeft(t, c, key), key)
	}
}

func TestALeaserUsesWhatItHoldsBeforeItFallsBack(t *testing.T) {
	t.Parallel()
	s, ok := start(t), noError(t)
	l := newLeaser(t, connect(t, s.addr, client.FailClosed()), thousand, client.LeaseOptions{Batch: 5, TTL: time.Hour})
	ok(l.Allow(t.Context(), "k", 1))
	ok(l.Allow(t.Context(), "unused", 1))
	s.kill()
	for i := range 4 + enoughToTrip {
		d := ok(l.Allow(t.Context(), "k", 1))
		assert.Equal(t, i < 4, d.Allowed)
		assert.Equal(t, i >= 4, d.Fallback)
	}
	assert.ErrorIs(t, l.Close(), client.ErrUnavailable)
}

func TestALeasersMistakesAreErrors(t *testing.T) {
	t.Parallel()
	c, window := fresh(t), client.SlidingLog(10, time.Hour)
	_, err := c.NewLeaser(window, client.LeaseOptions{Batch: 1})
	assert.ErrorContains(t, err, "only a token bucket")
	for want, o := range map[string]client.LeaseOptions{"batch 0": {}, "batch 11": {Batch: 11}, "TTL": {Batch: 1, TTL: 5}} {
		_, err = c.NewLeaser(ten, o)
		assert.ErrorContains(t, err, want)
	}

	l := newLeaser(t, c, ten, client.LeaseOptions{Batch: 5})
	_, err = l.Allow(t.Context(), "k", -1)
	assert.ErrorContains(t, err, "invalid cost")
	noError(t)(c.Allow(t.Context(), window.For("k")))
	_, err = l.Allow(t.Context(), "k", 1)
	assert.ErrorContains(t, err, "WRONGTYPE")
}
