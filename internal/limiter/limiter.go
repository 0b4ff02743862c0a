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

// Result is the answer to a request: the decision of the layer that binds. It is part
// of the Request, and lasts until that is used again.
type Result struct {
	*algorithms.Decision
	// Layer is that layer's position, from 1, or 0 under a ban. Cause is the same,
	// except that a denial which starts a ban keeps its layer's.
	Layer, Cause int
	// Algorithm is that layer's.
	Algorithm algorithms.Algorithm
	// Time is the server time of the decision.
	Time algorithms.Micros
}

// WrongTypeError reports a live key that holds something else.
type WrongTypeError struct {
	// Holds is 0 if the key holds no limiter at all.
	Holds, Asked algorithms.Algorithm
}

func (e WrongTypeError) Error() string {
	const text = "Operation against a key holding the wrong kind of value"
	if e.Holds == 0 {
		return text
	}
	return fmt.Sprintf("%s: it holds a %s limiter, not %s; use another key, or DEL this one", text, e.Holds, e.Asked)
}

// FirstFreeKind is the lowest kind of entry that is not a limiter's.
const FirstFreeKind shards.Kind = 8

// AlgorithmOf returns the algorithm that wrote an entry, or 0 if none did.
func AlgorithmOf(entry *shards.Entry) algorithms.Algorithm {
	if entry.Kind >= FirstFreeKind {
		return 0
	}
	return algorithms.Algorithm(entry.Kind)
}

// Decide answers a request at server time now. Every layer spends, or none does.
func (l *Limiter) Decide(db int, req *Request, now algorithms.Micros) (*Result, error) {
	req.locks.Reset()
	for i := range req.layers {
		layer := &req.layers[i]
		if i < len(req.Hashed) && req.Hashed[i].IsFor(db, layer.name) {
			layer.key = &req.Hashed[i]
		} else {
			layer.key = &layer.ownKey
			l.store.SetKey(layer.key, db, layer.name)
		}
		req.locks.Add(layer.key)
	}
	req.Hashed = nil
	tx := l.store.Lock(&req.locks, now)
	defer tx.Unlock()
	if tx.Tenure(req.layers[0].key) == 0 { // in a cluster, all are in one stripe
		return nil, shards.ErrNotServed
	}

	for i := range req.layers {
		tx.Get(req.layers[i].key, &req.layers[i].entry)
	}
	result, err := req.evaluate(tx.Now(), roomIn(l.store))
	for i := range req.layers {
		layer := &req.layers[i]
		if err == nil && layer.decision.Changed {
			tx.Put(layer.key, &layer.entry)
		} else if err == nil && layer.isAtLimit() {
			tx.SetWeight(layer.key, shards.MaxWeight)
		}
		layer.key.Forget()
		layer.forget()
	}
	return result, err
}

// Keyspace is keys that the caller already has to itself.
type Keyspace interface {
	Now() algorithms.Micros
	// Get returns the zero Entry for an absent key.
	Get(name []byte) shards.Entry
	Put(name []byte, entry shards.Entry)
	SetWeight(name []byte, weight shards.Weight)
	Journal() *algorithms.Journal
}

// DecideIn is Decide as one step of a larger transaction, which must see to it
// that there is room.
func DecideIn(keys Keyspace, req *Request) (*Result, error) {
	req.call.Journal = keys.Journal()
	for i := range req.layers {
		req.layers[i].entry = keys.Get(req.layers[i].name)
	}
	result, err := req.evaluate(keys.Now(), roomForAll)
	for i := range req.layers {
		layer := &req.layers[i]
		if err == nil && layer.decision.Changed {
			keys.Put(layer.name, layer.entry)
		} else if err == nil && layer.isAtLimit() {
			keys.SetWeight(layer.name, shards.MaxWeight)
		}
		layer.forget()
	}
	return result, err
}

// forget keeps an idle connection's request from pinning a deleted log.
func (l *layer) forget() { l.entry.State.Object = nil }

// evaluate decides on the layers' entries, and updates those that change.
func (r *Request) evaluate(now algorithms.Micros, room room) (*Result, error) {
	if r.isCheck {
		if r.startAfresh(); r.hasBan {
			return r.evaluateWithBan(now, room)
		}
	}
	return r.evaluateLimits(now, room)
}

func (r *Request) evaluateLimits(now algorithms.Micros, room room) (*Result, error) {
	for i := range r.layers {
		layer := &r.layers[i]
		if layer.entry.Kind != 0 && layer.entry.Kind != shards.Kind(layer.rule.Algorithm) {
			return nil, WrongTypeError{Holds: AlgorithmOf(&layer.entry), Asked: layer.rule.Algorithm}
		}
	}
	if lacksRoom := room != roomForAll && r.lacks(room); lacksRoom || len(r.layers) > 1 && !r.has(optionPeek) {
		if r.run(now, true); r.isDenied() {
			return r.result(now), nil
		} else if lacksRoom {
			return nil, ErrOutOfMemory
		}
	}
	r.run(now, r.has(optionPeek))
	return r.result(now), nil
}

// run decides each layer on its own.
func (r *Request) run(now algorithms.Micros, peek bool) {
	r.call.Peek = peek
	for i := range r.layers {
		r.layers[i].decide(now, &r.call, r.has(optionAt))
	}
}

// decide runs the layer's algorithm at the call's time if that is replayed, and
// otherwise at the server's.
func (l *layer) decide(now algorithms.Micros, call *algorithms.Call, replayed bool) {
	call.Cost = l.cost
	switch {
	case replayed:
	case call.Mode == algorithms.Release && l.entry.Replayed:
		// By the server's clock, a lease taken with AT may be long over.
		call.Now, replayed = l.entry.State.Time, true
	default:
		call.Now = now
	}

	if algorithms.Decide(&l.entry.State, &l.rule, call, &l.decision); l.decision.Changed {
		life := algorithms.Micros(l.decision.ResetMs) * algorithms.Millisecond
		if replayed {
			life += replayLife
		}
		l.entry.Expires, l.entry.Kind, l.entry.Replayed = now+life, shards.Kind(l.rule.Algorithm), replayed
		l.entry.Weight = l.weight()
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

func (r *Request) result(now algorithms.Micros) *Result {
	binding := 0
	for i := 1; i < len(r.layers); i++ {
		if r.layers[i].bindsBefore(&r.layers[binding]) {
			binding = i
		}
	}
	answer, l := &r.answer, &r.layers[binding]
	answer.Decision, answer.Layer, answer.Cause, answer.Algorithm, answer.Time = &l.decision, binding+1, binding+1, l.rule.Algorithm, now
	return answer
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
