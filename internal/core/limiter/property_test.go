package limiter_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/testing/property"
)

var (
	everyAlgorithm = []string{"TOKEN", "LEAKY", "SWC", "LOG", "FIXED"}
	everyMode      = []string{"", "", "", "", "MAXWAIT", "FORCE", "REFUND", "UPTO", "ATLEAST"}
)

const (
	steps = 40
	// Stopping in 2099 leaves a key's life well inside what the store can hold.
	lastServerTime = 4_100_000_000e6
)

func drawStart(t *rapid.T) int64 { return 1000 * between(t, "start", 1.5e12, 1.9e12) }

func (l drawnLimit) line(call modelCall) string {
	return fmt.Sprintf("k %s %s %s", l.algorithm, l.words(call.cost), call.options())
}

func TestRepliesEqualTheModelsAtGivenTimes(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		f, l := newFixture(t), drawLimit(t, everyAlgorithm...)
		at := drawStart(t)
		for range steps {
			at = max(1.4e15, at+pick[int64](t, "direction", 1, 1, 1, 1, -1)*l.drawSpan(t, "step"))
			call := l.drawCall(t, everyMode...)
			call.at = at
			line := fmt.Sprint(l.line(call), " AT ", at/1000)
			require.Equal(t, l.decide(call), f.decide(line), line)
		}
	})
}

// The model never forgets, while the store expires and sweeps as time passes.
func TestExpiryChangesNoDecision(t *testing.T) {
	var expired int
	property.Check(t, func(t *rapid.T) {
		f, l := newFixture(t), drawLimit(t, everyAlgorithm...)
		f.now = drawStart(t)
		for i := 0; i < steps && f.now < lastServerTime; i++ {
			call := l.drawCall(t, everyMode...)
			call.at = f.now
			got := f.decide(l.line(call))
			require.Equal(t, l.decide(call), got, l.line(call))

			existed := f.exists("k")
			f.now += pick(t, "step", l.drawSpan(t, "span"), min(got.resetMs*1000, 4*l.pace), between(t, "µs", 0, 999))
			if i%8 == 0 {
				f.sweep()
			}
			if existed && !f.exists("k") {
				expired++
			}
		}
	})
	require.Greater(t, expired, 100, "too few keys expired for this to be a test of expiry")
}

func TestARetryPassesAfterTheWaitAndNoSooner(t *testing.T) {
	var retries int
	property.Check(t, func(t *rapid.T) {
		f, l := newFixture(t), drawLimit(t, everyAlgorithm...)
		f.now = drawStart(t)
		for i := 0; i < steps && f.now < lastServerTime; i++ {
			f.now += l.drawSpan(t, "step")/16 + between(t, "µs", 0, 999)
			line := l.line(l.drawCall(t, "", "", "MAXWAIT", "UPTO"))
			if denied := f.decide(line); denied.granted == 0 && denied.waitMs != -1 {
				f.now += 1000 * (denied.waitMs - 1)
				require.Zero(t, f.decide(line).granted, "1 ms early: %s", line)
				f.now += 1000
				require.Positive(t, f.decide(line).granted, "on time: %s", line)
				retries++
			}
		}
	})
	require.Greater(t, retries, 100)
}

func TestLayersEqualTheModel(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		f := newFixture(t)
		limits := make([]drawnLimit, between(t, "layers", 2, 4))
		keys := make([]*modelKey, len(limits))
		for i := range limits {
			limits[i] = drawLimit(t, "TOKEN", "SWC", "LOG", "FIXED")
			keys[i] = limits[i].modelKey
		}
		at := drawStart(t)
		for range steps / 2 {
			leader := pick(t, "leader", limits...)
			at += leader.drawSpan(t, "step")
			shared := leader.drawCall(t, "", "", "", "", "FORCE", "REFUND", "ATLEAST")
			shared.at = at

			calls, layers := make([]modelCall, len(limits)), make([]string, len(limits))
			for i, l := range limits {
				calls[i] = shared
				calls[i].cost = l.drawCost(t, shared.mode)
				layers[i] = fmt.Sprintf("k%d %s %s", i, l.algorithm, l.words(calls[i].cost))
			}
			line := fmt.Sprintf("%s %s AT %d", strings.Join(layers, " AND "), shared.options(), at/1000)
			want, wantLayer := decideAll(keys, calls)
			got, layer := f.decideLayers(line)
			require.Equal(t, want, got, line)
			require.Equal(t, wantLayer, layer, line)
		}
	})
}

func TestLeasesEqualTheModel(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		f, model := newFixture(t), modelLeases{ends: map[string]int64{}}
		crowd := pick[int64](t, "crowd", 3, 60)
		f.now = drawStart(t)
		for range 3 * steps {
			f.now += between(t, "step", 0, pick[int64](t, "step scale", 0, 0, 500, 20e3, 200e3))
			holder := fmt.Sprint("h", between(t, "holder", 0, crowd))
			if between(t, "release", 0, 4) == 4 {
				require.Equal(t, model.release(holder, f.now), f.release("k "+holder))
				continue
			}
			limit, leaseMs := pick(t, "limit", crowd, crowd, crowd/2, 1, 0), between(t, "lease", 1, 300)
			line := fmt.Sprintf("k %d %dms %s", limit, leaseMs, holder)
			require.Equal(t, model.acquire(limit, 1000*leaseMs, holder, f.now), f.acquire(line), line)
		}
	})
}

func TestAPrintedFloatIsNeverSlowerThanItsFraction(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		count, seconds := between(t, "count", 1, 1e6), between(t, "seconds", 1, 1e7)
		rate, _ := big.NewRat(count, seconds).Float64()
		got := newFixture(t).decide(fmt.Sprintf("k TOKEN %d %v %[1]d", count, rate))
		require.Equal(t, 1000*seconds, got.resetMs)
	})
}

func TestEveryLayerHasItsOwnDecision(t *testing.T) {
	f := newFixture(t)
	const line = "a TOKEN 10 1 4 AND b FIXED 1 1m AND c LOG 5 1s"
	remaining := func(limiter.Result) (all []int64) {
		for _, d := range f.request.Layers {
			all = append(all, d.Granted, d.Remaining)
		}
		return all
	}
	assert.Equal(t, []int64{1, 6, 1, 0, 1, 4}, remaining(f.result(grammar.Layers, line)))
	assert.Equal(t, []int64{1, 6, 0, 0, 1, 4}, remaining(f.result(grammar.Layers, line)), "a denial spends from none")
}
