package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/internal/base/yamlfile"
	"github.com/rlserver/rlserver/internal/core/policy"
)

// PolicyUse says how a descriptor becomes a check.
type PolicyUse struct {
	Name string
	// Unit, unless empty, is what the hits are amounts of. Otherwise they are the cost.
	Unit string
	// Forces charges the hits even past the limit, as for a request that has been served.
	Forces bool
	// Plan is the entry that names the plan, or NoEntry.
	Plan Position
	Pers []Per

	// subject is nil for the entries whose values vary.
	subject []Position
	// keys are those of the entries.
	keys []string
	// where is for errors.
	where yamlfile.Node
}

// Position is that of an entry in a descriptor, from 0.
type Position int

// NoEntry is the position of none.
const NoEntry Position = -1

// Per is the entry that has the value for a policy's "per".
type Per struct {
	Name  string
	Entry Position
}

// policyReader reads a use of a policy, in a descriptor whose entries have these keys.
type policyReader struct{ keys []string }

// policy reads a name, or a mapping.
func (p *parser) policy(n yamlfile.Node, keys []string) (use *PolicyUse, err error) {
	use = &PolicyUse{Plan: NoEntry, keys: slices.Clone(keys), where: n}
	if n.IsMapping() {
		r := policyReader{keys}
		err = p.fields(n, "a policy", text(&use.Name, "name"), into(&use.subject, "subject", r.entries), into(&use.Plan, "plan", r.entry),
			into(&use.Pers, "per", r.pers), text(&use.Unit, "unit"), flag(&use.Forces, "force"))
	} else {
		use.Name, err = n.Text("policy")
	}
	if err == nil && use.Name == "" {
		err = n.Errorf("the policy has no name")
	}
	return use, err
}

func (r policyReader) positionOf(n yamlfile.Node, key string) (Position, error) {
	if i := slices.Index(r.keys, key); i >= 0 {
		return Position(i), nil
	}
	return NoEntry, n.Errorf("%q is not the key of this descriptor or of one above it", key)
}

func (r policyReader) entry(n yamlfile.Node, what string) (Position, error) {
	key, err := n.Text(what)
	if err != nil {
		return NoEntry, err
	}
	return r.positionOf(n, key)
}

func (r policyReader) entries(n yamlfile.Node, what string) (positions []Position, err error) {
	keys, err := n.Texts(what, yamlfile.Node.Text)
	if len(keys) > len(r.keys) {
		return nil, n.Errorf("%s names more entries than the descriptor has", what)
	}
	for _, key := range keys {
		position, keyErr := r.positionOf(n, key)
		positions, err = append(positions, position), cmp.Or(err, keyErr)
	}
	return positions, err
}

func (r policyReader) pers(n yamlfile.Node, what string) (pers []Per, err error) {
	entries, err := n.Entries(what)
	for _, e := range entries {
		position, keyErr := r.entry(e.Value, e.Name)
		pers, err = append(pers, Per{e.Name, position}), cmp.Or(err, keyErr)
	}
	return pers, err
}

// Fit returns the first rule that cannot be used with these policies, as an error.
func (s *Set) Fit(policies *policy.Set) error {
	for _, rule := range s.Rules {
		if rule.Policy == nil {
			continue
		}
		if _, err := rule.Policy.Find(policies); err != nil {
			return rule.Policy.where.Errorf("%w", err)
		}
	}
	return nil
}

// Find returns the policy, unless that cannot be used in this way.
func (u *PolicyUse) Find(policies *policy.Set) (*policy.Policy, error) {
	p, err := policies.Find([]byte(u.Name))
	switch {
	case err != nil:
		return nil, err
	case p.HasConcurrent:
		return nil, fmt.Errorf("the policy %q has a concurrent limit, and a descriptor has no way to give a place back", u.Name)
	case u.Unit != "" && !slices.Contains(p.Units, u.Unit):
		return nil, p.Unknown("unit", []byte(u.Unit), p.Units)
	case u.Plan != NoEntry && !p.HasPlans():
		return nil, fmt.Errorf("the policy %q has no plans", u.Name)
	}
	for _, per := range u.Pers {
		if !slices.Contains(p.Pers, per.Name) {
			return nil, p.Unknown("per", []byte(per.Name), p.Pers)
		}
	}
	for _, name := range p.Pers {
		if !slices.ContainsFunc(u.Pers, func(per Per) bool { return per.Name == name }) {
			return nil, fmt.Errorf("the policy %q has a limit per %s, so the descriptor needs per: {%[2]s: KEY}", u.Name, name)
		}
	}
	return p, nil
}
