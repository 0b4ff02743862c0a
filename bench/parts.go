//go:build linux

package main

import (
	"context"
	"fmt"
)

const shallowPipeline, deepPipeline = 8, 64

var speedColumns = []column{{"decisions/s", "%.0f"}, {"CPU µs each", "%.3f"}, {"allocations each", "%.4f"}}

var latencyColumns = []column{{"p50 µs", "%.0f"}, {"p99 µs", "%.0f"}, {"p99.9 µs", "%.0f"}}

var memoryColumns = []column{{"bytes per key", "%.1f"}, {"less the empty server", "%.1f"}}

// maxBytesPerKey is the target for the resident memory that a key of 16 bytes adds.
const maxBytesPerKey = 52

// noAllocation is what rounds to none: the timers and the sweeper allocate a few
// hundred times a second, whatever the load.
const noAllocation = 0.001

func (b *bench) pipelined(ctx context.Context) error {
	native, err := b.nativeCounter(ctx)
	if err != nil {
		return err
	}
	const token, counter, floor, lua, increx = 0, 1, 2, 3, 4
	workloads := append([]workload{b.token(), b.counter(), tokenOn(b.floor), script(b.peer)}, native...)
	r, err := b.table(ctx, "Pipeline of 64, 100,000 keys", workloads, b.measureSpeed(deepPipeline), speedColumns)
	if err != nil {
		return err
	}
	atLeast("CPU, Lua / RL.TOKEN", r[lua][cpuMicros]/r[token][cpuMicros], 20)
	atLeast("CPU, Lua / RL.SWC", r[lua][cpuMicros]/r[counter][cpuMicros], 20)
	if native != nil {
		atLeast("CPU, INCREX / RL.TOKEN", r[increx][cpuMicros]/r[token][cpuMicros], 4)
		atLeast("CPU, INCREX / RL.SWC", r[increx][cpuMicros]/r[counter][cpuMicros], 4)
	}
	ratio("CPU, RL.TOKEN / floor", r[token][cpuMicros]/r[floor][cpuMicros])
	atMost("allocations per decision", max(r[token][allocations], r[counter][allocations]), noAllocation)
	return nil
}

func (b *bench) shallow(ctx context.Context) error {
	native, err := b.nativeCounter(ctx)
	if err != nil {
		return err
	}
	const token, floor, lua, increx = 0, 1, 2, 3
	workloads := append([]workload{b.token(), tokenOn(b.floor), script(b.peer)}, native...)
	r, err := b.table(ctx, "Pipeline of 8, 100,000 keys", workloads, b.measureSpeed(shallowPipeline), speedColumns[:allocations])
	if err != nil {
		return err
	}
	ratio("CPU, Lua / RL.TOKEN", r[lua][cpuMicros]/r[token][cpuMicros])
	if native != nil {
		ratio("CPU, INCREX / RL.TOKEN", r[increx][cpuMicros]/r[token][cpuMicros])
	}
	ratio("CPU, RL.TOKEN / floor", r[token][cpuMicros]/r[floor][cpuMicros])
	return nil
}

func (b *bench) single(ctx context.Context) error {
	const token, floor, lua, incr = 0, 1, 2, 3
	workloads := []workload{b.token(), tokenOn(b.floor), script(b.peer), b.increment()}
	r, err := b.table(ctx, "No pipelining, 100,000 keys", workloads, b.measureSpeed(1), speedColumns[:allocations])
	if err != nil {
		return err
	}
	atLeast("CPU, Lua / RL.TOKEN", r[lua][cpuMicros]/r[token][cpuMicros], 1.3)
	atMost("CPU, RL.TOKEN / INCR", r[token][cpuMicros]/r[incr][cpuMicros], 1)
	ratio("CPU, RL.TOKEN / floor", r[token][cpuMicros]/r[floor][cpuMicros])
	return nil
}

func (b *bench) manyConnections(ctx context.Context) error {
	const token, floor, incr = 0, 1, 2
	workloads := []workload{b.token(), tokenOn(b.floor), b.increment()}
	for i := range workloads {
		workloads[i].connections = 1000
	}
	r, err := b.table(ctx, "1,000 connections, no pipelining, 100,000 keys", workloads, b.measureSpeed(1), speedColumns[:allocations])
	if err != nil {
		return err
	}
	ratio("CPU, RL.TOKEN / INCR", r[token][cpuMicros]/r[incr][cpuMicros])
	ratio("CPU, RL.TOKEN / floor", r[token][cpuMicros]/r[floor][cpuMicros])
	return nil
}

func (b *bench) latency(ctx context.Context) error {
	title := fmt.Sprintf("Latency at %d requests a second, 100,000 keys", b.Rate)
	r, err := b.table(ctx, title, []workload{b.token(), script(b.peer)}, b.measureLatency, latencyColumns)
	if err != nil {
		return err
	}
	for i, name := range []string{"p50", "p99", "p99.9"} {
		ratio(name+", Lua / RL.TOKEN", r[1][i]/r[0][i])
	}
	return nil
}

func (b *bench) memory(ctx context.Context) error {
	r, err := b.table(ctx, "Resident memory, 1,000,000 keys of 16 bytes", []workload{b.token(), script(b.peer)}, measureMemory(memoryKeys), memoryColumns)
	if err != nil {
		return err
	}
	atMost("bytes that a key adds", r[0][addedByKey], maxBytesPerKey)
	ratio("memory, Lua / RL.TOKEN", r[1][wholeProcess]/r[0][wholeProcess])
	return nil
}

func (b *bench) large(ctx context.Context) error {
	log := func(limit, i int) string { return fmt.Sprintf("RL.LOG full %d 1h AT %d", limit, 1_800_000_000_000+i) }
	lease := func(limit, i int) string { return fmt.Sprintf("RL.ACQUIRE full %d 1h holder:%06d", limit, i) }
	workloads := []workload{
		b.fullKey("RL.LOG", 100, log), b.fullKey("RL.LOG", 100_000, log),
		b.fullKey("RL.ACQUIRE", 100, lease), b.fullKey("RL.ACQUIRE", 100_000, lease),
	}
	r, err := b.table(ctx, "Denied calls on one full key, pipeline of 64", workloads, b.measureSpeed(deepPipeline), speedColumns)
	if err != nil {
		return err
	}
	atMost("CPU, RL.LOG large / small", r[1][cpuMicros]/r[0][cpuMicros], 3)
	atMost("CPU, RL.ACQUIRE large / small", r[3][cpuMicros]/r[2][cpuMicros], 3)
	return nil
}
