package policy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
)

// HasCosts reports whether the policy prices requests by their method or path.
func (p *Policy) HasCosts() bool { return len(p.costs) > 0 }

// CostOf returns what an HTTP request costs. Its target may have a query, or be a
// whole URL.
//
// Servers differ on what a path such as /a/..;/b means. So it is priced as each might read
// it, and the highest price stands. One with too many readings pays the highest of all.
func (p *Policy) CostOf(method, target string) (cost algorithms.Amount) {
	if len(p.costs) == 0 {
		return algorithms.Units(1)
	}
	path := pathOf(target)
	if hasOneReading(path) {
		return p.costOfReading(method, path)
	}
	readings := readingsOf(path)
	if readings == nil {
		return p.highestCost()
	}
	for _, reading := range readings {
		cost = cost.Max(p.costOfReading(method, reading))
	}
	return cost
}

func (p *Policy) costOfReading(method, path string) algorithms.Amount {
	price, _ := p.priceOf(method, path)
	return price.Max(p.priceWithOtherEnding(method, path))
}

// CostOfPreflight returns what a browser's preflight costs, which is nothing unless an entry for OPTIONS matches it.
func (p *Policy) CostOfPreflight(target string) algorithms.Amount {
	var preflights Policy
	for i := range p.costs {
		if strings.EqualFold(p.costs[i].method, http.MethodOptions) {
			preflights.costs = append(preflights.costs, p.costs[i])
		}
	}
	if preflights.costs == nil {
		return algorithms.Amount{}
	}
	preflights.costs = append(preflights.costs, routeCost{}) // which makes all others free
	return preflights.CostOf(http.MethodOptions, target)
}

func (p *Policy) highestCost() algorithms.Amount {
	highest := algorithms.Units(1)
	for i := range p.costs {
		highest = highest.Max(p.costs[i].cost)
	}
	return highest
}

// priceWithOtherEnding takes a final slash away, or adds one. It is 0 unless a route is meant for the result:
// "/static/" is no trick to be charged as an unlisted "/static", nor "/users" as "/users/*".
func (p *Policy) priceWithOtherEnding(method, path string) (price algorithms.Amount) {
	other, hadSlash := strings.CutSuffix(path, "/")
	if other == "" || !hadSlash && !slices.ContainsFunc(p.costs, routeCost.hasFinalSlash) {
		return price
	}
	if !hadSlash {
		other += "/"
	}
	if listed, route := p.priceOf(method, other); route != nil && (hadSlash || route.hasFinalSlash()) {
		return listed
	}
	return price
}

// priceOf is that of the first route that matches, or 1 and nil. Most servers answer HEAD by running
// GET, and many ignore letter case, so neither makes a request cheaper, unless a route says so.
func (p *Policy) priceOf(method, path string) (price algorithms.Amount, route *routeCost) {
	price, route = algorithms.Units(1), p.firstRoute(method, path, false)
	if strings.EqualFold(method, "HEAD") && (route == nil || route.method == "") {
		return p.priceOf("GET", path)
	}
	if route != nil {
		price = route.cost
	}
	if route != nil && route.path == path {
		return price, route
	}
	folded := p.firstRoute(method, lower(path), true)
	// Two routes that differ only in letter case show that the application tells them apart.
	if folded == nil || route != nil && strings.EqualFold(route.path, folded.path) {
		return price, route
	}
	return price.Max(folded.cost), folded
}

func (p *Policy) firstRoute(method, path string, ignoresCase bool) *routeCost {
	for i := range p.costs {
		if route := &p.costs[i]; route.takesMethod(method) && route.takesPath(path, ignoresCase) {
			return route
		}
	}
	return nil
}
