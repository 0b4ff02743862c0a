package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/yamlfile"
)

const (
	maxPolicies = 10_000
	maxRoutes   = 1000
)

// Names become labels of metrics, and parts of URLs.
var validName = regexp.MustCompile(`^[^\p{Cc}]{1,128}$`)

// Load reads a policies file.
func Load(path string) (*Set, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads the contents of a policies file. An error names it, and the line.
func Parse(name string, data []byte) (*Set, error) {
	root, err := yamlfile.Parse(name, data)
	if err != nil {
		return nil, err
	}
	entries, err := root.Entries("the policies")
	switch {
	case err != nil:
		return nil, err
	case root.IsEmpty(): // as it is for a moment while it is being saved
		return nil, root.Errorf("the file is empty: write {} to have no policies")
	case len(entries) > maxPolicies:
		return nil, root.Errorf("a file has at most %d policies", maxPolicies)
	}
	set := &Set{byName: map[string]*Policy{}}
	for _, e := range entries {
		set.byName[e.Name], err = parsePolicy(e)
		if err != nil {
			return nil, err
		}
	}
	return set, nil
}

func checkName(e yamlfile.Entry) error {
	if !validName.MatchString(e.Name) {
		return e.Key.Errorf("a name has from 1 to 128 characters, and no control characters")
	}
	return nil
}

func parsePolicy(e yamlfile.Entry) (*Policy, error) {
	p, what := &Policy{Name: e.Name}, fmt.Sprintf("the policy %q", e.Name)
	err := cmp.Or(checkName(e), e.Fields(what, []yamlfile.Field{
		{Name: "limits", Read: p.readLimits, IsRequired: true},
		{Name: "overrides", Read: p.readOverrides},
		{Name: "anonymous", Read: p.readAnonymous},
		{Name: "costs", Read: p.readCosts},
		{Name: "exempt", Read: p.readExempt},
		{Name: "subject_header", Read: p.readSubjectHeader},
		{Name: "ban", Read: p.readBan},
		{Name: "shadow", Read: func(n yamlfile.Node) (err error) { p.Shadow, err = n.Bool("shadow"); return err }},
	}))
	for range len(p.Limits) + 1 {
		p.counters = append(p.counters, new(Counters))
	}
	p.banRule = limiter.BanRule(p.Ban)
	p.nameKeys()
	return p, err
}

func parseLimits(n yamlfile.Node, what string, each func(yamlfile.Entry, Limit) error) error {
	entries, err := n.Entries(what)
	for i := 0; i < len(entries) && err == nil; i++ {
		e := entries[i]
		limit := Limit{Name: e.Name}
		limit.Text, err = e.Value.Text(fmt.Sprintf("the limit %q", e.Name))
		if err != nil {
			return fmt.Errorf("%w, such as: swc 60 1m", err)
		}
		limit.Rule, err = grammar.Rule(limit.Text)
		if err != nil {
			return e.Value.Errorf("in the limit %q: %w", e.Name, err)
		}
		err = cmp.Or(checkName(e), each(e, limit))
	}
	return err
}

func (p *Policy) readLimits(n yamlfile.Node) error {
	err := parseLimits(n, "limits", func(e yamlfile.Entry, limit Limit) error {
		p.Limits = append(p.Limits, limit)
		if len(p.Limits) > limiter.MaxLayers {
			return e.Key.Errorf("a policy has at most %d limits", limiter.MaxLayers)
		}
		return nil
	})
	if err == nil && len(p.Limits) == 0 {
		return n.Errorf("a policy needs a limit, as in limits: {minute: swc 60 1m}")
	}
	return err
}

// replaceLimits returns the policy's limits, with some of them replaced.
func (p *Policy) replaceLimits(n yamlfile.Node, what, scope string) ([]Limit, error) {
	limits := slices.Clone(p.Limits)
	return limits, parseLimits(n, what, func(e yamlfile.Entry, limit Limit) error {
		i := indexOf(limits, e.Name)
		if i < 0 {
			var names []string
			for _, known := range limits {
				names = append(names, known.Name)
			}
			return e.Key.Errorf("there is no limit %q to replace: the policy has %s", e.Name, strings.Join(names, ", "))
		}
		limit.Scope = scope
		limits[i] = limit
		return nil
	})
}

func (p *Policy) readOverrides(n yamlfile.Node) error {
	entries, err := n.Entries("overrides")
	for _, e := range entries {
		limits, err := p.replaceLimits(e.Value, fmt.Sprintf("the override for %q", e.Name), "for "+e.Name)
		if err != nil {
			return err
		}
		if err := p.overrides.add(e.Name, limits); err != nil {
			return e.Key.Errorf("%w", err)
		}
	}
	return err
}

func (p *Policy) readAnonymous(n yamlfile.Node) (err error) {
	if !n.IsEmpty() {
		p.anonymous, err = p.replaceLimits(n, "anonymous", "anonymous")
	}
	return err
}

func (p *Policy) readExempt(n yamlfile.Node) error {
	subjects, err := n.Texts("exempt")
	for _, subject := range subjects {
		if err := p.exempt.add(subject, struct{}{}); err != nil {
			return n.Errorf("%w", err)
		}
	}
	return err
}

func (p *Policy) readSubjectHeader(n yamlfile.Node) (err error) {
	p.SubjectHeader, err = n.Text("subject_header")
	if err == nil && !httpguts.ValidHeaderFieldName(p.SubjectHeader) {
		return n.Errorf("subject_header must be the name of a header, such as X-Api-Key")
	}
	return err
}

func (p *Policy) readBan(n yamlfile.Node) error {
	text, err := n.Text("ban")
	if err != nil {
		return err
	}
	p.Ban, err = algorithms.ParseDelay([]byte(text))
	if err != nil {
		return n.Errorf("invalid ban %q: %w", text, err)
	}
	return nil
}

// takesFractions reports whether every limit is a bucket, for every subject.
func (p *Policy) takesFractions() bool {
	return !slices.ContainsFunc(slices.Concat(p.overrides.values, [][]Limit{p.Limits, p.anonymous}), func(limits []Limit) bool {
		return slices.ContainsFunc(limits, func(l Limit) bool { return !l.Rule.Algorithm.IsBucket() })
	})
}

// readCosts must come after all of the policy's limits have been read.
func (p *Policy) readCosts(n yamlfile.Node) error {
	entries, err := n.Entries("costs")
	if len(entries) > maxRoutes {
		return n.Errorf("a policy has at most %d costs", maxRoutes)
	}
	takesFractions := p.takesFractions()
	for _, e := range entries {
		route, err := parseRoute(e.Name)
		if err != nil {
			return e.Key.Errorf("invalid route %q: %w", e.Name, err)
		}
		text, _ := e.Value.Text("a cost")
		route.cost, err = algorithms.ParseAmount([]byte(text))
		if err == nil && !route.cost.IsWhole() && !takesFractions {
			err = errWholeCost
		}
		if err != nil {
			return e.Value.Errorf("invalid cost %q: %w", text, err)
		}
		p.costs = append(p.costs, route)
	}
	return err
}
