//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/clock"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/shards"
)

// cores calls the engine in this process, since a load would need a core too.
func (b *bench) cores(ctx context.Context) error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3)) // one is for the timer
	first, second := b.serverCore, b.loadCore
	const alone, together, apart, hotAlone, hotTogether = 0, 1, 2, 3, 4
	setUps := []struct {
		name         string
		keys, stores int
		cores        []int
	}{
		{"one core, 100,000 keys", speedKeys, 1, []int{first}},
		{"two cores, 100,000 keys", speedKeys, 1, []int{first, second}},
		{"two cores, a store each", speedKeys, 2, []int{first, second}}, // which is all that the machine gives
		{"one core, one hot key", 1, 1, []int{first}},
		{"two cores, one hot key", 1, 1, []int{first, second}},
	}
	var workloads []workload
	for _, s := range setUps {
		workloads = append(workloads, workload{name: s.name, program: b.ours, run: func(ctx context.Context) ([]float64, error) {
			rate, err := b.decideOn(s.keys, s.stores, s.cores)
			return []float64{perSecond: rate}, errors.Join(err, ctx.Err())
		}})
	}
	r, err := b.table(ctx, "In process", workloads, nil, speedColumns[:cpuMicros])
	if err != nil {
		return err
	}
	atLeast("two cores / one, spread keys", r[together][perSecond]/r[alone][perSecond], 1.8)
	ratio("two cores / one, nothing shared", r[apart][perSecond]/r[alone][perSecond])
	ratio("two cores / one, one hot key", r[hotTogether][perSecond]/r[hotAlone][perSecond])
	return nil
}

func (b *bench) decideOn(keys, storeCount int, cores []int) (perSecond float64, err error) {
	newEngine := func() *engine.Engine {
		return engine.New(engine.Options{Store: shards.New(shards.Options{}), NoTop: true})
	}
	engines, now := []*engine.Engine{newEngine(), newEngine()}, clock.NewSystem()
	var isOver atomic.Bool
	var decisions atomic.Int64
	var workers sync.WaitGroup
	errs := make([]error, len(cores))
	for i, core := range cores {
		workers.Go(func() {
			runtime.LockOSThread() // for good, so that the pinned thread ends with it
			d := newDecider(engines[i%storeCount], keys)
			err := pinThread(0, core)
			for err == nil && !isOver.Load() {
				for i := 0; i < groupsPerCount && err == nil; i++ {
					err = d.decideGroup(algorithms.Micros(now.Now()))
				}
				decisions.Add(groupsPerCount * groupSize)
			}
			errs[i] = err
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

// Decisions are counted seldom, as the counter is one more line that the cores share.
const groupSize, groupsPerCount = 64, 32

// decider does what a connection does with a pipeline, between the frames and the replies.
type decider struct {
	engine   *engine.Engine
	caller   engine.Caller
	keys     int
	names    [groupSize][]byte
	args     [][]byte
	requests [groupSize]engine.Request
	results  [groupSize]engine.Result
}

func newDecider(e *engine.Engine, keys int) *decider {
	d := &decider{engine: e, caller: engine.NewCaller("bench", access.Anyone), keys: keys, args: [][]byte{nil, []byte("1e9"), []byte("1")}}
	for i := range d.names {
		d.names[i] = []byte("key:000000000000")
	}
	return d
}

func (d *decider) decideGroup(now algorithms.Micros) error {
	for i, name := range d.names {
		binary.LittleEndian.PutUint32(name[12:], uint32(rand.IntN(d.keys)))
		d.args[0] = name
		if err := grammar.Limit(&d.requests[i].Request, algorithms.Token, d.args); err != nil {
			return err
		}
	}
	d.caller.Now = now
	d.engine.Decide(&d.caller, d.requests[:], d.results[:])
	for i := range d.results {
		if err := d.results[i].Err; err != nil {
			return err
		}
	}
	return nil
}
