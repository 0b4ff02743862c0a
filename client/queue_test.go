package client_test

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func TestManyCallsWaitTheirTurnOnFewConnections(t *testing.T) {
	s := start(t, "--policies", writeFile(t, "p: {limits: {streams: concurrent 3 1h, tokens: {rule: log 100000 1h, unit: tokens}}}"))
	c := connectWith(t, client.Options{Addr: s.addr, OnOutage: client.FailClosed(), PoolSize: 2, Timeout: time.Minute})
	account := client.Policy("p").For("account")
	var inFlight, most atomic.Int64
	var jobs sync.WaitGroup
	for i := range 300 {
		jobs.Go(func() {
			hold, err := c.Queue(t.Context(), account.Unit("tokens", 100).Priority(i%3).Share(fmt.Sprint(i%7), 2))
			if !assert.NoError(t, err) {
				return
			}
			if n := inFlight.Add(1); n > 3 {
				most.Store(n)
			}
			time.Sleep(time.Millisecond)
			inFlight.Add(-1)
			noError(t)(hold.SettleUnits(t.Context(), map[string]float64{"tokens": 10}))
		})
	}
	jobs.Wait()
	assert.Zero(t, most.Load())
	assert.EqualValues(t, 100_000-3000, noError(t)(c.Peek(t.Context(), account.Unit("tokens", 99_999))).Remaining)

	_, err := c.Allow(t.Context(), account.Plan(strings.Repeat("x", 2<<20)))
	require.ErrorContains(t, err, "at most 4096 bytes")
	_, err = c.Queue(t.Context(), account.Unit("tokens", 100_001))
	require.ErrorIs(t, err, client.ErrExceedsLimit)
	require.NoError(t, c.Report(t.Context(), account, client.Report{Pause: time.Hour, Left: map[string]float64{"tokens": 5}}))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = c.Queue(ctx, account.Unit("tokens", 1))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	standing, err := c.Inspect(t.Context(), account)
	require.NoError(t, err)
	assert.EqualValues(t, 5, standing.Limits[1].Remaining)
}

func TestABlockedCallerHardlyReachesTheServer(t *testing.T) {
	s := start(t)
	c, charge := connect(t, s.addr, client.FailClosed()), client.SlidingLog(1, time.Hour).For("k")
	began := time.Now()
	for i := range 5000 {
		require.Equal(t, i == 0, noError(t)(c.Allow(t.Context(), charge)).Allowed)
	}
	denied, _ := strconv.Atoi(regexp.MustCompile(`decisions_denied:(\d+)`).FindStringSubmatch(resptest.Dial(t, s.addr).Do("INFO"))[1])
	assert.LessOrEqual(t, denied, 1+int(time.Since(began).Seconds()))
	require.NoError(t, c.Reset(t.Context(), charge))
	assert.True(t, noError(t)(c.Allow(t.Context(), charge)).Allowed)
}
