package client

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

// localLimiter enforces a share of each limit in this process, by the server's arithmetic.
type localLimiter struct {
	share float64
	start time.Time

	mu     sync.Mutex
	states *stateCache
}

func newLocalLimiter(share float64) *localLimiter {
	return &localLimiter{share: share, start: time.Now(), states: newStateCache(maxLocalBytes)}
}

// localLayer is a layer, scaled to the share.
type localLayer struct {
	key  stateKey
	rule algorithms.Rule
	cost algorithms.Amount
	// fitsServer is whether the cost is within the whole limit.
	fitsServer bool
}

// decide takes a request that has been checked.
func (l *localLimiter) decide(r *request) outcome {
	layers := l.layers(r.Charge)
	delay := algorithms.Micros(r.delay.Microseconds())
	call := algorithms.Call{Now: l.now(r.at), Mode: r.mode, MaxWait: delay, Age: delay, Holder: []byte(r.holder)}

	l.mu.Lock()
	defer l.mu.Unlock()
	// Several layers are first asked without spending, so that all spend or none does.
	isTrial := len(layers) > 1 && !r.peek && !r.alwaysPasses()
	call.Peek = r.peek || isTrial
	d, binding := l.decideLayers(layers, call)
	if isTrial && d.Granted > 0 {
		call.Peek = false
		d, binding = l.decideLayers(layers, call)
	}

	o := newOutcome(d, binding+1)
	if o.Wait == Never && layers[binding].fitsServer {
		o.Wait = outageWait
	}
	if r.isPolicy() {
		o.Layer = 0 // a stand-in is not one of the policy's limits
	}
	return o
}

// decideLayers returns the decision of the layer that binds, and its index.
func (l *localLimiter) decideLayers(layers []localLayer, call algorithms.Call) (bound algorithms.Decision, binding int) {
	for i, layer := range layers {
		var d algorithms.Decision
		state := l.states.get(layer.key)
		call.Cost = layer.cost
		algorithms.Decide(&state, &layer.rule, &call, &d)
		if d.Changed {
			l.states.put(layer.key, state)
		}
		if i == 0 || bindsTighter(d, layer.cost, bound, layers[binding].cost) {
			bound, binding = d, i
		}
	}
	return bound, binding
}

// bindsTighter orders decisions as RL.ALL does: denials by their wait, then the others
// by the calls that they have left.
func bindsTighter(a algorithms.Decision, costA algorithms.Amount, b algorithms.Decision, costB algorithms.Amount) bool {
	switch {
	case a.Granted != b.Granted:
		return a.Granted == 0
	case a.Granted == 0:
		return b.WaitMs != algorithms.Never && (a.WaitMs == algorithms.Never || a.WaitMs > b.WaitMs)
	}
	return costA.CallsIn(a.Remaining).Less(costB.CallsIn(b.Remaining))
}

func (l *localLimiter) reset(charge Charge) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, layer := range l.layers(charge) {
		l.states.remove(layer.key)
	}
}

// now follows the monotonic clock, so that a step of the wall clock changes no decision.
func (l *localLimiter) now(at time.Time) algorithms.Micros {
	if at.IsZero() {
		return algorithms.Micros(l.start.Add(time.Since(l.start)).UnixMicro())
	}
	return algorithms.Micros(at.UnixMilli()) * algorithms.Millisecond
}

func (l *localLimiter) layers(charge Charge) []localLayer {
	layers, policy := charge.layers, charge.layers[0].limit.policy
	if charge.isPolicy() {
		layers = standIns(layers[0])
	}
	scaled := make([]localLayer, len(layers))
	for i, layer := range layers {
		key := stateKey{name: layer.key, algorithm: layer.limit.rule.Algorithm}
		if charge.isPolicy() {
			key.policy, key.standIn = policy, i
		}
		cost, _ := layer.amount()
		scaled[i] = localLayer{key, l.scale(layer.limit), cost, layer.cost <= layer.limit.capacity}
	}
	return scaled
}

// scale returns the share of a limit, but at least 1, or nothing could pass.
func (l *localLimiter) scale(limit *Limit) algorithms.Rule {
	capacity := min(limit.capacity, max(1, limit.capacity*l.share))
	rule := limit.rule
	if !rule.Algorithm.IsBucket() {
		rule.Limit = algorithms.Units(int64(math.Round(capacity)))
	} else if bucket := newBucket(rule.Algorithm, capacity, limit.perSecond*l.share, time.Second); bucket.err == nil {
		rule = bucket.rule // the share of a rate is out of range only if it takes a century to refill
	}
	return rule
}

func standIns(policy layer) []layer {
	layers := make([]layer, len(policy.limit.standIns))
	for i := range layers {
		layers[i] = layer{policy.key, &policy.limit.standIns[i], policy.cost}
	}
	return layers
}

func checkStandIns(policy layer) error {
	if len(policy.limit.standIns) == 0 {
		return fmt.Errorf("rlserver: FailLocal needs a stand-in limit for the policy %q: pass one to Policy", policy.limit.policy)
	}
	for _, layer := range standIns(policy) {
		if err := layer.check(); err != nil {
			return err
		}
	}
	return nil
}
