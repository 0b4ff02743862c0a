// Package limiter decides requests: it locks their keys, runs the algorithms and
// stores what they changed. It reads no text, and knows of no user and no policy.
package limiter

import (
	"errors"
	"slices"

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
	store *shards.Store
	locks shards.LockSet
	evaluation
}

// New returns a limiter that keeps its state in the store.
func New(store *shards.Store) *Limiter {
	l := &Limiter{store: store}
	l.call.Windows = new(algorithms.Windows)
	return l
}

// AppendKeys appends all that a request needs: its layers' keys, any extension's, and its id's
// receipt. It starts to fetch their records, so it is best called well before Decide.
func (l *Limiter) AppendKeys(keys []shards.Key, db int, req *Request) []shards.Key {
	first := len(keys)
	keys = slices.Grow(keys, len(req.Layers))[:first+len(req.Layers)]
	for i := range req.Layers {
		layer, key := &req.Layers[i], &keys[first+i]
		l.store.SetKey(key, db, layer.Key)
		key.MayHoldObject = layer.Rule.Algorithm.HasObject()
	}
	if req.Extension != nil {
		keys = req.Extension.AppendKeys(keys, l.store, db)
	}
	if req.ID != nil && len(req.Layers) > 0 {
		keys = slices.Grow(keys, 1)[:len(keys)+1]
		l.store.SetHiddenKey(&keys[len(keys)-1], db, l.receipt.nameFor(req))
	}
	return keys
}

// Decide answers a request at server time now, given the keys from AppendKeys.
func (l *Limiter) Decide(req *Request, keys []shards.Key, now algorithms.Micros, mayWait bool, result *Result) error {
	if req.Durable && !mayWait {
		return ErrBusy
	}
	l.locks.Reset()
	for i := range keys {
		l.locks.Add(&keys[i])
	}
	tx := l.store.TryLock(&l.locks, now)
	if tx == nil {
		if !mayWait {
			return ErrBusy
		}
		tx = l.store.Lock(&l.locks, now)
	}
	defer tx.Unlock()
	if tx.Tenure(&keys[0]) == 0 { // in a cluster, all are in one stripe
		return shards.ErrNotServed
	}
	l.now, l.room, l.mayWait = tx.Now(), roomIn(l.store), mayWait
	return l.decideIn(tx, req, keys, result)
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

// DecideIn is Decide as one step of a larger transaction, which must see to it that
// there is room. The journal is told how to undo changes to objects.
func (l *Limiter) DecideIn(space Keyspace, journal *algorithms.Journal, req *Request, keys []shards.Key, result *Result) error {
	l.call.Journal, l.now, l.room, l.mayWait = journal, space.Now(), roomForAll, true
	defer func() { l.call.Journal = nil }()
	return l.decideIn(space, req, keys, result)
}

func (l *Limiter) decideIn(space Keyspace, req *Request, keys []shards.Key, result *Result) (err error) {
	entries := l.entries[:len(req.Layers)]
	for i := range entries {
		space.Get(&keys[i], &entries[i])
	}
	if len(result.Layers) != len(entries) {
		result.Layers = slices.Grow(result.Layers[:0], len(entries))[:len(entries)]
	}
	l.request, l.result = req, result
	result.IsRepeat, result.IsDurable = false, req.Durable
	if req.Extension != nil {
		if req.Settles && req.Memo == nil {
			req.Memo = l.recallMemo(space, &keys[len(keys)-1])
		}
		err = req.Extension.Load(space, keys, entries)
	}
	switch {
	case err != nil:
	case req.ID == nil:
		err = l.evaluate()
	default:
		l.keepsSubjects = l.store.Format() >= shards.LedgerFormat
		err = l.evaluateOnce(space, &keys[len(keys)-1])
	}
	if err == nil && result.IsDurable && result.Granted > 0 {
		l.pin()
	}
	if err == nil && req.Extension != nil {
		err = req.Extension.Store(space, keys, entries, result)
	}
	for i := range entries {
		entry, decision := &entries[i], &result.Layers[i]
		switch {
		case err != nil:
		case decision.Changed:
			space.Put(&keys[i], entry)
		case entry.Kind != 0 && isAtLimit(decision, entry.Weight):
			space.SetWeight(&keys[i], shards.MaxWeight)
		}
		if entry.State.Object != nil { // or an idle limiter would pin a deleted log
			entry.State.Object = nil
		}
	}
	return err
}
