package server

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/clock"
	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/internal/tools/archive"
)

const billed = `
b:
  limits: {m: {rule: fixed 1000 month, durable: true}}
  plans: {pro: {m: fixed 5000 month}, daily: {m: fixed 100 day}, trial: {m: fixed 9000 month}, prepaid: {m: fixed 0 month}}
org:
  limits: {member: {rule: fixed 50 month, per: user, durable: true}, all: {rule: fixed 500 month, durable: true}}
shadow: {limits: {m: {rule: fixed 1000 month, durable: true}, rate: log 2 1m}, shadow: true}
`

// usageOf returns all pages of an export, in order, with each time as a date if it is a midnight in UTC.
func usageOf(t *testing.T, client *resptest.Client, query string) (rows []string, refusal string) {
	t.Helper()
	words := strings.Fields(query)
	for cursor, isFirst := "0", true; isFirst || cursor != "0"; isFirst = false {
		page := client.Call(slices.Concat([]string{"RL.USAGE"}, words[:2], []string{cursor}, words[2:])...)
		if page.Type == '-' {
			return nil, page.Text
		}
		for _, row := range page.Items[1].Items {
			fields := row.Strings()
			for _, i := range []int{1, 2} {
				ms, err := strconv.ParseInt(fields[i], 10, 64)
				require.NoError(t, err)
				fields[i] = strings.TrimSuffix(time.UnixMilli(ms).UTC().Format("2006-01-02T15:04"), "T00:00")
			}
			rows = append(rows, strings.Join(fields, " "))
		}
		cursor = page.Items[0].Text
	}
	slices.Sort(rows)
	return rows, ""
}

func (s *testServer) expectUsage(query string, want ...string) {
	s.t.Helper()
	rows, refusal := usageOf(s.t, s.dial(), query)
	assert.Empty(s.t, refusal, query)
	assert.Equal(s.t, want, rows, query)
}

// goTo moves the clock on to a date in 2027, such as "02-01 00:10".
func (s *testServer) goTo(date string) {
	then, err := time.Parse("2006-01-02 15:04", "2027-"+date)
	require.NoError(s.t, err)
	s.clock.Advance(then.Sub(time.UnixMicro(s.clock.Now())))
}

const january, february = "2027-01-01 2027-02-01", "2027-02-01 2027-03-01"

func TestAResetForgivesAndTheBillStays(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.play(`
		RL.CHECK a b 700 -> 1 1000 300 0 1440000000 1
		RL.RESET a b -> 1
		RL.RESET a b -> 0
		RL.CHECK a b 1000 PEEK -> 1 1000 1000 0 0 1
		RL.CHECK a b 700 ATLEAST -> 1 1000 1000 0 0 1

		RL.CHECK c b 500 ID a -> 1 1000 500 0 1440000000 1
		RL.RESET c b -> 1
		RL.CHECK c b 400 -> 1 1000 600 0 1440000000 1
		RL.CHECK c b 100 SETTLE a -> 1 1000 600 0 1440000000 1

		RL.CHECK o org 50 PER user ann -> 1 50 0 0 1440000000 1
		RL.CHECK o org 40 PER user bob -> 1 50 10 0 1440000000 1
		RL.RESET o org PER user bob -> 1
		RL.CHECK o org PER user ann -> 0 50 0 1440000000 1440000000 1
		RL.RESET o org -> 1
		RL.CHECK o org PER user ann -> 1 50 49 0 1440000000 1`)
	s.expectUsage("b m", "a "+january+" 700 1000", "c "+january+" 500 1000")
	s.expectUsage("org member", "o "+january+" 40 50 bob", "o "+january+" 51 50 ann")
}

func TestNoDeleteOrFlushReachesTheLedger(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.play(`
		RL.ASSIGN a b PLAN pro -> OK
		RL.GRANT a b m 5 -> 1 5005 5005 0 0
		RL.CHECK a b 700 ID r -> 1 5005 4305 0 1440000000 1
		RL.FIXED k 9 1h 4 ID r DURABLE -> 1 9 5 0 3600000
		FLUSHDB -> OK
		RL.FIXED k 9 1h 1 ID r -> 1 9 8 0 3600000
		FLUSHALL -> OK`)
	for range 2 {
		s.play("RL.CHECK a b 700 ID r -> 1 5005 4305 0 1440000000 1\nDBSIZE -> 0")
		s.expectUsage("b m", "a "+january+" 700 5005")
		s = s.restart(0)
	}
	s.play("RL.CHECK a b 100 SETTLE r -> 1 5005 4905 0 1440000000 1")
}

func TestPurgeDeletesAllThatIsStored(t *testing.T) {
	s := startWithPolicies(t, billed+"plain: {limits: {l: log 5 1h}, ban: 1h}")
	client := s.dial()
	for range 200 { // enough days for pages
		client.Do("RL.CHECK test:1 org 1e9 PER user u FORCE")
		s.clock.Advance(24 * time.Hour)
	}
	for _, line := range []string{
		"RL.CHECK test:2 org 0 ID flood KEEP 7d DURABLE", "RL.ASSIGN test:3 org CYCLE 3", "RL.GRANT test:4 org member 5 PER user u FOR 9d ID g",
		"RL.CHECK test:1 org 1 PER user v ID r FORCE", "RL.CHECK test:1 plain 5", "RL.CHECK test:1 plain", "RL.CHECK test:1 b 3", "RL.CHECK kept org PER user u",
	} {
		require.NotEqualValues(t, '-', client.Call(strings.Fields(line)...).Type, line)
	}
	s.playOn(client, `
		RL.PURGE nope * -> ERR unknown policy
		RL.PURGE org test:1 -> 1
		RL.CHECK test:1 org 2 PER user v SETTLE r -> NOID
		RL.PURGE org test:* -> 3
		RL.PURGE org test:* -> 0
		DBSIZE -> 2`)
	s = s.restart(0)
	rows, _ := usageOf(t, s.dial(), "org member FROM 2027-01-01")
	assert.Equal(t, []string{"kept 2027-08-01 2027-09-01 1 50 u"}, rows)
	s.play("RL.PURGE plain test:1 -> 1\nRL.PURGE b test:1 -> 1\nRL.PURGE org * -> 1\nDBSIZE -> 0")
	usage := s.store.Walk(0).Usage()
	assert.Zero(t, usage.Hidden()+usage.InFamilies())
}

func TestACancelledIdIsDecidedAfresh(t *testing.T) {
	startWithPolicies(t, billed+"c: {limits: {places: concurrent 1 5m}}").play(`
		RL.CHECK a b 700 ID a -> 1 1000 300 0 1440000000 1
		RL.CHECK a b 0 SETTLE a -> 1 1000 1000 0 0 1
		RL.CHECK a b 1000 -> 1 1000 0 0 1440000000 1
		RL.CHECK a b 700 ID a -> 0 1000 0 1440000000 1440000000 1
		RL.CHECK a b 0 SETTLE a -> 1 1000 0 0 1440000000 1

		RL.CHECK a c ID x -> 1 1 0 0 300000 1
		RL.CHECK a c 0 SETTLE x -> 1 1 1 0 0 1
		RL.CHECK a c ID y -> 1 1 0 0 300000 1
		RL.CHECK a c ID x -> 0 1 0 300000 300000 1
		RL.CHECK a c SETTLE y -> 1 1 1 0 0 1
		RL.CHECK a c ID z -> 1 1 0 0 300000 1
		RL.CHECK a c ID y -> 1 1 0 0 300000 1

		RL.FIXED k 10 1h 7 ID a -> 1 10 3 0 3600000
		RL.FIXED k 10 1h 0 SETTLE a -> 1 10 10 0 0
		RL.FIXED k 10 1h 4 ID a -> 1 10 6 0 3600000
		RL.FIXED k 10 1h 4 ID a -> 1 10 6 0 3600000`)
}

func TestEachMonthAndEachDayCanBeExported(t *testing.T) {
	s := startWithPolicies(t, billed+"tokyo: {limits: {m: {rule: fixed 9 month@Asia/Tokyo, durable: true}}}")
	for i, date := range []string{"01-15 08:00", "01-31 23:00", "02-10 00:00", "04-02 12:00"} {
		s.goTo(date)
		for _, line := range []string{fmt.Sprint("RL.CHECK a b ", 10*(i+1)), "RL.CHECK z b", "RL.CHECK a tokyo"} {
			s.dial().Do(line)
		}
	}
	s = s.restart(0)
	s.expectUsage("b m FROM 2027-01-20 TO 2027-04-01 SUBJECT a", "a "+january+" 30 1000", "a "+february+" 30 1000")
	s.expectUsage("b m TO 2027-02-01", "a "+january+" 30 1000", "z "+january+" 2 1000")
	s.expectUsage("b m FROM 2027-01-31 BY day SUBJECT a", "a 2027-01-31 2027-02-01 20 1000", "a 2027-02-10 2027-02-11 30 1000", "a 2027-04-02 2027-04-03 40 1000")
	s.expectUsage("b m BY DAY", "a 2027-04-02 2027-04-03 40 1000", "z 2027-04-02 2027-04-03 1 1000")
	s.expectUsage("b m PREVIOUS")
	s.expectUsage("b m SUBJECT nobody")
	s.expectUsage("tokyo m FROM 2027-02-01 TO 2027-02-02", "a 2027-01-31T15:00 2027-02-28T15:00 2 9")
	s.play(`
		RL.USAGE org member 0 WITHCOLUMNS -> 0  subject start end used limit per
		RL.USAGE b m 0 FROM 1/2/2027 -> ERR invalid FROM '1/2/2027': expected a date such as
		RL.USAGE b m 0 FROM 2027-02-01 TO 2027-02-01 -> ERR TO must be after FROM
		RL.USAGE b m 0 PREVIOUS TO 2027-02-01 -> ERR cannot go with
		RL.USAGE b m 0 BY week -> ERR day or period
		RL.USAGE b m 0 SUBJECT -> ERR needs a value
		RL.USAGE b m 0 SINCE 3 -> ERR invalid option 'SINCE'`)
}

func TestADayIsFinalTenMinutesAfterItsEnd(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.goTo("01-31 23:59")
	s.play(`
		RL.CHECK a b 500 ID up KEEP 1d -> 1 1000 500 0 60000 1
		RL.CHECK a b 300 ID down KEEP 1d -> 1 1000 200 0 60000 1
		RL.CHECK z b 0 ID none KEEP 1d -> 1 1000 1000 0 0 1
		+ 10m59s
		RL.CHECK a b 600 SETTLE up -> 1 1000 1000 0 0 1
		RL.CHECK a b 250 SETTLE down -> 1 1000 1000 0 0 1
		RL.USAGE b m 0 PREVIOUS -> NOTFINAL ask again in 1s, at 2027-02-01T00:10:00Z
		RL.USAGE b m 0 PREVIOUS SUBJECT a -> NOTFINAL
		RL.USAGE b m 0 FROM 2027-01-01 -> NOTFINAL
		RL.USAGE b m 0 TO 2027-02-01 BY day -> NOTFINAL
		RL.USAGE b m 0 TO 2027-01-31 BY day -> 0
		RL.CHECK z b 7 SETTLE none -> 1 1000 1000 0 0 1`)
	s.expectUsage("b m FROM 2027-01-01 BY day SUBJECT a", "a 2027-01-31 2027-02-01 850 1000")
	early := s.get("/v1/usage/b?limit=m&previous=true")
	assert.Equal(t, []string{"409 Conflict", "1"}, []string{early.Status, early.Header.Get("Retry-After")})

	s.play("+ 1s\nRL.CHECK a b 200 SETTLE down -> 1 1000 1000 0 0 1")
	s.expectUsage("b m", "a "+february+" -50 1000")
	s.play("RL.CHECK a b 620 SETTLE up -> 1 1000 980 0 2418600000 1")
	s.expectUsage("b m", "a "+february+" -30 1000")
	s.expectUsage("b m PREVIOUS", "a "+january+" 850 1000", "z "+january+" 7 1000")
}

func TestARefundTakesNoMoreThanWasCharged(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.play(`
		RL.CHECK a b 100 -> 1 1000 900 0 1440000000 1
		+ 24h
		RL.CHECK a b 10 -> 1 1000 890 0 1353600000 1
		RL.CHECK a b 40 REFUND 0 -> 1 1000 930 0 1353600000 1
		RL.CHECK a b 40 REFUND 30d -> 1 1000 930 0 1353600000 1`)
	s.expectUsage("b m BY day", "a 2027-01-15 2027-01-16 100 1000", "a 2027-01-16 2027-01-17 -30 1000")
	s.play("RL.CHECK a b 999 REFUND 1d -> 1 1000 1000 0 0 1\nRL.CHECK a b 999 REFUND 1d -> 1 1000 1000 0 0 1")
	s.expectUsage("b m")
}

func TestAChangeOfPlanOrCycleMovesNothing(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.play(`
		RL.CHECK a b 1000 -> 1 1000 0 0 1440000000 1
		RL.CHECK c b 999 -> 1 1000 1 0 1440000000 1
		RL.CHECK o org 9 PER user ann -> 1 50 41 0 1440000000 1
		+ 24h
		RL.ASSIGN a b PLAN daily -> OK
		RL.CHECK a b 5 -> 1 100 95 0 57600000 1
		RL.UNASSIGN a b -> 1
		RL.CHECK a b -> 0 1000 0 1353600000 1353600000 1

		RL.CHECK c b -> 1 1000 0 0 1353600000 1
		RL.ASSIGN c b CYCLE 16 -> OK
		RL.CHECK c b 0 -> 1 1000 999 0 2649600000 1
		RL.ASSIGN o org CYCLE 16 -> OK`)
	s.expectUsage("b m", "a 2027-01-16 2027-02-01 5 1000", "c 2027-01-16 2027-02-16 1 1000")
	s.expectUsage("b m PREVIOUS", "a 2027-01-01 2027-01-16 1000 1000", "c 2027-01-01 2027-01-16 999 1000")
	s.expectUsage("org member PREVIOUS", "o 2027-01-01 2027-01-16 9 50 ann")
}

func TestATNeverMovesARealCharge(t *testing.T) {
	const april, december, tenth, today = "1806537600000", "1796083200000", "1799539200000", "1800000000000"
	s := startWithPolicies(t, billed)
	s.play(strings.NewReplacer("APRIL", april, "DECEMBER", december, "TENTH", tenth, "TODAY", today).Replace(`
		RL.CHECK a b 700 -> 1 1000 300 0 1440000000 1
		RL.CHECK a b AT APRIL -> ERR charged without AT
		RL.CHECK a b 0 ID early AT APRIL -> ERR charged without AT
		RL.CHECK a b PEEK AT APRIL -> 1 1000 1000 0 0 1
		RL.CHECK a b 200 -> 1 1000 100 0 1440000000 1

		# History can be loaded beside it.
		RL.CHECK h b 5 -> 1 1000 995 0 1440000000 1
		RL.CHECK h b 60 AT DECEMBER -> 1 1000 940 0 2678400000 1
		RL.CHECK h b 10 AT TENTH -> 1 1000 985 0 1900800000 1
		RL.CHECK h b 1 AT TODAY -> 1 1000 984 0 1440000000 1

		# It reaches no real charge, and no credit.
		RL.CHECK r b 700 ID real -> 1 1000 300 0 1440000000 1
		RL.CHECK r b 10 AT TENTH -> 1 1000 290 0 1900800000 1
		RL.CHECK r b 700 REFUND 0 AT TENTH -> 1 1000 300 0 1900800000 1
		RL.CHECK r b 100 SETTLE real AT DECEMBER -> ERR a settle's AT must be today
		RL.GRANT r b m 5000 FOR 365d -> 1 6000 5300 0 1440000000
		RL.CHECK r b 4000 FORCE AT DECEMBER -> 1 1000 0 0 2678400000 1
		RL.CHECK r b 0 -> 1 6000 5300 0 1440000000 1

		# A test's calls do not take a real one with them.
		RL.CHECK t b 3 AT APRIL -> 1 1000 997 0 2592000000 1
		RL.CHECK t b 4 -> 1 1000 996 0 1440000000 1
		+ 24h
		RL.CHECK a b 700 REFUND 0 AT TODAY -> ERR charged without AT
		+ 500h
		RL.CHECK h b AT TENTH -> ERR charged without AT`))
	s.expectUsage("b m FROM 2026-01-01", "a "+january+" 900 1000", "h 2026-12-01 2027-01-01 60 1000", "h "+january+" 16 1000",
		"r 2026-12-01 2027-01-01 4000 1000", "r "+january+" 700 6000", "t "+january+" 4 1000", "t 2027-04-01 2027-05-01 3 1000")
}

func TestHistoryLeavesTheLimitOfARealPeriod(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.play(`
		RL.GRANT a b m 500 FOR 365d -> 1 1500 1500 0 0
		RL.CHECK a b 1300 -> 1 1500 200 0 1440000000 1
		RL.CHECK a b 5 FORCE AT 1799539200000 -> 1 1300 0 0 1900800000 1
		RL.CHECK a b 5 AT 1796083200000 -> 1 1000 995 0 2678400000 1`)
	s.expectUsage("b m", "a "+january+" 1305 1500")
	s.goTo("02-01 00:10")
	s.expectUsage("b m PREVIOUS", "a "+january+" 1305 1500")
}

func TestShadowModeBillsWhatItLetsIn(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.play(`
		RL.CHECK a shadow 700 -> 1 2 2 0 0 2
		RL.CHECK a shadow 600 ID r -> 1 2 2 0 0 2
		RL.CHECK a shadow 600 ID r -> 1 2 2 0 0 2
		RL.CHECK a shadow 600 PEEK -> 1 2 2 0 0 2`)
	s.expectUsage("shadow m", "a "+january+" 1300 1000")
	s.play("RL.CHECK a shadow 2 SETTLE r -> 1 2 2 0 0 2")
	s.expectUsage("shadow m", "a "+january+" 702 1000")
}

func TestATrialLiesOverTheStandingAssignment(t *testing.T) {
	startWithPolicies(t, billed).play(`
		RL.ASSIGN a b PLAN pro CYCLE 20 -> OK
		RL.ASSIGN a b PLAN daily FOR 1h -> OK
		RL.ASSIGN a b PLAN trial CYCLE 18 FOR 1s -> OK
		RL.CHECK a b PLAN daily -> 1 9000 8999 0 230400000 1
		+ 1s
		RL.CHECK a b -> 1 5000 4998 0 403199000 1
		RL.ASSIGN a b LIMIT m "fixed 7 month" -> OK
		RL.ASSIGN a b LIMIT m "fixed 8 month" FOR 1s -> OK
		RL.CHECK a b 0 -> 1 8 6 0 403199000 1
		+ 1s
		RL.CHECK a b 0 -> 1 7 5 0 403198000 1

		# A lasting assignment ends a trial, and so does RL.UNASSIGN.
		RL.ASSIGN c b PLAN trial FOR 14d -> OK
		RL.ASSIGN c b PLAN pro -> OK
		RL.CHECK c b 0 -> 1 5000 5000 0 0 1
		RL.ASSIGN c b PLAN trial FOR 14d -> OK
		RL.UNASSIGN c b PLAN -> 1
		RL.CHECK c b 0 -> 1 1000 1000 0 0 1`)
}

func TestCreditOutlastsTheWindow(t *testing.T) {
	s := startWithPolicies(t, billed+"plain: {limits: {l: fixed 1 month}}")
	s.play(`
		RL.GRANT a b m 5000 FOR 365d ID year -> 1 6000 6000 0 0
		RL.GRANT a b m 200 FOR 40d ID soon -> 1 6200 6200 0 0
		RL.CHECK a b 1100 -> 1 6200 5100 0 1440000000 1
		RL.CHECK a b 600 ID r -> 1 6200 4500 0 1440000000 1
		RL.CHECK a b 50 SETTLE r -> 1 6200 5050 0 1440000000 1
		RL.RESET a b -> 1
		RL.CHECK a b 0 -> 1 6200 6050 0 1440000000 1
		RL.GRANT a plain l 1 FOR 1d -> ERR needs a limit whose usage is kept`)
	assert.Regexp(t, `amount 5000 id year used 0 .* amount 200 id soon used 150 `, s.dial().Do("RL.INSPECT a b"))
	s.goTo("02-01 00:10")
	s = s.restart(0)
	s.play("RL.CHECK a b 1010 -> 1 6050 5040 0 2418600000 1")
	s.goTo("03-01 00:10")
	s.play(`
		RL.CHECK a b 3000 -> 1 6000 3000 0 2677800000 1
		RL.CHECK a b 4000 -> 0 6000 3000 2677800000 2677800000 1
		RL.CHECK a b 4001 -> 0 6000 3000 -1 2677800000 1
		RL.UNASSIGN a b GRANT year -> 1
		RL.UNASSIGN a b GRANT year -> 0
		RL.GRANT a b m 5000 FOR 365d ID year -> 1 3000 0 0 2677800000
		RL.GRANT a b m 200 FOR 40d ID soon -> 1 3000 0 0 2677800000
		RL.GRANT a b m 200 ID soon -> ERR another call`)
	s.expectUsage("b m FROM 2027-01-01", "a "+january+" 1150 6200", "a "+february+" 1010 6050", "a 2027-03-01 2027-04-01 3000 3000")
}

func TestAClosedWindowIsSettledByItsOwnAllowance(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.goTo("01-31 23:59")
	s.play(`
		RL.GRANT a b m 5000 FOR 365d -> 1 6000 6000 0 0
		RL.GRANT a b m 2000 -> 1 8000 8000 0 0
		RL.CHECK a b 1500 ID r KEEP 1d -> 1 8000 6500 0 60000 1
		+ 2m
		RL.CHECK a b 2500 SETTLE r -> 1 6000 6000 0 0 1
		RL.CHECK a b 3400 SETTLE r -> 1 5600 5600 0 0 1
		+ 1h
		RL.CHECK a b 3100 SETTLE r -> 1 5900 5900 0 0 1`)
}

func TestAnExportWaitsForAnOwnCycleThatClosedUnused(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.goTo("01-15 23:59")
	s.play(`
		RL.ASSIGN a b CYCLE 16 -> OK
		RL.CHECK a b 0 ID r -> 1 1000 1000 0 0 1
		+ 2m
		RL.USAGE b m 0 PREVIOUS -> NOTFINAL
		RL.CHECK a b 5 -> 1 1000 995 0 2678340000 1
		RL.USAGE b m 0 PREVIOUS -> NOTFINAL
		RL.CHECK a b 70 SETTLE r -> 1 1000 995 0 2678340000 1
		+ 10m`)
	s.expectUsage("b m PREVIOUS", "a 2026-12-16 2027-01-16 70 1000")
}

func TestARestoreOverLaterRecordsLeavesNoneAtOdds(t *testing.T) {
	s, backup := startWithPolicies(t, billed), filepath.Join(t.TempDir(), "backup")
	s.play("RL.ASSIGN a b PLAN pro -> OK\nRL.CHECK a b -> 1 5000 4999 0 1440000000 1")
	_, err := s.remote().Backup(t.Context(), backup)
	require.NoError(t, err)
	s.play("+ 24h\nRL.CHECK a b -> 1 5000 4998 0 1353600000 1\nRL.GRANT a b m 500 FOR 365d ID paid -> 1 5500 5498 0 1353600000")
	s.restore(backup, archive.Choices{Overwrite: true})
	s.play("RL.GRANT a b m 500 FOR 365d ID paid -> 1 5500 5499 0 1353600000")
	s.restore(backup, archive.Choices{Overwrite: true})
	s.play("RL.PURGE b * -> 1")
	assert.False(t, s.holdsDurableState())
}

func TestATrialWithALongerWindowDoesNotPutOffTheBill(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.play(`
		RL.CHECK a b 100 -> 1 1000 900 0 1440000000 1
		RL.ASSIGN a b LIMIT m "fixed 12000 year" FOR 2d -> OK
		RL.CHECK a b 5 -> 1 12000 11895 0 30297600000 1`)
	s.goTo("02-01 00:10")
	s.expectUsage("b m PREVIOUS", "a "+january+" 105 12000")
	s.goTo("03-01 00:10")
	s.expectUsage("b m PREVIOUS")
	s.play("RL.CHECK a b -> 1 1000 999 0 2677800000 1")
	s.expectUsage("b m FROM 2027-01-01", "a "+january+" 105 12000", "a 2027-03-01 2027-04-01 1 1000")
}

func TestAPrepaidBalance(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.play(`
		RL.ASSIGN a b PLAN prepaid -> OK
		RL.GRANT a b m 100 FOR 365d -> 1 100 100 0 0
		RL.CHECK a b 80 ID r -> 1 100 20 0 1440000000 1
		RL.CHECK a b 21 -> 0 100 20 -1 1440000000 1
		RL.CHECK a b 150 SETTLE r -> 1 100 0 0 1440000000 1
		RL.CHECK a b 120 SETTLE r -> 1 100 0 0 1440000000 1
		RL.CHECK a b 90 SETTLE r -> 1 100 10 0 1440000000 1

		RL.ASSIGN o b PLAN prepaid -> OK
		RL.CHECK o b 300 FORCE ID r KEEP 2d -> 1 0 0 0 1440000000 1
		+ 24h
		RL.GRANT o b m 100 FOR 365d -> 1 100 0 0 1353600000
		RL.GRANT o b m 250 FOR 365d -> 1 350 50 0 1353600000
		RL.CHECK o b 200 SETTLE r -> 1 350 150 0 1353600000 1

		# What a trial allowed is no overdraft.
		RL.ASSIGN t b PLAN prepaid -> OK
		RL.ASSIGN t b PLAN trial FOR 1s -> OK
		RL.CHECK t b 800 -> 1 9000 8200 0 1353600000 1
		+ 1h
		RL.GRANT t b m 500 FOR 365d -> 1 500 500 0 1350000000

		RL.GRANT x org member 7 FOR 1d -> 1 57 57 0 0`)
	client := s.dial()
	for i := range 150 { // top-ups that are used up leave room for more
		require.Regexp(t, `^1 \d+ 15 `, client.Do(fmt.Sprintf("RL.GRANT a b m 5 FOR 365d ID top-up-%d", i)))
		require.Regexp(t, `^1 \d+ 10 `, client.Do("RL.CHECK a b 5"))
	}
}

func TestAGrantWithNoIdGetsOne(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.play("RL.GRANT a b m 1 -> 1 1001 1001 0 0\nRL.GRANT a b m 20 -> 1 1021 1021 0 0")
	_, rest, _ := strings.Cut(s.dial().Do("RL.INSPECT a b"), "amount 20 id ")
	s.play("RL.UNASSIGN a b GRANT " + strings.Fields(rest)[0] + " -> 1\nRL.CHECK a b 0 -> 1 1001 1001 0 0 1")
}

func TestTermsForOneValue(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.play(`
		RL.ASSIGN o org LIMIT member "fixed 60 month" -> OK
		RL.ASSIGN o org LIMIT member "fixed 200 month" PER user ann -> OK
		RL.GRANT o org member 5 PER user bob ID g -> 1 65 65 0 0
		RL.GRANT o org member 7 PER user bob FOR 90d ID c -> 1 72 72 0 0
		RL.CHECK o org 100 PER user ann -> 1 200 100 0 1440000000 1
		RL.CHECK o org 70 PER user bob -> 1 72 2 0 1440000000 1
		RL.CHECK o org 61 PER user cy -> 0 60 60 -1 0 1
		RL.GRANT o org member 5 PER user cy ID g -> ERR another call
		RL.GRANT o org all 5 PER user cy -> ERR the limit 'all' is not counted per 'user'
		RL.GRANT o org member 5 PER team x -> ERR unknown PER 'team'
		RL.ASSIGN o org CYCLE 2 PER user cy -> ERR PER cannot go with`)
	s.expectUsage("org member SUBJECT o", "o "+january+" 100 200 ann", "o "+january+" 70 72 bob")
	assert.Regexp(t, `value fixed 200 month per ann .* id g per bob .* id c used 5 per bob `, s.dial().Do("RL.INSPECT o org"))
	assert.NotContains(t, s.dial().Do("RL.INSPECT o org PER user ann"), "bob")
	s.play(`
		RL.UNASSIGN o org GRANT g -> 1
		RL.UNASSIGN o org LIMIT member -> 1
		RL.CHECK o org 0 PER user ann -> 1 200 100 0 1440000000 1
		RL.UNASSIGN o org LIMIT member PER user ann -> 1
		RL.CHECK o org 0 PER user ann -> 1 50 0 0 1440000000 1
		RL.UNASSIGN o org GRANTS -> 1
		RL.CHECK o org 0 PER user bob -> 1 55 0 0 1440000000 1`)
}

func TestOneSubjectsValuesArePaged(t *testing.T) {
	s := startWithPolicies(t, "p: {limits: {l: {rule: fixed 9 month, per: user, durable: true}}}")
	s.dial().Repeat(3000, "RL.CHECK o p PER user u%d")
	s.dial().Repeat(100, "RL.CHECK o%d p PER user u")
	rows, _ := usageOf(t, s.restart(0).dial(), "p l SUBJECT o COUNT 7")
	assert.Len(t, rows, 3000)
	assert.Len(t, slices.Compact(rows), 3000)
}

func TestALimitThatBecomesDurableKeepsItsCount(t *testing.T) {
	s := startWithPolicies(t, billed+"p: {limits: {l: fixed 10 month}}")
	s.play("RL.CHECK a p 7 -> 1 10 3 0 1440000000 1")
	require.NoError(t, s.reloadWith(billed+"p: {limits: {l: {rule: fixed 10 month, durable: true}}}"))
	s.play("RL.CHECK a p 4 -> 0 10 3 1440000000 1440000000 1\nRL.CHECK a p -> 1 10 2 0 1440000000 1\nDBSIZE -> 0")
	s.expectUsage("p l", "a "+january+" 8 10")
}

func TestOldUsageAndTermsAreDeleted(t *testing.T) {
	s := startWith(t, func(c *Config) { c.Dir, c.PoliciesFile, c.UsageKeep = t.TempDir(), writeFile(t, billed), 40*day })
	pruned := func() int {
		require.NoError(t, s.engine.Prune(t.Context()))
		usage := s.store.Walk(0).Usage()
		return usage.InFamilies()
	}
	client := s.dial()
	for _, line := range []string{"RL.CHECK gone b 5", "RL.ASSIGN gone b PLAN pro FOR 1d", "RL.GRANT gone b m 1", "RL.CHECK a b 7", "RL.GRANT c b m 9 FOR 1000d", "RL.CHECK c b 1004"} {
		client.Do(line)
	}
	s.goTo("03-10 00:00")
	client.Do("RL.CHECK a b 3")
	s.expectUsage("b m FROM 2027-01-01 SUBJECT a", "a "+january+" 7 1000", "a 2027-03-01 2027-04-01 3 1000")
	s.goTo("04-30 00:00")
	s.expectUsage("b m FROM 2027-01-01", "a 2027-03-01 2027-04-01 3 1000")
	assert.Equal(t, 5, pruned(), "a's ledger and page, and c's credit, its id, and what was spent of it")
	s.expectUsage("b m FROM 2027-01-01", "a 2027-03-01 2027-04-01 3 1000")
	s.goTo("12-01 00:00")
	assert.Equal(t, 3, pruned())
	s.play("RL.CHECK c b 0 -> 1 1005 1005 0 0 1")
}

// The files under testdata/ledger were written once, by the release and the commands that written.txt names.
func TestAReleasesUsageOpensWithEveryRowAsItWas(t *testing.T) {
	const fixture = "../testdata/ledger/format-2/"
	then := func(s *Server) { s.clock = clock.NewFake(testEpoch.Add(504 * time.Hour)) }
	recorded, err := os.ReadFile(fixture + "rows.txt")
	require.NoError(t, err)
	expectRows := func(s *testServer) {
		for _, line := range strings.Split(strings.TrimSpace(string(recorded)), "\n")[1:] {
			command, want, _ := strings.Cut(line, " -> ")
			var rows []string
			for _, row := range s.dial().Call(strings.Fields(command)...).Items[1].Items {
				rows = append(rows, row.String())
			}
			assert.ElementsMatch(t, strings.Split(want, ", "), rows, command)
		}
	}

	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(fixture+"data")))
	opened := startWith(t, func(c *Config) { c.Dir, c.PoliciesFile = dir, fixture+"policies.yaml" }, then)
	restored := startWith(t, inDir(t.TempDir()), then)
	restored.restore(fixture+"backup.rlb", archive.Choices{})
	for _, s := range []*testServer{opened, restored} {
		expectRows(s)
		s.play(`
			RL.CHECK plain b 400 ID open -> 1 1500 850 0 2044800000 1
			RL.GRANT plain b m 500 ID ticket-1 -> 1 1500 850 0 2044800000
			RL.CHECK trial b 0 -> 1 5000 5000 0 0 1
			RL.CHECK daily b 61 -> 0 100 60 57600000 57600000 1
			RL.CHECK plain b 300 SETTLE open -> 1 1500 950 0 2044800000 1
			RL.CHECK plain b 400 SETTLE open -> 1 1500 850 0 2044800000 1
			RL.RESET tokyo b -> 1
			RL.RESET acme org -> 1
			SAVE -> OK`)
		s = s.restart(0)
		expectRows(s)
		s.expectUsage("org member SUBJECT acme FROM 2027-01-01 BY day", "acme 2027-01-15 2027-01-16 30 50 bob", "acme 2027-01-31 2027-02-01 20 50 ann", "acme 2027-02-04 2027-02-05 7 50 ann")
	}
}

func (s *testServer) remote() *archive.Remote {
	remote, err := archive.Dial(s.t.Context(), archive.Login{Addr: s.addr}, func(int64, int64) {})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = remote.Close() })
	return remote
}

func (s *testServer) restore(path string, choices archive.Choices) {
	file, err := archive.Open(path, func(int64, int64) {})
	require.NoError(s.t, err)
	defer func() { assert.NoError(s.t, file.Close()) }()
	_, err = s.remote().Restore(s.t.Context(), file, choices)
	require.NoError(s.t, err)
}

func (s *testServer) reloadWith(policies string) error {
	require.NoError(s.t, os.WriteFile(s.config.PoliciesFile, []byte(policies), 0o600))
	return s.Reload()
}

func TestTheLedgerInACluster(t *testing.T) {
	var log syncBuffer
	nodes := startCluster(t, 3, func(_ int, c *Config) {
		c.PoliciesFile, c.HTTP, c.Logger = writeFile(t, strings.ReplaceAll(billed, "month", "year")), listen(t), slog.New(slog.NewTextHandler(&log, nil))
	})
	client := nodes[0].dial()
	client.Repeat(90, "RL.ASSIGN s%d b PLAN pro")
	client.Repeat(90, "RL.CHECK s%d b 700 ID r")
	client.Repeat(90, "RL.GRANT s%d org member 9 PER user u FOR 9d")
	client.Repeat(90, "RL.CHECK s%d org 55 PER user u")
	for _, node := range nodes {
		node.play("FLUSHALL -> OK")
	}
	client.Repeat(90, "RL.CHECK s%d b 700 ID r")
	client.Repeat(90, "RL.RESET s%d b")
	rows, _ := usageOf(t, nodes[1].dial(), "b m BY day")
	require.Len(t, rows, 90)
	assert.Regexp(t, ` 700 5000$`, rows[0])
	for _, node := range nodes {
		assert.Regexp(t, `^subject,start,end,used,limit,per\ns7,.*,55,59,u\n$`, node.get("/v1/usage/org?limit=member&subject=s7&from=2020-01-01").body)
	}

	renamed := strings.ReplaceAll(strings.ReplaceAll(billed, "month", "year"), "pro:", "business:")
	require.NoError(t, nodes[1].reloadWith(renamed))
	nodes[1].await("the refusal", func() bool { return strings.Contains(log.String(), `assignments or grants (90)`) })
	assert.Contains(t, nodes[1].get("/metrics").body, "rlserver_policies_stale 1")
	assert.Contains(t, client.Do("RL.POLICIES b"), " pro ")
	require.NoError(t, nodes[1].reloadWith(strings.Replace(renamed, "b:\n", "b:\n  former_plans: {pro: business}\n", 1)))
	nodes[0].await("the rename", func() bool { return strings.Contains(client.Do("RL.INSPECT s1 b"), "source plan business") })

	assert.JSONEq(t, `{"subjects": 11}`, nodes[2].request("POST", "/v1/purge/b?pattern=s1*").body)
	for i, node := range nodes {
		node.play(fmt.Sprintf("RL.PURGE org s%d -> 1", i))
	}
	nodes[0].play("RL.PURGE org * -> 87")
	rows, _ = usageOf(t, client, "b m")
	assert.Len(t, rows, 79)
	assert.Equal(t, "subject,start,end,used,limit,per\n", nodes[0].get("/v1/usage/org?limit=member").body)
	for _, node := range nodes {
		node.await("its files to lose what was purged", func() bool { return !node.filesHold("b:m:s13") })
	}
}
