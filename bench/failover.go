//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// failover times how long a killed node's keys go unanswered.
func (b *bench) failover(ctx context.Context) error {
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	firstAddr, stored := fmt.Sprint("127.0.0.1:", port), b.ours.with("--dir", "data")
	w := tokenOn(stored.with("--cluster-addr", firstAddr))
	measure := func(first *process, _ *load) ([]float64, error) {
		nodes, err := b.addNodes(ctx, first, joinerOf(stored, firstAddr))
		defer stopAll(nodes[1:])
		if err != nil {
			return nil, err
		}
		killed := time.Now()
		nodes[1].kill()
		for key := 0; key < 1000 && ctx.Err() == nil; {
			if _, err := first.call(fmt.Sprintf("RL.TOKEN key:%d %s", key, bucket)); err == nil {
				key++
			} else if time.Since(killed) > replyTimeout {
				return nil, errors.Join(errors.New("the cluster has not recovered"), err)
			}
		}
		return []float64{time.Since(killed).Seconds()}, ctx.Err()
	}
	r, err := b.table(ctx, "From killing one node of three until 1,000 keys have been answered", []workload{w}, measure, []column{{"seconds", "%.2f"}})
	if err == nil {
		atMost("seconds", r[0][0], 5)
	}
	return err
}
