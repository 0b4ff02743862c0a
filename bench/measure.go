//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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
// median of each one's figures. The order changes, since a server that always starts after
// the same one can be a quarter faster or slower for that alone.
func (b *bench) medians(ctx context.Context, workloads []workload, measure measurement) ([][]float64, error) {
	runs := make([][][]float64, len(workloads))
	defer showProgress("")
	order := rand.New(rand.NewPCG(1, 1))
	for round := range b.Rounds {
		for _, i := range order.Perm(len(workloads)) {
			w := workloads[i]
			showProgress(fmt.Sprintf("round %d of %d: %s on %s", round+1, b.Rounds, w.name, w.program.name))
			figures, err := b.runOnce(ctx, w, measure)
			if err != nil {
				return nil, fmt.Errorf("%s on %s: %w", w.name, w.program.name, err)
			}
			runs[i] = append(runs[i], figures)
		}
	}
	return mediansOf(runs), nil
}

// mediansOf takes the figures of each run of each workload.
func mediansOf(runs [][][]float64) [][]float64 {
	results := make([][]float64, len(runs))
	for i := range runs {
		for figure := range runs[i][0] {
			var values []float64
			for _, run := range runs[i] {
				values = append(values, run[figure])
			}
			results[i] = append(results[i], median(values))
		}
	}
	return results
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (b *bench) runOnce(ctx context.Context, w workload, measure measurement) ([]float64, error) {
	if w.run != nil {
		return w.run(ctx)
	}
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
	if w.setUp != nil {
		if err := w.setUp(s); err != nil {
			return nil, err
		}
	}
	r, err := s.probe(command, w.denied)
	if err != nil {
		return nil, err
	}
	l, err := newLoad(s.port, cmp.Or(w.connections, usualConnections), r)
	if err != nil {
		return nil, err
	}
	defer l.close()
	if w.measure != nil {
		measure = w.measure
	}
	figures, err := measure(s, l)
	if err == nil && w.prepare != nil && !w.denied { // a restart may have lost the script
		_, err = w.prepare(s, w.command)
	}
	// The floor's bucket holds only 100, so a long run ends in denials, which cost it no more.
	if err == nil && s.path != b.floor.path {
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
		got, err := b.timeLoad(l, pipeline, speedKeys, s)
		return []float64{perSecond: got.perSecond, cpuMicros: got.cpuMicros, allocations: got.allocations}, err
	}
}

// speed is a rate of decisions, and what each cost.
type speed struct{ perSecond, cpuMicros, allNodesMicros, allocations float64 }

// timeLoad saturates the first of the nodes for one run, on keys that are already there.
func (b *bench) timeLoad(l *load, pipeline, keys int, nodes ...*process) (speed, error) {
	asked := nodes[0]
	allocationsBefore, err1 := asked.allocations()
	askedBefore, allBefore, err2 := cpuTimes(nodes)
	start := time.Now()
	decisions, err3 := l.saturate(pipeline, randomKeys(keys), func(int) bool { return time.Since(start) < b.Duration })
	elapsed := time.Since(start)
	err4 := asked.scrape()
	askedAfter, allAfter, err5 := cpuTimes(nodes)
	allocationsAfter, err6 := asked.allocations()

	n := float64(decisions)
	return speed{
		perSecond:      n / elapsed.Seconds(),
		cpuMicros:      micros(askedAfter-askedBefore) / n,
		allNodesMicros: micros(allAfter-allBefore) / n,
		allocations:    (allocationsAfter - allocationsBefore) / n,
	}, errors.Join(err1, err2, err3, err4, err5, err6)
}

func cpuTimes(nodes []*process) (first, all time.Duration, err error) {
	for i, s := range nodes {
		spent, err := s.cpuTime()
		if err != nil {
			return 0, 0, err
		}
		if i == 0 {
			first = spent
		}
		all += spent
	}
	return first, all, nil
}

// The figures of a latency measurement, in µs.
const (
	p50 = iota
	p99
	p999
)

func (b *bench) measureLatency(_ *process, l *load) ([]float64, error) {
	return b.latencyAmong(speedKeys, b.Duration, l)
}

func (b *bench) latencyAmong(keys int, length time.Duration, l *load) ([]float64, error) {
	if err := l.fill(keys); err != nil {
		return nil, err
	}
	time.Sleep(2 * time.Second) // or writing out the fill would lengthen the tail of what others are compared with
	return percentiles(l.offer(b.Rate, length, randomKeys(keys)))
}

func percentiles(latencies []time.Duration, err error) ([]float64, error) {
	if err != nil {
		return nil, err
	}
	slices.Sort(latencies)
	at := func(thousandths int) float64 { return micros(latencies[len(latencies)*thousandths/1000]) }
	return []float64{p50: at(500), p99: at(990), p999: at(999)}, nil
}

// The figures of a memory measurement, in resident bytes per key.
const (
	wholeProcess = iota
	addedByKey
)

// measureMemory reads the size at once, with no time for the server to tidy up.
func measureMemory(keys int) measurement {
	return func(s *process, l *load) ([]float64, error) {
		before, err1 := s.residentBytes()
		err2 := l.fill(keys)
		after, err3 := s.residentBytes()
		n := float64(keys)
		return []float64{wholeProcess: after / n, addedByKey: (after - before) / n}, errors.Join(err1, err2, err3, s.expectKeys(int64(keys)))
	}
}

func (s *process) expectKeys(n int64) error {
	if s.onlyCall != "" {
		return nil
	}
	keys, err := s.control.Do("DBSIZE")
	if err == nil && keys != n {
		err = fmt.Errorf("the server holds %v keys, not %d", keys, n)
	}
	return err
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
