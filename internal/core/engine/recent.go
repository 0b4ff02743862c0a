package engine

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/top"
)

var callOfOne = top.Call{Cost: algorithms.Units(1)}

// callToRemember returns the zero call for one that says nothing of what the caller's next will be: a look or a correction.
func callToRemember(req *Request, result *Result) (call top.Call) {
	asksToSpend := req.Mode == algorithms.Spend || req.Mode == algorithms.Reserve || req.Mode == algorithms.UpTo
	if !asksToSpend || req.Peek || req.CostsNothing() {
		return call
	}
	if !req.IsCheck {
		layer := &req.Layers[result.Position-1]
		return top.Call{Time: result.Time, Cost: layer.Cost, Rule: *layer.Rule, Mode: req.Mode, MaxWait: req.MaxWait}
	}
	call.Time, call.Cost = result.Time, req.Cost
	if plan := req.check.CallPlan; plan != nil {
		call.Plan = plan.Name
	}
	units := result.policy.Units
	for _, name := range units {
		if amount, ok := req.AmountOf(name); ok {
			call.Units = append(slices.Grow(call.Units, len(units)), top.Unit{Name: name, Amount: amount})
		}
	}
	return call
}

// recentCall returns a call that has nothing but a cost if this node remembers none.
func (e *Engine) recentCall(scope top.Scope, name []byte, otherwise int64) (latest top.Call) {
	latest.Cost = algorithms.Units(min(max(1, otherwise), limiter.MaxLimit))
	for v := range e.activity.heaviest {
		if call := e.activity.heaviest[v].LatestCall(scope, name); call.Time >= max(1, latest.Time) {
			latest = call
		}
	}
	return latest
}
