// Package rules reads the files of envoyproxy/ratelimit, and finds the rule for a descriptor.
package rules

import (
	"fmt"
	"strings"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/structpb"
)

// Set is the rules of a directory. It never changes.
type Set struct {
	// Rules are in the order of the files.
	Rules []*Rule
	// Warnings name what was written and has no effect.
	Warnings []error

	domains map[string]*node
}

// Domains counts them.
func (s *Set) Domains() int { return len(s.domains) }

// Has reports whether it has a domain.
func (s *Set) Has(domain string) bool { return s.domains[domain] != nil }

// node is a domain, or a descriptor in a file.
type node struct {
	// name is "key_value", or the key alone.
	name string
	// literals are what lies around the stars, if the name has any.
	literals [][]byte
	rule     *Rule

	sharesThreshold, hasValueInMetric bool

	children  map[string]*node
	wildcards []*node // those of the children that have literals, in order
}

// Rule is what applies to the descriptors that end at one node. It has a Limit or a Policy,
// or else it is unlimited.
type Rule struct {
	// Path is the domain, and then the name of each node on the way.
	Path []string
	// Limit is also what a status reports.
	Limit  *rls.RateLimitResponse_RateLimit
	Policy *PolicyUse
	// Replaces are the names of limits that do not apply in a request where this rule does.
	Replaces []string
	Metadata *structpb.Struct

	IsShadow, IsQuota, hasDetailedMetric bool
}

// String describes the rule for an operator.
func (r *Rule) String() string { return fmt.Sprintf("%s (%s)", strings.Join(r.Path, "."), r.effect()) }

func (r *Rule) effect() string {
	text := "unlimited"
	switch {
	case r.Policy != nil:
		text = "policy " + r.Policy.Name
	case r.Limit.GetUnitMultiplier() != nil:
		text = fmt.Sprintf("%d per %d %ss", r.Limit.RequestsPerUnit, r.Limit.UnitMultiplier.Value, strings.ToLower(r.Limit.Unit.String()))
	case r.Limit != nil:
		text = fmt.Sprintf("%d per %s", r.Limit.RequestsPerUnit, strings.ToLower(r.Limit.Unit.String()))
	}
	if r.IsShadow {
		text += ", shadow_mode"
	}
	if r.IsQuota {
		text += ", quota_mode"
	}
	return text
}
