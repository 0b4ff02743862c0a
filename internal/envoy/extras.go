package envoy

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/structpb"
)

// headers describe the last descriptor that denies, or else the first with the least remaining.
func (c *call) headers(names *[3]string) []*core.HeaderValue {
	var tightest *rls.RateLimitResponse_DescriptorStatus
	least := uint32(math.MaxUint32)
	for i := range c.descriptors {
		d := &c.descriptors[i]
		if d.status.CurrentLimit != nil && d.status.LimitRemaining < least {
			tightest, least = d.status, d.status.LimitRemaining
		}
		if d.isOver() && !c.isQuota(d) {
			tightest, least = d.status, 0
		}
	}
	if tightest == nil {
		return nil
	}
	headers := make([]*core.HeaderValue, len(names))
	for i, n := range [...]int64{int64(tightest.CurrentLimit.RequestsPerUnit), int64(tightest.LimitRemaining), tightest.DurationUntilReset.Seconds} {
		headers[i] = &core.HeaderValue{Key: names[i], Value: strconv.FormatInt(n, 10)}
	}
	return headers
}

// unitHeaders give, for each unit, the limit with the least remaining.
func (c *call) unitHeaders() (headers []*core.HeaderValue) {
	var tightest []*rls.RateLimitResponse_DescriptorStatus
	for i := range c.descriptors {
		status := c.descriptors[i].status
		unit := status.CurrentLimit.GetUnit()
		known := slices.IndexFunc(tightest, func(s *rls.RateLimitResponse_DescriptorStatus) bool { return s.CurrentLimit.Unit == unit })
		switch {
		case unit == rls.RateLimitResponse_RateLimit_UNKNOWN:
		case known < 0:
			tightest = append(tightest, status)
		case status.LimitRemaining < tightest[known].LimitRemaining:
			tightest[known] = status
		}
	}
	for _, status := range tightest {
		unit := http.CanonicalHeaderKey(status.CurrentLimit.Unit.String()) + "s"
		headers = append(headers,
			&core.HeaderValue{Key: "RateLimit-Limit-" + unit, Value: fmt.Sprint(status.CurrentLimit.RequestsPerUnit)},
			&core.HeaderValue{Key: "RateLimit-Remaining-" + unit, Value: fmt.Sprint(status.LimitRemaining)})
	}
	return headers
}

// metadata repeats the request, with the metadata of the rules that it passed.
func (c *call) metadata(request *rls.RateLimitRequest) *structpb.Struct {
	descriptors, passed := new(structpb.ListValue), &structpb.Struct{Fields: map[string]*structpb.Value{}}
	isSpent, isListed, backends := c.spentGroups(), map[quotaGroup]bool{}, new(structpb.ListValue)
	for i, given := range request.Descriptors {
		descriptors.Values = append(descriptors.Values, describe(given))
		d, group := &c.descriptors[i], groupOf(given)
		if d.isOver() || c.isQuota(d) && isSpent[group] {
			continue
		}
		if d.hasLimit() || d.hasPolicy() {
			merge(passed, d.Rule.Metadata)
		}
		if group.backend+group.model != "" && !isListed[group] {
			isListed[group], backends.Values = true, append(backends.Values, group.describeBackend())
		}
	}
	fields := map[string]*structpb.Value{"domain": structpb.NewStringValue(request.Domain), "descriptors": structpb.NewListValue(descriptors)}
	if request.HitsAddend != 0 {
		fields["hitsAddend"] = structpb.NewNumberValue(float64(request.HitsAddend))
	}
	if isSpent != nil { // an empty list says that no backend has quota left
		fields["passedBackends"] = structpb.NewListValue(backends)
	}
	if len(passed.Fields) > 0 {
		fields["metadata"] = structpb.NewStructValue(passed)
	}
	return &structpb.Struct{Fields: fields}
}

func describe(d *common.RateLimitDescriptor) *structpb.Value {
	entries := new(structpb.ListValue)
	for _, entry := range d.GetEntries() {
		entries.Values = append(entries.Values, structpb.NewStringValue(entry.GetKey()+"="+entry.GetValue()))
	}
	fields := map[string]*structpb.Value{"entries": structpb.NewListValue(entries)}
	if d.GetLimit() != nil {
		fields["limit"] = structpb.NewStringValue(d.Limit.String())
	}
	if d.GetHitsAddend() != nil {
		fields["hitsAddend"] = structpb.NewNumberValue(float64(d.HitsAddend.Value))
	}
	return structpb.NewStructValue(&structpb.Struct{Fields: fields})
}

// merge adds what is not there yet, at any depth. It shares no mapping with the rule.
func merge(into, from *structpb.Struct) {
	for name, value := range from.GetFields() {
		if into.Fields[name] == nil && value.GetStructValue() == nil {
			into.Fields[name] = value
		} else if into.Fields[name] == nil {
			into.Fields[name] = structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{}})
		}
		if inner := into.Fields[name].GetStructValue(); inner != nil {
			merge(inner, value.GetStructValue())
		}
	}
}
