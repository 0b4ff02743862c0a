package policy

import (
	"fmt"
	"maps"
	"slices"
)

// Drop is something that an older set has and a newer one lacks. What is stored under it would be out of reach.
// It goes between nodes as JSON.
type Drop struct {
	// Policy and Limit are stored names. With neither a Limit nor a Plan, it is the whole policy.
	Policy, Limit, Plan string
	// OnlyUsage says that nothing but its ledgers counts as use, and Durable has the stored names of the
	// limits whose keys do.
	OnlyUsage bool
	Durable   []string
	// OnlyFingerprints says that other subjects stay within reach.
	OnlyFingerprints bool `json:",omitempty"`
	// What says what the newer set does, and Remedy what to write in its place.
	What, Remedy string
}

// Drops lists what an older set has that this one lacks.
func (s *Set) Drops(old *Set) (drops []Drop) {
	byStoredName := map[string]*Policy{}
	for _, p := range s.WithRetired() {
		byStoredName[p.StoredAs] = p
	}
	for _, was := range old.WithRetired() {
		if p := byStoredName[was.StoredAs]; p != nil {
			drops = append(append(drops, p.droppedLimits(was)...), p.droppedPlans(was)...)
			if was.IsSecret && !p.IsSecret {
				drops = append(drops, Drop{
					Policy: was.StoredAs, Durable: durableAmong(was.Limits), OnlyFingerprints: true,
					What:   fmt.Sprintf("stops keeping fingerprints under the policy %q", was.Name),
					Remedy: "A fingerprint cannot be turned back, so keep secret: true",
				})
			}
			continue
		}
		drops = append(drops, Drop{
			Policy: was.StoredAs, OnlyUsage: was.IsRetired, Durable: durableAmong(was.Limits),
			What:   fmt.Sprintf("drops the policy %q", was.Name),
			Remedy: fmt.Sprintf("To rename it, give the new one stored_as: %q. To retire it, keep it with retired: true. To delete what is stored, use RL.PURGE first", was.StoredAs),
		})
	}
	return drops
}

func durableAmong(limits []Limit) (storedNames []string) {
	for i := range limits {
		if limits[i].IsDurable {
			storedNames = append(storedNames, limits[i].StoredName())
		}
	}
	return storedNames
}

func (p *Policy) droppedLimits(was *Policy) (drops []Drop) {
	for _, old := range slices.Concat(was.Limits, was.RetiredLimits) {
		drop := Drop{Policy: was.StoredAs, Limit: old.StoredName(), OnlyUsage: old.IsRetired || was.IsRetired}
		switch l := p.LimitStoredAs(old.StoredName()); {
		case l == nil:
			drop.Durable = durableAmong([]Limit{old})
			drop.What = fmt.Sprintf("drops the limit %q of the policy %q", old.Name, was.Name)
			drop.Remedy = fmt.Sprintf("To rename it, give the new one stored_as: %q. To retire it, keep it with retired: true", old.StoredName())
		case old.IsMetered() && (!l.IsMetered() || (l.Per == "") != (old.Per == "")):
			drop.OnlyUsage = true
			drop.What = fmt.Sprintf("changes whether the limit %q of the policy %q is durable, has a calendar window or has a per", old.Name, was.Name)
			drop.Remedy = "Keep it as it was with retired: true, and give the new limit another name"
		default:
			continue
		}
		drops = append(drops, drop)
	}
	return drops
}

func (p *Policy) droppedPlans(was *Policy) (drops []Drop) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(was.plans.byName)), maps.Keys(was.formerPlans))
	for _, name := range slices.Sorted(slices.Values(names)) {
		if p.Plan([]byte(name)) == nil {
			drops = append(drops, Drop{
				Policy: was.StoredAs, Plan: name, What: fmt.Sprintf("drops the plan %q of the policy %q", name, was.Name),
				Remedy: fmt.Sprintf("To rename it, or to move its customers to another, add former_plans: {%[1]q: NEW}. To retire it, keep it as %[1]q: {}", name),
			})
		}
	}
	return drops
}

// NeedsUpgrade reports whether the set has a field that the previous release cannot read.
func (s *Set) NeedsUpgrade() bool {
	return slices.ContainsFunc(s.WithRetired(), func(p *Policy) bool {
		return p.renamesOrRetires() || p.AddressHeader != "" || p.saysIfSecret || p.CheckMayReset ||
			slices.ContainsFunc(p.Limits, func(l Limit) bool { return l.StoredAs != "" })
	})
}

func (p *Policy) renamesOrRetires() bool {
	return p.StoredAs != p.Name || p.IsRetired || len(p.RetiredLimits)+len(p.formerPlans) > 0
}
