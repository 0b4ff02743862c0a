package engine

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/limitheaders"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

// PolicyDB holds policies' state whatever the caller's database, or SELECT would give a
// subject a fresh limit.
const PolicyDB = 0

// Subject is someone under a policy.
type Subject struct {
	Policy, Name []byte
	// IsAnonymous says that the name is only an address.
	IsAnonymous bool
}

// Identify gives an address its one name, whose slot is the subject's.
func (s *Subject) Identify() {
	if s.IsAnonymous {
		s.Name = access.ClientNamed(s.Name)
	}
}

// Request is limits that come with the call, or a check: limits that come from a policy.
// One that is used again keeps its memory.
type Request struct {
	limiter.Request

	// IsCheck says that the engine fills in the layers, from the subject and the call.
	IsCheck bool
	Subject Subject
	grammar.Call

	holder      account.Holder
	fingerprint [48]byte
	check       account.Check
	filler      shards.Filler
}

// nameFiller says who adds to a crowded store, once the request has its layers.
func (r *Request) nameFiller(c *Caller, p *policy.Policy) {
	r.Filler = &r.filler
	if r.IsCheck {
		r.filler = shards.Filler{User: c.User.Name, Policy: p.Name, Subject: r.holder.Subject}
	} else {
		r.filler = shards.Filler{User: c.User.Name, Subject: r.Layers[0].Key.Name}
	}
}

func (r *Request) dbFor(c *Caller) int {
	if r.IsCheck {
		return PolicyDB
	}
	return c.DB
}

// Result is the answer to a request.
type Result struct {
	// Err, unless nil, is why there is no decision. Nothing else is then set.
	Err error
	// Result has of another node's decision only what the caller is told, so no algorithm and no WouldDeny.
	limiter.Result
	// IsForHeaders says that the request was. WindowMs is then the length of the binding limit's window, or 0 if it has none.
	IsForHeaders bool
	WindowMs     int64
	// IsVerbose says that the request was. Limits then has each of them that it met, in order.
	IsVerbose bool
	Limits    []LimitUse
	// Outcome is WouldDeny if a shadow policy has turned a denial into Granted.
	Outcome policy.Outcome
	// HoldUntil, unless 0, is the server time before which the answer must not be given.
	HoldUntil algorithms.Micros
	// Commit must be given to AwaitCommits before the answer is, if that IsDurable. Even a
	// denial waits, or it might rest on spends that are then lost.
	Commit changelog.Commit

	policy *policy.Policy // a check's
	// isUncounted is for a call in line, which is counted once: at its turn, or when it gives up.
	isUncounted bool
}

// LimitUse is where one limit stands after a decision.
type LimitUse struct {
	// Name is a policy's for it, or else its key.
	Name                      string
	Limit, Remaining, ResetMs int64
}

func (r *Result) listLimits(req *Request) {
	r.Limits = r.Limits[:0]
	if !req.IsCheck {
		r.policy = nil
	}
	for i := range req.Layers {
		layer := &req.Layers[i]
		use := LimitUse{Limit: layer.Limit, Remaining: layer.Remaining, ResetMs: layer.ResetMs}
		switch {
		case !req.IsCheck:
			use.Name = string(layer.Key.Name)
		case i < len(r.policy.Limits) && !layer.IsLeftOut:
			use.Name = r.policy.Limits[i].Name
		default:
			continue
		}
		r.Limits = append(r.Limits, use)
	}
}

// LimitName returns that of a check's limit that binds, or if none does, of its policy. It goes into headers, so it is never a key.
func (r *Result) LimitName() string {
	if r.policy == nil {
		return "default"
	}
	if r.Position < 1 || r.Position > len(r.policy.Limits) { // another node's policies can differ for a moment
		return r.policy.Name
	}
	return r.policy.Limits[r.Position-1].Name
}

// ForHeaders returns the limit that binds a check which IsForHeaders.
func (r *Result) ForHeaders() limitheaders.Limit {
	l := limitheaders.Limit{Name: r.LimitName(), Limit: r.Limit, Remaining: r.Remaining, WindowMs: r.WindowMs, ResetMs: r.ResetMs}
	if r.Granted == 0 {
		l.RetryMs = max(0, r.WaitMs)
	}
	return l
}
