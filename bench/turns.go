//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
)

// In a round, each server has so many turns, each for a part of --duration.
const turns, turnsPerDuration = 20, 4

// tableOfTurns is table for pipelined speeds that differ by less than a shared machine's own does
// from one minute to the next. So a round's servers are all there at once, and take short turns.
// Each is stopped between its turns, or it could do some of its work unmeasured.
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
			runs[i] = append(runs[i], r.runners[i].means[:])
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

type runner struct {
	server *process
	load   *load
	means  [allocations + 1]float64
}

// start readies the workloads at some indexes, and once all are ready, has them take their turns.
func (r *roundOfTurns) start(ctx context.Context, workloads []workload, indexes []int) error {
	if len(indexes) == 0 {
		return r.takeTurns()
	}
	w := workloads[indexes[0]]
	_, err := r.runOnce(ctx, w, func(s *process, l *load) (_ []float64, err error) {
		r.runners[indexes[0]] = runner{server: s, load: l}
		if w.setUp != nil {
			err = w.setUp(s)
		}
		if err := errors.Join(err, l.fill(r.keys), s.signal(syscall.SIGSTOP)); err != nil {
			return nil, errors.Join(fmt.Errorf("%s on %s: %w", w.name, w.program.name, err), s.signal(syscall.SIGCONT))
		}
		return nil, errors.Join(r.start(ctx, workloads, indexes[1:]), s.signal(syscall.SIGCONT))
	})
	return err
}

func (r *roundOfTurns) takeTurns() error {
	for range turns {
		for _, i := range r.order.Perm(len(r.runners)) {
			next := &r.runners[i]
			err := next.server.signal(syscall.SIGCONT)
			got, loadErr := r.timeLoad(next.load, deepPipeline, r.keys, next.server)
			if err := errors.Join(err, loadErr, next.server.signal(syscall.SIGSTOP)); err != nil {
				return err
			}
			for figure, value := range [...]float64{perSecond: got.perSecond, cpuMicros: got.cpuMicros, allocations: got.allocations} {
				next.means[figure] += value / turns
			}
		}
	}
	return nil
}
