package expiry

import (
	"runtime"
	"runtime/debug"
	"time"

	"github.com/rlserver/rlserver/internal/base/memory"
)

// Memory is reclaimed once the surplus has grown by both minSurplus and a
// quarter of the table, and at most once in reclaimInterval. A surplus that was in
// use at the last try is tried again after retryInterval.
const (
	minSurplus      = 8 << 20
	reclaimInterval = 3 * time.Second
	retryInterval   = 30 * time.Second
)

// reclaimer returns freed memory to the system. Left alone, the runtime would
// keep it for minutes, because deciding allocates nothing and so never prompts a
// collection.
type reclaimer struct {
	// floor is the lowest surplus seen since the last reclaim: what connections
	// and the runtime itself use, which a collection would not free.
	floor int
	// idle is the surplus at the start.
	idle int
	last time.Time
}

func newReclaimer(tableBytes int) *reclaimer {
	surplus := heldBytes() - tableBytes
	return &reclaimer{floor: surplus, idle: surplus}
}

func (r *reclaimer) reclaim(tableBytes int) {
	surplus := heldBytes() - tableBytes
	r.floor = min(r.floor, surplus)
	if time.Since(r.last) >= retryInterval {
		r.floor = min(r.floor, r.idle)
	}
	if surplus-r.floor < max(minSurplus, tableBytes/4) || time.Since(r.last) < reclaimInterval {
		return
	}
	runtime.GC() // a sync.Pool outlives one collection
	debug.FreeOSMemory()
	r.floor, r.last = heldBytes()-tableBytes, time.Now()
}

func heldBytes() int { return int(memory.Held()) }
