package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/yamlfile"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

const (
	maxPolicies = 10_000
	maxRoutes   = 1000
	maxPlans    = 1000
	maxBans     = 16
	// maxNameLength is in characters, and holds for the names of headers too.
	maxNameLength = 128
	// maxLimits counts those that are retired.
	maxLimits      = 64
	maxFormerPlans = 1000
)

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
	set, shared := &Set{byName: map[string]*Policy{}, retired: map[string]*Policy{}, source: data}, &parts{limits: map[[2]yamlfile.Node]*writtenLimit{}}
	byStoredName := map[string]string{}
	for _, e := range entries {
		p, err := parsePolicy(e, shared)
		switch {
		case err != nil:
			return nil, err
		case byStoredName[p.StoredAs] != "":
			return nil, e.Key.Errorf("the policies %q and %q are both stored as %q: give the newer one another stored_as", byStoredName[p.StoredAs], p.Name, p.StoredAs)
		case p.IsRetired:
			set.retired[p.Name] = p
		default:
			set.byName[p.Name] = p
		}
		byStoredName[p.StoredAs] = p.Name
		if p.IsSecret {
			set.secret = append(set.secret, p)
		}
	}
	for _, limit := range shared.limits {
		limit.key = yamlfile.Node{} // which would keep all of the file's tree in memory
	}
	set.names, set.digest, set.warnings = byStoredName, digestOf(set), shared.warnings
	return set, nil
}

// checkName is strict, since names become labels of metrics, and parts of URLs.
func checkName(name string, at yamlfile.Node) error {
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
		return at.Errorf("a name has from 1 to %d characters, and no control characters", maxNameLength)
	}
	return nil
}

// reader fills in one policy.
type reader struct {
	*Policy
	shared *parts
}

func parsePolicy(e yamlfile.Entry, shared *parts) (*Policy, error) {
	p, what := reader{&Policy{Name: e.Name, exempt: noExemptions, overrides: noOverrides, plans: noPlans}, shared}, fmt.Sprintf("the policy %q", e.Name)
	err := cmp.Or(checkName(e.Name, e.Key), e.Fields(what, []yamlfile.Field{
		{Name: "limits", Read: p.readLimits, IsRequired: true},
		{Name: "plans", Read: p.readPlans},
		{Name: "former_plans", Read: p.readFormerPlans},
		{Name: "overrides", Read: p.readOverrides},
		{Name: "anonymous", Read: p.readAnonymous},
		{Name: "costs", Read: p.readCosts},
		{Name: "subject_header", Read: p.readSubjectHeader},
		{Name: "address_header", Read: p.readAddressHeader},
		{Name: "secret", Read: p.readSecret},
		{Name: "exempt", Read: p.readExempt},
		{Name: "ban", Read: p.readBan},
		switchField("shadow", &p.Shadow), switchField("check_may_reset", &p.CheckMayReset),
		nameField("stored_as", &p.StoredAs), switchField("retired", &p.IsRetired),
	}))
	for range len(p.Limits) + 1 {
		p.counters = append(p.counters, new(Counters))
	}
	p.nameKeys()
	return p.Policy, err
}

func (p reader) readLimits(n yamlfile.Node) error {
	limits, err := p.shared.limitsIn(n, "limits")
	if err != nil {
		return err
	}
	p.Limits = make([]Limit, 0, min(len(limits), limiter.MaxLayers))
	for i, limit := range limits {
		switch twin := p.LimitStoredAs(limit.StoredName()); {
		case twin != nil:
			return limit.key.Errorf("the limits %q and %q are both stored as %q: give the newer one another stored_as", twin.Name, limit.Name, limit.StoredName())
		case i == maxLimits || len(p.Limits) == limiter.MaxLayers && !limit.IsRetired:
			return limit.key.Errorf("a policy has at most %d limits, or %d with those that are retired", limiter.MaxLayers, maxLimits)
		case limit.IsRetired:
			p.RetiredLimits = append(p.RetiredLimits, limit.Limit)
			continue
		}
		p.Limits, p.Units, p.Pers = append(p.Limits, limit.Limit), withName(p.Units, limit.Unit), withName(p.Pers, limit.Per)
		p.HasDurable, p.HasMetered = p.HasDurable || limit.IsDurable, p.HasMetered || limit.IsMetered()
		p.HasConcurrent = p.HasConcurrent || limit.IsConcurrent()
	}
	switch {
	case len(p.Limits) > 0:
		return nil
	case len(limits) > 0:
		return n.Errorf("a policy needs a limit that is not retired: to retire them all, give the policy retired: true")
	}
	return n.Errorf("a policy needs a limit, as in limits: {minute: swc 60 1m}")
}

func withName(names []string, name string) []string {
	if name == "" || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// checkReplaceable refuses limits that cannot take the place of a namesake among the policy's own.
func (p reader) checkReplaceable(limits []*writtenLimit) error {
	for _, limit := range limits {
		i := indexOf(p.Limits, limit.Name)
		if indexOf(p.RetiredLimits, limit.Name) >= 0 {
			return limit.key.Errorf("the limit %q is retired, so nothing can replace its rule: delete this one", limit.Name)
		}
		if i < 0 {
			return limit.key.Errorf("there is no limit %q to replace: the policy has %s", limit.Name, strings.Join(p.limitNames(), ", "))
		}
		if limit.Traits != (Traits{}) && limit.Traits != p.Limits[i].Traits {
			return limit.key.Errorf("only the rule of %q can be replaced: it keeps its unit, per, durable and stored_as", limit.Name)
		}
		if err := p.Limits[i].Admits(&limit.Rule); err != nil {
			return limit.key.Errorf("in the limit %q: %w", limit.Name, err)
		}
	}
	return nil
}

func (p reader) readPlans(n yamlfile.Node) (err error) {
	p.plans, err = p.shared.plans.Read(n, p.shared.readPlans)
	if err != nil {
		return err
	}
	return p.checkReplaceable(p.plans.samples)
}

// readFormerPlans must come after the plans have been read.
func (p reader) readFormerPlans(n yamlfile.Node) (err error) {
	p.formerPlans, err = p.shared.formerPlans.Read(n, readFormerPlans)
	for _, former := range slices.Sorted(maps.Keys(p.formerPlans)) {
		switch present := p.formerPlans[former]; {
		case p.plans.byName[former] != nil:
			return n.Errorf("%q is both a plan and a former plan", former)
		case p.plans.byName[present] == nil:
			return n.Errorf("the former plan %q stands for %q, which is not among the policy's plans", former, present)
		}
	}
	return err
}

func (p reader) readOverrides(n yamlfile.Node) (err error) {
	p.overrides, err = p.shared.overrides.Read(n, p.shared.readOverrides)
	if err != nil {
		return err
	}
	return p.checkReplaceable(p.overrides.samples)
}

func (p reader) readAnonymous(n yamlfile.Node) error {
	if n.IsEmpty() {
		return nil
	}
	limits, err := p.shared.limitsIn(n, "anonymous")
	p.anonymous = &Replacement{Scope: "anonymous", limits: limits}
	return cmp.Or(err, p.checkReplaceable(limits))
}

func (p reader) readExempt(n yamlfile.Node) (err error) {
	p.exempt, err = p.shared.exemptions.Read(n, p.shared.readExemptions)
	if err == nil {
		p.shared.checkExempt(n, p.Policy)
		p.shared.checkGuessable(n, p.Policy)
	}
	return err
}

func (p reader) readBan(n yamlfile.Node) error {
	texts, err := n.Texts("ban", yamlfile.Node.Spelling)
	if err == nil && (len(texts) == 0 || len(texts) > maxBans) {
		err = n.Errorf("ban needs a duration such as 15m, or a list of up to %d", maxBans)
	}
	if err != nil {
		return err
	}
	for _, text := range texts {
		length, err := algorithms.ParseDelay([]byte(text))
		switch {
		case err != nil:
			return n.Errorf("invalid ban %q: %w", text, err)
		case length == 0 && len(texts) > 1:
			return n.Errorf("invalid ban %q: each step of a list must be longer than 0", text)
		case length == 0:
			return nil
		}
		p.Bans = append(p.Bans, length)
	}
	p.ban = limiter.NewBan(p.Bans...)
	return nil
}

// takesFractions reports whether every limit that is charged the cost is a bucket, for every subject.
func (p reader) takesFractions() bool {
	refuses := func(l Limit) bool {
		return !l.Rule.Algorithm.IsBucket() && !l.IsConcurrent() && p.Limits[indexOf(p.Limits, l.Name)].Unit == ""
	}
	replacing := slices.Concat(p.overrides.samples, p.plans.samples)
	if p.anonymous != nil {
		replacing = append(replacing, p.anonymous.limits...)
	}
	return !slices.ContainsFunc(p.Limits, refuses) && !slices.ContainsFunc(replacing, func(l *writtenLimit) bool { return refuses(l.Limit) })
}

// readCosts must come after all of the policy's limits have been read.
func (p reader) readCosts(n yamlfile.Node) error {
	prices, err := p.shared.costs.Read(n, p.shared.readPrices)
	p.costs = prices.routes
	if err == nil && !p.takesFractions() {
		return prices.unlessWhole
	}
	return err
}
