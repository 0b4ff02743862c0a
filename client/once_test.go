package client_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
)

var allowance = client.FixedWindowFromFirst(100, decade)

func TestWithRetriesEachSpendIsResentAndChargedOnce(t *testing.T) {
	ok, ctx, p := noError(t), t.Context(), startProxy(t, start(t, "--dir", t.TempDir()).addr)
	c := connectWith(t, client.Options{Addr: p.addr(), OnOutage: client.FailClosed(), Timeout: patience, Retries: 2})
	charge := allowance.For("k").Cost(10).Durable()
	for _, spoil := range []func(){p.dropNextReply, func() { p.refuseNext("IOERR it may have run") }} {
		before := ok(c.Peek(ctx, charge)).Remaining
		spoil()
		assert.Equal(t, before-10, ok(c.Allow(ctx, charge)).Remaining)
		spoil()
		assert.Equal(t, before-20, ok(c.Force(ctx, charge)).Remaining)
		spoil()
		assert.Equal(t, before-10, ok(c.Refund(ctx, charge, 0)).Remaining)
		spoil()
		assert.Equal(t, before-10, ok(c.Peek(ctx, charge)).Remaining)
	}
	assert.EqualValues(t, 2*9, p.commands.Load())

	p.forwardTo("")
	p.dropNextReply()
	assert.True(t, ok(c.Allow(ctx, charge)).Fallback, "once the retries are used up")
}

func TestIdsAndUsageFromElsewhere(t *testing.T) {
	ok, ctx, c := noError(t), t.Context(), fresh(t)
	charge := allowance.For("k").Cost(10).ID("r1").Keep(time.Hour)
	for range 2 {
		assert.EqualValues(t, 90, ok(c.Allow(ctx, charge)).Remaining)
	}
	assert.EqualValues(t, 97, ok(c.Settle(ctx, charge.Cost(3))).Remaining)
	assert.EqualValues(t, 60, ok(c.AtLeast(ctx, allowance.For("k").Cost(40))).Remaining)

	_, err := c.Settle(ctx, charge.ID("r2"))
	require.ErrorIs(t, err, client.ErrUnknownID)
	for cause, bad := range map[string]client.Charge{
		"another call": charge.Cost(11), "--dir": charge.Durable(), "not 0": charge.ID(""), "not 129": charge.ID(strings.Repeat("x", 129)),
		"invalid keep": charge.Keep(decade), "1 to 31": client.CalendarWindow(1, client.MonthFrom(32), time.UTC).For("k"),
	} {
		_, err := c.Allow(ctx, bad)
		assert.ErrorContains(t, err, cause)
	}
	_, err = c.Settle(ctx, allowance.For("k"))
	assert.ErrorContains(t, err, "needs the id")
	_, err = stranded(t, client.FailOpen()).Settle(ctx, charge)
	assert.ErrorIs(t, err, client.ErrUnavailable)
}

func TestBillingCycles(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []*client.Client{fresh(t), stranded(t, client.FailLocal(1))} {
		for period, left := range map[client.Period]time.Duration{
			client.WeekFrom(time.Sunday): 2 * day, client.MonthFrom(15): 31 * day, client.YearFrom(time.February, 29): 44 * day,
		} {
			d := noError(t)(c.Allow(t.Context(), client.CalendarWindow(5, period, time.UTC).For(string(period)).At(noon)))
			assert.Equal(t, left-12*time.Hour, d.Reset, period)
		}
	}
}

func TestAHoldIsSettledOrElseCancelled(t *testing.T) {
	ok, ctx, addr := noError(t), t.Context(), start(t).addr
	p := startProxy(t, addr)
	c := connect(t, p.addr(), client.FailOpen())
	both := client.All(allowance.For("calls"), allowance.For("words").Cost(40))
	hold := func() *client.Hold {
		h, err := c.Hold(ctx, both)
		require.NoError(t, err)
		return h
	}
	left := func() [2]int64 {
		return [2]int64{ok(c.Peek(ctx, allowance.For("calls"))).Remaining, ok(c.Peek(ctx, allowance.For("words"))).Remaining}
	}

	settled, cancelled, denied := hold(), hold(), hold()
	assert.False(t, denied.Allowed)
	_, err := settled.Settle(ctx, 15)
	assert.ErrorContains(t, err, "a cost for each")
	ok(settled.Settle(ctx, 1, 15))
	for _, h := range []*client.Hold{settled, cancelled, denied} {
		require.NoError(t, h.Cancel(ctx))
	}
	assert.Equal(t, [2]int64{99, 85}, left())

	p.dropNextReply()
	unanswered := hold()
	p.forwardTo("")
	unheard := hold()
	p.forwardTo(addr)
	for _, h := range []*client.Hold{unanswered, unheard, unheard} {
		require.True(t, h.Fallback)
		ok(h.Settle(ctx, 1, 5))
	}
	assert.Equal(t, [2]int64{97, 75}, left(), "what the fallback let through is billed once, whether or not the server had heard of it")
}

func TestAnIdThatMayHaveExpiredIsNotChargedAgain(t *testing.T) {
	const keep = 10 * time.Millisecond
	ok, ctx, p := noError(t), t.Context(), startProxy(t, start(t).addr)
	c := connectWith(t, client.Options{Addr: p.addr(), OnOutage: client.FailOpen(), Timeout: patience, Retries: 2})
	p.dropNextReply()
	hold, err := c.Hold(ctx, allowance.For("k").Cost(40).Keep(keep))
	require.NoError(t, err)
	require.True(t, hold.Fallback, "it is not resent")

	time.Sleep(2 * keep)
	_, err = hold.Settle(ctx, 15)
	require.ErrorIs(t, err, client.ErrUnknownID)
	assert.EqualValues(t, 60, ok(c.Peek(ctx, allowance.For("k"))).Remaining)
}
