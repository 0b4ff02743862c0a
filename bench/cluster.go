//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/rlserver/rlserver/internal/slot"
)

// The figures of a cluster's measurement, after perSecond and cpuMicros.
const allNodesMicros = cpuMicros + 1

func (b *bench) cluster(ctx context.Context) error {
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	first := fmt.Sprint("127.0.0.1:", port)
	node := func(name string) workload {
		w := b.token()
		w.name, w.program = name, w.program.with("--dir", "data", "--cluster-addr", first)
		return w
	}
	const single, singleDurable, owned, forwarded = 0, 1, 2, 3
	workloads := []workload{b.token(), durable(b.token()), node("RL.TOKEN, on its owner"), node("RL.TOKEN, forwarded")}
	columns := []column{speedColumns[perSecond], {"CPU µs each, node asked", "%.3f"}, {"all nodes", "%.3f"}}

	for _, pipeline := range []int{deepPipeline, 1} {
		run := 0
		measure := func(s *process, l *load) ([]float64, error) {
			defer func() { run++ }()
			if run%len(workloads) < owned {
				return b.measureNodes(pipeline, l, s)
			}
			return b.measureCluster(ctx, pipeline, s, l, first, run%len(workloads) == owned)
		}
		r, err := b.table(ctx, fmt.Sprintf("Three nodes against one, pipeline of %d, 100,000 keys", pipeline), workloads, measure, columns)
		if err != nil {
			return err
		}
		atMost("CPU, owner / single", r[owned][cpuMicros]/r[single][cpuMicros], 1.5)
		ratio("CPU, with replicas / single --dir", r[owned][allNodesMicros]/r[singleDurable][cpuMicros])
		ratio("CPU, forwarded / on its owner", r[forwarded][allNodesMicros]/r[owned][allNodesMicros])
	}
	return nil
}

// measureCluster has two more nodes join, and asks the first for keys that are all
// its own, or none.
func (b *bench) measureCluster(ctx context.Context, pipeline int, first *process, l *load, firstAddr string, asksOwner bool) ([]float64, error) {
	nodes := []*process{first}
	for range 2 {
		joiner := b.ours.with("--dir", "data", "--cluster-addr", "127.0.0.1:0", "--cluster-peers", firstAddr)
		s, err := b.start(ctx, joiner)
		if err != nil {
			return nil, err
		}
		defer s.stop()
		nodes = append(nodes, s)
	}
	isOwned, err := first.ownSlots(ctx)
	if err != nil {
		return nil, err
	}
	for n := 0; len(l.numbers) < speedKeys; n++ {
		if isOwned[slot.Of(fmt.Appendf(nil, "key:%012d", n))] == asksOwner {
			l.numbers = append(l.numbers, n)
		}
	}
	return b.measureNodes(pipeline, l, nodes...)
}

func (b *bench) measureNodes(pipeline int, l *load, nodes ...*process) ([]float64, error) {
	errs := []error{l.fill(speedKeys)}
	spent := func() (first, all time.Duration) {
		for i, s := range nodes {
			cpu, err := s.cpuTime()
			all, errs = all+cpu, append(errs, err)
			if i == 0 {
				first = cpu
			}
		}
		return first, all
	}
	firstBefore, allBefore := spent()
	start := time.Now()
	decisions, err := l.saturate(pipeline, randomKeys(speedKeys), func(int) bool { return time.Since(start) < b.Duration })
	n, elapsed := float64(decisions), time.Since(start)
	first, all := spent()
	return []float64{n / elapsed.Seconds(), micros(first-firstBefore) / n, micros(all-allBefore) / n}, errors.Join(append(errs, err)...)
}

// ownSlots waits for three nodes to have settled.
func (s *process) ownSlots(ctx context.Context) (isOwned [slot.Count]bool, err error) {
	for info := ""; !strings.Contains(info, "cluster_size:3") || !strings.Contains(info, "cluster_settled:1"); time.Sleep(20 * time.Millisecond) {
		info, err = redis.String(s.control.Do("CLUSTER", "INFO"))
		if err != nil || ctx.Err() != nil {
			return isOwned, errors.Join(err, ctx.Err())
		}
	}
	nodes, err := redis.String(s.control.Do("CLUSTER", "NODES"))
	_, own, _ := strings.Cut(nodes, "myself")
	own, _, _ = strings.Cut(own, "\n")
	for word := range strings.FieldsSeq(own) {
		var first, last int
		if n, _ := fmt.Sscanf(word, "%d-%d", &first, &last); n == 2 {
			for i := first; i <= last; i++ {
				isOwned[i] = true
			}
		}
	}
	return isOwned, err
}
