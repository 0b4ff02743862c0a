//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

func (b *bench) scale(ctx context.Context) error {
	sizes, run := []int{memoryKeys, 10 * memoryKeys}, 0
	small, large := b.token(), b.token()
	small.name, large.name = "RL.TOKEN, 1,000,000 keys", "RL.TOKEN, 10,000,000 keys"
	measure := func(s *process, l *load) ([]float64, error) {
		keys := sizes[run%len(sizes)]
		run++
		err1 := l.fill(keys)
		resident, err2 := s.residentBytes()
		figures, err3 := b.measureFilled(s, l, deepPipeline, keys)
		return append(figures[:allocations], resident/float64(keys)), errors.Join(err1, err2, err3, s.expectKeys(int64(keys)))
	}
	const bytesPerKey = allocations
	columns := []column{speedColumns[perSecond], speedColumns[cpuMicros], {"bytes per key", "%.1f"}}
	r, err := b.table(ctx, "Many keys, pipeline of 64", []workload{small, large}, measure, columns)
	if err != nil {
		return err
	}
	atMost("CPU, 10M keys / 1M", r[1][cpuMicros]/r[0][cpuMicros], 1.3)
	atMost("bytes per key, of 10M", r[1][bytesPerKey], 64)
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
