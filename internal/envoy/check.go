package envoy

import (
	"cmp"
	"math"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

// action is what is asked of a policy. Only a spend is a decision that is counted.
type action uint8

const (
	spend action = iota
	look
	cancel
	refund
)

// ask puts the engine's answer in the descriptor's status.
func (c *call) ask(ch *check, a action) error {
	e, result := c.service.host.Engine, &c.result[0]
	c.fillCheck(ch, a)
	c.caller.IsUncounted = a != spend
	e.Decide(&c.caller, c.request[:], c.result[:])
	if result.Err != nil {
		return result.Err
	}
	if result.IsDurable {
		err := e.AwaitCommit(result.Commit)
		c.caller.Now = e.Now()
		if err != nil {
			return err
		}
	}
	ch.report(&c.request[0], result)
	if a == spend {
		c.seriesOfCheck(ch).addVerdict(ch.hits, c.service.options.NearShare, result)
	}
	return nil
}

func (c *call) fillCheck(ch *check, a action) {
	req, use := &c.request[0], ch.Rule.Policy
	req.Reset()
	req.IsCheck, req.Subject.Policy = true, append(req.Subject.Policy[:0], use.Name...)
	req.Subject.Name, req.Subject.IsAnonymous = ch.AppendSubject(req.Subject.Name[:0])
	req.Subject.Name = shorten(ch.policy.AppendSubject(nil, req.Subject.Name), limiter.MaxKeySize)
	if ch.policy.IsSecret {
		req.Subject.Name = fingerprint.AsSecret(req.Subject.Name)
	}
	// Envoy makes headers of the status. After more hits, the limit that is free last may not be the one with least left.
	req.ForHeaders = ch.hits <= 1

	hits := ch.hits
	switch {
	case a == refund:
		req.Mode = algorithms.Refund
	case a == cancel:
		hits, req.ID, req.Settles = 0, ch.id, true
	case use.Forces:
		req.Mode = algorithms.Force
	case a == look || hits == 0: // a cost of 0 would pass even with nothing left
		hits, req.Peek = max(1, hits), true
	}
	if a == spend && ch.id != nil {
		req.ID, req.Keep = ch.id, cancelWithin
	}
	ch.fillCall(&req.Call, algorithms.Units(hits))
}

func (ch *check) fillCall(call *grammar.Call, hits algorithms.Amount) {
	use := ch.Rule.Policy
	*call = grammar.Call{Units: call.Units[:0], Pers: call.Pers[:0]}
	if use.Unit == "" {
		call.Cost = hits
	}
	for _, name := range ch.policy.Units {
		unit := grammar.Unit{Name: []byte(name)}
		if name == use.Unit {
			unit.Amount = hits
		}
		call.Units = append(call.Units, unit)
	}
	// No value from a client may cause an error, which would let it past a gateway that fails open.
	for _, per := range use.Pers {
		value := shorten([]byte(cmp.Or(ch.Value(per.Entry), "-")), grammar.MaxPerSize)
		call.Pers = append(call.Pers, grammar.Per{Name: []byte(per.Name), Value: value})
	}
	if use.Plan != rules.NoEntry && ch.policy.Plan([]byte(ch.Value(use.Plan))) != nil {
		call.Plan = []byte(ch.Value(use.Plan))
	}
}

// report describes the limit that binds. Its reset is when to come back, if it denies.
func (ch *check) report(req *engine.Request, result *engine.Result) {
	status, resetMs := ch.status, result.ResetMs
	status.Code = rls.RateLimitResponse_OK
	if result.Granted == 0 {
		status.Code = rls.RateLimitResponse_OVER_LIMIT
	}
	if result.Granted == 0 && result.WaitMs != algorithms.Never {
		resetMs = result.WaitMs
	}
	status.CurrentLimit = &rls.RateLimitResponse_RateLimit{Name: ch.policy.Name, RequestsPerUnit: uint32(min(result.Limit, math.MaxUint32))}
	status.LimitRemaining = uint32(min(result.Remaining, math.MaxUint32))
	status.DurationUntilReset = &durationpb.Duration{Seconds: (resetMs + 999) / 1000}
	if result.Position == 0 { // no limit decided, as under a ban
		return
	}
	choice := ch.policy.Choose(req.Subject.Name, req.Subject.IsAnonymous)
	choice.CallPlan = ch.policy.Plan(req.Plan)
	// The owner may have had other policies for a moment, or terms that were assigned to the subject.
	limit, _ := choice.Of(&ch.policy.Limits[min(result.Position, len(ch.policy.Limits))-1])
	status.CurrentLimit.Name = limit.Name
	if limit.Rule.Limit.Floor() == result.Limit {
		status.CurrentLimit.Unit = rules.UnitOf(&limit.Rule)
	}
}
