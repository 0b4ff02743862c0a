package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

func TestABatchIsDecidedAsItsRequestsWouldBeOneByOne(t *testing.T) {
	lines := []string{
		"k%d TOKEN 3 1", "k%d FIXED 3 1m", "a%d LOG 4 1m AND b SWC 30 1m 2", "k%d TOKEN 3 1 ID r", "check s%d api", "check s%d api 2 PLAN pro",
		"check s%d api 3 ID r", "check s%d api 0 SETTLE r", "check s%d api PEEK", "check s%d shadow", "check s%d missing",
	}
	random, batched, single := rand.New(rand.NewPCG(1, 2)), newTestEngine(t), newTestEngine(t)
	seen := map[string]bool{}
	for range 300 {
		var requests []Request
		var want, got []string
		for range 1 + random.IntN(20) {
			line := fmt.Sprintf(lines[random.IntN(len(lines))], random.IntN(3))
			requests, want = append(requests, batched.request(line)), append(want, single.decide(line))
		}
		results := make([]Result, len(requests))
		batched.caller.Now = batched.now
		require.Equal(t, len(requests), batched.Decide(&batched.caller, requests, results))
		for i := range results {
			got, seen[want[i]] = append(got, summary(&results[i])), true
		}
		require.Equal(t, want, got)
		batched.now += algorithms.Micros(random.IntN(20)) * algorithms.Second
		single.now = batched.now
	}
	assert.Subset(t, seen, map[string]bool{"1 0": true, "0 0": true, "WRONGTYPE": true, "NOTFOUND": true})
	assert.Equal(t, single.caller.Tally, batched.caller.Tally)
}

func TestWhoMayAskWhat(t *testing.T) {
	users := []*access.User{
		{Permissions: access.Check}, {Permissions: access.Read}, {Permissions: access.Check | access.Read | access.Write},
		{Permissions: access.Check | access.Read | access.Write, Prefixes: []string{"own"}},
	}
	for line, want := range map[string][]bool{
		"check own api":                     {true, false, true, true},
		"check other api":                   {true, false, true, false},
		"check own api PEEK":                {true, true, true, true},
		"check own api REFUND 0":            {false, false, true, true},
		"check own api AT 1":                {false, false, true, true},
		"own TOKEN 9 1":                     {false, false, true, true},
		"own TOKEN 9 1 PEEK":                {false, true, true, true},
		"own TOKEN 9 1 AND other TOKEN 9 1": {false, false, true, false},
	} {
		var got []bool
		for _, user := range users {
			e := newTestEngine(t)
			e.caller.User = user
			got = append(got, e.decide(line) != "NOPERM")
		}
		assert.Equal(t, want, got, line)
	}
}

func TestAShadowPolicyAllowsWhatItWouldDeny(t *testing.T) {
	e := newTestEngine(t)
	e.decide("check s shadow")
	result, err := e.decideOne("check s shadow")
	require.NoError(t, err)
	assert.EqualValues(t, 1, result.Granted)
	assert.Equal(t, policy.WouldDeny, result.Outcome)
}

func TestAnUncountedCallerLeavesNoTally(t *testing.T) {
	e := newTestEngine(t)
	for _, e.caller.IsUncounted = range []bool{true, false} {
		e.decide("k FIXED 2 1h")
		e.decide("k FIXED 2 1h 2")
	}
	e.Report(&e.caller)
	total := e.Total()
	assert.Equal(t, []int64{1, 1}, []int64{total.Count(Allowed), total.Count(Denied)})
}

func TestADurableAnswerWaitsForItsCommit(t *testing.T) {
	e := newTestEngine(t)
	assert.Equal(t, "INVALID", e.decide("check s billed"), "on a server that saves nothing")

	var waits int
	var failure error
	e.AwaitSafe = func(_ context.Context, commits []changelog.Commit) { waits, commits[0].Err = waits+1, failure }
	assert.Equal(t, "1 4", e.decide("check s api"))
	assert.Zero(t, waits)
	assert.Equal(t, "1 9", e.decide("check s billed"))
	assert.Equal(t, "0 9", e.decide("check s billed 10"), "a denial may rest on a charge that is not yet safe")
	assert.Equal(t, 2, waits)

	failure = errors.New("the disk is full")
	assert.Equal(t, "IOERR", e.decide("check s billed 2 ID r"))
	assert.EqualValues(t, 1, e.UnsafeCommits())
	failure = nil
	assert.Equal(t, "1 7", e.decide("check s billed 2 ID r"), "its repeat charges nothing")

	e.caller.MustNotWait = true
	_, err := e.decideOne("check s billed")
	assert.ErrorIs(t, err, limiter.ErrBusy)
}

func TestAChangeAppliesFromTheNextCheck(t *testing.T) {
	e := newTestEngine(t)
	e.AwaitSafe = func(context.Context, []changelog.Commit) {}
	assert.Equal(t, "1 0", e.decide("check s api 5"))
	e.now += algorithms.Minute
	assert.Equal(t, "0 3", e.decide("check s api 4"))

	changed, err := e.change(grammar.Grant, "s", "api", "hour 1 ID g")
	require.NoError(t, err)
	assert.Equal(t, []int64{9, 4}, []int64{changed.Limit.Limit, changed.Limit.Remaining})
	assert.Equal(t, "1 1", e.decide("check s api 4"))

	_, err = e.change(grammar.Assign, "s", "api", "PLAN pro")
	require.NoError(t, err)
	status, err := e.Inspect(&e.caller, SubjectQuery{Subject: Subject{Name: []byte("s"), Policy: []byte("api")}})
	require.NoError(t, err)
	assert.Equal(t, "pro", status.Plan)
	assert.Equal(t, []int64{21, 9}, []int64{status.Limits[1].Limit, status.Limits[1].Used})
}

func TestAWaitUnderALongerRuleHolds(t *testing.T) {
	for _, c := range []struct{ short, long string }{
		{"LOG 1 1s", "LOG 1 1h"}, {"TOKEN 1 1/s", "TOKEN 1 1/h"}, {"LEAKY 1 1/s", "LEAKY 1 1/h"}, {"SWC 1 1s", "SWC 1 1h"},
		{"FIXED 1 1s", "FIXED 1 1h"}, {"FIXED 1 1s FROMFIRST", "FIXED 1 1h FROMFIRST"}, {"LOG 1 1s", "LOG 1 1h AND other LOG 9 1s"},
	} {
		e := newTestEngine(t)
		require.Equal(t, "1 0", e.decide("k "+c.short))
		e.now += 100 * algorithms.Millisecond
		e.caller.Now = e.now
		denial, err := e.decideOne("k " + c.long)
		require.NoError(t, err)
		require.Greater(t, denial.WaitMs, int64(3_000_000), c.long)

		e.now += algorithms.Micros(denial.WaitMs-1) * algorithms.Millisecond
		assert.Equal(t, "0 0", e.decide("k "+c.long+" PEEK"), c.long)
		e.now += algorithms.Millisecond
		assert.Equal(t, "1 0", e.decide("k "+c.long), c.long)
	}
}

func TestADenialUnderTheSameRuleWritesNothing(t *testing.T) {
	for _, rule := range []string{"LOG 1 1h", "TOKEN 1 1/7s", "SWC 1 1h", "FIXED 1 1h"} {
		e := newTestEngine(t)
		e.now += 333
		e.decide("k " + rule)
		e.Store.TrackChanges()
		for range 1000 {
			e.now += 7
			require.Equal(t, "0 0", e.decide("k "+rule))
		}
		var changes shards.Changes
		e.Store.Cut(&changes)
		assert.Empty(t, changes.Records, rule)
	}
}

func TestACountOutlastsAnEditOfItsAlgorithm(t *testing.T) {
	rules := []string{"fixed 5 1h", "log 5 1h", "swc 5 1h", "token 5 5/h"}
	for _, before := range rules {
		for _, after := range rules {
			e := newTestEngine(t)
			use := func(rule string) {
				set, err := policy.Parse("policies", []byte("p: {limits: {l: "+rule+"}}"))
				require.NoError(t, err)
				e.Policies.Store(set)
			}
			use(before)
			require.Equal(t, "1 1", e.decide("check s p 4"))
			use(after)
			e.now += algorithms.Second
			assert.Equal(t, []string{"1 0", "0 0"}, []string{e.decide("check s p"), e.decide("check s p")}, "%s, then %s", before, after)
		}
	}
}
