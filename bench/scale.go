//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

func (b *bench) scale(ctx context.Context) error {
	sized := func(name string, keys int) workload {
		w := b.token()
		w.name = name
		w.measure = func(s *process, l *load) ([]float64, error) {
			memory, err := measureMemory(keys)(s, l)
			if err != nil {
				return nil, err
			}
			got, err := b.timeLoad(l, deepPipeline, keys, s)
			return append([]float64{got.perSecond, got.cpuMicros}, memory...), errors.Join(err, s.expectKeys(int64(keys)))
		}
		return w
	}
	const small, large, speedFigures = 0, 1, cpuMicros + 1
	workloads := []workload{sized("RL.TOKEN, 1,000,000 keys", memoryKeys), sized("RL.TOKEN, 10,000,000 keys", 10*memoryKeys)}
	r, err := b.table(ctx, "Many keys, pipeline of 64", workloads, nil, slices.Concat(speedColumns[:speedFigures], memoryColumns))
	if err != nil {
		return err
	}
	atMost("CPU, 10M keys / 1M", r[large][cpuMicros]/r[small][cpuMicros], 1.3)
	atMost("bytes that a key adds, of 1M", r[small][speedFigures+addedByKey], maxBytesPerKey)
	atMost("bytes that a key adds, of 10M", r[large][speedFigures+addedByKey], maxBytesPerKey)
	return nil
}

// churn makes every request a new key that lives for a second, beside lasting keys
// that a snapshot has to write each second.
func (b *bench) churn(ctx context.Context) error {
	const lastingKeys, brief = 200_000, "2 2 2"
	ours := durable(b.token())
	measure := func(s *process, l *load) ([]float64, error) {
		if err := l.fill(lastingKeys); err != nil {
			return nil, err
		}
		var err error
		l.request, err = s.probe(strings.NewReplacer("key:", "new:", bucket, brief).Replace(l.request.command), false)
		if err != nil {
			return nil, err
		}
		saving, stop := context.WithCancel(ctx)
		var saver sync.WaitGroup
		defer saver.Wait()
		defer stop()
		saver.Go(func() {
			for ; saving.Err() == nil; time.Sleep(time.Second) {
				_, _ = s.control.Do("BGSAVE") // the peer refuses while one is under way
			}
		})
		key := 0
		return percentiles(l.offer(b.Rate, 2*b.Duration, func() int { key++; return key }))
	}
	title := fmt.Sprintf("Latency at %d new keys a second, which expire, with a snapshot of 200,000 more each second", b.Rate)
	r, err := b.table(ctx, title, []workload{ours, script(b.peer)}, measure, latencyColumns)
	if err != nil {
		return err
	}
	atMost("p99.9, RL.TOKEN / Lua", r[0][2]/r[1][2], 1)
	return nil
}
