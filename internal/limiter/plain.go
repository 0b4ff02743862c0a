package limiter

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// IsPlain reports whether the request is the usual one: a spend from one layer, with no option.
func (r *Request) IsPlain() bool {
	return len(r.Layers) == 1 && r.Mode == algorithms.Spend && !r.Peek && !r.HasAt
}

// DecidePlain is the short way to decide the usual request. It reports false, with nothing
// changed, if anything about the key is unusual. A property test holds it to Decide.
func (l *Limiter) DecidePlain(layer *Layer, key *shards.Key, now algorithms.Micros, result *Result) bool {
	entry := &l.plainEntry
	tx, ok := l.store.TryLockKey(key, now, entry)
	if !ok {
		return false
	}
	defer tx.Unlock()
	algorithm, d := layer.Rule.Algorithm, &result.Decision
	if entry.Kind != shards.Kind(algorithm) && (entry.Kind != 0 || l.store.RefusesKeys() || algorithm == algorithms.Log || algorithm == algorithms.Lease) {
		return false
	}
	now = tx.Now()
	l.plainCall.Now, l.plainCall.Cost = now, layer.Cost
	algorithms.Decide(&entry.State, layer.Rule, &l.plainCall, d)
	switch {
	case d.Changed:
		entry.Expires, entry.Kind = now+algorithms.Micros(d.ResetMs)*algorithms.Millisecond, shards.Kind(algorithm)
		entry.Weight, entry.Replayed = weightAfter(d, layer.Cost), false
		tx.Put(entry)
	case isAtLimit(d, entry):
		tx.SetWeight(shards.MaxWeight)
	}
	result.Layers = append(result.Layers[:0], *d)
	result.Position, result.Cause, result.Algorithm, result.Time = 1, 1, algorithm, now
	return true
}
