//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// policiesOfEachSize has one, two and five limits. Like bucket, they allow every call.
const policiesOfEachSize = `
one:
  limits: {burst: token 1000000 0.01}
two:
  limits: {burst: token 1000000 0.01, hourly: swc 1000000 3600}
  plans: {pro: {burst: token 2000000 0.01, hourly: swc 2000000 3600}}
five:
  limits:
    burst: token 1000000 0.01
    minute: swc 1000000 1m
    hourly: swc 1000000 3600
    daily: fixed 1000000 1d
    monthly: fixed 1000000 month
`

// withPolicies returns our server with a file of policies.
func (b *bench) withPolicies(name, text string) (program, error) {
	path, err := filepath.Abs(filepath.Join(b.dir, name+".yaml"))
	if err != nil {
		return program{}, err
	}
	return b.ours.with("--policies", path), os.WriteFile(path, []byte(text), 0o600)
}

// calls holds each kind of decision to a multiple of the floor's CPU.
func (b *bench) calls(ctx context.Context) error {
	server, err := b.withPolicies("sizes", policiesOfEachSize)
	if err != nil {
		return err
	}
	const key = " key:" + keyNumber + " "
	call := func(name, command string) workload { return workload{name: name, program: server, command: command} }
	withPlan := call("RL.CHECK, two limits and an assigned plan, with --dir", "RL.CHECK"+key+"two")
	withPlan.program = server.with("--dir", "data") // which an assignment needs
	withPlan.setUp = func(s *process) error { return s.forSubjects(speedKeys, "RL.ASSIGN"+key+"two PLAN pro", 1) }
	fullLog := call("RL.LOG, denied at 20", "RL.LOG"+key+"20 1h")
	fullLog.denied, fullLog.setUp = true, func(s *process) (err error) {
		for i := 0; i < 20 && err == nil; i++ {
			err = s.forSubjects(speedKeys, fullLog.command, 6)
		}
		return err
	}
	goals := []struct {
		workload
		floors float64
	}{
		{b.token(), 1.5},
		{b.counter(), 1.5},
		{call("CL.THROTTLE", "CL.THROTTLE"+key+"999999 1 100 1"), 1.8},
		{call("RL.CHECK, one limit", "RL.CHECK"+key+"one"), 2},
		{b.twoLayers(), 2.8},
		{call("RL.CHECK, two limits", "RL.CHECK"+key+"two"), 2.8},
		{withPlan, 2.8},
		{call("RL.CHECK, five limits", "RL.CHECK"+key+"five"), 5},
		{call("RL.CHECK, two limits and a new ID", "RL.CHECK"+key+"two"+freshID), 5},
		{call("RL.LOG, allowed 20 in 100 ms", "RL.LOG"+key+"20 100ms"), 3},
		{fullLog, 3},
		{call("RL.ACQUIRE", "RL.ACQUIRE"+key+"3 1h job-42"), 3},
	}
	workloads := []workload{tokenOn(b.floor)}
	for _, goal := range goals {
		workloads = append(workloads, goal.workload)
	}
	r, err := b.tableOfTurns(ctx, "Each kind of call, pipeline of 64, 100,000 keys", workloads, speedKeys)
	if err != nil {
		return err
	}
	for i, goal := range goals {
		atMost(goal.name+" / floor", r[1+i][cpuMicros]/r[0][cpuMicros], goal.floors)
	}
	return nil
}

// transactions are the two that limiter libraries send.
func (b *bench) transactions(ctx context.Context) error {
	const key = " key:" + keyNumber + " "
	var workloads []workload
	for _, t := range []struct{ name, commands string }{
		{"MULTI, fixed window", "INCR" + key + then + "EXPIRE" + key + "3600"},
		// Each call removes the last one's entry, so that the set keeps its size however fast the server is.
		{"MULTI, sliding log", "ZREMRANGEBYSCORE" + key + "0 1800000000001" + then + "ZCARD" + key + then +
			"ZADD" + key + "1800000000000 1800000000000-%%%%%%%%%%%%" + then + "EXPIRE" + key + "3600"},
	} {
		for _, p := range []program{b.ours, b.peer} {
			workloads = append(workloads, workload{name: t.name, program: p, command: "MULTI" + then + t.commands + then + "EXEC"})
		}
	}
	for _, c := range []struct {
		pipeline int
		most     float64
	}{{deepPipeline, 0.8}, {1, 1}} {
		title := fmt.Sprintf("Transactions, pipeline of %d, 100,000 keys", c.pipeline)
		r, err := b.table(ctx, title, workloads, b.measureSpeed(c.pipeline), speedColumns)
		if err != nil {
			return err
		}
		for i := 0; i < len(r); i += 2 {
			atMost(workloads[i].name+", here / there", r[i][cpuMicros]/r[i+1][cpuMicros], c.most)
		}
	}
	return nil
}

// smallObjects measures keys whose state is a short list.
func (b *bench) smallObjects(ctx context.Context) error {
	const key = " key:" + keyNumber + " "
	withEntries := func(entries int) measurement {
		return func(s *process, l *load) ([]float64, error) {
			before, err := s.residentBytes()
			for i := 0; i < entries && err == nil; i++ {
				err = l.fill(memoryKeys)
			}
			after, sizeErr := s.residentBytes()
			return []float64{(after - before) / memoryKeys}, errors.Join(err, sizeErr, s.expectKeys(memoryKeys))
		}
	}
	workloads := []workload{
		{name: "RL.LOG, 5 entries", program: b.ours, command: "RL.LOG" + key + "20 1h", measure: withEntries(5)},
		{name: "RL.ACQUIRE, one lease", program: b.ours, command: "RL.ACQUIRE" + key + "3 1h job-42", measure: withEntries(1)},
	}
	r, err := b.table(ctx, "Resident memory, 1,000,000 small logs or sets of leases", workloads, nil, []column{{"bytes per key", "%.1f"}})
	for i := range r {
		atMost("bytes for "+workloads[i].name, r[i][0], 128)
	}
	return err
}
