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
	check, err := b.check()
	if err != nil {
		return err
	}
	columns := []column{speedColumns[perSecond], {"CPU µs each, node asked", "%.3f"}, {"all nodes", "%.3f"}}
	for _, pipeline := range []int{deepPipeline, 1} {
		title := fmt.Sprintf("Three nodes against one, pipeline of %d, 100,000 keys", pipeline)
		workloads := func(build program) []workload {
			return b.clusterWorkloads(ctx, build, check, pipeline, fmt.Sprint("127.0.0.1:", port))
		}
		alone := func(s *process, l *load) ([]float64, error) { return b.measureNodes(pipeline, l, s) }
		results, err := b.tableOfBuilds(ctx, title, workloads, alone, columns)
		if err != nil {
			return err
		}
		const single, singleDurable, owned, forwarded, checkAlone, checkAnywhere = 0, 1, 2, 3, 4, 5
		for _, r := range results {
			r.atMost("CPU, owner / single", r.rows[owned][cpuMicros]/r.rows[single][cpuMicros], 1.5)
			r.ratio("CPU, with replicas / single --dir", r.rows[owned][allNodesMicros]/r.rows[singleDurable][cpuMicros])
			r.ratio("CPU, forwarded / on its owner", r.rows[forwarded][allNodesMicros]/r.rows[owned][allNodesMicros])
			r.atMost("CPU, RL.CHECK at any node / single --dir", r.rows[checkAnywhere][allNodesMicros]/r.rows[checkAlone][cpuMicros], 2)
		}
	}
	return nil
}

// ownership picks the keys that a node is asked about, by whether they are its own.
type ownership func(isOwned bool) bool

func (b *bench) clusterWorkloads(ctx context.Context, build program, check workload, pipeline int, firstAddr string) []workload {
	// Like the nodes, these serve no metrics, so that no scrape counts against them.
	stored := tokenOn(build.with("--dir", "data"))
	stored.name += ", --dir"
	check.name, check.program = "RL.CHECK, --dir", stored.program.with(check.program.args...)
	node := func(name string, w workload, picks ownership) workload {
		joiner := joinerOf(w.program, firstAddr)
		w.name, w.program = name, w.program.with("--cluster-addr", firstAddr)
		w.measure = func(s *process, l *load) ([]float64, error) {
			return b.measureCluster(ctx, pipeline, s, l, joiner, picks)
		}
		return w
	}
	return []workload{
		tokenOn(build), stored,
		node("RL.TOKEN, on its owner", stored, func(isOwned bool) bool { return isOwned }),
		node("RL.TOKEN, forwarded", stored, func(isOwned bool) bool { return !isOwned }),
		check, node("RL.CHECK, at any node", check, func(bool) bool { return true }),
	}
}

func joinerOf(p program, firstAddr string) program {
	return p.with("--cluster-addr", "127.0.0.1:0", "--cluster-peers", firstAddr)
}

// addNodes has two more join the first, and waits for all to have settled. Even if it fails, it returns those that run.
func (b *bench) addNodes(ctx context.Context, first *process, joiner program) (nodes []*process, err error) {
	for nodes = append(nodes, first); len(nodes) < 3; {
		s, err := b.start(ctx, joiner)
		if err != nil {
			return nodes, err
		}
		nodes = append(nodes, s)
	}
	for info := ""; !strings.Contains(info, "cluster_size:3") || !strings.Contains(info, "cluster_settled:1"); time.Sleep(20 * time.Millisecond) {
		info, err = redis.String(first.control.Do("CLUSTER", "INFO"))
		if err != nil || ctx.Err() != nil {
			return nodes, errors.Join(err, ctx.Err())
		}
	}
	return nodes, nil
}

func stopAll(nodes []*process) {
	for _, s := range nodes {
		s.stop()
	}
}

// measureCluster asks the first of three nodes about the keys that are picked.
func (b *bench) measureCluster(ctx context.Context, pipeline int, first *process, l *load, joiner program, picks ownership) ([]float64, error) {
	nodes, err := b.addNodes(ctx, first, joiner)
	defer stopAll(nodes[1:])
	if err != nil {
		return nil, err
	}
	isOwned, err := first.ownSlots()
	if err != nil {
		return nil, err
	}
	for n := 0; len(l.numbers) < speedKeys; n++ {
		if picks(isOwned[slot.Of(fmt.Appendf(nil, "key:%012d", n))]) {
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

func (s *process) ownSlots() (isOwned [slot.Count]bool, err error) {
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
