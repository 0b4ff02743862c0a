package replay

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const modelSize, modelWindow = 6, 1500

// spentIn adds up the events from one ms to another, both included.
func spentIn(events []event, from, to int64) (sum int64) {
	for _, e := range events {
		if from <= e.ms && e.ms <= to {
			sum += int64(e.cost)
		}
	}
	return sum
}

// models say by definition whether an event fits after those of its subject that were admitted.
var models = map[string]func(admitted []event, e event) bool{
	"log": func(admitted []event, e event) bool {
		return spentIn(admitted, e.ms-modelWindow+1, e.ms)+int64(e.cost) <= modelSize
	},
	"fixed": func(admitted []event, e event) bool {
		return spentIn(admitted, e.ms-e.ms%modelWindow, e.ms)+int64(e.cost) <= modelSize
	},
	"swc": func(admitted []event, e event) bool {
		start := e.ms - e.ms%modelWindow
		previous := spentIn(admitted, start-modelWindow, start-1) * (start + modelWindow - e.ms) / modelWindow
		return previous+spentIn(admitted, start, e.ms)+int64(e.cost) <= modelSize
	},
	"token": fitsBucket,
	"leaky": fitsBucket,
}

// fitsBucket holds if no span has more than the capacity and what flows back in it.
func fitsBucket(admitted []event, e event) bool {
	for _, since := range admitted {
		if (spentIn(admitted, since.ms, e.ms)+int64(e.cost)-modelSize)*modelWindow > (e.ms-since.ms)*modelSize {
			return false
		}
	}
	return true
}

func bruteForce(algorithm string, events []event) Outcome {
	o := Outcome{Algorithm: algorithm}
	admitted, byLog, affected := map[string][]event{}, map[string][]event{}, map[string]bool{}
	for _, e := range events {
		allows, logAllows := models[algorithm](admitted[e.subject], e), models["log"](byLog[e.subject], e)
		if logAllows {
			byLog[e.subject] = append(byLog[e.subject], e)
		}
		if allows {
			admitted[e.subject] = append(admitted[e.subject], e)
			o.MostInWindow = max(o.MostInWindow, spentIn(admitted[e.subject], e.ms-modelWindow+1, e.ms))
		} else {
			o.Denied++
			affected[e.subject] = true
		}
		if allows && !logAllows {
			o.Looser++
		} else if logAllows && !allows {
			o.Stricter++
		}
	}
	o.SubjectsAffected = int64(len(affected))
	return o
}

func TestComparisonAgreesWithBruteForce(t *testing.T) {
	for seed, limit := range []string{"log 6 1.5s", "swc 6 1.5s", "fixed 6 1.5s", "token 6 4/s"} {
		t.Run(fmt.Sprint(limit, ", seed ", seed), func(t *testing.T) {
			events := randomEvents(uint64(seed), 600, 8, 0, 1, 1, 1, 3)
			l := replayLimit(t, limit, events, true)
			require.Len(t, l.Comparison.Algorithms, len(models))
			assert.Equal(t, []int64{modelSize, modelWindow}, []int64{l.Comparison.Size, l.Comparison.WindowMs})
			for _, got := range l.Comparison.Algorithms {
				assert.Equal(t, got.Algorithm == "leaky", got.LongestHoldMs > 0)
				assert.Equal(t, got.Algorithm == "log", got.Looser == 0)
				if got.IsInPolicy {
					assert.Equal(t, l.Denied, got.Denied)
				}
				got.IsInPolicy, got.LongestHoldMs = false, 0
				assert.Equal(t, bruteForce(got.Algorithm, events), got)
			}
		})
	}
}

func TestLimitsThatHaveNoPlainWindow(t *testing.T) {
	events := []event{{0, "a", 1}}
	assert.EqualValues(t, 30*86_400_000, replayLimit(t, "fixed 5 month", events, true).Comparison.WindowMs)
	assert.Nil(t, replayLimit(t, "token 0 1", events, true).Comparison)
}
