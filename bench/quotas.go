//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// freshID is 36 bytes, as a UUID is, and differs in each call.
const freshID = " ID 0b9c1f6e-7a52-4d3e-9c41-%%%%%%%%%%%%"

func (w workload) withOptions(name, options string) workload {
	w.name, w.command = w.name+", "+name, w.command+options
	return w
}

func (b *bench) ids(ctx context.Context) error {
	const plain, withID, baseline = 0, 1, 2
	workloads := []workload{b.token(), b.token().withOptions("a fresh ID", freshID)}
	if b.Baseline != "" {
		workloads = append(workloads, tokenOn(program{name: "baseline", path: b.Baseline}))
	}
	r, err := b.table(ctx, "Ids, pipeline of 64, 100,000 keys", workloads, b.measureSpeed(deepPipeline), speedColumns)
	if err != nil {
		return err
	}
	atMost("CPU, with / without", r[withID][cpuMicros]/r[plain][cpuMicros], 2.5)
	if b.Baseline != "" {
		ratio("CPU, without / baseline", r[plain][cpuMicros]/r[baseline][cpuMicros])
	}

	monthly := workload{name: "RL.FIXED for a month", program: b.ours.with("--dir", "data"), command: "RL.FIXED key:" + keyNumber + " 50000000 month 4000"}
	workloads = []workload{workloads[withID], monthly.withOptions("a fresh ID, DURABLE", freshID+" DURABLE")}
	r, err = b.table(ctx, "Resident memory, 1,000,000 ids of 36 bytes on 1,000 keys", workloads, measureIDMemory, []column{{"bytes per id", "%.1f"}})
	if err == nil {
		atMost("bytes that an id adds", max(r[0][0], r[1][0]), 128)
	}
	return err
}

func measureIDMemory(s *process, l *load) ([]float64, error) {
	before, err1 := s.residentBytes()
	ids, err2 := l.saturate(deepPipeline, randomKeys(1000), func(sent int) bool { return sent < memoryKeys })
	after, err3 := s.residentBytes()
	return []float64{(after - before) / float64(ids)}, errors.Join(err1, err2, err3)
}

func (b *bench) durableCalls(ctx context.Context) error {
	const ours, withID, lua = 0, 1, 2
	stored := tokenOn(b.ours.with("--dir", "data"))
	synced := script(b.peer.with("--appendonly", "yes", "--appendfsync", "always"))
	synced.name += ", appendfsync always"
	workloads := []workload{stored.withOptions("DURABLE", " DURABLE"), stored.withOptions("a fresh ID, DURABLE", freshID+" DURABLE"), synced}
	for _, goal := range []struct {
		pipeline int
		times    float64
	}{{deepPipeline, 2}, {1, 1}} {
		r, err := b.table(ctx, fmt.Sprintf("Durable decisions, pipeline of %d, 100,000 keys", goal.pipeline), workloads, b.measureSpeed(goal.pipeline), speedColumns[:allocations])
		if err != nil {
			return err
		}
		atLeast("decisions/s, DURABLE / Lua", r[ours][perSecond]/r[lua][perSecond], goal.times)
		atLeast("the same, with an ID", r[withID][perSecond]/r[lua][perSecond], goal.times)
	}

	const alone, beside, durable = 0, 1, 2
	workloads = []workload{stored, stored, workloads[ours]}
	workloads[beside].name, workloads[beside].measure = "RL.TOKEN, beside 50 DURABLE clients", b.measureBesideDurable
	title := fmt.Sprintf("Latency with --dir at %d requests a second, 100,000 keys", b.Rate)
	r, err := b.table(ctx, title, workloads, b.measureLatency, latencyColumns)
	if err == nil {
		ratio("p99, beside / alone", r[beside][p99]/r[alone][p99])
		ratio("p99, beside / a DURABLE call's", r[beside][p99]/r[durable][p99])
	}
	return err
}

// measureBesideDurable times plain calls while other connections keep one durable call each in flight.
func (b *bench) measureBesideDurable(s *process, l *load) ([]float64, error) {
	r, err := s.probe(strings.Replace(l.request.command, "key:", "own:", 1)+" DURABLE", false)
	if err != nil {
		return nil, err
	}
	others, err := newLoad(s.port, usualConnections, r)
	if err != nil {
		return nil, err
	}
	defer others.close()
	keys := randomKeys(speedKeys)
	sendNext := func(i, _ int) error { return others.send(i, 1, keys) }
	for i := range usualConnections {
		err = errors.Join(err, sendNext(i, 0))
	}
	l.meanwhile = func() error { return others.poll(0, 1, sendNext) }
	figures, loadErr := b.measureLatency(s, l)
	return figures, errors.Join(err, loadErr)
}
