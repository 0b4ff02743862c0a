//go:build linux

package main

import (
	"context"
	"errors"
	"slices"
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
