package policy

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/rlserver/rlserver/internal/base/audit"
)

// ChangesSince yields how the policies differ from earlier ones. A secret subject shows as its fingerprint.
func (s *Set) ChangesSince(old *Set) iter.Seq[audit.Change] {
	return func(yield func(audit.Change) bool) {
		if s.digest == old.digest {
			return
		}
		compared, hasAny := map[listsPair][]audit.Change{}, false
		for _, pair := range pairUp(old, s) {
			for _, change := range pair.changes(compared) {
				change.Name, hasAny = "policy "+pair.name()+" "+change.Name, true
				if !yield(change) {
					return
				}
			}
		}
		if !hasAny && len(s.byName) > 0 {
			yield(audit.Change{Name: "the order of overrides, or how a field is written"})
		}
	}
}

// policyPair is a policy before and after a change. Either may be absent.
type policyPair struct{ old, next *Policy }

// absent stands in for a policy that a set does not have.
var absent = &Policy{exempt: new(patterns[struct{}]), plans: new(plans), overrides: new(overrides)}

// pairUp goes by the stored names, so that it follows a policy which is renamed.
func pairUp(old, next *Set) (pairs []policyPair) {
	unpaired := map[string]*Policy{}
	for _, p := range old.WithRetired() {
		unpaired[p.StoredAs] = p
	}
	for _, p := range next.WithRetired() {
		pairs = append(pairs, policyPair{cmp.Or(unpaired[p.StoredAs], absent), p})
		delete(unpaired, p.StoredAs)
	}
	for _, p := range inOrder(unpaired) {
		pairs = append(pairs, policyPair{p, absent})
	}
	return pairs
}

func (p policyPair) name() string { return cmp.Or(p.next.Name, p.old.Name) }

// listsPair is one of the long lists of a policyPair. Many policies may share those, so each is compared once.
type listsPair struct {
	plans     [2]*plans
	overrides [2]*overrides
	exempt    [2]*patterns[struct{}]
	costs     [2]*routeCost
	isSecret  bool
}

func (p policyPair) changes(compared map[listsPair][]audit.Change) []audit.Change {
	shown := p.next.Shown
	if p.old.IsSecret {
		shown = p.old.Shown
	}
	changes := audit.Compare(p.old.ownSettings(), p.next.ownSettings())
	add := func(key listsPair, settings func(*Policy) audit.Settings) {
		key.isSecret = p.old.IsSecret || p.next.IsSecret
		if _, isKnown := compared[key]; !isKnown {
			compared[key] = audit.Compare(settings(p.old), settings(p.next))
		}
		changes = append(changes, compared[key]...)
	}
	add(listsPair{plans: [...]*plans{p.old.plans, p.next.plans}}, (*Policy).planSettings)
	add(listsPair{overrides: [...]*overrides{p.old.overrides, p.next.overrides}},
		func(of *Policy) audit.Settings { return of.overrideSettings(shown) })
	add(listsPair{exempt: [...]*patterns[struct{}]{p.old.exempt, p.next.exempt}},
		func(of *Policy) audit.Settings { return of.exemptSettings(shown) })
	add(listsPair{costs: [...]*routeCost{p.old.firstCost(), p.next.firstCost()}}, (*Policy).costSettings)
	return changes
}

func (p *Policy) firstCost() *routeCost {
	if len(p.costs) == 0 {
		return nil
	}
	return &p.costs[0]
}

func (p *Policy) ownSettings() audit.Settings {
	var bans []string
	for _, ban := range p.Bans {
		bans = append(bans, (time.Duration(ban) * time.Microsecond).String())
	}
	settings := audit.Settings{
		"name": p.Name, "ban": strings.Join(bans, ", "), "anonymous": p.anonymous.describe(),
		"subject_header": p.SubjectHeader, "address_header": p.AddressHeader,
		"shadow": trueIf(p.Shadow), "secret": trueIf(p.IsSecret), "retired": trueIf(p.IsRetired),
		"check_may_reset": trueIf(p.CheckMayReset),
	}
	for _, limit := range slices.Concat(p.Limits, p.RetiredLimits) {
		settings["limit "+limit.Name] = limit.describe()
	}
	for former, present := range p.formerPlans {
		settings["former plan "+former] = present
	}
	return settings
}

func trueIf(isSet bool) string {
	if isSet {
		return "true"
	}
	return ""
}

func (p *Policy) planSettings() audit.Settings {
	settings := audit.Settings{}
	for _, plan := range p.plans.all {
		settings["plan "+plan.Name] = plan.describe()
	}
	return settings
}

func (p *Policy) overrideSettings(shown func(pattern string) string) audit.Settings {
	settings := audit.Settings{}
	for i, pattern := range slices.Backward(p.overrides.written) { // the first to match wins
		settings["override "+shown(pattern)] = p.overrides.values[i].describe()
	}
	return settings
}

func (p *Policy) exemptSettings(shown func(pattern string) string) audit.Settings {
	settings := audit.Settings{}
	for _, pattern := range p.exempt.written {
		settings["exempt "+shown(pattern)] = "true"
	}
	return settings
}

func (p *Policy) costSettings() audit.Settings {
	settings := audit.Settings{}
	for _, route := range slices.Backward(p.costs) {
		settings["cost "+strings.TrimSpace(route.method+" "+route.path)] = route.cost.String()
	}
	return settings
}

// describe is empty only for a nil Replacement.
func (r *Replacement) describe() string {
	if r == nil {
		return ""
	}
	var rules []string
	for _, limit := range r.limits {
		rules = append(rules, limit.Name+": "+limit.Text)
	}
	slices.Sort(rules)
	return "{" + strings.Join(rules, ", ") + "}"
}

func (l *Limit) describe() string {
	parts := []string{l.Text}
	for _, trait := range [...]struct{ name, value string }{
		{"unit", l.Unit}, {"per", l.Per}, {"stored_as", l.StoredAs},
		{"durable", trueIf(l.IsDurable)}, {"retired", trueIf(l.IsRetired)},
	} {
		if trait.value != "" {
			parts = append(parts, trait.name+": "+trait.value)
		}
	}
	return strings.Join(parts, ", ")
}
