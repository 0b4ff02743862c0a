package engine

import (
	"bytes"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/core/top"
)

// Verdict is what a caller was told. The numbers go between nodes.
type Verdict int

// The verdicts.
const (
	Allowed Verdict = iota
	Denied
	Verdicts
	// Shadowed is for the heaviest only: allowed, but a shadow policy would have denied it. No other node is asked for it by number.
	Shadowed = Verdicts
)

// String returns the verdict as metrics name it.
func (v Verdict) String() string { return [Verdicts]string{"allowed", "denied"}[v] }

// Tally counts commands and decisions.
type Tally struct {
	// Commands is for front ends to add to.
	Commands int64
	// WouldDeny counts those of the allowed that a shadow policy would have denied.
	WouldDeny int64
	// Repeats counts the calls whose ids were known. They are no decisions.
	Repeats int64
	// Decisions are by the algorithm of the limit that bound.
	Decisions [algorithms.Lease + 1][Verdicts]int64
}

// Count adds up the decisions with one verdict.
func (t *Tally) Count(v Verdict) (n int64) {
	for _, decisions := range &t.Decisions {
		n += decisions[v]
	}
	return n
}

// Count counts a decision by its Outcome. The engine does so itself, unless the caller IsUncounted.
func (e *Engine) Count(c *Caller, req *Request, result *Result) {
	told, deserved := Allowed, Allowed
	switch result.Outcome {
	case policy.Denied:
		told, deserved = Denied, Denied
	case policy.WouldDeny:
		deserved = Shadowed
		c.Tally.WouldDeny++
	}
	c.Tally.Decisions[result.Algorithm][told]++
	sketch := &e.activity.heaviest[deserved]
	if weight := sketch.Draw(&c.sampler); weight > 0 && !e.NoTop { // seldom, on a busy server
		addToSketch(sketch, weight, c, req, result)
	}
}

func addToSketch(sketch *top.Sketch, weight int64, c *Caller, req *Request, result *Result) {
	scope, name, call := top.Scope{DB: c.DB}, req.holder.Subject, callToRemember(req, result)
	if req.IsCheck {
		scope = top.Scope{Policy: result.policy.Name, IsAnonymous: req.Subject.IsAnonymous, Prefix: string(req.holder.Label.Prefix)}
	} else {
		name = req.Layers[result.Position-1].Key.Name
	}
	if c.View == nil {
		sketch.Add(scope, name, weight, call)
		return
	}
	laterScope, laterName, laterCall := scope, bytes.Clone(name), call // or every call would allocate them
	c.View.OnCommit(func() { sketch.Add(laterScope, laterName, weight, laterCall) })
}

// checkCounter counts a row of checks that end alike, and only then touches what is shared.
type checkCounter struct {
	shared *atomic.Int64
	checks int64
}

func (k *checkCounter) count(c *Caller, shared *atomic.Int64) {
	if c.View != nil { // which may yet be undone
		c.View.OnCommit(func() { shared.Add(1) })
		return
	}
	if shared != k.shared {
		k.flush()
		k.shared = shared
	}
	k.checks++
}

func (k *checkCounter) flush() {
	if k.checks > 0 {
		k.shared.Add(k.checks)
		k.checks = 0
	}
}

// counters are the sum of all tallies. Callers add to them once a batch, in separate
// lanes, so that cores do not fight over one cache line.
type counters [32]struct {
	commands, wouldDeny, repeats atomic.Int64
	decisions                    [algorithms.Lease + 1][Verdicts]atomic.Int64
	_                            [64]byte
}

// Report adds a caller's tally to the total, and clears it.
func (e *Engine) Report(c *Caller) {
	move := func(n *int64, to *atomic.Int64) {
		if *n != 0 {
			to.Add(*n)
			*n = 0
		}
	}
	t, lane := &c.Tally, &e.counters[c.lane%uint32(len(e.counters))]
	move(&t.Commands, &lane.commands)
	move(&t.WouldDeny, &lane.wouldDeny)
	move(&t.Repeats, &lane.repeats)
	for a := range t.Decisions {
		move(&t.Decisions[a][Allowed], &lane.decisions[a][Allowed])
		move(&t.Decisions[a][Denied], &lane.decisions[a][Denied])
	}
}

// Total returns all that has been reported.
func (e *Engine) Total() (t Tally) {
	for i := range e.counters {
		lane := &e.counters[i]
		t.Commands += lane.commands.Load()
		t.WouldDeny += lane.wouldDeny.Load()
		t.Repeats += lane.repeats.Load()
		for a := range t.Decisions {
			for v := range Verdicts {
				t.Decisions[a][v] += lane.decisions[a][v].Load()
			}
		}
	}
	return t
}
