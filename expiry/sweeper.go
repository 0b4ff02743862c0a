// Package expiry decides when expired keys are swept, and when the memory that
// they leave goes back to the system.
//
// Sweeping is only about memory: an expired key is absent whether or not it has
// been swept. So it runs late and in small slices, and needs no timer per key.
package expiry

import (
	"context"
	"time"
)

// The budget: a pass over the table each passInterval, in slices of sliceLength
// with a sliceRest between them. That is at most a fifth of one core, and a
// request never waits for much more than one slice.
const (
	passInterval = time.Second
	sliceLength  = 250 * time.Microsecond
	sliceRest    = time.Millisecond
)

// Table is a collection that can be swept a little at a time.
type Table interface {
	// Sweep does a small, bounded amount of work and returns the next cursor. A
	// pass begins and ends at 0.
	Sweep(cursor uint64) uint64
	// Bytes returns the memory that the table needs.
	Bytes() int
}

// Run sweeps the table until the context ends.
func Run(ctx context.Context, table Table) {
	memory := newReclaimer(table.Bytes())
	for sleep(ctx, passInterval) && pass(ctx, table) {
		memory.reclaim(table.Bytes())
	}
}

// pass sweeps the whole table, and reports whether the context let it finish.
func pass(ctx context.Context, table Table) bool {
	sliceStart := time.Now()
	for cursor := table.Sweep(0); cursor != 0; cursor = table.Sweep(cursor) {
		if time.Since(sliceStart) >= sliceLength {
			// Sleep, not Gosched: only an idle scheduler polls the network at once.
			if !sleep(ctx, sliceRest) {
				return false
			}
			sliceStart = time.Now()
		}
	}
	return true
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
