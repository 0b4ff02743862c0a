package client

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAFloodOfKeysStaysWithinTheBudgetAndSparesABusyKey(t *testing.T) {
	const budget = 2 << 20
	for _, limit := range []Limit{FixedWindowFromFirst(1, time.Hour), SlidingLog(1, time.Hour)} {
		before, local := liveBytes(), newLocalLimiter(1)
		local.states.budget = budget
		busyAllowed := 0
		for i := range 30_000 {
			local.decide(&request{Charge: limit.For(strconv.Itoa(i))})
			if i%1000 == 0 && local.decide(&request{Charge: limit.For("busy")}).Allowed {
				busyAllowed++
			}
		}
		assert.Less(t, liveBytes()-before, int64(budget*5/4))
		assert.Equal(t, 1, busyAllowed)
		runtime.KeepAlive(local)
	}
}
