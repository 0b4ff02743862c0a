package engine

import (
	"bytes"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/line"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// How long a call that is in line is told to stay away. Without a channel, that must leave it time to collect its turn.
const (
	longestPollMs     = 1000
	longestNotifiedMs = 5000
)

var (
	errQueueInTransaction = fault.New(fault.Invalid, "QUEUE does not work inside a script or MULTI, which some clients' pipelines send: send the call by itself")
	errStillWaiting       = fault.New(fault.Invalid, "the call is still in line: to leave that, settle it with a cost of 0 and no amounts")
	errLineFull           = fault.New(fault.Full, "the line is full: it holds at most 100000 calls")
)

// decideBesideLines is what a decision goes through if it may join a line, or there are any.
func (e *Engine) decideBesideLines(w *worker, c *Caller, req *Request, result *Result) error {
	switch {
	case c.isLine:
		return w.decide(c, req, result)
	case len(req.Layers) == 0 || req.IsCheck && result.policy.Shadow: // which it may have become since its turn
		w.lineName = req.appendLine(w.lineName[:0], c)
		if q := e.lines.find(w.lineName); q != nil && req.ID != nil {
			go q.noteCollected(bytes.Clone(req.ID))
		}
		return w.decide(c, req, result)
	case !req.Joins():
	case !e.Store.IsUpgraded():
		return shards.ErrNotUpgraded
	case c.View != nil:
		return errQueueInTransaction
	}
	w.lineName = req.appendLine(w.lineName[:0], c)
	var err error
	switch q := e.lines.find(w.lineName); {
	case q != nil && c.View != nil:
		err = q.decideInView(w, c, req, result)
	case q != nil && c.MustNotWait:
		return limiter.ErrBusy
	case q != nil && q.lock():
		defer q.unlock()
		err = q.decide(w, c, req, result)
	default:
		err = e.decideFirst(w, c, req, result)
	}
	for i := 0; err == nil && !req.IsCheck && req.MayMakeRoom() && i < len(req.Layers); i++ {
		e.NoteRoom(c.DB, req.Layers[i].Key.Name)
	}
	return err
}

func (r *Request) appendLine(name []byte, c *Caller) []byte {
	if r.IsCheck {
		return appendSubjectLine(name, &r.holder)
	}
	return appendKeyLine(name, c.DB, r.Layers[0].Key.Name)
}

// decideFirst is for a call that has found no line.
func (e *Engine) decideFirst(w *worker, c *Caller, req *Request, result *Result) error {
	if err := w.decide(c, req, result); err != nil || !wouldWait(req, result) {
		return err
	}
	if c.MustNotWait {
		return limiter.ErrBusy
	}
	q, err := e.openQueue(w.lineName)
	if err != nil {
		return err
	}
	defer q.unlock()
	return q.keepPlace(q.waiterOf(req.NameInLine()), c, req, result)
}

func wouldWait(req *Request, result *Result) bool {
	return result.Granted == 0 && result.WaitMs != algorithms.Never && req.Joins() && req.Line.Queue > 0
}

// waiterOf returns nil if the call is not in the line.
func (q *queue) waiterOf(name []byte) (own *waiter) {
	if call := q.Find(name); call != nil && name != nil {
		own, _ = call.Request.(*waiter)
	}
	return own
}

func (q *queue) decide(w *worker, c *Caller, req *Request, result *Result) error {
	own, now := q.waiterOf(req.NameInLine()), q.engine.Now()
	c.Now = max(c.Now, now)
	isWaiting := own != nil && own.State == line.Waiting
	leaves := isWaiting && (req.Settles && req.CostsNothing() || req.Mode == algorithms.Release)
	switch {
	case !isWaiting || req.Mode == algorithms.Release:
	case req.Settles && !leaves:
		return errStillWaiting
	case !req.Settles && !own.isFor(req):
		return limiter.ErrReusedID
	case req.Settles: // it has nothing to settle
		req.ID, req.Settles, result.isUncounted = nil, false, true
	}
	ownLimits := req.ownLimits(result.policy)
	until := q.Blocks(req.Priority(), ownLimits, now)
	if isWaiting {
		until = max(until, now+1)
	}
	if err := w.decideYielding(c, req, result, msUntil(until, now)); err != nil {
		return err
	}
	switch {
	case wouldWait(req, result):
		return q.keepPlace(own, c, req, result)
	case leaves:
		if isTicket(own.channel) {
			q.engine.notify(own.channel, "")
		}
		own.leave(Left)
	case isWaiting && req.Joins():
		own.leave(TimedOut)
	case own != nil && !isWaiting && result.Granted > 0 && !req.Peek:
		own.collect()
		result.isUncounted = !req.Settles // its turn has been counted
	case !req.MayMakeRoom():
		return nil
	}
	for i := 0; i < len(ownLimits) && req.MayMakeRoom(); i++ {
		q.NoteRoom(ownLimits[i])
	}
	q.run()
	return nil
}

func (w *worker) decideYielding(c *Caller, req *Request, result *Result, ms int64) error {
	req.YieldMs = ms
	defer func() { req.YieldMs = 0 }()
	return w.decide(c, req, result)
}

// keepPlace takes nil for a call that has none yet. It turns the denial's wait into when to ask again.
func (q *queue) keepPlace(own *waiter, c *Caller, req *Request, result *Result) (err error) {
	now := q.engine.Now()
	if own != nil && own.State != line.Waiting { // its turn has come since the denial, or its charge has been taken away
		q.Cancel(&own.Call)
		own = nil
	}
	if own == nil {
		own, err = q.join(c, req, result, now)
	}
	if err != nil {
		return err
	}
	own.setChannel(req.Line.Notify)
	q.SetDeadline(&own.Call, now+req.Line.Queue)
	q.run()

	const msForEachAhead = 10 // so that a long line is not asked too often
	result.isUncounted = true
	switch {
	case own.State != line.Waiting:
		result.WaitMs = 1
	case req.Line.Notify != nil:
		result.WaitMs = longestNotifiedMs
	default:
		result.WaitMs = min(max(result.WaitMs, msForEachAhead*int64(q.Len()-1)), longestPollMs)
	}
	result.WaitMs = min(result.WaitMs, msUntil(req.Line.Queue/2, 0)) // so that it asks while it still has its place
	return nil
}

// decideInView goes by the line's summary, since the view holds keys.
func (q *queue) decideInView(w *worker, c *Caller, req *Request, result *Result) error {
	now := c.View.Now()
	err := w.decideYielding(c, req, result, msUntil(q.summary.Load().Blocks(req.Priority(), now), now))
	if err != nil || result.Granted == 0 || req.Peek {
		return err
	}
	if name := req.NameInLine(); name != nil {
		name := bytes.Clone(name)
		c.View.OnCommit(func() { go q.noteCollected(name) })
	}
	if req.MayMakeRoom() {
		q.wake()
	}
	return nil
}

func (q *queue) noteCollected(name []byte) {
	if !q.lock() {
		return
	}
	defer q.unlock()
	if own := q.waiterOf(name); own != nil && own.State == line.Admitted {
		own.collect()
	}
}

// ownLimits returns the keys of a check's limits that are counted for a per value.
func (r *Request) ownLimits(p *policy.Policy) (keys []string) {
	for i := 0; r.IsCheck && p.Pers != nil && i < len(p.Limits); i++ {
		if p.Limits[i].Per != "" && !r.Layers[i].IsLeftOut {
			keys = append(keys, string(r.Layers[i].Key.Name))
		}
	}
	return keys
}
