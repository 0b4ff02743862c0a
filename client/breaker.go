package client

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	failuresToOpen = 5
	probeInterval  = 250 * time.Millisecond
)

// breaker keeps calls away from a server that keeps failing. While it is open, only
// its own probe tries the server, so no request pays for finding out.
type breaker struct {
	failures atomic.Int64 // in a row
	cause    atomic.Pointer[error]
	opened   chan struct{}
}

func newBreaker() *breaker { return &breaker{opened: make(chan struct{}, 1)} }

// err returns why the breaker is open, or nil if it is closed.
func (b *breaker) err() error {
	if cause := b.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (b *breaker) succeeded() { b.failures.Store(0) }

func (b *breaker) failed(cause error) {
	if b.failures.Add(1) >= failuresToOpen {
		b.open(cause)
	}
}

func (b *breaker) open(cause error) {
	if b.cause.CompareAndSwap(nil, &cause) {
		b.opened <- struct{}{}
	}
}

// watch probes whenever the breaker is open, until the context ends.
func (b *breaker) watch(ctx context.Context, probe func(context.Context) error) {
	for {
		select {
		case <-b.opened:
			b.closeOnRecovery(ctx, probe)
		case <-ctx.Done():
			return
		}
	}
}

func (b *breaker) closeOnRecovery(ctx context.Context, probe func(context.Context) error) {
	for sleep(ctx, probeInterval) == nil {
		err := probe(ctx)
		if err == nil {
			b.failures.Store(0)
			b.cause.Store(nil)
			return
		}
		b.cause.Store(&err) // what looked like an outage may prove to be a wrong password
	}
}
