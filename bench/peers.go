//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// peers measures what users could pick instead.
func (b *bench) peers(ctx context.Context) error {
	valkey, valkeyErr := findPeer(ctx, b.Valkey)
	crab, crabErr := findThrottlecrab(b.Throttlecrab)
	if err := errors.Join(valkeyErr, crabErr); err != nil {
		return err
	}
	const throttle = "THROTTLE key:" + keyNumber + " 999999 1 100 1"
	check, err := b.check()
	if err != nil {
		return err
	}
	check.name, check.command = "RL.CHECK, two limits and a new ID", check.command+freshID
	const ours, crabs = 0, 1
	workloads := []workload{
		{name: "CL.THROTTLE", program: b.ours, command: "CL." + throttle}, {name: "THROTTLE", program: crab, command: throttle},
		script(b.peer), incrementOn(b.peer), script(valkey), incrementOn(valkey),
	}
	timed := append(slices.Clone(workloads), b.token(), check)
	for _, pipeline := range []int{deepPipeline, 1} {
		title := fmt.Sprintf("Peers, pipeline of %d, 100,000 keys", pipeline)
		r, err := b.table(ctx, title, timed, b.measureSpeed(pipeline), speedColumns[:allocations])
		if err != nil {
			return err
		}
		atLeast("CPU, throttlecrab / rlserver", r[crabs][cpuMicros]/r[ours][cpuMicros], 2)
	}
	_, err = b.table(ctx, "Peers' resident memory, 1,000,000 keys of 16 bytes", workloads, measureMemory(memoryKeys), memoryColumns)
	return err
}

func findThrottlecrab(name string) (program, error) {
	path, err := findProgram(name)
	if err != nil {
		return program{}, fmt.Errorf("%w: install it with cargo install throttlecrab-server, which needs protoc", err)
	}
	return program{
		name: "throttlecrab", path: path, args: []string{"--redis", "--redis-host", "127.0.0.1"},
		portFlag: "--redis-port", onlyCall: "THROTTLE ready 10 1 100",
	}, nil
}
