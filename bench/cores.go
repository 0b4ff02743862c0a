//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/clock"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/shards"
)

// cores calls the limiter in this process, since a load would need a core too.
func (b *bench) cores(ctx context.Context) error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3)) // one is for the timer
	fmt.Println("\nIn process, decisions a second")
	for _, keys := range []int{speedKeys, 1} {
		var one, two []float64
		for range b.Rounds {
			alone, err1 := b.decideOn(keys, b.serverCore)
			together, err2 := b.decideOn(keys, b.serverCore, b.loadCore)
			if err := errors.Join(err1, err2, ctx.Err()); err != nil {
				return err
			}
			one, two = append(one, alone), append(two, together)
		}
		fmt.Printf("  keys: %-7d one core %.0f, two cores %.0f\n", keys, median(one), median(two))
		if keys > 1 {
			atLeast("two cores / one, spread keys", median(two)/median(one), 1.8)
		} else {
			ratio("two cores / one, one hot key", median(two)/median(one))
		}
	}
	return nil
}

func (b *bench) decideOn(keys int, cores ...int) (perSecond float64, err error) {
	store, now := shards.New(shards.Options{}), clock.NewSystem()
	var isOver atomic.Bool
	var decisions atomic.Int64
	var workers sync.WaitGroup
	errs := make([]error, len(cores))
	for i, core := range cores {
		workers.Go(func() {
			runtime.LockOSThread() // for good, so that the pinned thread ends with it
			d := newDecider(store, keys)
			for errs[i] = pinThread(0, core); errs[i] == nil && !isOver.Load(); decisions.Add(groupSize) {
				errs[i] = d.decideGroup(algorithms.Micros(now.Now()))
			}
		})
	}
	time.Sleep(b.Duration / 10) // for the keys to be made
	before, start := decisions.Load(), time.Now()
	time.Sleep(b.Duration / 2)
	perSecond = float64(decisions.Load()-before) / time.Since(start).Seconds()
	isOver.Store(true)
	workers.Wait()
	return perSecond, errors.Join(errs...)
}

const groupSize = 32

// decider does what a connection does with a pipeline, between the frames and the replies.
type decider struct {
	store   *shards.Store
	limiter *limiter.Limiter
	request limiter.Request
	keys    int
	names   [groupSize][]byte
	hints   [groupSize]shards.Key
	args    [][]byte
}

func newDecider(store *shards.Store, keys int) *decider {
	d := &decider{store: store, limiter: limiter.New(store), keys: keys, args: [][]byte{nil, []byte("1e9"), []byte("1")}}
	for i := range d.names {
		d.names[i] = []byte("key:000000000000")
	}
	return d
}

func (d *decider) decideGroup(now algorithms.Micros) (err error) {
	for i, name := range d.names {
		binary.LittleEndian.PutUint32(name[12:], uint32(rand.IntN(d.keys)))
		d.hints[i] = d.store.Key(0, name)
	}
	d.store.Prefetch(d.hints[:])
	for i := 0; i < groupSize && err == nil; i++ {
		d.args[0] = d.names[i]
		if err = d.request.Parse(algorithms.Token, d.args); err == nil {
			_, err = d.limiter.Decide(0, &d.request, now)
		}
	}
	return err
}
