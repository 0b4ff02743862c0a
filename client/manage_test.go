package client_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
)

const plans = `
llm:
  limits:
    yearly: {rule: fixed 1000 year, unit: tokens, durable: true}
    per_key: {rule: fixed 9 year, per: key, durable: true}
    streams: concurrent 1 1h
  plans: {pro: {yearly: fixed 5000 year}}
  exempt: [10.0.0.0/8]
`

func TestSellingAPlan(t *testing.T) {
	t.Parallel()
	ctx, ok := t.Context(), noError(t)
	c := connect(t, start(t, "--policies", writeFile(t, plans), "--dir", t.TempDir()).addr, client.FailClosed())
	acme := client.Policy("llm").For("acme")
	call := acme.Per("key", "k1").Unit("tokens", 2000)
	hold := func(charge client.Charge) *client.Hold {
		h, err := c.Hold(ctx, charge)
		require.NoError(t, err)
		return h
	}
	assert.Equal(t, client.Never, hold(call).Wait)
	cancelled := hold(call.Plan("pro"))
	assert.Equal(t, 3, hold(call.Plan("pro")).Layer, "one call is in flight")
	require.NoError(t, cancelled.Cancel(ctx))

	require.NoError(t, c.Assign(ctx, acme, client.Assignment{Plan: "pro", Limits: map[string]string{"streams": "concurrent 3 1h"}, For: time.Hour, Note: "trial"}))
	ok(hold(call).SettleUnits(ctx, map[string]float64{"tokens": 700}))
	assert.EqualValues(t, 4310, ok(c.Grant(ctx, acme, client.Grant{Limit: "yearly", Amount: 10})).Remaining)

	standing, err := c.Inspect(ctx, call)
	require.NoError(t, err)
	assert.Equal(t, "pro", standing.Plan)
	assert.Equal(t, []int64{700, 1, 0}, []int64{standing.Limits[0].Used, standing.Limits[1].Used, standing.Limits[2].Used})
	require.Len(t, standing.Terms, 3)
	made := standing.Terms[0].At
	assert.Equal(t, client.Term{Kind: "plan", Value: "pro", By: "default", Note: "trial", At: made, Until: made.Add(time.Hour)}, standing.Terms[0])
	assert.EqualValues(t, 10, standing.Terms[2].Amount)

	export := func(limit string) (rows []client.Usage) {
		for row, err := range c.Usage(ctx, client.UsageQuery{Policy: "llm", Limit: limit}) {
			require.NoError(t, err)
			rows = append(rows, row)
		}
		return rows
	}
	year := time.Date(made.UTC().Year(), 1, 1, 0, 0, 0, 0, time.UTC)
	assert.Equal(t, []client.Usage{{Subject: "acme", Start: year, End: year.AddDate(1, 0, 0), Used: 700, Limit: 5010}}, export("yearly"))
	assert.Equal(t, "k1", export("per_key")[0].Per)
	require.NoError(t, c.Reset(ctx, call))
	assert.EqualValues(t, 1, export("per_key")[0].Used)

	k2 := client.PerValue{Name: "key", Value: "k2"}
	require.NoError(t, c.Assign(ctx, acme, client.Assignment{Limits: map[string]string{"per_key": "fixed 70 year"}, Per: k2}))
	assert.EqualValues(t, 77, ok(c.Grant(ctx, acme, client.Grant{Limit: "per_key", Amount: 7, For: time.Hour, Per: k2, ID: "g"})).Remaining)
	standing, err = c.Inspect(ctx, acme)
	require.NoError(t, err)
	credit := standing.Terms[len(standing.Terms)-1]
	assert.Equal(t, []string{"g", "k2"}, []string{credit.ID, credit.Per})
	for _, parts := range []client.Parts{{Grant: "g"}, {Per: k2}} {
		hadAny, err := c.Unassign(ctx, acme, parts)
		require.NoError(t, err)
		assert.True(t, hadAny)
	}
	var days []int64
	for row, err := range c.Usage(ctx, client.UsageQuery{Policy: "llm", Limit: "yearly", Subject: "acme", ByDay: true, From: made.AddDate(0, 0, -2), To: made.AddDate(0, 0, 3)}) {
		require.NoError(t, err)
		days = append(days, int64(row.End.Sub(row.Start).Hours()), row.Used)
	}
	assert.Equal(t, []int64{24, 700}, days)

	for _, want := range []bool{true, false} {
		hadAny, err := c.Unassign(ctx, acme, client.Parts{Plan: true})
		require.NoError(t, err)
		assert.Equal(t, want, hadAny)
	}
	purged, err := c.Purge(ctx, "llm", "ac*")
	require.NoError(t, err)
	assert.Equal(t, 1, purged)
	assert.Empty(t, export("yearly"))

	standing, err = c.Inspect(ctx, client.Policy("llm").For("10.1.2.3:80").Anonymous())
	require.NoError(t, err)
	assert.True(t, standing.Exempt)

	_, err = c.Allow(ctx, client.FixedWindow(1, time.Hour).For("k").Unit("tokens", 1))
	assert.ErrorContains(t, err, "only with a policy")
	for _, err := range c.Usage(ctx, client.UsageQuery{Policy: "llm", Limit: "streams"}) {
		assert.ErrorContains(t, err, "is not kept")
	}
}
