package policy

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/glob"
)

// routeCost is what requests cost that match a method and a pattern. Either may be
// empty, and then matches all.
type routeCost struct {
	method  string
	pattern []byte
	cost    algorithms.Amount
}

var (
	routeSyntax = regexp.MustCompile(`^(?:([A-Za-z-]+|\*)(?: +|$))?([/*].*)?$`)
	errRoute    = errors.New(`expected a method, a path or both, such as "POST /search" or "/reports/*"`)
)

func parseRoute(text string) (routeCost, error) {
	match := routeSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil || match[0] == "" {
		return routeCost{}, errRoute
	}
	route := routeCost{method: strings.TrimPrefix(match[1], "*"), pattern: []byte(match[2])}
	return route, glob.Check(route.pattern)
}

// HasCosts reports whether the policy prices requests by their method or path.
func (p *Policy) HasCosts() bool { return len(p.costs) > 0 }

// CostOf returns what an HTTP request costs. Its target may have a query, or be a
// whole URL.
//
// Servers differ on whether /a/../b is /b. So the path is priced both as sent and
// tidied, and the higher price stands.
func (p *Policy) CostOf(method, target string) algorithms.Amount {
	if len(p.costs) == 0 {
		return algorithms.Units(1)
	}
	sent := target[:strings.IndexAny(target+"?", "?#")]
	if scheme, rest, ok := strings.Cut(sent, "://"); ok && !strings.Contains(scheme, "/") {
		_, sent, _ = strings.Cut(rest, "/")
		sent = "/" + sent
	}
	decoded, err := url.PathUnescape(sent)
	if err != nil {
		decoded = sent
	}
	cost, _ := p.listedPrice(method, decoded)
	// "/static/" is no trick to be charged as "/static", unless that has a price.
	tidied := path.Clean(decoded)
	if price, isListed := p.listedPrice(method, tidied); decoded != "" && (isListed || tidied+"/" != decoded) {
		cost = cost.Max(price)
	}
	return cost
}

// listedPrice is that of the first route that matches, or 1 and false.
func (p *Policy) listedPrice(method, path string) (algorithms.Amount, bool) {
	for _, route := range p.costs {
		if (route.method == "" || strings.EqualFold(route.method, method)) && (len(route.pattern) == 0 || glob.Match(route.pattern, []byte(path))) {
			return route.cost, true
		}
	}
	return algorithms.Units(1), false
}
