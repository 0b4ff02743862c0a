//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// In a round, each server has so many turns, each for a part of --duration.
const turns, turnsPerDuration = 20, 4

// tableOfTurns is table for pipelined speeds that differ by less than a shared machine's own does
// from one minute to the next. So a round's servers are all there at once, and take short turns.
// A server's CPU is counted between its turns too, or it could do some of its work unmeasured.
func (b *bench) tableOfTurns(ctx context.Context, title string, workloads []workload, keys int) ([][]float64, error) {
	fmt.Printf("\n%s\n", title)
	defer showProgress("")
	runs, order := make([][][]float64, len(workloads)), rand.New(rand.NewPCG(1, 1))
	for n := range b.Rounds {
		showProgress(fmt.Sprintf("round %d of %d", n+1, b.Rounds))
		r := roundOfTurns{bench: *b, keys: keys, order: order, runners: make([]runner, len(workloads))}
		r.Duration /= turnsPerDuration
		if err := r.start(ctx, workloads, order.Perm(len(workloads))); err != nil {
			return nil, err
		}
		for i := range runs {
			runs[i] = append(runs[i], r.runners[i].figures())
		}
	}
	medians := mediansOf(runs)
	return medians, b.report(title, workloads, medians, speedColumns)
}

type roundOfTurns struct {
	bench
	keys    int
	order   *rand.Rand
	runners []runner
}

// A runner is a server, and the sum of its turns.
type runner struct {
	server  *process
	load    *load
	nextKey func() int // goes on from turn to turn, or each would use the same few keys

	decisions   int
	elapsed     time.Duration
	cpu         time.Duration
	allocations float64
}

func (r *runner) figures() []float64 {
	n := float64(r.decisions)
	return []float64{perSecond: n / r.elapsed.Seconds(), cpuMicros: micros(r.cpu) / n, allocations: r.allocations / n}
}

// start readies the workloads at some indexes, and once all are ready, has them take their turns.
func (r *roundOfTurns) start(ctx context.Context, workloads []workload, indexes []int) error {
	if len(indexes) == 0 {
		return r.takeTurns()
	}
	w := workloads[indexes[0]]
	_, err := r.runOnce(ctx, w, func(s *process, l *load) ([]float64, error) {
		r.runners[indexes[0]] = runner{server: s, load: l, nextKey: randomKeys(r.keys)}
		if err := l.fill(r.keys); err != nil {
			return nil, fmt.Errorf("%s on %s: %w", w.name, w.program.name, err)
		}
		return nil, r.start(ctx, workloads, indexes[1:])
	})
	return err
}

func (r *roundOfTurns) takeTurns() error {
	if err := r.readMeters(); err != nil {
		return err
	}
	for range turns {
		for _, i := range r.order.Perm(len(r.runners)) {
			next, began := &r.runners[i], time.Now()
			decisions, err := next.load.saturate(deepPipeline, next.nextKey, func(int) bool { return time.Since(began) < r.Duration })
			if err != nil {
				return err
			}
			next.decisions, next.elapsed = next.decisions+decisions, next.elapsed+time.Since(began)
		}
	}
	return r.readMeters()
}

// readMeters leaves in each runner its server's totals, and when called again, what they have grown by.
func (r *roundOfTurns) readMeters() error {
	for i := range r.runners {
		next := &r.runners[i]
		cpu, cpuErr := next.server.cpuTime()
		allocations, err := next.server.allocations()
		if err := errors.Join(cpuErr, err); err != nil {
			return err
		}
		next.cpu, next.allocations = cpu-next.cpu, allocations-next.allocations
	}
	return nil
}
