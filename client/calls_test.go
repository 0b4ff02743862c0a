package client_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
)

// onBothSides runs a test on the server, and on a local fallback with the whole share,
// which must decide alike. Its function checks a call's error and clears Fallback.
func onBothSides(t *testing.T, test func(*testing.T, *client.Client, func(client.Decision, error) client.Decision)) {
	t.Parallel()
	for name, c := range map[string]*client.Client{"server": fresh(t), "local": stranded(t, client.FailLocal(1))} {
		t.Run(name, func(t *testing.T) {
			test(t, c, func(d client.Decision, err error) client.Decision {
				t.Helper()
				require.NoError(t, err)
				assert.Equal(t, name == "local", d.Fallback)
				d.Fallback = false
				return d
			})
		})
	}
}

func TestEachAlgorithm(t *testing.T) {
	const second, minute, hour = time.Second, time.Minute, time.Hour
	onBothSides(t, func(t *testing.T, c *client.Client, ok func(client.Decision, error) client.Decision) {
		for name, test := range map[string]struct {
			limit       client.Limit
			wait, reset time.Duration
		}{
			"token":      {client.TokenBucket(10, 0.5, second), 4 * second, 12 * second},
			"leaky":      {client.LeakyBucket(10, 60, minute), 2 * second, 6 * second},
			"swc":        {client.SlidingWindow(10, minute), 60*second + time.Millisecond, 100*second + time.Millisecond},
			"log":        {client.SlidingLog(10, minute), minute, minute},
			"fixed":      {client.FixedWindow(10, minute), 50 * second, 50 * second},
			"from first": {client.FixedWindowFromFirst(10, minute), minute, minute},
			"day":        {client.CalendarWindow(10, client.Day, time.UTC), 12*hour - 10*second, 12*hour - 10*second},
			"week":       {client.CalendarWindow(10, client.Week, time.UTC), 60*hour - 10*second, 60*hour - 10*second},
		} {
			charge := test.limit.For(name).Cost(6).At(noon.Add(10 * second))
			want := client.Decision{Allowed: true, Limit: 10, Remaining: 4, Reset: test.reset, Layer: 1}
			assert.Equal(t, want, ok(c.Allow(t.Context(), charge)), name)
			want.Allowed, want.Wait = false, test.wait
			assert.Equal(t, want, ok(c.Allow(t.Context(), charge)), name)
			assert.Equal(t, client.Never, ok(c.Allow(t.Context(), charge.Cost(11))).Wait, name)
		}
	})
}

func TestACalendarWindowFollowsItsZone(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	onBothSides(t, func(t *testing.T, c *client.Client, ok func(client.Decision, error) client.Decision) {
		d := ok(c.Allow(t.Context(), client.CalendarWindow(5, client.Month, tokyo).For("k").At(noon)))
		assert.Equal(t, time.Date(2027, time.February, 1, 0, 0, 0, 0, tokyo).Sub(noon), d.Reset)
	})
}

func TestEachWayOfSpending(t *testing.T) {
	onBothSides(t, func(t *testing.T, c *client.Client, ok func(client.Decision, error) client.Decision) {
		ctx, charge := t.Context(), client.TokenBucket(10, 1, time.Second).For("k").At(noon)
		assert.EqualValues(t, 10, ok(c.Peek(ctx, charge)).Remaining)
		assert.EqualValues(t, 7, ok(c.Allow(ctx, charge.Cost(2.5))).Remaining)

		taken, d, err := c.TakeUpTo(ctx, charge.Cost(9))
		assert.True(t, ok(d, err).Allowed)
		assert.EqualValues(t, 7, taken)
		taken, d, err = c.TakeUpTo(ctx, charge.Cost(9))
		assert.Equal(t, 500*time.Millisecond, ok(d, err).Wait)
		assert.Zero(t, taken)

		assert.False(t, ok(c.Reserve(ctx, charge, 499*time.Millisecond)).Allowed)
		assert.Equal(t, client.Decision{Allowed: true, Limit: 10, Wait: 500 * time.Millisecond, Reset: 10500 * time.Millisecond, Layer: 1},
			ok(c.Reserve(ctx, charge, time.Second)))

		assert.Equal(t, 30*time.Second, ok(c.Force(ctx, charge.Cost(19.5))).Reset)
		assert.Equal(t, 30*time.Second, ok(c.Refund(ctx, charge.Cost(25), time.Minute)).Reset, "too late")
		assert.EqualValues(t, 5, ok(c.Refund(ctx, charge.Cost(25), time.Second)).Remaining)
	})
}

func TestAllSpendsEveryLayerOrNone(t *testing.T) {
	onBothSides(t, func(t *testing.T, c *client.Client, ok func(client.Decision, error) client.Decision) {
		calls := client.TokenBucket(5, 1, time.Second).For("calls").At(noon)
		words := client.FixedWindowFromFirst(100, time.Hour).For("words")
		both := client.All(calls, words.Cost(60))
		want := client.Decision{Allowed: true, Limit: 100, Remaining: 40, Reset: time.Hour, Layer: 2}
		assert.Equal(t, want, ok(c.Allow(t.Context(), both)))
		want.Allowed, want.Wait = false, time.Hour
		assert.Equal(t, want, ok(c.Allow(t.Context(), both)))
		assert.EqualValues(t, 4, ok(c.Peek(t.Context(), calls)).Remaining)

		d := ok(c.Allow(t.Context(), client.All(words.Cost(60), calls.Cost(6))))
		assert.Equal(t, client.Decision{Limit: 5, Remaining: 4, Wait: client.Never, Reset: time.Second, Layer: 2}, d)

		if err := c.Reset(t.Context(), both); err != nil {
			require.ErrorIs(t, err, client.ErrUnavailable)
		}
		assert.True(t, ok(c.Allow(t.Context(), both)).Allowed)
	})
}

func TestPlacesAreAcquiredAndReleased(t *testing.T) {
	onBothSides(t, func(t *testing.T, c *client.Client, ok func(client.Decision, error) client.Decision) {
		acquire := func(holder string) bool { return ok(c.Acquire(t.Context(), "k", holder, 1, time.Hour)).Allowed }
		assert.True(t, acquire("a"))
		assert.True(t, acquire("a"))
		assert.False(t, acquire("b"))
		held, _ := c.Release(t.Context(), "k", "b")
		assert.False(t, held)
		held, err := c.Release(t.Context(), "k", "a")
		require.NoError(t, err)
		assert.True(t, held)
		assert.True(t, acquire("b"))
	})
}

func TestWait(t *testing.T) {
	onBothSides(t, func(t *testing.T, c *client.Client, ok func(client.Decision, error) client.Decision) {
		const period = 40 * time.Millisecond
		for name, limit := range map[string]client.Limit{
			"token": client.TokenBucket(1, 1, period), "leaky": client.LeakyBucket(5, 1, period), "log": client.SlidingLog(1, period),
		} {
			// With time held still, the second call has to wait however slow the machine is.
			charge := limit.For(name).At(noon)
			ok(c.Wait(t.Context(), charge))
			started := time.Now()
			d := ok(c.Wait(t.Context(), charge))
			assert.GreaterOrEqual(t, time.Since(started), period, name)
			assert.True(t, d.Allowed, name)
			assert.Zero(t, d.Wait, name)
		}

		daily := client.TokenBucket(1, 1, 24*time.Hour).For("daily")
		_, err := c.Wait(t.Context(), daily.Cost(2))
		assert.ErrorIs(t, err, client.ErrExceedsLimit)

		ok(c.Wait(t.Context(), daily))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err = c.Wait(ctx, daily)
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(period, cancel)
		_, err = c.Wait(ctx, daily)
		assert.ErrorIs(t, err, context.Canceled)
		assert.LessOrEqual(t, ok(c.Peek(t.Context(), daily)).Reset, 24*time.Hour, "those who gave up left no debt")
	})
}

func TestBadArgumentsAreErrorsEvenDuringAnOutage(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), stranded(t, client.FailOpen())
	bucket, window := client.TokenBucket(1, 1, time.Second), client.SlidingWindow(1, time.Second)
	refused := func(want string) func(client.Decision, error) {
		return func(d client.Decision, err error) {
			assert.ErrorContains(t, err, want)
			assert.Zero(t, d, want)
		}
	}
	for want, charge := range map[string]client.Charge{
		"invalid capacity -1": client.TokenBucket(-1, 1, time.Second).For("k"),
		"invalid rate 1/0s":   client.TokenBucket(1, 1, 0).For("k"),
		"100 years":           client.LeakyBucket(1000, 1, decade).For("k"),
		"invalid limit -1":    client.FixedWindow(-1, time.Second).For("k"),
		"invalid duration":    client.SlidingLog(1, 60).For("k"),
		"invalid period":      client.CalendarWindow(1, "hour", time.UTC).For("k"),
		"a named zone":        client.CalendarWindow(1, client.Day, time.Local).For("k"),
		"invalid cost NaN":    bucket.For("k").Cost(math.NaN()),
		"invalid cost 0.5":    window.For("k").Cost(0.5),
		"invalid time":        window.For("k").At(time.Unix(-1, 0)),
		"at most 4096 bytes":  window.For(strings.Repeat("k", 4097)),
		"the zero Limit":      client.Limit{}.For("k"),
		"1 to 16 limits":      {},
		"twice":               client.All(bucket.For("k"), window.For("k")),
		"cannot join":         client.All(bucket.For("k"), client.Policy("api").For("s")),
		"needs a name":        client.Policy("").For("s"),
		"a stand-in cannot":   client.Policy("api", client.Policy("other")).For("s"),
	} {
		refused(want)(c.Allow(ctx, charge))
	}
	refused("Reserve needs")(c.Reserve(ctx, window.For("k"), time.Second))
	refused("invalid wait")(c.Reserve(ctx, bucket.For("k"), -time.Second))
	refused("invalid age")(c.Refund(ctx, bucket.For("k"), -time.Second))
	refused("holders")(c.Acquire(ctx, "k", "h", 1_000_001, time.Second))
	refused("256 bytes")(c.Acquire(ctx, "k", strings.Repeat("h", 257), 1, time.Second))
	_, d, err := c.TakeUpTo(ctx, bucket.For("k").Cost(1.5))
	refused("TakeUpTo needs")(d, err)
}
