package server

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

const plans = `
p:
  limits:
    quota: {rule: fixed 100 month, durable: true}
    rate: log 1000 1m
  plans:
    pro: {quota: fixed 500 month}
    max: {quota: fixed 900 month, rate: log 2000 1m}
    slow: {rate: log 7 1m}
  overrides: {"vip*": {quota: fixed 200 month}}
old: {limits: {l: fixed 10 1h, bucket: token 99 1}, exempt: [e]}
`

func TestWhichRuleWins(t *testing.T) {
	startWithPolicies(t, plans).play(`
		RL.CHECK a p 90 -> 1 100 10 0 1440000000 1
		RL.CHECK vip p 90 -> 1 200 110 0 1440000000 1
		RL.ASSIGN vip p PLAN pro -> OK
		RL.CHECK vip p -> 1 500 409 0 1440000000 1
		RL.CHECK vip p PLAN max -> 1 500 408 0 1440000000 1
		RL.CHECK vip p 0 PLAN slow -> 1 500 408 0 1440000000 1
		RL.ASSIGN vip p LIMIT quota "fixed 95 month" FOR 1h -> OK
		RL.CHECK vip p PLAN max -> 1 95 2 0 1440000000 1
		+ 1h
		RL.CHECK vip p -> 1 500 406 0 1436400000 1
		RL.UNASSIGN vip p LIMIT quota CYCLE -> 0
		RL.RESET vip p -> 1
		RL.CHECK vip p -> 1 500 499 0 1436400000 1
		RL.UNASSIGN vip p -> 1
		RL.UNASSIGN vip p -> 0
		RL.CHECK vip p -> 1 200 198 0 1436400000 1
		RL.CHECK a p PLAN max -> 1 900 809 0 1436400000 1`)
}

func TestWhatWasSpentStaysSpent(t *testing.T) {
	startWithPolicies(t, `p: {limits: {l: token 10 1/s}, plans: {log: {l: log 20 1h}, slow: {l: token 10 1/m}}}`).play(`
		RL.CHECK a p 8 -> 1 10 2 0 8000 1
		RL.CHECK a p PLAN log -> 1 20 11 0 3600000 1
		RL.CHECK a p 2 -> 0 10 1 1000 9000 1
		# The key would have expired under the rule that last charged it.
		RL.CHECK b p 8 -> 1 10 2 0 8000 1
		RL.ASSIGN b p PLAN slow -> OK
		+ 1m
		RL.CHECK b p 0 -> 1 10 3 0 420000 1`)
}

func TestAPlanThatForgetsSoonerFreesNothing(t *testing.T) {
	for _, own := range []string{"fixed 5 1h", "log 5 1h", "swc 5 1h", "token 5 1/h"} {
		for _, fast := range []string{"token 100 100/s", "fixed 100 1s", "log 100 1s", "swc 100 1s"} {
			h := startWithPolicies(t, fmt.Sprintf("p: {limits: {l: %s}, plans: {fast: {l: %s}, slow: {l: fixed 5 day}}}", own, fast))
			h.play(`
				RL.CHECK a p 5 -> 1 5 0 ...
				+ 10s
				RL.CHECK a p PLAN fast -> 1 100 99 ...
				+ 10s
				RL.CHECK a p 100 PLAN fast -> 1 100 0 ...
				+ 10s
				RL.CHECK a p -> 0 5 0 ...

				RL.CHECK b p 5 -> 1 5 0 ...
				RL.CHECK b p PLAN slow -> 0 5 0 ...
				+ 10s
				RL.CHECK b p PLAN fast -> 1 100 99 ...
				+ 10s
				RL.CHECK b p -> 0 5 0 ...
				RL.CHECK b p PLAN fast -> 1 100 ...
				RL.RESET b p -> 1
				RL.CHECK b p -> 1 5 4 ...

				RL.CHECK c p 3 PLAN fast ID r -> 1 100 97 ...
				RL.CHECK c p -> 1 5 1 ...
				RL.CHECK c p 0 SETTLE r -> 1 100 99 ...
				+ 10s
				RL.CHECK c p -> 1 5 3 ...
				RL.CHECK c p 2 PLAN fast REFUND 0 -> 1 100 100 ...
				RL.CHECK c p 0 -> 1 5 5 ...`)
		}
	}
}

func TestPlansThatTakeTurnsCountNothingTwice(t *testing.T) {
	for _, perWindow := range []int{4, 100} {
		s := startWithPolicies(t, fmt.Sprintf("p: {limits: {l: log %d 2s}, plans: {pro: {l: log 500 1s}}}", perWindow*3/2))
		client := s.dial()
		for i := range 10 * perWindow {
			require.Regexp(t, "^1 ", client.Do("RL.CHECK a p"+strings.Repeat(" PLAN pro", i%2)), i)
			s.clock.Advance(2 * time.Second / time.Duration(perWindow))
		}
	}
}

func TestASettleReturnsOnlyWhatStillCountsOfItsOwnCharge(t *testing.T) {
	for _, limit := range []string{"RL.FIXED k 1000 1h", "RL.LOG k 1000 1h", "RL.SWC k 1000 1h", "RL.TOKEN k 1000 1/h"} {
		for _, removal := range []string{"DEL k -> 1", "RENAME k other -> OK", "PEXPIRE k 1 -> 1\n+ 1ms"} {
			for _, id := range []string{"", "ID b"} {
				startWithPolicies(t, plans).play(strings.NewReplacer("LIMIT", limit, "REMOVAL", removal, "OTHER", id).Replace(`
					LIMIT 500 ID a -> 1 1000 500 ...
					REMOVAL
					LIMIT 400 OTHER -> 1 1000 600 ...
					LIMIT 100 SETTLE a -> 1 1000 600 ...
					LIMIT 150 SETTLE a -> 1 1000 550 ...
					LIMIT 0 SETTLE a -> 1 1000 600 ...`))
			}
		}
	}
	startWithPolicies(t, plans).play(`
		RL.CHECK a old 5 ID a -> 1 10 5 ...
		RL.RESET a old -> 1
		RL.CHECK a old 4 -> 1 10 6 ...
		RL.CHECK a old 1 SETTLE a -> 1 10 6 ...
		# All but 10 of this charge have flowed back.
		RL.TOKEN k 1000 10/s 500 ID a -> 1 1000 500 ...
		+ 49s
		RL.TOKEN k 1000 10/s 400 -> 1 1000 590 ...
		RL.TOKEN k 1000 10/s 100 SETTLE a -> 1 1000 600 ...`)
}

func TestAChangeIsPartOfItsTransaction(t *testing.T) {
	startWithPolicies(t, plans).play(`
		EVAL redis.call('rl.grant','a','p','quota',5);return(redis.call('rl.check','a','p')) 0 -> 1 105 104 0 1440000000 1
		MULTI -> OK
		RL.ASSIGN a old LIMIT l "fixed 3 1h" -> QUEUED
		RL.CHECK a old -> QUEUED
		EXEC -> OK 1 3 2 0 3600000 1
		RL.CHECK a old -> 1 3 1 0 3600000 1
		SELECT 2 -> OK
		FLUSHDB -> OK
		RL.CHECK a old -> 1 3 0 0 3600000 1
		FLUSHALL -> OK
		RL.CHECK a old -> 1 3 2 0 3600000 1`)
}

func TestChangesThatAreRefused(t *testing.T) {
	s := startWithPolicies(t, plans)
	s.play(`
		RL.ASSIGN a p NOTE hello -> ERR nothing to assign
		RL.ASSIGN a p PLAN gold -> ERR unknown plan 'gold': the policy 'p' has pro, max, slow
		RL.ASSIGN a p PLAN pro PLAN max -> ERR PLAN is given twice
		RL.ASSIGN a p PLAN pro LIMIT qouta "fixed 1 month" -> ERR unknown limit 'qouta': the policy 'p' has quota, rate
		RL.ASSIGN a p LIMIT quota fixed 1 month -> ERR a rule is one argument
		RL.ASSIGN a p LIMIT quota "swc 1 1h" -> ERR could not be exported
		RL.ASSIGN a p LIMIT rate "concurrent 1 1h" -> ERR only a concurrent
		RL.ASSIGN a p CYCLE 32 -> ERR from 1 to 31
		RL.ASSIGN a p CYCLE 3 FOR 0 -> ERR invalid FOR
		RL.ASSIGN a p PLAN -> ERR needs a value
		RL.ASSIGN a nope PLAN pro -> ERR unknown policy
		RL.UNASSIGN a p LIMIT qouta -> ERR unknown limit
		RL.UNASSIGN a p PLAN pro -> ERR unknown option 'pro'
		RL.GRANT a p rate 5 -> ERR only a fixed limit takes a grant, and 'rate' is log 1000 1m
		RL.GRANT a p quota 0 -> ERR invalid amount
		RL.GRANT a p quota 1e15 -> ERR above 1e15
		RL.GRANT e old l 1 -> ERR exempt
		RL.USAGE p rate 0 -> ERR calendar window and durable
		RL.USAGE p quota x -> ERR invalid cursor
		RL.USAGE p quota 12345 -> ERR begin again from 0
		RL.USAGE p quota 0 COUNT 0 -> ERR invalid COUNT
		RL.CHECK a p -> 1 100 99 0 1440000000 1`)
	client := s.dial()
	assert.Contains(t, client.Call("RL.ASSIGN", "a", "p", "CYCLE", "1", "NOTE", strings.Repeat("x", 1025)).Text, "at most 1024 bytes")
	client.Repeat(100, "RL.GRANT a old l 1 NOTE n%d")
	s.play("RL.GRANT a old l 1 -> ERR at most 100 grants\nRL.CHECK a old 20 -> 1 99 79 0 20000 2\n+ 1h\nRL.GRANT a old l 1 -> 1 11 11 0 0")
}

func TestAGrantLastsForItsWindow(t *testing.T) {
	startWithPolicies(t, plans+"first: {limits: {l: fixed 1 1h fromfirst}}").play(`
		RL.CHECK a p 100 -> 1 100 0 0 1440000000 1
		RL.GRANT a p quota 50 ID g NOTE sorry -> 1 150 50 0 1440000000
		RL.GRANT a p quota 50 ID g -> 1 150 50 0 1440000000
		RL.GRANT a p quota 51 ID g -> ERR another call
		RL.CHECK a p 20 -> 1 150 30 0 1440000000 1
		RL.USAGE p quota 0 -> 0 a 1798761600000 1801440000000 120 150
		RL.ASSIGN a p PLAN pro -> OK
		RL.UNASSIGN a p -> 1
		RL.RESET a p -> 1
		RL.GRANT a p quota 5 -> 1 155 155 0 0
		RL.UNASSIGN a p GRANTS -> 1
		+ 399h59m
		RL.GRANT a p quota 7 ID late -> 1 107 107 0 0
		+ 1m
		RL.GRANT a p quota 7 ID late -> 1 100 100 0 0

		RL.CHECK a first -> 1 1 0 0 3600000 1
		+ 59m
		RL.GRANT a first l 1 -> 1 2 1 0 60000
		+ 1m
		RL.CHECK a first -> 1 1 0 0 3600000 1`)
}

func TestTermsShowWhoMadeThem(t *testing.T) {
	var log syncBuffer
	s := startWith(t, func(c *Config) {
		withUsers(t)(c)
		c.Dir = t.TempDir()
		c.PoliciesFile, c.Logger = writeFile(t, "p: {limits: {a: fixed 1 1h, b: log 1 1h}, plans: {pro: {a: fixed 5 1h}}}"), slog.New(slog.NewTextHandler(&log, nil))
	})
	client := s.dialAs("write")
	s.playOn(client, `
		RL.ASSIGN u p PLAN pro LIMIT b "log 2 1h" FOR 1d NOTE "a deal" -> OK
		RL.GRANT u p a 3 ID g -> 1 8 8 0 0
		RL.CHECK u p 9 FORCE -> 1 8 0 0 3600000 1`)
	const made = "by write at_ms 1800000000000 until_ms 1800086400000 note a deal"
	assert.Equal(t, "exempt 0 ban_ms 0 limits "+
		"name a rule fixed 5 1h limit 8 remaining 0 reset_ms 3600000 used 9 wait_ms 3600000 granted 3 source plan pro unit  per  "+
		"name b rule log 2 1h limit 2 remaining 0 reset_ms 3600000 used 9 wait_ms 3600000 granted 0 source assigned unit  per  "+
		"plan pro assignments kind plan limit  value pro "+made+" ignored 0 kind limit limit b value log 2 1h "+made+" ignored 0 "+
		"grants limit a amount 3 id g by write at_ms 1800000000000 until_ms 1800003600000 note  ignored 0", client.Do("RL.INSPECT u p"))
	assert.Regexp(t, `change=assign user=write client=\S+ policy=p subject=u terms="PLAN pro LIMIT b log 2 1h FOR \S+ NOTE a deal" was=""\n`+
		`.*change=grant .* terms="a 3 ID g" was="plan pro until 2027-01-16T08:00:00Z note ."a deal.", limit b log 2 1h until .*"`, log.String())
	s.playOn(s.dialAs("check"), "RL.ASSIGN u p PLAN pro -> NOPERM\nRL.GRANT u p a 1 -> NOPERM\nRL.UNASSIGN u p -> NOPERM")
	s.playOn(s.dialAs("tenant"), "RL.ASSIGN u p PLAN pro -> NOPERM")

	require.NoError(t, s.reloadWith("p: {limits: {a: log 20 1h, b: concurrent 1 1h}, plans: {pro: {}}}"))
	assert.Equal(t, 2, strings.Count(client.Do("RL.INSPECT u p"), "ignored 1"), "the grant and the rule no longer fit")
	s.playOn(client, "RL.UNASSIGN u p LIMIT b -> 1")
}

func TestUsageOutlastsItsWindow(t *testing.T) {
	const january, february = "1798761600000 1801440000000", "1801440000000 1803859200000"
	s := startWithPolicies(t, plans)
	play := func(script string) {
		t.Helper()
		s.play(strings.NewReplacer("JAN", january, "FEB", february).Replace(script))
	}
	play(`
		RL.USAGE p quota 0 -> 0
		RL.CHECK a p 80 ID r KEEP 7d PLAN pro -> 1 500 420 0 1440000000 1
		RL.CHECK a p 30 SETTLE r -> 1 500 470 0 1440000000 1
		RL.USAGE p quota 0 -> 0 a JAN 30 500
		RL.USAGE p quota 0 PREVIOUS -> 0
		RL.PURGE p a -> 1
		RL.CHECK a p 30 -> 1 100 70 0 1440000000 1
		RL.ASSIGN a p PLAN max FOR 1h -> OK
		RL.USAGE p quota 0 -> 0 a JAN 30 900
		+ 1h
		RL.USAGE p quota 0 -> 0 a JAN 30 100
		RL.GRANT a p quota 5 -> 1 105 75 0 1436400000
		+ 398h59m
		RL.CHECK a p 10 ID last KEEP 1h -> 1 105 65 0 60000 1
		+ 11m
		RL.USAGE p quota 0 -> 0
		RL.USAGE p quota 0 PREVIOUS -> 0 a JAN 40 105
		RL.CHECK a p 12 SETTLE last -> 1 100 98 0 2418600000 1
		RL.ASSIGN a p PLAN pro -> OK`)
	s = s.restart(0)
	play(`
		RL.USAGE p quota 0 -> 0 a FEB 2 500
		RL.CHECK a p -> 1 500 497 0 2418600000 1
		+ 671h49m
		RL.USAGE p quota 0 PREVIOUS -> 0 a JAN 40 105
		+ 11m
		RL.USAGE p quota 0 PREVIOUS -> 0 a FEB 3 500
		+ 744h
		RL.USAGE p quota 0 PREVIOUS -> 0
		RL.CHECK b p 7 AT 1803859200000 -> 1 100 93 0 2678400000 1
		RL.USAGE p quota 0 PREVIOUS -> 0 b 1803859200000 1806537600000 7 100`)
}

func TestNoSpendIsInTwoPeriodsWhenTheCycleChanges(t *testing.T) {
	const jan1, jan10, jan20, feb1, feb10, feb20 = 1798761600000, 1799539200000, 1800403200000, 1801440000000, 1802217600000, 1803081600000
	start := func() *testServer {
		s := startWithPolicies(t, plans)
		s.play("RL.CHECK a p 30 -> 1 100 70 0 1440000000 1")
		return s
	}
	// The last spend is in the new window, which outlasts the old.
	start().play(fmt.Sprintf(`
		RL.GRANT a p quota 1 -> 1 101 71 0 1440000000
		RL.ASSIGN a p CYCLE 10 -> OK
		+ 500h
		RL.CHECK a p -> 1 101 70 0 417600000 1
		RL.USAGE p quota 0 -> 0 a %d %d 31 101
		RL.USAGE p quota 0 PREVIOUS -> 0`, jan10, feb10))
	// It is before the new window.
	start().play(fmt.Sprintf(`
		+ 120h
		RL.ASSIGN a p CYCLE 20 -> OK
		RL.CHECK a p -> 1 100 99 0 2649600000 1
		RL.USAGE p quota 0 PREVIOUS -> 0 a %d %d 30 100
		RL.USAGE p quota 0 -> 0 a %[2]d %d 1 100`, jan1, jan20, feb20))
	// It counts in the new window, but its period has closed, and may have been billed.
	start().play(fmt.Sprintf(`
		+ 401h
		RL.ASSIGN a p CYCLE 10 -> OK
		RL.CHECK a p -> 1 100 69 0 774000000 1
		RL.USAGE p quota 0 PREVIOUS -> 0 a %d %d 30 100
		RL.USAGE p quota 0 -> 0 a %[2]d %d 1 100`, jan1, feb1, feb10))
}

func TestUsageForEachValue(t *testing.T) {
	startWithPolicies(t, `p: {limits: {q: {rule: fixed 9 month, per: key, durable: true}, q2: {rule: fixed 99 month, durable: true}}}`).play(`
		RL.CHECK a:b p 2 PER key k:%41 -> 1 9 7 0 1440000000 1
		RL.USAGE p q2 0 -> 0 a:b 1798761600000 1801440000000 2 99
		RL.RESET a:b p -> 1
		RL.USAGE p q 0 -> 0 a:b 1798761600000 1801440000000 2 9 k:%41
		RL.USAGE p q 0 SUBJECT a:b -> 0 a:b 1798761600000 1801440000000 2 9 k:%41`)
}

// exportOf pages through the usage of p's quota, and calls between after each page.
func exportOf(t *testing.T, client *resptest.Client, count string, between func()) (subjects []string) {
	for cursor := "0"; ; between() {
		page := client.Call("RL.USAGE", "p", "quota", cursor, "COUNT", count)
		require.Len(t, page.Items, 2, page.Text)
		for _, row := range page.Items[1].Items {
			subjects = append(subjects, row.Items[0].Text)
		}
		cursor = page.Items[0].Text
		if cursor == "0" {
			return subjects
		}
	}
}

func TestAnExportHasEachSubjectOnce(t *testing.T) {
	s := startWith(t, func(c *Config) { withUsers(t)(c); c.PoliciesFile, c.Dir = writeFile(t, plans), t.TempDir() })
	client := s.dialAs("write")
	client.Repeat(3000, "RL.CHECK s%d p")
	client.Do("RL.CHECK t:own p")
	added := 0
	subjects := exportOf(t, client, "5", func() {
		added++
		if added%100 == 0 {
			client.Repeat(1000, fmt.Sprintf("RL.CHECK new%d-%%d p", added))
		}
	})
	subjects = slices.DeleteFunc(subjects, func(s string) bool { return s[0] != 's' })
	assert.Len(t, subjects, 3000)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(subjects))), 3000)
	assert.Equal(t, []string{"t:own"}, exportOf(t, s.dialAs("tenant"), "1000", func() {}))
}

func TestTermsAndUsageAreNeverEvicted(t *testing.T) {
	s := startWith(t, func(c *Config) { c.PoliciesFile, c.Dir, c.MaxMemory = writeFile(t, plans), t.TempDir(), 2<<20 })
	s.play("RL.ASSIGN a p PLAN pro -> OK\nRL.CHECK a p 5 -> 1 500 495 0 1440000000 1")
	client := s.dial()
	client.Repeat(80_000, "RL.FIXED flood%d 1 1h")
	require.Positive(t, s.store.Evictions())
	s.play("RL.USAGE p quota 0 -> 0 a 1798761600000 1801440000000 5 500")
}

func TestPlansInACluster(t *testing.T) {
	nodes := startCluster(t, 3, func(_ int, c *Config) { c.PoliciesFile, c.HTTP = writeFile(t, plans), listen(t) })
	here, client := nodes[0], nodes[0].dial()
	far := tagOn(nodes[1])
	post := func(path, body string) response {
		return here.requestWithBody("POST", path, `{"subject": "`+far+`", `+body+`}`, "Content-Type: application/json")
	}
	assert.Equal(t, "OK", client.Do("RL.ASSIGN "+far+" p PLAN pro"))
	assert.Contains(t, post("/v1/grant/p", `"limit": "quota", "amount": 5, "id": "g"`).body, `"limit":505`)
	assert.Equal(t, 409, post("/v1/grant/p", `"limit": "quota", "amount": 6, "id": "g"`).StatusCode)
	assert.Equal(t, 400, post("/v1/grant/p", `"limit": "rate", "amount": 6`).StatusCode)
	assert.Contains(t, post("/v1/check/p", `"cost": 5, "plan": "max"`).body, `"limit":505,"remaining":500`)
	assert.Equal(t, `"l";q=10;w=3600`, here.request("POST", "/v1/check/old?subject="+url.QueryEscape(far)).Header.Get("RateLimit-Policy"))
	assert.Contains(t, nodes[2].get("/v1/inspect/p?subject="+url.QueryEscape(far)).body, `"plan":"pro"`)

	for i := range 20 {
		address := fmt.Sprintf("2001:db8:%d::", i+1)
		assert.Regexp(t, `^1 10 9 `, nodes[i%3].dial().Do("RL.CHECK "+address+"1 old ANONYMOUS"))
		assert.Equal(t, "1", client.Do("RL.RESET "+address+"2 old ANONYMOUS"))
	}

	client.Repeat(2000, "RL.CHECK s%d p")
	subjects := exportOf(t, client, "3", func() {})
	assert.Len(t, subjects, 2001)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(subjects))), 2001)
	assert.Equal(t, 2002, strings.Count(nodes[2].get("/v1/usage/p?limit=quota").body, "\n"))
}

func TestALateSettleCorrectsItsOwnWindowUnderItsOwnPlan(t *testing.T) {
	startWithPolicies(t, `p: {limits: {quota: {rule: fixed 100 day, durable: true}, l: token 10 1/s}, plans: {pro: {quota: fixed 5000 month, l: log 9000 40d}}}`).play(`
		RL.CHECK a p 900 PLAN pro -> 1 5000 4100 0 1440000000 1
		RL.GRANT a p quota 1 -> 1 101 0 0 57600000
		+ 15h59m
		RL.CHECK a p 10 PLAN pro ID r -> 1 5001 4091 0 1382460000 1
		+ 2m
		RL.CHECK a p 12 SETTLE r -> 1 5001 4089 0 1382340000 1
		+ 383h58m
		RL.CHECK a p 80 PLAN pro ID late -> 1 5001 4009 0 60000 1
		+ 2m
		RL.CHECK a p 10 SETTLE late -> 1 5000 5000 0 0 1
		+ 9m
		RL.USAGE p quota 0 PREVIOUS -> 0 a 1798761600000 1801440000000 922 5001`)
}

func TestALateSettleFindsItsPeriodWhenTheWindowHasGrownOverIt(t *testing.T) {
	startWithPolicies(t, `p: {limits: {quota: {rule: fixed 1000 day, durable: true}}, plans: {pro: {quota: fixed 5000 month}}}`).play(`
		+ 15h59m
		RL.CHECK a p 800 ID r -> 1 1000 200 0 60000 1
		+ 2m
		RL.ASSIGN a p PLAN pro -> OK
		RL.CHECK a p 50 -> 1 5000 4150 0 1382340000 1
		RL.CHECK a p 100 SETTLE r -> 1 5000 4850 0 1382340000 1
		+ 9m
		RL.USAGE p quota 0 PREVIOUS -> 0 a 1799971200000 1800057600000 100 1000
		RL.USAGE p quota 0 -> 0 a 1800057600000 1801440000000 50 5000`)
}

func TestWhatWasSpentOutlastsAnAssignedRule(t *testing.T) {
	startWithPolicies(t, `p: {limits: {l: fixed 100 day}}`).play(`
		RL.ASSIGN a p LIMIT l "swc 200 1h" FOR 90m -> OK
		RL.CHECK a p 90 -> 1 200 110 0 7160001 1
		+ 61m
		RL.CHECK a p -> 1 200 111 0 3540001 1
		+ 30m
		RL.CHECK a p -> 1 100 8 0 52140000 1`)
}

// Whatever happens to a subject's terms, one who exports each day bills each unit once.
func TestEveryChargeIsBilledOnce(t *testing.T) {
	const subjects = 12
	s := startWithPolicies(t, `p: {limits: {quota: {rule: fixed 1e9 month, durable: true}}, plans: {day: {quota: fixed 1e9 day}, week: {quota: fixed 1e9 week@Asia/Tokyo}}}`)
	client, random := s.dial(), rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	charged, billed := map[string]int{}, map[[2]string]int{}
	export := func(options ...string) {
		for _, row := range client.Call(append([]string{"RL.USAGE", "p", "quota", "0"}, options...)...).Items[1].Items {
			if period := [2]string{row.Items[0].Text, row.Items[2].Text}; billed[period] == 0 {
				billed[period], _ = strconv.Atoi(row.Items[3].Text)
			}
		}
	}
	s.clock.Advance(10 * time.Minute) // so that each export is of final totals
	var settles []string
	for step := range 480 {
		var calls []string
		due := settles
		settles = nil
		for i := range subjects {
			subject, cost := fmt.Sprint("s", i), 1+random.IntN(50)
			forAWhile := pick("", " FOR 1d", " FOR 9d")
			switch random.IntN(12 + i) {
			case 0:
				calls = append(calls, fmt.Sprintf("RL.ASSIGN %s p CYCLE %d%s", subject, 1+random.IntN(31), forAWhile))
			case 1:
				calls = append(calls, "RL.ASSIGN "+subject+" p PLAN "+pick("day", "week")+forAWhile)
			case 2:
				calls = append(calls, "RL.UNASSIGN "+subject+" p")
			case 3, 4, 5:
				if step%2 == 0 {
					calls = append(calls, fmt.Sprintf("RL.CHECK %s p 25 ID %d KEEP 1d%s", subject, step, pick("", "", "", " PLAN week")))
					settles = append(settles, fmt.Sprintf("RL.CHECK %s p %d SETTLE %d", subject, cost, step))
				} else {
					calls = append(calls, fmt.Sprintf("RL.CHECK %s p %d", subject, cost))
				}
				charged[subject] += cost
			}
		}
		calls = append(calls, due...)
		client.Send(strings.Join(append(calls, "PING\r\n"), "\r\n"))
		for range len(calls) + 1 {
			reply := client.Receive()
			require.NotEqualValues(t, '-', reply.Type, reply.Text)
		}
		if step%2 == 1 { // when nothing is left to settle
			export("PREVIOUS")
		}
		s.clock.Advance(time.Duration(random.IntN(13)) * time.Hour)
	}
	export("PREVIOUS")
	export()
	totals := map[string]int{}
	for row, used := range billed {
		totals[row[0]] += used
	}
	assert.Equal(t, charged, totals)
}
