package client

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

const (
	// longestDenial bounds how long a caller stays denied after another process has made room.
	longestDenial = time.Second
	maxDenials    = 10_000
)

// denials remembers the latest, so that a caller who is blocked costs the server almost nothing.
// The zero value is empty, and it is safe for concurrent use.
type denials struct {
	// lastEnd, in Unix nanoseconds, spares a look once all have ended.
	lastEnd atomic.Int64

	mu     sync.Mutex
	byCall map[string]rememberedDenial
	// forgotten also outdates the denials that were on their way then.
	forgotten time.Time
}

type rememberedDenial struct {
	describedDecision
	at, until time.Time
}

// mayBeRemembered leaves out a call with an id, which may be the repeat of one that was allowed.
func (r *request) mayBeRemembered() bool {
	return r.mode == algorithms.Spend && !r.peek && r.id == nil && r.at.IsZero() && r.algorithm() != algorithms.Lease
}

func (r *request) name() string { return fmt.Sprintf("%q", r.command()) }

// recall returns a denial with its times as they are by now. Its headers, in whole seconds, stay as they were.
func (d *denials) recall(r *request) (_ describedDecision, ok bool) {
	now := time.Now()
	if now.UnixNano() >= d.lastEnd.Load() || !r.mayBeRemembered() {
		return describedDecision{}, false
	}
	name := r.name()
	d.mu.Lock()
	defer d.mu.Unlock()
	known := d.byCall[name]
	elapsed := now.Sub(known.at).Truncate(time.Millisecond)
	known.decision.Reset = max(0, known.decision.Reset-elapsed)
	if known.decision.Wait != Never {
		known.decision.Wait -= elapsed
	}
	return known.describedDecision, now.Before(known.until)
}

// remember takes the time from before the call was sent, so that it never outlasts the wait.
func (d *denials) remember(name string, denial describedDecision, asked time.Time) {
	until := asked.Add(longestDenial)
	if wait := denial.decision.Wait; wait != Never {
		until = asked.Add(min(wait, longestDenial))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !asked.After(d.forgotten) {
		return
	}
	if d.byCall == nil || len(d.byCall) >= maxDenials || asked.UnixNano() >= d.lastEnd.Load() {
		d.byCall = map[string]rememberedDenial{}
	}
	d.byCall[name] = rememberedDenial{denial, time.Now(), until}
	d.lastEnd.Store(max(d.lastEnd.Load(), until.UnixNano()))
}

// forget comes after anything that may have made room.
func (d *denials) forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forgotten = time.Now()
	d.lastEnd.Store(0)
}
