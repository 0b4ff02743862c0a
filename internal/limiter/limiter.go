// Package limiter is the one decision path: it reads a request's grammar, locks
// its keys, runs the algorithms and stores what they changed.
package limiter

import (
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// replayLife is added to the life of a key written with AT. Its time does not
// pass at the server's pace, so the caller needs a while to come back to it.
const replayLife = algorithms.Minute

// Limiter decides requests against a store. It is safe for concurrent use.
type Limiter struct{ store *shards.Store }

// New returns a limiter that keeps its state in the store.
func New(store *shards.Store) *Limiter { return &Limiter{store} }

// Result is the answer to a request: the decision of the layer that binds.
type Result struct {
	// Decision is part of the Request, and lasts until that is used again.
	*algorithms.Decision
	// Layer is that layer's position, from 1.
	Layer int
	// Time is the server time of the decision.
	Time algorithms.Micros
}

// WrongTypeError reports a live key that holds another algorithm.
type WrongTypeError struct{ Holds, Asked algorithms.Algorithm }

func (e WrongTypeError) Error() string {
	return fmt.Sprintf("Operation against a key holding the wrong kind of value: it holds a %s limiter, not %s; use another key, or DEL this one",
		e.Holds, e.Asked)
}

// AlgorithmOf returns the algorithm that wrote an entry.
func AlgorithmOf(entry *shards.Entry) algorithms.Algorithm { return algorithms.Algorithm(entry.Kind) }

// Decide answers a request at server time now. Every layer spends, or none does.
func (l *Limiter) Decide(db int, req *Request, now algorithms.Micros) (Result, error) {
	req.locks = shards.LockSet{}
	for i := range req.layers {
		layer := &req.layers[i]
		layer.key = l.store.Key(db, layer.name)
		req.locks.Add(&layer.key)
	}
	tx := l.store.Lock(&req.locks, now)
	defer req.finish(tx)

	for i := range req.layers {
		layer := &req.layers[i]
		if tx.Get(&layer.key, &layer.entry) && AlgorithmOf(&layer.entry) != layer.rule.Algorithm {
			return Result{}, WrongTypeError{Holds: AlgorithmOf(&layer.entry), Asked: layer.rule.Algorithm}
		}
	}
	if len(req.layers) > 1 && !req.has(optionPeek) {
		if req.run(tx, true); req.isDenied() {
			return req.result(tx), nil
		}
	}
	req.run(tx, req.has(optionPeek))
	return req.result(tx), nil
}

// finish unlocks, and keeps an idle connection's request from pinning a deleted
// log in memory.
func (r *Request) finish(tx shards.Tx) {
	tx.Unlock()
	for i := range r.layers {
		r.layers[i].entry.State.Object = nil
	}
}

// run decides each layer on its own.
func (r *Request) run(tx shards.Tx, peek bool) {
	r.call.Peek = peek
	for i := range r.layers {
		r.layers[i].decide(tx, &r.call, r.has(optionAt))
	}
}

// decide runs the layer's algorithm at the call's time if that is replayed, and
// otherwise at the server's.
func (l *layer) decide(tx shards.Tx, call *algorithms.Call, replayed bool) {
	call.Cost = l.cost
	switch {
	case replayed:
	case call.Mode == algorithms.Release && l.entry.Replayed:
		// By the server's clock, a lease taken with AT may be long over.
		call.Now, replayed = l.entry.State.Time, true
	default:
		call.Now = tx.Now()
	}

	if algorithms.Decide(&l.entry.State, &l.rule, call, &l.decision); l.decision.Changed {
		life := algorithms.Micros(l.decision.ResetMs) * algorithms.Millisecond
		if replayed {
			life += replayLife
		}
		l.entry.Expires, l.entry.Kind, l.entry.Replayed = tx.Now()+life, shards.Kind(l.rule.Algorithm), replayed
		tx.Put(&l.key, &l.entry)
	}
}

func (r *Request) isDenied() bool {
	for i := range r.layers {
		if r.layers[i].decision.Granted == 0 {
			return true
		}
	}
	return false
}

func (r *Request) result(tx shards.Tx) Result {
	binding := 0
	for i := 1; i < len(r.layers); i++ {
		if r.layers[i].bindsBefore(&r.layers[binding]) {
			binding = i
		}
	}
	return Result{Decision: &r.layers[binding].decision, Layer: binding + 1, Time: tx.Now()}
}

// bindsBefore reports whether the layer is strictly tighter than the other:
// denied with a longer wait, or allowed with fewer calls of its cost left.
func (l *layer) bindsBefore(other *layer) bool {
	a, b := &l.decision, &other.decision
	switch aDenied, bDenied := a.Granted == 0, b.Granted == 0; {
	case aDenied && bDenied:
		return b.WaitMs != algorithms.Never && (a.WaitMs == algorithms.Never || a.WaitMs > b.WaitMs)
	case aDenied || bDenied:
		return aDenied
	}
	return l.cost.CallsIn(a.Remaining).Less(other.cost.CallsIn(b.Remaining))
}
