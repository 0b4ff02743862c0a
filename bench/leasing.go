//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"
	"golang.org/x/time/rate"

	"github.com/rlserver/rlserver/client"
)

const (
	// usualBatch is what a service might choose.
	usualBatch = 100
	// endless is a bucket's capacity and rate, and a batch, that no run uses up.
	endless = 1e12
	// scarce is a bucket's capacity and rate that a run exceeds many times over.
	scarce = 10_000
)

// leasing measures the Go client's Leaser, from one goroutine on one key.
func (b *bench) leasing(ctx context.Context) error {
	const plain, local, batched, withinLimit, overLimit = 0, 1, 2, 3, 4
	measure := func(s *process, _ *load) ([]float64, error) {
		limiter := rate.NewLimiter(endless, endless)
		plainNanos, _, err1 := b.timeDecisions(func() error { limiter.Allow(); return nil })
		localNanos, _, err2 := b.measureLeaser(ctx, s, endless, endless)
		batchedNanos, perCallWithin, err3 := b.measureLeaser(ctx, s, endless, usualBatch)
		_, perCallOver, err4 := b.measureLeaser(ctx, s, scarce, usualBatch)
		return []float64{
			plain: plainNanos, local: localNanos, batched: batchedNanos, withinLimit: perCallWithin, overLimit: perCallOver,
		}, errors.Join(err1, err2, err3, err4)
	}
	columns := []column{
		{"x/time/rate ns", "%.1f"}, {"local ns", "%.1f"}, {"with renewals ns", "%.1f"},
		{"decisions per call", "%.1f"}, {"when denied", "%.0f"},
	}
	r, err := b.table(ctx, fmt.Sprintf("Leasing in the Go client, batches of %d", usualBatch), []workload{b.token()}, measure, columns)
	if err != nil {
		return err
	}
	atMost("time, local / x/time/rate", r[0][local]/r[0][plain], 2)
	ratio("time, with renewals / x/time/rate", r[0][batched]/r[0][plain])
	atLeast("decisions per call to the server", min(r[0][withinLimit], r[0][overLimit]), 50)
	return nil
}

// measureLeaser returns the nanoseconds that a decision takes, and how many were made
// for each command that the server counted.
func (b *bench) measureLeaser(ctx context.Context, s *process, perSecond float64, batch int64) (nanos, perCall float64, err error) {
	c, err := client.Connect(ctx, client.Options{Addr: fmt.Sprint("127.0.0.1:", s.port), OnOutage: client.FailClosed(), Timeout: time.Minute})
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = c.Close() }()
	leaser, err := c.NewLeaser(client.TokenBucket(perSecond, perSecond, time.Second), client.LeaseOptions{Batch: batch})
	if err != nil {
		return 0, 0, err
	}
	key := fmt.Sprint("leased:", perSecond, ":", batch)
	before, err1 := s.commandsProcessed()
	nanos, decisions, err2 := b.timeDecisions(func() error {
		d, err := leaser.Allow(ctx, key, 1)
		if d.Fallback {
			return client.ErrUnavailable
		}
		return err
	})
	err3 := leaser.Close()
	after, err4 := s.commandsProcessed()
	return nanos, decisions / (after - before), errors.Join(err1, err2, err3, err4)
}

// timeDecisions decides for the length of a run, and returns the nanoseconds that each
// decision took, and their number.
func (b *bench) timeDecisions(decide func() error) (nanos, decisions float64, err error) {
	const perClockReading = 1000
	start := time.Now()
	for ; time.Since(start) < b.Duration; decisions += perClockReading {
		for range perClockReading {
			if err := decide(); err != nil {
				return 0, 0, err
			}
		}
	}
	return float64(time.Since(start)) / decisions, decisions, nil
}

func (s *process) commandsProcessed() (float64, error) {
	info, err := redis.String(s.control.Do("INFO", "stats"))
	if err != nil {
		return 0, err
	}
	return field(info, "total_commands_processed")
}
