package clock

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// machine is a wall clock that can be set, and a monotonic one that cannot.
type machine struct {
	*System
	uptime, offset time.Duration
}

func newMachine() *machine {
	m := &machine{offset: 500_000 * time.Hour}
	m.System = newSystem(func() int64 { return (m.uptime + m.offset).Microseconds() }, func() time.Duration { return m.uptime })
	return m
}

// run lets time pass, and requires that server time keeps within 1% of its pace.
func (m *machine) run(t *testing.T, d time.Duration) {
	const tick = 100 * time.Millisecond
	for range d / tick {
		before := m.Now()
		m.uptime += tick
		require.InDelta(t, tick.Microseconds(), m.Now()-before, float64(tick.Microseconds()/100))
	}
}

func TestASmallStepIsClosedGradually(t *testing.T) {
	for _, step := range []time.Duration{2 * time.Second, -2 * time.Second} {
		m := newMachine()
		m.offset += step
		assert.Equal(t, step, m.Gap())
		m.run(t, 101*time.Second)
		assert.Equal(t, step/2, m.Gap())
		m.run(t, 10*time.Minute)
		assert.Zero(t, m.Gap())
	}
}

func TestAStepBackIsNeverFollowed(t *testing.T) {
	m := newMachine()
	m.offset -= time.Hour
	m.run(t, 20*time.Minute)
	assert.Less(t, m.Gap(), -59*time.Minute)
}

func TestAWallClockThatStaysAheadIsFollowedAfterFiveMinutes(t *testing.T) {
	m := newMachine()
	m.offset += time.Hour
	m.run(t, 5*time.Minute)
	assert.Greater(t, m.Gap(), 59*time.Minute)
	m.uptime += time.Second
	assert.Zero(t, m.Gap())
}

func TestAStepThatIsTakenBackLeavesNoTrace(t *testing.T) {
	m := newMachine()
	for range 3 {
		m.offset += time.Hour
		m.run(t, 4*time.Minute)
		m.offset -= time.Hour
		m.run(t, 5*time.Minute)
	}
	assert.Zero(t, m.Gap())
}

func TestWaitUntil(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := NewSystem()
		target := clock.Now() + time.Hour.Microseconds()

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorIs(t, clock.WaitUntil(ctx, target), context.DeadlineExceeded)

		require.NoError(t, clock.WaitUntil(t.Context(), target))
		assert.Equal(t, target, clock.Now())
	})
}
