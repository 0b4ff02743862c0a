package limiter

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// Plain is the usual request, and its answer: a whole cost is spent from one limit, with
// no option but perhaps an id.
type Plain struct {
	Key []byte
	// Rule has an algorithm for which HasPlainWay.
	Rule *algorithms.Rule
	Cost int64
	ID   []byte

	algorithms.Decision
}

// plainWay is the memory that plain requests are decided in.
type plainWay struct {
	tx shards.KeyTx
	// receiptKeys has one for each request with an id.
	receiptKeys []shards.Key
	// request is one of those, as a receipt needs it.
	request Request
}

// HasPlainWay reports whether an algorithm's state is of a fixed size.
func HasPlainWay(a algorithms.Algorithm) bool { return a != algorithms.Log && a != algorithms.Lease }

// DecidePlain is the short way to do as Decide does, for each request in turn. There is a
// key for each, whose index has been prefetched. It never waits: it stops before one whose
// key or id is in any way unusual, and returns how many it has answered. A property test
// holds it to Decide.
func (l *Limiter) DecidePlain(requests []Plain, keys []shards.Key, now algorithms.Micros) int {
	tx, isLocked := &l.plain.tx, false
	defer func() {
		if isLocked { // by a panic, or an id that is unusual
			tx.Unlock()
		}
	}()
	keys = keys[:len(requests)]
	receiptKeys := l.plainReceiptKeys(requests, keys)
	const ahead = 8 // decisions take about as long as a record does to arrive
	for i := range min(ahead, len(keys)) {
		keys[i].PrefetchRecord()
	}
	for i := range requests {
		if i+ahead < len(keys) {
			keys[i+ahead].PrefetchRecord()
		}
		req := &requests[i]
		isLocked = tx.TryLock(l.store, &keys[i], shards.Kind(req.Rule.Algorithm), now)
		if !isLocked {
			return i
		}
		switch {
		case req.ID == nil:
			l.spendPlain(req)
		case l.spendPlainOnce(req, &receiptKeys[0]):
			receiptKeys = receiptKeys[1:]
		default:
			return i
		}
		isLocked = false
		tx.Unlock()
	}
	return len(requests)
}

func (l *Limiter) spendPlain(req *Plain) {
	tx, cost, d := &l.plain.tx, algorithms.Units(req.Cost), &req.Decision
	if !algorithms.TrySpend(&tx.State, req.Rule, cost, tx.Now, d) {
		algorithms.Decide(&tx.State, req.Rule, l.plainCall(cost, tx.Now), d)
	}
	if d.Changed {
		tx.Put(d.ResetMs, weightAfter(d, req.Cost))
	} else if tx.State != (algorithms.State{}) && isAtLimit(d, tx.Weight) {
		tx.SetWeight(shards.MaxWeight)
	}
}

func (l *Limiter) plainReceiptKeys(requests []Plain, keys []shards.Key) []shards.Key {
	all := l.plain.receiptKeys[:0]
	for i := range requests {
		if req := &requests[i]; req.ID != nil {
			all = slices.Grow(all, 1)[:len(all)+1]
			key := &all[len(all)-1]
			l.store.SetHiddenKey(key, keys[i].DB(), appendReceiptName(key.Name()[:0], req.Key, req.ID))
			l.store.PrefetchIndex(key)
		}
	}
	shards.PrefetchRoom(all)
	l.plain.receiptKeys = all
	return all
}

// spendPlainOnce reports false, and changes nothing, unless the id is new.
func (l *Limiter) spendPlainOnce(req *Plain, key *shards.Key) bool {
	tx := &l.plain.tx
	defer key.Forget()
	if !tx.TryLockHidden(key) {
		return false
	}
	defer tx.UnlockHidden(key)
	l.spendPlain(req)
	if req.Granted == 0 {
		return true
	}
	r, whole := &l.receipt, &l.plain.request
	whole.Layers = append(whole.Layers[:0], Layer{Cost: algorithms.Units(req.Cost)})
	r.setFingerprints(whole)
	r.memo, r.isCancelled = r.memo[:0], false
	r.time, r.answer, r.position, r.standing, r.charges = tx.Now, req.Decision, 1, charged, r.charges[:0]
	if req.Cost > 0 {
		r.charges = append(r.charges, charge{time: tx.State.Time, amount: algorithms.Units(req.Cost)})
	}
	entry := shards.Entry{Expires: tx.Now + DefaultKeep, Weight: receiptWeight}
	value := r.encode(&entry, Subject{})
	tx.PutHidden(key, &entry, value)
	return true
}

func (l *Limiter) plainCall(cost algorithms.Amount, now algorithms.Micros) *algorithms.Call {
	l.call = algorithms.Call{Now: now, Cost: cost}
	return &l.call
}
