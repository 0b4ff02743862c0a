package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
)

// Digest is the same for files that define the same policies, however they are written, and
// empty for no file. Nodes keep it across releases: a test pins it.
func (s *Set) Digest() string { return s.digest }

// Source returns the file that the set was read from, or nil.
func (s *Set) Source() []byte { return s.source }

func sumOf(parts ...string) string {
	text := make([]byte, 0, 512)
	for _, part := range parts {
		text = append(append(strconv.AppendInt(text, int64(len(part)), 10), ':'), part...)
	}
	sum := sha256.Sum256(text)
	return string(hex.AppendEncode(text[:0], sum[:]))
}

// sums remembers those of the parts that policies share.
type sums[Part comparable] map[Part]string

func (s sums[Part]) of(part Part, sum func() string) string {
	if s[part] == "" {
		s[part] = sum()
	}
	return s[part]
}

func digestOf(s *Set) string {
	limits, overridden, exempted, priced := sums[*Limit]{}, sums[*overrides]{}, sums[*patterns[struct{}]]{}, sums[*routeCost]{}
	replaced := func(r *Replacement) string {
		var each []string
		for i := 0; r != nil && i < len(r.limits); i++ {
			limit := &r.limits[i].Limit
			each = append(each, limits.of(limit, limit.sum))
		}
		slices.Sort(each)
		return strconv.FormatBool(r != nil) + strings.Join(each, "")
	}
	planned := sums[*plans]{}
	var all []string
	for _, p := range s.WithRetired() {
		ban := "0"
		if p.Bans != nil {
			ban = strings.Trim(fmt.Sprint(p.Bans), "[]")
		}
		parts := []string{
			p.Name, fmt.Sprintf("%s %t", ban, p.Shadow), strings.ToLower(p.SubjectHeader), replaced(p.anonymous),
			overridden.of(p.overrides, func() string { return p.overrides.sum(replaced) }),
			exempted.of(p.exempt, p.exempt.sumOfSet),
		}
		for i := range p.Limits {
			parts = append(parts, p.Limits[i].sum())
		}
		if len(p.costs) > 0 {
			parts = append(parts, priced.of(&p.costs[0], func() string { return sumOfCosts(p.costs) }))
		}
		if p.CheckMayReset {
			parts = append(parts, "check may reset")
		}
		if p.isHeaderNull {
			parts = append(parts, "null header")
		}
		if p.AddressHeader != "" || p.saysIfSecret {
			parts = append(parts, p.AddressHeader, fmt.Sprint(p.saysIfSecret, p.IsSecret))
		}
		if p.HasPlans() {
			parts = append(parts, "plans", planned.of(p.plans, func() string { return p.plans.sum(replaced) }))
		}
		if p.renamesOrRetires() {
			parts = append(parts, p.StoredAs, fmt.Sprintf("%t %q", p.IsRetired, p.formerPlans))
		}
		for i := range p.RetiredLimits {
			parts = append(parts, p.RetiredLimits[i].sum())
		}
		all = append(all, sumOf(parts...))
	}
	return sumOf(all...)
}

func (l *Limit) sum() string {
	r, zone := &l.Rule, ""
	if r.Calendar.Zone != nil {
		zone = r.Calendar.Zone.String()
	}
	parts := []string{l.Name, r.Algorithm.String(), r.Limit.String(), fmt.Sprintf("%d %d %t %d", r.Rate, r.Window, r.FromFirst, r.Calendar.Period), zone}
	if r.Calendar.Months != 0 || r.Calendar.Days != 0 || l.Traits != (Traits{}) { // only then, since clusters have stored digests without them
		parts = append(parts, fmt.Sprint(r.Calendar.Months, r.Calendar.Days, l.IsDurable), l.Unit, l.Per)
	}
	if l.StoredAs != "" {
		parts = append(parts, l.StoredAs)
	}
	return sumOf(parts...)
}

func (p *plans) sum(sumOfPlan func(*Replacement) string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(p.byName)) {
		parts = append(parts, name, sumOfPlan(p.byName[name]))
	}
	return sumOf(parts...)
}

func sumOfCosts(costs []routeCost) string {
	var parts []string
	for _, route := range costs {
		parts = append(parts, strings.ToUpper(route.method), route.path, route.cost.String())
	}
	return sumOf(parts...)
}

// sum takes the wildcards in their order. The place of a plain name matters only in that an
// earlier wildcard may match it, or an earlier network contain it.
func (p *patterns[T]) sum(sumOfValue func(T) string) string {
	var parts []string
	for _, w := range p.wildcards.all {
		parts = append(parts, sumOf(string(w.pattern), sumOfValue(p.values[w.index])))
	}
	for _, name := range slices.Sorted(maps.Keys(p.plain)) {
		earlier, _ := slices.BinarySearchFunc(p.wildcards.all, p.plain[name], func(w wildcard, index int) int { return w.index - index })
		parts = append(parts, sumOf(name, strconv.Itoa(earlier), sumOfValue(p.values[p.plain[name]])))
		if len(p.networks) == 0 {
			continue
		}
		if network, ok := access.ParseNetwork(name); ok && p.firstAround(network) < p.plain[name] {
			parts = append(parts, "within an earlier network")
		}
	}
	return sumOf(parts...)
}

// sumOfSet is for patterns whose order does not matter.
func (p *patterns[T]) sumOfSet() string {
	all := slices.Collect(maps.Keys(p.plain))
	for _, w := range p.wildcards.all {
		all = append(all, string(w.pattern))
	}
	slices.Sort(all)
	return sumOf(slices.Compact(all)...)
}
