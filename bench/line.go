//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/rlserver/rlserver/internal/core/line"
)

// line measures how soon a waiting call hears of its turn, and what that costs in a long line.
func (b *bench) line(ctx context.Context) error {
	ours, err := b.withPolicies("line", "one: {limits: {l: concurrent 1 1h}}")
	if err != nil {
		return err
	}
	on := func(name string, measure func(context.Context, *process) ([]float64, error)) workload {
		return workload{name: name, program: ours, run: func(ctx context.Context) ([]float64, error) {
			s, err := b.start(ctx, ours)
			if err != nil {
				return nil, err
			}
			defer s.stop()
			return measure(ctx, s)
		}}
	}
	r, err := b.table(ctx, "From making room to the reply", []workload{on("A plain call", b.timeTurns(false)), on("A waiting call", b.timeTurns(true))}, nil, latencyColumns)
	if err != nil {
		return err
	}
	atMost("p99, waiting / plain", r[1][p99]/r[0][p99], 2)
	r, err = b.table(ctx, "A turn in a line", []workload{on("100 wait", b.timeLine(100)), on("100,000 wait", b.timeLine(line.MaxCalls-deepPipeline))}, nil, speedColumns[cpuMicros:allocations])
	if err == nil {
		atMost("CPU, long line / short", r[1][0]/r[0][0], 2)
	}
	return err
}

// timeTurns has two connections hand a place back and forth, a millisecond apart. Without a waiter, it times the release.
func (b *bench) timeTurns(hasWaiter bool) func(context.Context, *process) ([]float64, error) {
	return func(ctx context.Context, s *process) ([]float64, error) {
		other, err := s.dial(ctx)
		if err != nil {
			return nil, err
		}
		defer func() { _ = other.Close() }()
		conns, latencies := [2]redis.Conn{s.control, other}, []time.Duration(nil)
		_, err = s.call("RL.ACQUIRE k 1 1h 0")
		for i, began := 0, time.Now(); err == nil && time.Since(began) < 2*b.Duration; i++ {
			holder, timed := conns[i%2], conns[i%2]
			if hasWaiter {
				timed = conns[1-i%2]
				err = errors.Join(timed.Send("RL.ACQUIRE", "k", 1, "1h", i+1, "QUEUE", "1h", "BLOCK"), timed.Flush())
			}
			time.Sleep(time.Millisecond)
			released := time.Now()
			err = errors.Join(err, holder.Send("RL.RELEASE", "k", i), holder.Flush())
			_, replyErr := timed.Receive()
			latencies, err = append(latencies, time.Since(released)), errors.Join(err, replyErr)
			if hasWaiter && err == nil {
				_, err = holder.Receive()
			}
		}
		return percentiles(latencies, err)
	}
}

// timeLine keeps a line at one length. For each turn, one call joins it and the one before the first is settled.
func (b *bench) timeLine(length int) func(context.Context, *process) ([]float64, error) {
	return func(_ context.Context, s *process) ([]float64, error) {
		joined, settled := 0, 0
		send := func(joins, settles int) (err error) {
			for ; joins > 0; joins, joined = joins-1, joined+1 {
				err = errors.Join(err, s.control.Send("RL.CHECK", "account", "one", "QUEUE", "1h", "ID", joined))
			}
			for ; settles > 0; settles, settled = settles-1, settled+1 {
				err = errors.Join(err, s.control.Send("RL.CHECK", "account", "one", "SETTLE", settled))
			}
			replies, replyErr := redis.Values(s.control.Do(""))
			for _, reply := range replies {
				if refusal, ok := reply.(redis.Error); ok {
					return refusal
				}
			}
			return errors.Join(err, replyErr)
		}
		err := send(length, 0)
		before, beforeErr := s.cpuTime()
		for began := time.Now(); err == nil && time.Since(began) < b.Duration; {
			err = send(deepPipeline, deepPipeline)
		}
		after, afterErr := s.cpuTime()
		return []float64{micros(after-before) / float64(settled)}, errors.Join(err, beforeErr, afterErr)
	}
}
