package expiry

import (
	"context"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// slowTable takes stepTime for each of its steps.
type slowTable struct {
	steps    uint64
	stepTime time.Duration
	busy     time.Duration
	passes   int
}

func (s *slowTable) Sweep(cursor uint64) uint64 {
	time.Sleep(s.stepTime)
	s.busy += s.stepTime
	if cursor+1 == s.steps {
		s.passes++
	}
	return (cursor + 1) % s.steps
}

func (s *slowTable) Bytes() int { return 0 }

func runFor(t *testing.T, d time.Duration, table Table) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), d)
		defer cancel()
		Run(ctx, table)
	})
}

func TestASmallTableIsSweptOnceASecond(t *testing.T) {
	table := &slowTable{steps: 10, stepTime: time.Microsecond}
	runFor(t, 10500*time.Millisecond, table)
	assert.Equal(t, 10, table.passes)
}

func TestAnEndlessBacklogTakesAFifthOfTheTime(t *testing.T) {
	table := &slowTable{steps: 1 << 60, stepTime: 50 * time.Microsecond}
	runFor(t, passInterval+time.Second, table)
	assert.InDelta(t, 0.2, table.busy.Seconds(), 0.01)
}

func TestFreedMemoryGoesBackToTheSystem(t *testing.T) {
	const size = 64 << 20
	debug.FreeOSMemory()
	r := newReclaimer(0)
	table := make([]byte, size)
	r.reclaim(size)
	full := heldBytes()
	runtime.KeepAlive(table)

	r.reclaim(0)
	assert.Less(t, heldBytes(), full-size*3/4)
}
