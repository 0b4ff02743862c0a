package server

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/clock"
)

const year = 365 * 24 * time.Hour

// startAt starts a server with the same files, whose clock says a time.
func (s *testServer) startAt(now time.Time, configure ...func(*Config)) *testServer {
	return startWith(s.t, func(c *Config) {
		c.Dir, c.PoliciesFile = s.config.Dir, s.config.PoliciesFile
		for _, change := range configure {
			change(c)
		}
	}, func(next *Server) { next.clock = clock.NewFake(now) })
}

func startWithABill(t *testing.T) (s *testServer, expectAll func(*testServer)) {
	s = startWithPolicies(t, billed)
	s.play(`
		RL.ASSIGN a b PLAN trial FOR 14d -> OK
		RL.GRANT a b m 5 -> 1 9005 9005 0 0
		RL.CHECK a b 9000 -> 1 9005 5 0 1440000000 1`)
	s.shutDown()
	return s, func(s *testServer) {
		s.expectUsage("b m", "a "+january+" 9000 9005")
		s.play("RL.CHECK a b 6 -> 0 9005 5 1440000000 1440000000 1")
		s.shutDown()
	}
}

func TestAClockThatIsBehindIsRefusedAtTheStart(t *testing.T) {
	s, expectAll := startWithABill(t)
	assert.ErrorContains(t, s.refusalAt(testEpoch.Add(-year)), "the clock says 2026-01-15T08:00:00Z, but")
	require.NoError(t, os.Remove(s.trustPath())) // which a release's directory lacks
	assert.ErrorContains(t, s.refusalAt(testEpoch.Add(-time.Hour)), "was in use at 2027-01-15T08:00:00Z")
	s.startAt(testEpoch.Add(-time.Second)).shutDown()
	s.startAt(testEpoch.Add(-year), func(c *Config) { c.TrustClock = true }).shutDown()
	expectAll(s.startAt(testEpoch))
}

func TestAClockThatIsAheadDeletesNothing(t *testing.T) {
	s, expectAll := startWithABill(t)
	for range 2 {
		ahead := s.startAt(testEpoch.Add(3 * year))
		ahead.play("RL.ASSIGN a b LIMIT m \"fixed 7 month\" FOR 1s -> OK\nRL.UNASSIGN a b LIMIT m -> 1\nRL.RESET z b -> 0")
		assert.Regexp(t, "^1 1000 ", ahead.dial().Do("RL.CHECK a b"))
		require.NoError(t, ahead.engine.Prune(t.Context()))
		ahead.play("SAVE -> OK")
		ahead.shutDown()
	}
	right := s.startAt(testEpoch)
	right.expectUsage("b m FROM 2029-01-01", "a 2030-01-01 2030-02-01 2 1000")
	expectAll(right)
}

// watchedClock tells when the server has finished a check of it: the next one has begun.
type watchedClock struct {
	clock.Clock
	checks      atomic.Int64
	afterACheck func()
}

func (c *watchedClock) Gap() time.Duration {
	if c.checks.Add(1) == 2 {
		c.afterACheck()
	}
	return c.Clock.Gap()
}

func TestAServerStopsOnceAClockThatWasAheadIsPutRight(t *testing.T) {
	s, expectAll := startWithABill(t)
	serve := func(now time.Time, gap time.Duration) error {
		fake := clock.NewFake(now)
		fake.SetGap(gap)
		next := New(Config{Dir: s.config.Dir, Logger: slog.New(slog.DiscardHandler)})
		next.clock, next.tuning.clockCheck = fake, time.Millisecond
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if now.Equal(testEpoch) {
			next.clock = &watchedClock{Clock: fake, afterACheck: cancel}
		}
		return next.Serve(ctx, listen(t))
	}
	assert.NoError(t, serve(testEpoch, -year), "its own time is the right one")
	assert.ErrorContains(t, serve(testEpoch.Add(year), -year), "the clock has been set back to 2027-01-15T08:00:00Z")
	expectAll(s.startAt(testEpoch))
}

// skewedClock is the real one, and an offset.
type skewedClock struct {
	clock.Clock
	offset atomic.Int64
}

func (c *skewedClock) Now() int64 {
	return c.Clock.Now() + time.Duration(c.offset.Load()).Microseconds()
}

func skewedBy(offset time.Duration) func(*Server) {
	return func(s *Server) {
		skewed := &skewedClock{Clock: clock.NewSystem()}
		skewed.offset.Store(int64(offset))
		s.clock = skewed
	}
}

func TestANodeWithAWrongClockHoldsNothing(t *testing.T) {
	t.Parallel()
	quiet := slog.New(slog.DiscardHandler)
	nodes := startCluster(t, 3, func(_ int, c *Config) {
		c.PoliciesFile, c.Logger, c.Cluster.Lease = writeFile(t, strings.ReplaceAll(billed, "month", "year")), quiet, 3*time.Second
	}, skewedBy(0))
	client, wrong := nodes[0].dial(), nodes[2]
	chargeOnce := func() {
		assert.Equal(t, map[string]int{"1": 300}, client.Repeat(300, "RL.CHECK s%d b 30 ID r"))
		rows, _ := usageOf(t, client, "b m FROM 2020-01-01")
		assert.Len(t, rows, 300)
		assert.Equal(t, 300, strings.Count(strings.Join(rows, "\n"), " 30 1000"))
	}
	expectOut := func(cause string) {
		wrong.await("the cause", func() bool { err := wrong.readiness(); return err != nil && strings.Contains(err.Error(), cause) })
		nodes[0].await("its keys to go", func() bool {
			state := nodes[0].cluster.State()
			primaries, replicas := state.Holdings(wrong.cluster.Addr)
			return primaries+replicas == 0 && state.IsSettled()
		})
		chargeOnce()
		wrong.play("RL.CHECK s1 b -> CLUSTERDOWN " + cause)
	}
	restart := func(offset time.Duration) {
		wrong.shutDown()
		config, addr := *wrong.config.Cluster, wrong.cluster.Addr
		config.Listener = listenAt(t, addr)
		wrong = startWith(t, func(c *Config) {
			c.Dir, c.Cluster, c.Logger, c.TrustClock = wrong.config.Dir, &config, quiet, offset < 0
		}, skewedBy(offset), unhurried)
	}
	chargeOnce()

	skewed, _ := wrong.Server.clock.(*skewedClock)
	skewed.offset.Store(int64(time.Hour))
	expectOut("1h0m0s ahead of")
	restart(year)
	expectOut("8760h0m0s ahead of")
	restart(-year)
	expectOut("8760h0m0s behind")
	restart(0)
	testCluster{nodes[0], nodes[1], wrong}.settle()
	chargeOnce()
	wrong.beginShutdown()
}

func TestAClockCannotGoBackIntoAStop(t *testing.T) {
	s, _ := startWithABill(t)
	later := s.startAt(testEpoch.Add(20 * day))
	for range 2 {
		later.clock.Advance(30 * time.Minute)
		later.trust() // as it does each minute
	}
	later.shutDown()
	assert.ErrorContains(t, s.refusalAt(testEpoch.Add(5*day)), "was in use at 2027-02-04T09:00:00Z")
}

func TestAClockThatIsAheadDropsNoGrantToMakeRoom(t *testing.T) {
	s := startWithPolicies(t, billed)
	s.dial().Repeat(100, "RL.GRANT a b m 1 FOR 365d ID g%d")
	s.shutDown()
	ahead := s.startAt(testEpoch.Add(2 * year))
	ahead.play("RL.GRANT a b m 1 ID later -> 1 1001 1001 0 0\nRL.UNASSIGN a b GRANT later -> 1")
	ahead.shutDown()
	s.startAt(testEpoch).play("RL.CHECK a b 0 -> 1 1100 1100 0 0 1")
}
