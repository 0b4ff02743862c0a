//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/rlserver/rlserver/internal/base/slot"
)

// The figures of a cluster's measurement, after perSecond and cpuMicros.
const allNodesMicros = cpuMicros + 1

func (b *bench) cluster(ctx context.Context) error {
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	columns := []column{speedColumns[perSecond], {"CPU µs each, node asked", "%.3f"}, {"all nodes", "%.3f"}}
	for _, pipeline := range []int{deepPipeline, 1} {
		title := fmt.Sprintf("Three nodes against one, pipeline of %d, 100,000 keys", pipeline)
		workloads := func(build program) []workload {
			return b.clusterWorkloads(ctx, build, pipeline, fmt.Sprint("127.0.0.1:", port))
		}
		alone := func(s *process, l *load) ([]float64, error) { return b.measureNodes(pipeline, l, s) }
		results, err := b.tableOfBuilds(ctx, title, workloads, alone, columns)
		if err != nil {
			return err
		}
		const single, singleDurable, owned, forwarded = 0, 1, 2, 3
		for _, r := range results {
			r.atMost("CPU, owner / single", r.rows[owned][cpuMicros]/r.rows[single][cpuMicros], 1.5)
			r.ratio("CPU, with replicas / single --dir", r.rows[owned][allNodesMicros]/r.rows[singleDurable][cpuMicros])
			r.ratio("CPU, forwarded / on its owner", r.rows[forwarded][allNodesMicros]/r.rows[owned][allNodesMicros])
		}
	}
	return nil
}

func (b *bench) clusterWorkloads(ctx context.Context, build program, pipeline int, firstAddr string) []workload {
	// Like the nodes, it serves no metrics, so that no scrape counts against it.
	stored := tokenOn(build.with("--dir", "data"))
	stored.name += ", --dir"
	node := func(name string, asksOwner bool) workload {
		w := tokenOn(stored.program.with("--cluster-addr", firstAddr))
		joiner := stored.program.with("--cluster-addr", "127.0.0.1:0", "--cluster-peers", firstAddr)
		w.name, w.measure = name, func(s *process, l *load) ([]float64, error) {
			return b.measureCluster(ctx, pipeline, s, l, joiner, asksOwner)
		}
		return w
	}
	return []workload{tokenOn(build), stored, node("RL.TOKEN, on its owner", true), node("RL.TOKEN, forwarded", false)}
}

// measureCluster has two more nodes join, and asks the first for keys that are all
// its own, or none.
func (b *bench) measureCluster(ctx context.Context, pipeline int, first *process, l *load, joiner program, asksOwner bool) ([]float64, error) {
	nodes := []*process{first}
	for range 2 {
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
	if err := l.fill(speedKeys); err != nil {
		return nil, err
	}
	got, err := b.timeLoad(l, pipeline, speedKeys, nodes...)
	return []float64{perSecond: got.perSecond, cpuMicros: got.cpuMicros, allNodesMicros: got.allNodesMicros}, err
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
