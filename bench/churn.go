//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

const lastingKeys = 200_000

// churn makes every request a new key that lives for a second, beside lasting keys
// that a snapshot has to write each second.
func (b *bench) churn(ctx context.Context) error {
	const ours, quiet, lua = 0, 1, 2
	workloads := []workload{durable(b.token()), durable(b.token()), script(b.peer)}
	workloads[quiet].name += ", quiet"
	workloads[quiet].measure = b.measureQuiet
	measure := func(s *process, l *load) ([]float64, error) { return b.measureChurn(ctx, s, l) }
	title := fmt.Sprintf("Latency at %d new keys a second, which expire, with a snapshot of 200,000 more each second; quiet has neither", b.Rate)
	r, err := b.table(ctx, title, workloads, measure, latencyColumns)
	if err != nil {
		return err
	}
	atMost("p99.9, churn / quiet", r[ours][p999]/r[quiet][p999], 3)
	atMost("p99.9, RL.TOKEN / Lua", r[ours][p999]/r[lua][p999], 1)
	return nil
}

func (b *bench) measureChurn(ctx context.Context, s *process, l *load) ([]float64, error) {
	if err := l.fill(lastingKeys); err != nil {
		return nil, err
	}
	const brief = "2 2 2"
	r, err := s.probe(strings.NewReplacer("key:", "new:", bucket, brief).Replace(l.request.command), false)
	if err != nil {
		return nil, err
	}
	l.request = r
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

func (b *bench) measureQuiet(_ *process, l *load) ([]float64, error) {
	return b.latencyAmong(lastingKeys, 2*b.Duration, l)
}
