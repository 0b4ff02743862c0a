// Package clock keeps server time: Unix microseconds that do not jump when the
// system's clock is set.
package clock

import (
	"context"
	"sync/atomic"
	"time"
)

// Clock is a source of server time. It is safe for concurrent use.
type Clock interface {
	// Now returns server time in Unix microseconds.
	Now() int64
	// Gap returns how far the wall clock is ahead of server time.
	Gap() time.Duration
	// Uptime returns how long the clock has run, which no setting of any clock changes.
	Uptime() time.Duration
	// WaitUntil returns nil once Now has reached t, or the context's error.
	WaitUntil(ctx context.Context, t int64) error
}

const (
	// steerInterval is how often server time is compared with the wall clock.
	steerInterval = time.Second
	// Server time closes a gap by running one part in slewDivisor fast or slow.
	slewDivisor = 100
	// A wall clock that stays over stepGap ahead for stepAfter was not set by
	// mistake: the machine was suspended. Then server time steps forward.
	stepGap   = time.Second
	stepAfter = 5 * time.Minute
)

// System is the real clock. It starts at the wall clock and is advanced by the
// monotonic one, because a step would refill every bucket or freeze them all.
type System struct {
	wall   func() int64
	uptime func() time.Duration
	course atomic.Pointer[course]
}

// course is server time from one comparison with the wall clock to the next.
type course struct {
	uptime   time.Duration // at the comparison
	start    int64         // server time then
	gap      int64         // wall minus server time then, in µs
	aheadFor time.Duration // how long the gap had been over stepGap
}

// NewSystem returns a clock set to the wall clock.
func NewSystem() *System {
	boot := time.Now()
	return newSystem(func() int64 { return time.Now().UnixMicro() }, func() time.Duration { return time.Since(boot) })
}

func newSystem(wall func() int64, uptime func() time.Duration) *System {
	s := &System{wall: wall, uptime: uptime}
	s.course.Store(&course{uptime: uptime(), start: wall()})
	return s
}

func (c *course) at(uptime time.Duration) int64 {
	elapsed := uptime.Microseconds() - c.uptime.Microseconds()
	slew := elapsed / slewDivisor
	return c.start + elapsed + max(-slew, min(c.gap, slew))
}

// Now implements Clock.
func (s *System) Now() int64 {
	c := s.course.Load()
	uptime := s.uptime()
	if uptime-c.uptime >= steerInterval {
		return s.steer(c, uptime)
	}
	return c.at(uptime)
}

// steer sets a new course, and returns the time. Whoever reads the clock does
// this when it is due, so the clock needs no goroutine.
func (s *System) steer(old *course, uptime time.Duration) int64 {
	next := &course{uptime: uptime, start: old.at(uptime)}
	next.gap = s.wall() - next.start
	if ahead := stepGap.Microseconds(); old.gap > ahead && next.gap > ahead {
		next.aheadFor = old.aheadFor + uptime - old.uptime
	}
	if next.aheadFor >= stepAfter {
		next = &course{uptime: uptime, start: next.start + min(old.gap, next.gap)}
	}
	if !s.course.CompareAndSwap(old, next) {
		return s.Now()
	}
	return next.start
}

// Gap implements Clock.
func (s *System) Gap() time.Duration {
	now := s.Now()
	return time.Duration(s.wall()-now) * time.Microsecond
}

// Uptime implements Clock.
func (s *System) Uptime() time.Duration { return s.uptime() }

// WaitUntil implements Clock.
func (s *System) WaitUntil(ctx context.Context, t int64) error {
	for left := t - s.Now(); left > 0; left = t - s.Now() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(min(left, time.Minute.Microseconds())) * time.Microsecond):
		}
	}
	return nil
}
