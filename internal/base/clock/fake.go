package clock

import (
	"context"
	"sync"
	"time"
)

// Fake is a Clock that moves only when told to, for tests.
type Fake struct {
	mu          sync.Mutex
	now         int64
	uptime, gap time.Duration
	moved       chan struct{} // closed and replaced by Advance
}

// NewFake returns a clock that stands at start.
func NewFake(start time.Time) *Fake {
	return &Fake{now: start.UnixMicro(), moved: make(chan struct{})}
}

// Advance moves the clock forward.
func (f *Fake) Advance(d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.now += d.Microseconds()
	f.uptime += d
	close(f.moved)
	f.moved = make(chan struct{})
}

func (f *Fake) read() (now int64, moved <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.now, f.moved
}

// Now implements Clock.
func (f *Fake) Now() int64 {
	now, _ := f.read()
	return now
}

// Gap implements Clock.
func (f *Fake) Gap() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.gap
}

// SetGap sets the wall clock, and leaves server time as it is.
func (f *Fake) SetGap(gap time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.gap = gap
}

// Uptime implements Clock.
func (f *Fake) Uptime() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.uptime
}

// WaitUntil implements Clock.
func (f *Fake) WaitUntil(ctx context.Context, t int64) error {
	for now, moved := f.read(); now < t; now, moved = f.read() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-moved:
		}
	}
	return nil
}
