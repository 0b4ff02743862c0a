//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	speedKeys  = 100_000
	memoryKeys = 1_000_000
)

// A measurement runs a load against a new server, and returns some figures.
type measurement func(*process, *load) ([]float64, error)

// medians measures each workload in turn, round after round, and returns the
// median of each one's figures.
func (b *bench) medians(ctx context.Context, workloads []workload, measure measurement) ([][]float64, error) {
	runs := make([][][]float64, len(workloads))
	defer showProgress("")
	for round := range b.Rounds {
		for i, w := range workloads {
			showProgress(fmt.Sprintf("round %d of %d: %s on %s", round+1, b.Rounds, w.name, w.program.name))
			figures, err := b.runOnce(ctx, w, measure)
			if err != nil {
				return nil, fmt.Errorf("%s on %s: %w", w.name, w.program.name, err)
			}
			runs[i] = append(runs[i], figures)
		}
	}
	results := make([][]float64, len(workloads))
	for i := range workloads {
		for figure := range runs[i][0] {
			var values []float64
			for _, run := range runs[i] {
				values = append(values, run[figure])
			}
			results[i] = append(results[i], median(values))
		}
	}
	return results, nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (b *bench) runOnce(ctx context.Context, w workload, measure measurement) ([]float64, error) {
	s, err := b.start(ctx, w.program)
	if err != nil {
		return nil, err
	}
	defer s.stop()
	command := w.command
	if w.prepare != nil {
		command, err = w.prepare(s, command)
		if err != nil {
			return nil, err
		}
	}
	r, err := s.probe(command, w.denied)
	if err != nil {
		return nil, err
	}
	l, err := newLoad(s.port, r)
	if err != nil {
		return nil, err
	}
	defer l.close()
	figures, err := measure(s, l)
	if err == nil && w.prepare != nil && !w.denied { // a restart may have lost the script
		_, err = w.prepare(s, w.command)
	}
	if err == nil {
		_, err = s.probe(command, w.denied) // the outcome should have held throughout
	}
	return figures, err
}

// The figures of a speed measurement.
const (
	perSecond = iota
	cpuMicros
	allocations
)

func (b *bench) measureSpeed(pipeline int) measurement {
	return func(s *process, l *load) ([]float64, error) {
		if err := l.fill(speedKeys); err != nil {
			return nil, err
		}
		return b.measureFilled(s, l, pipeline, speedKeys)
	}
}

func (b *bench) measureFilled(s *process, l *load, pipeline, keys int) ([]float64, error) {
	allocationsBefore, err1 := s.allocations()
	cpuBefore, err2 := s.cpuTime()
	start := time.Now()
	decisions, err3 := l.saturate(pipeline, randomKeys(keys), func(int) bool { return time.Since(start) < b.Duration })
	elapsed := time.Since(start)
	err6 := s.scrape()
	cpuAfter, err4 := s.cpuTime()
	allocationsAfter, err5 := s.allocations()

	n := float64(decisions)
	return []float64{
		perSecond:   n / elapsed.Seconds(),
		cpuMicros:   micros(cpuAfter-cpuBefore) / n,
		allocations: (allocationsAfter - allocationsBefore) / n,
	}, errors.Join(err1, err2, err3, err4, err5, err6)
}

// measureLatency returns the p50, p99 and p99.9 in µs.
func (b *bench) measureLatency(_ *process, l *load) ([]float64, error) {
	if err := l.fill(speedKeys); err != nil {
		return nil, err
	}
	return percentiles(l.offer(b.Rate, b.Duration, randomKeys(speedKeys)))
}

func percentiles(latencies []time.Duration, err error) ([]float64, error) {
	if err != nil {
		return nil, err
	}
	slices.Sort(latencies)
	at := func(thousandths int) float64 { return micros(latencies[len(latencies)*thousandths/1000]) }
	return []float64{at(500), at(990), at(999)}, nil
}

// measureMemory returns resident bytes per key: of the whole process, and of its
// growth. It reads them at once, with no time for the server to tidy up.
func measureMemory(s *process, l *load) ([]float64, error) {
	before, err1 := s.residentBytes()
	err2 := l.fill(memoryKeys)
	after, err3 := s.residentBytes()
	return []float64{after / memoryKeys, (after - before) / memoryKeys}, errors.Join(err1, err2, err3, s.expectKeys(memoryKeys))
}

func (s *process) expectKeys(n int64) error {
	keys, err := s.control.Do("DBSIZE")
	if err == nil && keys != n {
		err = fmt.Errorf("the server holds %v keys, not %d", keys, n)
	}
	return err
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
