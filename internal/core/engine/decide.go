package engine

import (
	"errors"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/slot"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/limitheaders"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

// ErrCrossSlot refuses keys that may have different owners in a cluster.
var ErrCrossSlot = errors.New("the keys are in different slots")

var errBlockInTransaction = fault.New(fault.Invalid, "BLOCK cannot wait inside a script or MULTI, which some clients' pipelines send: "+
	"send the call by itself, or leave out BLOCK and wait for wait_ms")

// worker is the memory that a batch is decided in.
type worker struct {
	limiter  *limiter.Limiter
	view     viewKeys
	checks   checkCounter
	lineName []byte
	// ownRequest is for an ownCheck.
	ownRequest Request
}

func (e *Engine) release(w *worker) {
	w.checks.flush()
	e.workers.Put(w)
}

// Decide answers requests in order, and returns how many: at least one. A batch is
// quicker than its requests one by one, because their keys are fetched together.
//
// It stops early after a result that those behind it must not overtake: one with a
// HoldUntil, or whose Err IsUndecided.
func (e *Engine) Decide(c *Caller, requests []Request, results []Result) int {
	if e.forwards(c) {
		e.decideAtOwner(c, requests, results)
		return 1
	}
	return e.decideHere(c, requests, results)
}

// DecideOne answers a request, and waits for as long as its answer must be held for safety.
func (e *Engine) DecideOne(c *Caller, requests *[1]Request, results *[1]Result) error {
	e.Decide(c, requests[:], results[:])
	result := &results[0]
	if result.Err != nil || !result.IsDurable {
		return result.Err
	}
	return e.AwaitCommit(result.Commit)
}

// IsUndecided reports whether an error asks for the request to be made again: by a caller
// that may wait, or at another node.
func IsUndecided(err error) bool {
	return err != nil && (errors.Is(err, limiter.ErrBusy) || errors.Is(err, shards.ErrNotServed))
}

func (e *Engine) decideHere(c *Caller, requests []Request, results []Result) int {
	w, _ := e.workers.Get().(*worker)
	defer e.release(w)
	results, isCrowded := results[:len(requests)], e.Store.IsCrowded()
	for i := range requests {
		req, result := &requests[i], &results[i]
		result.Err, result.HoldUntil = e.prepare(c, req, result, false), 0
		if IsUndecided(result.Err) {
			requests = requests[:i+1]
			break
		}
		if result.Err != nil {
			continue
		}
		w.limiter.Hash(&req.Request, req.dbFor(c))
		if isCrowded || c.View != nil { // which may crowd it all at once
			req.nameFiller(c, result.policy)
		} else {
			req.Filler = nil
		}
	}

	const ahead = 4 // a record takes about as long to arrive as so many calls do to decide
	for i := -ahead; i < len(requests); i++ {
		if next := i + ahead; next < len(requests) && results[next].Err == nil {
			requests[next].Prefetch()
		}
		if i < 0 || results[i].Err != nil {
			continue
		}
		req, result := &requests[i], &results[i]
		var err error
		result.isUncounted = false
		if req.Line != nil || e.lines.count.Load() != 0 {
			err = e.decideBesideLines(w, c, req, result)
		} else {
			err = w.decide(c, req, result)
		}
		if err != nil {
			result.Err = err
			if IsUndecided(err) {
				return i + 1
			}
			continue
		}
		if result.IsDurable {
			result.IsDurable, result.Commit = e.AwaitSafe != nil, changelog.Commit{Stripe: req.Layers[0].Key.Stripe(), Time: result.Time}
		}
		e.conclude(w, c, req, result)
		if result.HoldUntil != 0 {
			return i + 1
		}
	}
	return len(requests)
}

// prepare does all that needs no lock: it refuses what the caller may not ask, and gives
// a check its layers. One that isOnlyVetted is prepared again by its owner.
func (e *Engine) prepare(c *Caller, req *Request, result *Result, isOnlyVetted bool) (err error) {
	if req.IsCheck {
		req.Subject.Identify()
	}
	if !c.User.IsUnrestricted() {
		if err := authorize(c.User, req); err != nil {
			return err
		}
	}
	if req.IsCheck {
		result.policy, err = e.PoliciesFor(c).Find(req.Subject.Policy)
		if err == nil {
			err = e.fill(c, req, result.policy, isOnlyVetted)
		}
	} else if len(req.Layers) > 1 && e.Store.IsPartitioned() && !isInOneSlot(req.Layers) {
		err = ErrCrossSlot
	}
	if err == nil && req.Durable && e.AwaitSafe == nil {
		return ErrNoDirectory
	}
	return err
}

// fill gives a check its layers. A transaction may have terms that the store has yet to see.
func (e *Engine) fill(c *Caller, req *Request, p *policy.Policy, isOnlyVetted bool) error {
	h := &req.holder
	*h = account.Holder{Policy: p, Subject: req.Subject.Name, IsAnonymous: req.Subject.IsAnonymous}
	if (p.IsSecret || c.User.Prefixes != nil) && len(h.Subject) <= limiter.MaxKeySize && !isOnlyVetted {
		if err := e.conceal(c, h, req.fingerprint[:0]); err != nil {
			return err
		}
	}
	return req.check.Fill(&req.Request, h, &req.Call, e.Store, c.Now, c.View != nil)
}

func isInOneSlot(layers []limiter.Layer) bool {
	first := slot.Of(layers[0].Key.Name)
	return !slices.ContainsFunc(layers[1:], func(l limiter.Layer) bool { return slot.Of(l.Key.Name) != first })
}

func (w *worker) decide(c *Caller, req *Request, result *Result) error {
	switch {
	case len(req.Layers) == 0:
		exempt(result, c.Now)
		return nil
	case c.View != nil && req.Block:
		return errBlockInTransaction
	case c.View != nil:
		w.view.View = c.View
		c.View.ChargeTo(req.Filler)
		return w.limiter.DecideIn(&w.view, c.View.Journal(), &req.Request, &result.Result)
	case c.MustNotWait && (req.Block || req.Durable):
		return limiter.ErrBusy
	}
	return w.limiter.Decide(&req.Request, c.Now, !c.MustNotWait, &result.Result)
}

// exempt answers as the policy's first limit would with nothing spent.
func exempt(result *Result, now algorithms.Micros) {
	first := &result.policy.Limits[0].Rule
	result.Result = limiter.Result{
		Decision:  algorithms.Decision{Granted: 1, Limit: first.Limit.Floor(), Remaining: first.Limit.Floor()},
		Algorithm: first.Algorithm, Rule: first, Time: now,
	}
}

// conclude turns the limiter's decision into the caller's answer, and counts it.
func (e *Engine) conclude(w *worker, c *Caller, req *Request, result *Result) {
	c.Now = max(c.Now, result.Time) // it may have waited for a script
	result.Outcome, result.IsForHeaders, result.IsVerbose = policy.Allowed, req.ForHeaders, req.IsVerbose
	if req.IsVerbose {
		result.listLimits(req)
	}
	if req.ForHeaders {
		result.WindowMs = limitheaders.WindowMs(result.Rule, req.TimeAt(result.Time))
	}
	switch {
	case result.Granted == 0 && req.IsCheck && result.policy.Shadow:
		result.Granted, result.WaitMs, result.Outcome = 1, 0, policy.WouldDeny
	case result.Granted == 0:
		result.Outcome = policy.Denied
	case req.Block && result.WaitMs > 0:
		result.HoldUntil, result.WaitMs = result.Time+algorithms.Micros(result.WaitMs)*algorithms.Millisecond, 0
	}
	if req.Corrects() && req.IsCheck && result.policy.HasMetered && !result.IsRepeat {
		e.logCorrections(c, req)
	}
	switch {
	case c.IsUncounted, result.isUncounted, c.isLine && result.Granted == 0:
	case result.IsRepeat:
		c.Tally.Repeats++
	case req.Mode != algorithms.Release && !req.Settles: // which are no verdicts on a caller
		e.Count(c, req, result)
		if req.IsCheck {
			w.checks.count(c, result.policy.Counter(result.Cause, result.Outcome))
		}
	}
}
