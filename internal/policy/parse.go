package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/rlserver/rlserver/algorithms"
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
	set, shared := &Set{byName: map[string]*Policy{}, source: data}, &parts{limits: map[[2]yamlfile.Node]*writtenLimit{}}
	for _, e := range entries {
		set.byName[e.Name], err = parsePolicy(e, shared)
		if err != nil {
			return nil, err
		}
	}
	for _, limit := range shared.limits {
		limit.key = yamlfile.Node{} // which would keep all of the file's tree in memory
	}
	set.digest = digestOf(set)
	return set, nil
}

func checkName(e yamlfile.Entry) error {
	if !validName.MatchString(e.Name) {
		return e.Key.Errorf("a name has from 1 to 128 characters, and no control characters")
	}
	return nil
}

// reader fills in one policy.
type reader struct {
	*Policy
	shared *parts
}

func parsePolicy(e yamlfile.Entry, shared *parts) (*Policy, error) {
	p, what := reader{&Policy{Name: e.Name, exempt: noExemptions, overrides: noOverrides}, shared}, fmt.Sprintf("the policy %q", e.Name)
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
	return p.Policy, err
}

func (p reader) readLimits(n yamlfile.Node) error {
	limits, err := p.shared.limitsIn(n, "limits")
	switch {
	case err != nil:
		return err
	case len(limits) == 0:
		return n.Errorf("a policy needs a limit, as in limits: {minute: swc 60 1m}")
	case len(limits) > limiter.MaxLayers:
		return limits[limiter.MaxLayers].key.Errorf("a policy has at most %d limits", limiter.MaxLayers)
	}
	for _, limit := range limits {
		p.Limits = append(p.Limits, limit.Limit)
	}
	return nil
}

// checkReplaceable refuses limits that have no namesake among the policy's own.
func (p reader) checkReplaceable(limits []*writtenLimit) error {
	for _, limit := range limits {
		if indexOf(p.Limits, limit.Name) < 0 {
			var names []string
			for _, known := range p.Limits {
				names = append(names, known.Name)
			}
			return limit.key.Errorf("there is no limit %q to replace: the policy has %s", limit.Name, strings.Join(names, ", "))
		}
	}
	return nil
}

func (p reader) readOverrides(n yamlfile.Node) (err error) {
	p.overrides, err = p.shared.overrides.Read(n, p.shared.readOverrides)
	if err != nil {
		return err
	}
	return p.checkReplaceable(p.overrides.named)
}

func (p reader) readAnonymous(n yamlfile.Node) error {
	if n.IsEmpty() {
		return nil
	}
	limits, err := p.shared.limitsIn(n, "anonymous")
	p.anonymous = &replacement{scope: "anonymous", limits: limits}
	return cmp.Or(err, p.checkReplaceable(limits))
}

func (p reader) readExempt(n yamlfile.Node) (err error) {
	p.exempt, err = p.shared.exemptions.Read(n, readExemptions)
	return err
}

func (p reader) readSubjectHeader(n yamlfile.Node) (err error) {
	p.SubjectHeader, err = n.Text("subject_header")
	if err == nil && !httpguts.ValidHeaderFieldName(p.SubjectHeader) {
		return n.Errorf("subject_header must be the name of a header, such as X-Api-Key")
	}
	return err
}

func (p reader) readBan(n yamlfile.Node) error {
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
func (p reader) takesFractions() bool {
	isWindow := func(l Limit) bool { return !l.Rule.Algorithm.IsBucket() }
	return !slices.ContainsFunc(p.Limits, isWindow) && !p.overrides.hasWindow && (p.anonymous == nil || !hasWindow(p.anonymous.limits))
}

// readCosts must come after all of the policy's limits have been read.
func (p reader) readCosts(n yamlfile.Node) error {
	prices, err := p.shared.costs.Read(n, readPrices)
	p.costs = prices.routes
	if err == nil && !p.takesFractions() {
		return prices.unlessWhole
	}
	return err
}
