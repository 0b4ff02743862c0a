package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/yamlfile"
)

// parts is what has been read of one file. No part depends on the policy that it is in, so
// all that name it by an alias share it.
type parts struct {
	// limits are by name and value, which a merge with << repeats.
	limits     map[[2]yamlfile.Node]*writtenLimit
	lists      yamlfile.Once[[]*writtenLimit]
	overrides  yamlfile.Once[*overrides]
	exemptions yamlfile.Once[*patterns[struct{}]]
	costs      yamlfile.Once[prices]
}

// writtenLimit is a limit, and where its name is in the file.
type writtenLimit struct {
	Limit
	key yamlfile.Node
}

func (shared *parts) limitsIn(n yamlfile.Node, what string) ([]*writtenLimit, error) {
	return shared.lists.Read(n, func(n yamlfile.Node) (limits []*writtenLimit, err error) {
		entries, err := n.Entries(what)
		for i := 0; i < len(entries) && err == nil; i++ {
			nodes := [2]yamlfile.Node{entries[i].Key, entries[i].Value}
			if shared.limits[nodes] == nil {
				shared.limits[nodes], err = readLimit(entries[i])
			}
			limits = append(limits, shared.limits[nodes])
		}
		if err != nil {
			return nil, err
		}
		return limits, nil
	})
}

func readLimit(e yamlfile.Entry) (_ *writtenLimit, err error) {
	limit := &writtenLimit{Limit: Limit{Name: e.Name}, key: e.Key}
	limit.Text, err = e.Value.Text(fmt.Sprintf("the limit %q", e.Name))
	if err != nil {
		return nil, fmt.Errorf("%w, such as: swc 60 1m", err)
	}
	limit.Rule, err = grammar.Rule(limit.Text)
	if err != nil {
		return nil, e.Value.Errorf("in the limit %q: %w", e.Name, err)
	}
	return limit, checkName(e)
}

func hasWindow(limits []*writtenLimit) bool {
	return slices.ContainsFunc(limits, func(l *writtenLimit) bool { return !l.Rule.Algorithm.IsBucket() })
}

// replacement is limits that take the place of a policy's own of the same names.
type replacement struct {
	scope  string
	limits []*writtenLimit
}

// of returns the limit that applies in place of one. A nil replacement has none.
func (r *replacement) of(own *Limit) *Limit {
	for i := 0; r != nil && i < len(r.limits); i++ {
		if r.limits[i].Name == own.Name {
			return &r.limits[i].Limit
		}
	}
	return own
}

// overrides is the replacements for some subjects.
type overrides struct {
	patterns[*replacement]
	// named has the first limit of each name, up to one more than a policy can have.
	named     []*writtenLimit
	hasWindow bool
}

var noOverrides, noExemptions = new(overrides), new(patterns[struct{}])

func (shared *parts) readOverrides(n yamlfile.Node) (*overrides, error) {
	entries, err := n.Entries("overrides")
	o := new(overrides)
	for _, e := range entries {
		limits, err := shared.limitsIn(e.Value, fmt.Sprintf("the override for %q", e.Name))
		if err != nil {
			return nil, err
		}
		if err := o.add(e.Name, &replacement{scope: "for " + e.Name, limits: limits}); err != nil {
			return nil, e.Key.Errorf("%w", err)
		}
		for i := 0; i < len(limits) && len(o.named) <= limiter.MaxLayers; i++ {
			if !slices.ContainsFunc(o.named, func(known *writtenLimit) bool { return known.Name == limits[i].Name }) {
				o.named = append(o.named, limits[i])
			}
			o.hasWindow = o.hasWindow || !limits[i].Rule.Algorithm.IsBucket()
		}
	}
	return o, err
}

func readExemptions(n yamlfile.Node) (*patterns[struct{}], error) {
	subjects, err := n.Texts("exempt")
	exempt := new(patterns[struct{}])
	for _, subject := range subjects {
		if err := exempt.add(subject, struct{}{}); err != nil {
			return nil, n.Errorf("%w", err)
		}
	}
	return exempt, err
}

// prices is a list of costs.
type prices struct {
	routes []routeCost
	// unlessWhole, if one has a fraction, is the error for a policy that takes none.
	unlessWhole error
}

func readPrices(n yamlfile.Node) (p prices, err error) {
	entries, err := n.Entries("costs")
	if len(entries) > maxRoutes {
		return p, n.Errorf("a policy has at most %d costs", maxRoutes)
	}
	for _, e := range entries {
		route, err := parseRoute(e.Name)
		if err != nil {
			return p, e.Key.Errorf("invalid route %q: %w", e.Name, err)
		}
		text, _ := e.Value.Text("a cost")
		route.cost, err = algorithms.ParseAmount([]byte(text))
		if err != nil {
			return p, e.Value.Errorf("invalid cost %q: %w", text, err)
		}
		if !route.cost.IsWhole() {
			p.unlessWhole = cmp.Or(p.unlessWhole, e.Value.Errorf("invalid cost %q: %w", text, errWholeCost))
		}
		p.routes = append(p.routes, route)
	}
	return p, err
}
