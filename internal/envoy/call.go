package envoy

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

// The bounds on a request.
const (
	maxRequestSize = 256 << 10
	maxDescriptors = 256
	// maxHits is where a descriptor's are cut off. It is far above any rate_limit.
	maxHits = 1e14
)

// The first two have that service's words.
var (
	errNoDomain      = requestError{errors.New("rate limit domain must not be empty")}
	errNoDescriptors = requestError{errors.New("rate limit descriptor list must not be empty")}
	errDescriptors   = requestError{fmt.Errorf("a request has at most %d descriptors", maxDescriptors)}
)

// call is one request on its way to an answer. One that is used again keeps its memory.
type call struct {
	service     *Service
	caller      engine.Caller
	descriptors []descriptor
	checks      []check

	// The engine is asked about one descriptor at a time, as each may have another owner.
	request [1]engine.Request
	result  [1]engine.Result
	rule    algorithms.Rule
	text    []byte
}

// descriptor is one of a request's, and what has been found out about it.
type descriptor struct {
	rules.Match
	given      *common.RateLimitDescriptor
	hits       int64
	isNegative bool
	status     *rls.RateLimitResponse_DescriptorStatus
	// isSpared says that it is not charged, because another is over its limit.
	isSpared bool
}

func (d *descriptor) isOver() bool { return d.status.Code == rls.RateLimitResponse_OVER_LIMIT }

func (d *descriptor) hasLimit() bool { return d.Rule != nil && d.Rule.Limit != nil }

func (d *descriptor) hasPolicy() bool { return d.Rule != nil && d.Rule.Policy != nil }

func newCall(s *Service) *call {
	c := &call{service: s, caller: engine.NewCaller("envoy", nil)}
	c.caller.Forwards = true
	return c
}

// answer decides a request of a user who may check.
func (s *Service) answer(
	via engine.Protocol, user *access.User, cancelled <-chan struct{}, request *rls.RateLimitRequest,
) (*rls.RateLimitResponse, error) {
	if err := s.host.Availability(); err != nil {
		return nil, err
	}
	c, _ := s.calls.Get().(*call)
	defer s.calls.Put(c)
	began := s.host.Engine.Now()
	c.caller.User, c.caller.Now, c.caller.Cancelled = user, began, cancelled
	c.caller.Arrived, c.caller.WasForwarded = began, false
	response, err := c.answer(request)
	s.host.Engine.ObserveLatency(&c.caller, via, 1)
	if show := s.host.Record(&c.caller, began); show != nil {
		show("ShouldRateLimit", request.Domain)
	}
	if err != nil && !errors.Is(err, engine.ErrCancelled) {
		s.stats.noteError(err)
	}
	return response, err
}

func (c *call) answer(request *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	if err := c.match(request); err != nil {
		return nil, err
	}
	for _, stage := range [...]func() error{c.authorize, c.countLimits, c.checkPolicies} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return c.respond(request), nil
}

// respond gathers the descriptors' statuses, and adds what the options ask for.
func (c *call) respond(request *rls.RateLimitRequest) *rls.RateLimitResponse {
	response := &rls.RateLimitResponse{OverallCode: rls.RateLimitResponse_OK}
	response.Statuses = make([]*rls.RateLimitResponse_DescriptorStatus, len(c.descriptors))
	for i := range c.descriptors {
		response.Statuses[i] = c.descriptors[i].status
	}
	options := &c.service.options
	switch {
	case !c.isDenied():
	case options.IsShadow:
		c.service.stats.shadowed.Add(1)
	default:
		response.OverallCode = rls.RateLimitResponse_OVER_LIMIT
	}
	if options.SendsUnitHeaders {
		response.ResponseHeadersToAdd = c.unitHeaders()
	}
	if options.Headers != nil {
		response.ResponseHeadersToAdd = append(response.ResponseHeadersToAdd, c.headers(options.Headers)...)
	}
	if options.RequestHeaders != nil {
		response.RequestHeadersToAdd = c.headers(options.RequestHeaders)
	}
	if options.SendsMetadata {
		response.DynamicMetadata = c.metadata(request)
	}
	return response
}

// match finds each descriptor's rule.
func (c *call) match(request *rls.RateLimitRequest) error {
	n := len(request.Descriptors)
	switch {
	case request.Domain == "":
		return errNoDomain
	case n == 0:
		return errNoDescriptors
	case n > maxDescriptors:
		return errDescriptors
	}
	set, statuses := c.service.rules.Load(), make([]rls.RateLimitResponse_DescriptorStatus, n)
	if set == nil {
		return errNoRules
	}
	if !set.Has(request.Domain) {
		c.service.stats.noteUnknownDomain(request.Domain, n)
		c.service.warn("Envoy asks about a domain that has no rules, so its requests pass", slog.String("domain", usertext.Escape([]byte(request.Domain))))
	}
	c.descriptors = slices.Grow(c.descriptors[:0], n)[:n]
	for i, given := range request.Descriptors {
		d := &c.descriptors[i]
		*d = descriptor{Match: d.Match, given: given, hits: hitsOf(request, given), isNegative: given.GetIsNegativeHits(), status: &statuses[i]}
		d.status.Code = rls.RateLimitResponse_OK
		if err := set.Find(&d.Match, request.Domain, given); err != nil {
			return requestError{err}
		}
		if d.Rule != nil && d.Rule.Limit == nil && d.Rule.Policy == nil {
			d.status.LimitRemaining = math.MaxUint32
		}
	}
	c.dropReplaced()
	return nil
}

// dropReplaced takes the rule from each descriptor whose limit another descriptor's rule replaces.
func (c *call) dropReplaced() {
	var replacing []*rules.Rule
	for i := range c.descriptors {
		if rule := c.descriptors[i].Rule; rule != nil && rule.Replaces != nil && !slices.Contains(replacing, rule) {
			replacing = append(replacing, rule)
		}
	}
	for _, rule := range replacing {
		for i := range c.descriptors {
			if d := &c.descriptors[i]; d.hasLimit() && slices.Contains(rule.Replaces, d.Rule.Limit.Name) {
				d.Rule = nil
			}
		}
	}
}

func hitsOf(request *rls.RateLimitRequest, d *common.RateLimitDescriptor) int64 {
	if own := d.GetHitsAddend(); own != nil {
		return int64(min(own.Value, maxHits))
	}
	return int64(max(1, request.HitsAddend))
}

// authorize lends the right to write to a user who may only check, for the rules choose the
// keys and the limits as a policy does. The user's prefixes still hold.
func (c *call) authorize() error {
	user := c.caller.User
	if user.May(access.Write) {
		return nil
	}
	if slices.ContainsFunc(c.descriptors, func(d descriptor) bool { return d.isNegative }) {
		return engine.Forbid(user, "send negative hits, which can lift a limit")
	}
	c.caller.User = &access.User{Name: user.Name, Permissions: access.Read | access.Check | access.Write, Prefixes: user.Prefixes}
	return nil
}
