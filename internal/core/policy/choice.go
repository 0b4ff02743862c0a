package policy

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
)

// Replacement is rules that take the place of a policy's own of the same names: a plan, an
// override, or the anonymous limits.
type Replacement struct {
	// Name is the plan's, or the override's pattern.
	Name string
	// Scope is "plan" and a name, "for" and a pattern, or "anonymous".
	Scope  string
	limits []*writtenLimit
}

// Limits returns its rules, with their names.
func (r *Replacement) Limits() (limits []Limit) {
	for _, l := range r.limits {
		limits = append(limits, l.Limit)
	}
	return limits
}

// find returns nil if it has no namesake of a limit, as a nil Replacement has not.
func (r *Replacement) find(own *Limit) *Limit {
	if r != nil {
		for _, l := range r.limits {
			if l.id == own.id {
				return &l.Limit
			}
		}
	}
	return nil
}

// HasPlans reports whether there are any.
func (p *Policy) HasPlans() bool { return len(p.plans.all) > 0 }

// Plans returns them in the file's order.
func (p *Policy) Plans() []*Replacement { return p.plans.all }

// Plan returns nil if there is none of that name, now or formerly.
func (p *Policy) Plan(name []byte) *Replacement {
	const few = 4 // which are quicker to compare with than to hash for
	for _, plan := range p.plans.all[:min(few, len(p.plans.all))] {
		if plan.Name == string(name) {
			return plan
		}
	}
	if present, isFormer := p.formerPlans[string(name)]; isFormer {
		return p.plans.byName[present]
	}
	return p.plans.byName[string(name)]
}

// FindPlan is Plan with an error that lists those there are.
func (p *Policy) FindPlan(name []byte) (*Replacement, error) {
	if plan := p.Plan(name); plan != nil {
		return plan, nil
	}
	var names []string
	for _, plan := range p.plans.all {
		names = append(names, plan.Name)
	}
	return nil, p.Unknown("plan", name, names)
}

// Overrides returns them in the file's order.
func (p *Policy) Overrides() []*Replacement { return p.overrides.values }

// Exemptions returns their patterns, in the file's order.
func (p *Policy) Exemptions() []string { return p.exempt.written }

// Anonymous returns nil if addresses have the usual limits.
func (p *Policy) Anonymous() *Replacement { return p.anonymous }

// Choice is the replacements that bear on one subject. Of two rules for a limit, the one in
// the earlier field wins. With an assigned plan, the call's counts for nothing.
type Choice struct {
	AssignedPlan, CallPlan *Replacement
	override, anonymous    *Replacement
	IsExempt               bool
}

// Choose finds what the file says of a subject.
func (p *Policy) Choose(subject []byte, isAnonymous bool) (c Choice) {
	c.Make(p, subject, isAnonymous)
	return c
}

// Make is Choose in place, which is quicker than to copy one.
func (c *Choice) Make(p *Policy, subject []byte, isAnonymous bool) {
	c.CallPlan, c.AssignedPlan, c.anonymous = nil, nil, nil
	c.override, c.IsExempt = nil, false
	if p.IsSecret && !isAnonymous && len(p.exempt.values)+len(p.overrides.values) > 0 {
		*c = p.ChooseConcealed(fingerprint.Of(subject), subject, p.WildcardOf(subject))
		return
	}
	if len(p.exempt.values)+len(p.overrides.values) > 0 && p.VisitorsNameThemselves && !isAnonymous && p.listsAsNetwork(subject) {
		return
	}
	if len(p.exempt.values) > 0 {
		_, c.IsExempt = p.exempt.match(subject, isAnonymous)
	}
	if isAnonymous && p.anonymous != nil { // whose limits take the place of overrides by name
		c.anonymous = p.anonymous
		c.override, _ = p.overrides.matchAddress(subject)
	} else if len(p.overrides.values) > 0 {
		c.override, _ = p.overrides.match(subject, isAnonymous)
	}
}

// listsAsNetwork reports whether a subject spells one of the policy's addresses, whose terms a visitor must not get that way.
func (p *Policy) listsAsNetwork(subject []byte) bool {
	_, isExempt := p.exempt.plain[string(subject)]
	if _, hasOverride := p.overrides.plain[string(subject)]; !isExempt && !hasOverride {
		return false
	}
	_, isNetwork := access.ParseNetwork(string(subject))
	return isNetwork
}

// Of returns the limit whose rule applies in place of one of the policy's own, and its scope.
func (c *Choice) Of(own *Limit) (*Limit, string) {
	plan := c.AssignedPlan
	if plan == nil {
		plan = c.CallPlan
	}
	if limit := plan.find(own); limit != nil {
		return limit, plan.Scope
	}
	if limit := c.override.find(own); limit != nil {
		return limit, c.override.Scope
	}
	if limit := c.anonymous.find(own); limit != nil {
		return limit, c.anonymous.Scope
	}
	return own, ""
}

// RuleOf returns that limit's rule.
func (c *Choice) RuleOf(own *Limit) *algorithms.Rule {
	chosen, _ := c.Of(own)
	return &chosen.Rule
}

// DisplacedBy returns the rule that a subject's calls have without their plan, if the one that is in force is
// the plan's and counts in another way. Otherwise it returns nil.
func (c *Choice) DisplacedBy(own *Limit, inForce *algorithms.Rule) *algorithms.Rule {
	if named := c.CallPlan.find(own); named == nil || c.AssignedPlan != nil || own.IsConcurrent() || !named.Rule.CountsLike(inForce) {
		return nil
	}
	without := Choice{override: c.override, anonymous: c.anonymous}
	if rule := without.RuleOf(own); !rule.CountsLike(inForce) {
		return rule
	}
	return nil
}
