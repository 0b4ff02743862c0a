package policy

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
)

// RouteMatcher returns a function that reports whether any of the policy's costs names a
// request, even one that gives it the usual price of 1.
func (p *Policy) RouteMatcher() func(method, target string) bool {
	// With every route at a price of its own, CostOf tells, and paths are read in one way only.
	mark := algorithms.Units(2)
	marked := &Policy{costs: slices.Clone(p.costs)}
	for i := range marked.costs {
		marked.costs[i].cost = mark
	}
	return func(method, target string) bool { return marked.CostOf(method, target) == mark }
}
