package limiter

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// Plain is the usual request, and its answer: a whole cost is spent from one limit, with
// no option.
type Plain struct {
	Key []byte
	// Rule has an algorithm for which HasPlainWay.
	Rule *algorithms.Rule
	Cost int64

	algorithms.Decision
}

// HasPlainWay reports whether an algorithm's state is of a fixed size.
func HasPlainWay(a algorithms.Algorithm) bool { return a != algorithms.Log && a != algorithms.Lease }

// DecidePlain is the short way to do as Decide does, for each request in turn. There is a
// key for each, whose index has been prefetched. It never waits: it stops before one whose key is in any way unusual, and
// returns how many it has answered. A property test holds it to Decide.
func (l *Limiter) DecidePlain(requests []Plain, keys []shards.Key, now algorithms.Micros) int {
	tx, isLocked := &l.keyTx, false
	defer func() {
		if isLocked { // which only a panic leaves it
			tx.Unlock()
		}
	}()
	keys = keys[:len(requests)]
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
		cost, d := algorithms.Units(req.Cost), &req.Decision
		if !algorithms.TrySpend(&tx.State, req.Rule, cost, tx.Now, d) {
			algorithms.Decide(&tx.State, req.Rule, l.plainCall(cost, tx.Now), d)
		}
		if d.Changed {
			tx.Put(d.ResetMs, weightAfter(d, req.Cost))
		} else if tx.State != (algorithms.State{}) && isAtLimit(d, tx.Weight) {
			tx.SetWeight(shards.MaxWeight)
		}
		isLocked = false
		tx.Unlock()
	}
	return len(requests)
}

func (l *Limiter) plainCall(cost algorithms.Amount, now algorithms.Micros) *algorithms.Call {
	l.call = algorithms.Call{Now: now, Cost: cost}
	return &l.call
}
