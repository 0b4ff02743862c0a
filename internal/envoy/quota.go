package envoy

import (
	"maps"
	"slices"
	"strings"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	"google.golang.org/protobuf/types/known/structpb"
)

// Descriptors in quota mode form groups: those of one backend and model, or else those that are the same. A group is
// spent once any of its descriptors is over, and a request is denied once all of its groups are.

// The entries that name a group.
const backendKey, modelKey = "backend_name", "model_name_override"

type quotaGroup struct{ backend, model, entries string }

func groupOf(d *common.RateLimitDescriptor) (g quotaGroup) {
	var entries strings.Builder
	for _, entry := range d.GetEntries() {
		switch entry.GetKey() {
		case backendKey:
			g.backend = entry.Value
		case modelKey:
			g.model = entry.Value
		}
		entries.WriteString(entry.GetKey() + "=" + entry.GetValue() + ";")
	}
	if g == (quotaGroup{}) {
		g.entries = entries.String()
	}
	return g
}

func (c *call) isQuota(d *descriptor) bool {
	return d.hasLimit() && (d.Rule.IsQuota || c.service.options.IsAllQuota)
}

// spentGroups has each of the request's groups, and is nil if there are none.
func (c *call) spentGroups() (isSpent map[quotaGroup]bool) {
	for i := range c.descriptors {
		if d := &c.descriptors[i]; c.isQuota(d) {
			if isSpent == nil {
				isSpent = map[quotaGroup]bool{}
			}
			group := groupOf(d.given)
			isSpent[group] = isSpent[group] || d.isOver()
		}
	}
	return isSpent
}

// isDenied reports whether any ordinary descriptor is over its limit, or all groups are spent.
func (c *call) isDenied() bool {
	hasSpentQuota := false
	for i := range c.descriptors {
		if d := &c.descriptors[i]; d.isOver() && !c.isQuota(d) {
			return true
		} else if d.isOver() {
			hasSpentQuota = true
		}
	}
	return hasSpentQuota && !slices.Contains(slices.Collect(maps.Values(c.spentGroups())), false)
}

// describeBackend is for the metadata from which a gateway picks one that has quota left.
func (g quotaGroup) describeBackend() *structpb.Value {
	return structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{
		backendKey: structpb.NewStringValue(g.backend), modelKey: structpb.NewStringValue(g.model),
	}})
}
