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
	algorithms.Decision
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
	var locks shards.LockSet
	for i := range req.layers {
		layer := &req.layers[i]
		layer.key = l.store.Key(db, layer.name)
		locks.Add(layer.key)
	}
	tx := l.store.Lock(locks, now)
	defer tx.Unlock()
	defer req.forgetObjects()

	for i := range req.layers {
		if err := req.layers[i].load(&tx); err != nil {
			return Result{}, err
		}
	}
	if len(req.layers) > 1 && !req.call.Peek {
		if rehearsal := req.run(&tx, true); rehearsal.Granted == 0 {
			return rehearsal, nil
		}
	}
	return req.run(&tx, req.call.Peek), nil
}

func (l *layer) load(tx *shards.Tx) error {
	var live bool
	if l.entry, live = tx.Get(l.key); live && AlgorithmOf(&l.entry) != l.rule.Algorithm {
		return WrongTypeError{Holds: AlgorithmOf(&l.entry), Asked: l.rule.Algorithm}
	}
	return nil
}

// forgetObjects keeps an idle connection's request from pinning a deleted log.
func (r *Request) forgetObjects() {
	for i := range r.layers {
		r.layers[i].entry.State.Object = nil
	}
}

// run decides each layer on its own, and picks the one that binds.
func (r *Request) run(tx *shards.Tx, peek bool) Result {
	result := Result{Time: tx.Now()}
	call := r.call
	call.Peek = peek
	for i := range r.layers {
		layer := &r.layers[i]
		d := layer.decide(tx, &call, r.has(optionAt))
		if i == 0 || bindsBefore(&d, layer.cost, &result.Decision, r.layers[result.Layer-1].cost) {
			result.Decision, result.Layer = d, i+1
		}
	}
	return result
}

// decide runs the layer's algorithm at the call's time if that is replayed, and
// otherwise at the server's.
func (l *layer) decide(tx *shards.Tx, call *algorithms.Call, replayed bool) algorithms.Decision {
	call.Cost = l.cost
	switch {
	case replayed:
	case call.Mode == algorithms.Release && l.entry.Replayed:
		// By the server's clock, a lease taken with AT may be long over.
		call.Now, replayed = l.entry.State.Time, true
	default:
		call.Now = tx.Now()
	}

	state, d := algorithms.Decide(l.entry.State, &l.rule, call)
	if d.Changed {
		life := algorithms.Micros(d.ResetMs) * algorithms.Millisecond
		if replayed {
			life += replayLife
		}
		tx.Put(l.key, &shards.Entry{State: state, Expires: tx.Now() + life, Kind: shards.Kind(l.rule.Algorithm), Replayed: replayed})
	}
	return d
}

// bindsBefore reports whether decision a is strictly tighter than b: denied with
// a longer wait, or allowed with fewer calls of its cost left.
func bindsBefore(a *algorithms.Decision, aCost algorithms.Amount, b *algorithms.Decision, bCost algorithms.Amount) bool {
	switch aDenied, bDenied := a.Granted == 0, b.Granted == 0; {
	case aDenied && bDenied:
		return b.WaitMs != algorithms.Never && (a.WaitMs == algorithms.Never || a.WaitMs > b.WaitMs)
	case aDenied || bDenied:
		return aDenied
	}
	return aCost.CallsIn(a.Remaining).Less(bCost.CallsIn(b.Remaining))
}
