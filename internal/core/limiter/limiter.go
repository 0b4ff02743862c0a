// Package limiter decides requests: it locks their keys, runs the algorithms and
// stores what they changed. It reads no text, and knows of no user and no policy.
package limiter

import (
	"errors"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// ErrBusy tells a caller that must not wait that someone else holds one of its keys, or
// that its answer IsDurable. Nothing has changed.
var ErrBusy = errors.New("the request would have to wait")

// FirstFreeKind is the lowest kind of entry that is not a limiter's.
const FirstFreeKind shards.Kind = 8

// AlgorithmOf returns the algorithm that wrote an entry, or 0 if none did.
func AlgorithmOf(entry *shards.Entry) algorithms.Algorithm {
	if entry.Kind >= FirstFreeKind {
		return 0
	}
	return algorithms.Algorithm(entry.Kind)
}

// Limiter decides requests against a store, one at a time, and allocates nothing once
// it has been used. Any number of them may share a store.
type Limiter struct {
	locks shards.LockSet
	evaluation
}

// New returns a limiter that keeps its state in the store.
func New(store *shards.Store) *Limiter {
	l := &Limiter{evaluation: evaluation{store: store}}
	l.call.Windows = new(algorithms.Windows)
	return l
}

// Hash works out where a request's records belong: its layers' keys, its policy's records, and its id's
// receipt. It must come before Decide, and it pays to hash a whole batch first.
func (l *Limiter) Hash(req *Request, db int) {
	for i := range req.Layers {
		l.store.Hash(&req.Layers[i].Key, db)
	}
	for i := 0; req.Policy != nil && i < len(req.Policy.Records); i++ {
		l.store.Hash(&req.Policy.Records[i], db)
	}
	if req.ID != nil && len(req.Layers) > 0 {
		req.receipt.Name, req.receipt.IsHidden = l.receipt.nameFor(req), true
		l.store.Hash(&req.receipt, db)
	}
}

// Prefetch starts to load the records of a request that has been hashed.
func (r *Request) Prefetch() {
	for i := range r.Layers {
		layer := &r.Layers[i]
		layer.Key.MayHoldObject = layer.Rule.Algorithm.HasObject()
		layer.Key.Prefetch()
	}
	for i := 0; r.Policy != nil && i < len(r.Policy.Records); i++ {
		r.Policy.Records[i].Prefetch()
	}
	if r.ID != nil {
		r.receipt.Prefetch()
	}
}

// Decide answers a request that has been hashed, at server time now.
func (l *Limiter) Decide(req *Request, now algorithms.Micros, mayWait bool, result *Result) error {
	l.locks.Reset()
	for i := range req.Layers {
		l.locks.Add(&req.Layers[i].Key)
	}
	for i := 0; req.Policy != nil && i < len(req.Policy.Records); i++ {
		l.locks.Add(&req.Policy.Records[i])
	}
	if req.ID != nil {
		l.locks.Add(&req.receipt)
	}
	tx := l.store.TryLock(&l.locks, now)
	if tx == nil {
		if !mayWait {
			return ErrBusy
		}
		tx = l.store.Lock(&l.locks, now)
	}
	defer tx.Unlock()
	if tx.Tenure(&req.Layers[0].Key) == 0 { // in a cluster, all are in one stripe
		return shards.ErrNotServed
	}
	if req.Filler != nil {
		tx.ChargeTo(req.Filler)
	}
	l.now, l.room, l.mayWait = tx.Now(), roomIn(l.store, req), mayWait
	return l.decideIn(tx, req, result)
}

// Keyspace is keys that the caller already has to itself.
type Keyspace interface {
	Now() algorithms.Micros
	// Get gives the zero Entry for an absent key.
	Get(key *shards.Key, entry *shards.Entry) bool
	Put(key *shards.Key, entry *shards.Entry)
	SetWeight(key *shards.Key, weight shards.Weight)
	GetHidden(key *shards.Key, entry *shards.Entry) (value []byte)
	PutHidden(key *shards.Key, entry *shards.Entry, value []byte)
}

// DecideIn answers a request as one step of a larger transaction, which must see to it that
// there is room. The journal is told how to undo changes to objects.
func (l *Limiter) DecideIn(space Keyspace, journal *algorithms.Journal, req *Request, result *Result) error {
	l.call.Journal, l.now, l.room, l.mayWait = journal, space.Now(), roomForAll, true
	defer func() { l.call.Journal = nil }()
	return l.decideIn(space, req, result)
}

// decideIn is what every decision goes through: it loads the keys, decides on copies, and stores what has changed.
func (l *Limiter) decideIn(space Keyspace, req *Request, result *Result) (err error) {
	layers := req.Layers
	for i := range layers {
		space.Get(&layers[i].Key, &layers[i].Entry)
	}
	l.request, l.result = req, result
	result.IsRepeat, result.IsDurable = false, req.Durable
	if req.Policy != nil && req.Policy.Extension != nil {
		err = l.evaluateWithExtension(space)
	} else {
		err = l.evaluateIn(space)
	}
	for i := range layers {
		layer := &layers[i]
		switch {
		case err != nil:
		case layer.Changed:
			if len(layer.Entry.Note) > len(planMark) {
				l.keepDisplaced(&layer.Entry)
			}
			space.Put(&layer.Key, &layer.Entry)
		case layer.Entry.Kind != 0 && isAtLimit(&layer.Decision, layer.Entry.Weight):
			space.SetWeight(&layer.Key, shards.MaxWeight)
		}
		layer.Key.Forget() // or a request that is kept would pin what has been deleted
		layer.Entry.State.Object = nil
	}
	return err
}

func (l *Limiter) evaluateWithExtension(space Keyspace) error {
	req, policy := l.request, l.request.Policy
	if req.Settles && policy.Memo == nil {
		policy.Memo = l.recallMemo(space, &req.receipt)
	}
	err := policy.Extension.Load(space)
	if err == nil {
		err = l.evaluateIn(space)
	}
	if err == nil {
		err = policy.Extension.Store(space, l.result)
	}
	for i := range policy.Records {
		policy.Records[i].Forget()
	}
	return err
}

func (l *Limiter) evaluateIn(space Keyspace) (err error) {
	if req := l.request; req.ID == nil {
		err = l.evaluate()
	} else {
		err = l.evaluateOnce(space, &req.receipt)
		req.receipt.Forget()
	}
	if err == nil && l.result.IsDurable && l.result.Granted > 0 {
		l.pin()
	}
	return err
}
