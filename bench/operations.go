//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// durable is a workload on an rlserver that keeps its state and serves metrics.
func durable(w workload) workload {
	w.name += ", --dir, --http"
	w.program = w.program.with("--dir", "data")
	w.program.servesHTTP = true
	return w
}

func (b *bench) storage(ctx context.Context) error {
	workloads := func(build program) []workload { return []workload{tokenOn(build), durable(tokenOn(build))} }
	results, err := b.tableOfBuilds(ctx, "Storage and metrics, pipeline of 64, 100,000 keys", workloads, b.measureSpeed(deepPipeline), speedColumns[:allocations])
	for _, r := range results {
		r.atMost("CPU, with / without", r.rows[1][cpuMicros]/r.rows[0][cpuMicros], 1.25)
	}
	return err
}

func (b *bench) top(ctx context.Context) error {
	without := b.token()
	without.name, without.program = "RL.TOKEN, --no-top", without.program.with("--no-top")
	r, err := b.table(ctx, "The sketch behind RL.TOP, pipeline of 64, 100,000 keys", []workload{without, b.token()}, b.measureSpeed(deepPipeline), speedColumns[:allocations])
	if err != nil {
		return err
	}
	atMost("CPU, with / without", r[1][cpuMicros]/r[0][cpuMicros], 1.05)
	return nil
}

// restart gives the peer plain counters if it can, which it loads fastest.
func (b *bench) restart(ctx context.Context) error {
	peers, err := b.nativeCounter(ctx)
	if err != nil {
		return err
	}
	measure := func(s *process, l *load) ([]float64, error) {
		if err := l.fill(memoryKeys); err != nil {
			return nil, err
		}
		if _, err := s.control.Do("SAVE"); err != nil {
			return nil, err
		}
		s.kill()
		started := time.Now()
		if err := b.launch(ctx, s); err != nil {
			return nil, err
		}
		return []float64{time.Since(started).Seconds()}, s.expectKeys(memoryKeys)
	}
	workloads := []workload{durable(b.token()), append(peers, script(b.peer))[0]}
	r, err := b.table(ctx, "From start to first answer, with 1,000,000 saved keys", workloads, measure, []column{{"seconds", "%.3f"}})
	if err != nil {
		return err
	}
	atMost("time, rlserver / peer", r[0][0]/r[1][0], 1)
	return nil
}

func (b *bench) flood(ctx context.Context) error {
	const floodKeys, exhausted = 5_000_000, 10_000
	measure := func(s *process, l *load) ([]float64, error) {
		denied := func(cost int) (n float64, err error) {
			for i := 0; i < exhausted && err == nil; i++ {
				var reply []int64
				reply, err = s.call(fmt.Sprintf("RL.TOKEN exhausted:%d 5 1/h %d", i, cost))
				if err == nil && reply[0] == 0 {
					n++
				}
			}
			return n, err
		}
		_, err1 := denied(5)
		err2 := l.fill(floodKeys)
		peak, err3 := s.peakResidentBytes()
		stillDenied, err4 := denied(1)
		return []float64{peak / 1e6, stillDenied}, errors.Join(err1, err2, err3, err4)
	}
	w := workload{name: "RL.TOKEN", program: b.ours.with("--maxmemory", "64mb"), command: "RL.TOKEN key:" + keyNumber + " 5 1/h"}
	r, err := b.table(ctx, "5,000,000 new keys under --maxmemory 64mb, after 10,000 exhausted ones", []workload{w, durable(w)}, measure,
		[]column{{"peak resident MB", "%.1f"}, {"still denied", "%.0f"}})
	if err != nil {
		return err
	}
	atMost("peak resident MB", max(r[0][0], r[1][0]), 128)
	atLeast("still denied, %", 100*min(r[0][1], r[1][1])/exhausted, 100)
	return nil
}
