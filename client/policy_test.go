package client_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
)

const policies = `
api:
  limits:
    burst: token 20 10/s
    hourly: fixed 10 1h
  exempt: [monitor]
login:
  limits: {tries: log 1 1m}
  ban: 15m
`

func TestPolicies(t *testing.T) {
	t.Parallel()
	ctx, ok := t.Context(), noError(t)
	c := connect(t, start(t, "--policies", writeFile(t, policies)).addr, client.FailOpen())

	ada := client.Policy("api").For("ada").At(noon)
	assert.Equal(t, client.Decision{Allowed: true, Limit: 10, Remaining: 6, Reset: time.Hour, Layer: 2}, ok(c.Allow(ctx, ada.Cost(4))))
	assert.EqualValues(t, 6, ok(c.Peek(ctx, ada)).Remaining)
	assert.Zero(t, ok(c.Force(ctx, ada.Cost(8))).Remaining)
	assert.EqualValues(t, 3, ok(c.Refund(ctx, ada.Cost(5), 0)).Remaining)
	assert.Equal(t, client.Decision{Allowed: true, Limit: 20, Remaining: 20}, ok(c.Allow(ctx, client.Policy("api").For("monitor"))))

	login := client.Policy("login").For("ada").At(noon)
	ok(c.Allow(ctx, login))
	ok(c.Allow(ctx, login))
	assert.Equal(t, client.Decision{Limit: 1, Wait: 15 * time.Minute, Reset: 15 * time.Minute}, ok(c.Allow(ctx, login)))
	require.NoError(t, c.Reset(ctx, login))
	assert.True(t, ok(c.Allow(ctx, login)).Allowed)

	_, err := c.Allow(ctx, client.Policy("misspelt").For("ada"))
	assert.ErrorContains(t, err, "misspelt")
}

func TestStandInsDecideAPolicyLocally(t *testing.T) {
	t.Parallel()
	c, ok := stranded(t, client.FailLocal(0.5)), noError(t)
	standIns := []client.Limit{client.FixedWindow(100, time.Hour), client.FixedWindow(2, time.Minute)}
	api, search := client.Policy("api", standIns...), client.Policy("search", standIns...)
	assert.True(t, ok(c.Allow(t.Context(), api.For("ada").At(noon))).Allowed)
	assert.Equal(t, client.Decision{Fallback: true, Limit: 1, Wait: time.Minute, Reset: time.Minute}, ok(c.Allow(t.Context(), api.For("ada").At(noon))))
	assert.True(t, ok(c.Allow(t.Context(), api.For("bob").At(noon))).Allowed)
	assert.True(t, ok(c.Allow(t.Context(), search.For("ada").At(noon))).Allowed)

	_, err := connect(t, serverAddr, client.FailLocal(0.5)).Allow(t.Context(), client.Policy("api").For("ada"))
	assert.ErrorContains(t, err, "needs a stand-in", "before any outage")
}
