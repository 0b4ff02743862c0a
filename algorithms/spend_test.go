package algorithms

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/internal/testing/property"
)

// drawUpTo is spread over all magnitudes.
func drawUpTo(t *rapid.T, label string, most int64) int64 {
	return max(1, rapid.Int64Range(1, most).Draw(t, label)>>rapid.IntRange(0, 50).Draw(t, label+" shift"))
}

func drawRule(t *rapid.T, algorithm Algorithm) *Rule {
	rule := &Rule{Algorithm: algorithm, Limit: Units(drawUpTo(t, "limit", maxUnits)), Window: Millisecond + Micros(drawUpTo(t, "window", int64(Day)))}
	rule.FromFirst = algorithm == Fixed && rapid.Bool().Draw(t, "from first")
	if algorithm == Token {
		rate, err := ParseRate(fmt.Appendf(nil, "%de%d", drawUpTo(t, "rate", 99_999), rapid.IntRange(-20, 10).Draw(t, "rate exponent")))
		require.NoError(t, err)
		rule.Rate, rule.Limit.nanos = rate, rapid.SampledFrom([]int64{0, 0, 1, nanosPerUnit - 1}).Draw(t, "fraction")
	}
	return rule
}

func TestTheShortWaysEqualTheGeneralOnes(t *testing.T) {
	taken := map[Algorithm]int{}
	property.Check(t, func(t *rapid.T) {
		algorithm := rapid.SampledFrom([]Algorithm{Token, Token, SWC, Fixed}).Draw(t, "algorithm")
		var state State
		rule, call := drawRule(t, algorithm), Call{Now: 1_800_000_000 * Second}
		for range 100 {
			if rapid.IntRange(0, 9).Draw(t, "new rule") == 9 {
				rule = drawRule(t, algorithm)
			}
			call.Now += Micros(drawUpTo(t, "step", int64(maxDuration))) - 2
			call.Cost, call.Mode = Units(drawUpTo(t, "cost", rule.Limit.whole+1)), rapid.SampledFrom([]Mode{Spend, Spend, Spend, Force}).Draw(t, "mode")
			call.Cost.nanos = rule.Limit.nanos / 2

			short, got := state, Decision{}
			isTaken := call.Mode == Spend && TrySpend(&short, rule, call.Cost, call.Now, &got)
			if !isTaken {
				require.Equal(t, state, short)
			}
			var want Decision
			decideAny(&state, rule, &call, &want)
			if isTaken {
				require.Equal(t, want, got)
				require.Equal(t, state, short)
				taken[algorithm]++
			}
		}
	})
	for _, algorithm := range []Algorithm{Token, SWC, Fixed} {
		require.Greater(t, taken[algorithm], 300, algorithm.String())
	}
}
