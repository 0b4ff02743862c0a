package policy

import (
	"cmp"
	"fmt"
	"slices"
	"unique"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/yamlfile"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

// parts is what has been read of one file. No part depends on the policy that it is in, so
// all that name it by an alias share it.
type parts struct {
	warner
	// limits are by name and value, which a merge with << repeats.
	limits      map[[2]yamlfile.Node]*writtenLimit
	lists       yamlfile.Once[[]*writtenLimit]
	overrides   yamlfile.Once[*overrides]
	plans       yamlfile.Once[*plans]
	formerPlans yamlfile.Once[map[string]string]
	exemptions  yamlfile.Once[*patterns[struct{}]]
	costs       yamlfile.Once[prices]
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

func readLimit(e yamlfile.Entry) (*writtenLimit, error) {
	limit, what := &writtenLimit{Limit: Limit{Name: e.Name, id: unique.Make(e.Name)}, key: e.Key}, fmt.Sprintf("the limit %q", e.Name)
	readRule := func(n yamlfile.Node) (err error) {
		limit.Text, err = n.Spelling(what)
		if err != nil {
			return fmt.Errorf("%w, such as: swc 60 1m", err)
		}
		rule, err := grammar.Rule([]byte(limit.Text))
		if err != nil {
			return n.Errorf("in %s: %w", what, err)
		}
		limit.Rule = *rule
		return nil
	}
	if !e.Value.IsMapping() {
		return limit, cmp.Or(readRule(e.Value), checkName(e.Name, e.Key))
	}
	err := e.Fields(what, []yamlfile.Field{
		{Name: "rule", Read: readRule, IsRequired: true}, nameField("unit", &limit.Unit), nameField("per", &limit.Per),
		switchField("durable", &limit.IsDurable), nameField("stored_as", &limit.StoredAs), switchField("retired", &limit.IsRetired),
	})
	if err == nil && limit.IsConcurrent() && limit.Unit != "" {
		err = e.Key.Errorf("%s counts calls in flight, so it takes no unit", what)
	}
	return limit, cmp.Or(err, checkName(e.Name, e.Key))
}

func nameField(field string, into *string) yamlfile.Field {
	return yamlfile.Field{Name: field, Read: func(n yamlfile.Node) (err error) {
		*into, err = n.Text(field)
		return cmp.Or(err, checkName(*into, n))
	}}
}

func switchField(field string, into *bool) yamlfile.Field {
	return yamlfile.Field{Name: field, Read: func(n yamlfile.Node) (err error) {
		*into, err = n.Bool(field)
		return err
	}}
}

// samples has one limit of each kind among many, which is enough to check them all against a policy.
type samples []*writtenLimit

// limitKind is all that decides whether a limit may replace another, and take fractions.
type limitKind struct {
	name                              string
	isBucket, isConcurrent, hasPeriod bool
	Traits
}

func (l *Limit) kind() limitKind {
	return limitKind{l.Name, l.Rule.Algorithm.IsBucket(), l.IsConcurrent(), l.Rule.Calendar.Period != 0, l.Traits}
}

func (s *samples) add(limits []*writtenLimit) {
	// No policy admits more than this, so a further one would not be the first mistake.
	const maxKinds = 6 * limiter.MaxLayers
	for _, limit := range limits {
		if len(*s) <= maxKinds && !slices.ContainsFunc(*s, func(known *writtenLimit) bool { return known.kind() == limit.kind() }) {
			*s = append(*s, limit)
		}
	}
}

// overrides is the replacements for some subjects.
type overrides struct {
	patterns[*Replacement]
	samples samples
}

// plans is the replacements that calls and assignments name.
type plans struct {
	all     []*Replacement
	byName  map[string]*Replacement
	samples samples
}

var noOverrides, noPlans, noExemptions = new(overrides), new(plans), new(patterns[struct{}])

func (shared *parts) readOverrides(n yamlfile.Node) (*overrides, error) {
	entries, err := n.Entries("overrides")
	o := new(overrides)
	for _, e := range entries {
		limits, err := shared.limitsIn(e.Value, fmt.Sprintf("the override for %q", e.Name))
		if err != nil {
			return nil, err
		}
		shared.checkOverride(e, &o.patterns)
		if err := o.add(e.Name, &Replacement{Name: e.Name, Scope: "for " + e.Name, limits: limits}); err != nil {
			return nil, e.Key.Errorf("%w", err)
		}
		o.samples.add(limits)
	}
	return o, err
}

func (shared *parts) readPlans(n yamlfile.Node) (*plans, error) {
	entries, err := n.Entries("plans")
	if len(entries) > maxPlans {
		return nil, n.Errorf("a policy has at most %d plans", maxPlans)
	}
	p := &plans{byName: map[string]*Replacement{}}
	for _, e := range entries {
		limits, err := shared.limitsIn(e.Value, fmt.Sprintf("the plan %q", e.Name))
		if err := cmp.Or(err, checkName(e.Name, e.Key)); err != nil {
			return nil, err
		}
		p.byName[e.Name] = &Replacement{Name: e.Name, Scope: "plan " + e.Name, limits: limits}
		p.all = append(p.all, p.byName[e.Name])
		p.samples.add(limits)
	}
	return p, err
}

func readFormerPlans(n yamlfile.Node) (map[string]string, error) {
	entries, err := n.Entries("former_plans")
	if len(entries) > maxFormerPlans {
		return nil, n.Errorf("a policy has at most %d former plans", maxFormerPlans)
	}
	former := map[string]string{}
	for _, e := range entries {
		present, err := e.Value.Text(fmt.Sprintf("the former plan %q", e.Name))
		if err := cmp.Or(err, checkName(e.Name, e.Key)); err != nil {
			return nil, err
		}
		former[e.Name] = present
	}
	return former, err
}

func (shared *parts) readExemptions(n yamlfile.Node) (*patterns[struct{}], error) {
	subjects, err := n.Values("exempt")
	exempt := new(patterns[struct{}])
	for _, item := range subjects {
		if item.IsEmpty() {
			shared.warn(item, "exempt", "has an item that is null, and exempts nobody: put it in quotes if you mean that text")
			continue
		}
		subject, err := item.Text("an item of exempt")
		if err != nil {
			return nil, err
		}
		shared.checkNetwork(n, subject)
		if err := exempt.add(subject, struct{}{}); err != nil {
			return nil, item.Errorf("%w", err)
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

func (shared *parts) readPrices(n yamlfile.Node) (p prices, err error) {
	entries, err := n.Entries("costs")
	if len(entries) > maxRoutes {
		return p, n.Errorf("a policy has at most %d costs", maxRoutes)
	}
	for _, e := range entries {
		route, err := parseRoute(e.Name)
		if err != nil {
			return p, e.Key.Errorf("invalid route %q: %w", e.Name, err)
		}
		text, _ := e.Value.Spelling("a cost")
		route.cost, err = algorithms.ParseAmount([]byte(text))
		if err != nil {
			return p, e.Value.Errorf("invalid cost %q: %w", text, err)
		}
		if !route.cost.IsWhole() {
			p.unlessWhole = cmp.Or(p.unlessWhole, e.Value.Errorf("invalid cost %q: %w", text, errWholeCost))
		}
		shared.checkRoute(e, &route, p.routes)
		p.routes = append(p.routes, route)
	}
	return p, err
}
