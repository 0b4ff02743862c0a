package engine

import (
	"cmp"
	"errors"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/core/top"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// SubjectQuery is a subject, and perhaps the per values and the plan to look at it with.
type SubjectQuery struct {
	Subject Subject
	Call    grammar.Call
	// IsDetailed asks an inspection for the first calls in line, and for the waits of a call like the subject's latest.
	IsDetailed bool `json:",omitempty"`
	// Cost, unless 0, stands in for that call if it is not remembered.
	Cost int64 `json:",omitempty"`
}

// holderOf identifies a subject, and finds its policy. A caller who forwards leaves any fingerprint to the owner.
func (e *Engine) holderOf(c *Caller, s *Subject, needed access.Permission) (h account.Holder, err error) {
	s.Identify()
	if err := cmp.Or(authorizeRole(c.User, needed), authorizeSubject(c.User, s.Name)); err != nil {
		return h, err
	}
	h.Subject, h.IsAnonymous = s.Name, s.IsAnonymous
	h.Policy, err = e.PoliciesFor(c).Find(s.Policy)
	if err != nil || e.forwards(c) || len(s.Name) > limiter.MaxKeySize {
		return h, err
	}
	err = e.conceal(c, &h, nil)
	return h, err
}

// KeysOf returns every key of PolicyDB that a command about a subject may use. With a mistake
// there are none, and the command reports it.
func (e *Engine) KeysOf(c *Caller, l SubjectQuery) [][]byte {
	l.Subject.Identify()
	p, err := e.PoliciesFor(c).Find(l.Subject.Policy)
	if err != nil || len(l.Subject.Name) > limiter.MaxKeySize {
		return nil
	}
	keys := p.Keys(l.Subject.Name, &l.Call)
	if p.IsSecret {
		if c.View == nil { // which could not wait for that
			_ = e.concealIfAny(c, shards.StripeOfSlot(fingerprint.SlotOf(l.Subject.Name)))
		}
		return append(keys, p.Keys(fingerprint.Of(l.Subject.Name), &l.Call)...)
	}
	return keys
}

// Inspect looks at each of a subject's limits, and at its terms. It changes nothing, and is not counted.
func (e *Engine) Inspect(c *Caller, l SubjectQuery) (*account.SubjectStatus, error) {
	h, err := e.holderOf(c, &l.Subject, access.Read)
	switch {
	case err != nil:
		return nil, err
	case len(h.Subject) > limiter.MaxKeySize:
		return nil, policy.ErrSubjectSize
	case e.forwards(c):
		a, err := e.askOwner(c, policy.TagOf(h.Subject), true, PeerRequest{Inspect: &l})
		return a.Status, err
	}
	recent := callOfOne
	if l.IsDetailed {
		recent = e.recentCall(top.Scope{Policy: h.Policy.Name, IsAnonymous: h.IsAnonymous}, h.Subject, l.Cost)
	}
	var pausedMs int64
	status, err := inViewOf(e, c, &h, l, func(v *txn.View) (*account.SubjectStatus, error) {
		pausedMs = e.pausedMs(v, &h)
		status, err := e.limitsIn(v, h, l.Call, &recent)
		if err != nil {
			return nil, err
		}
		return status, status.AddTerms(v, h, &l.Call, v.Now())
	})
	if err != nil {
		return nil, err
	}
	q := e.lines.of(&h)
	if l.IsDetailed {
		status.Line = q.statusWithCalls()
	} else {
		status.Line = q.status()
	}
	if pausedMs > 0 {
		status.Line = cmp.Or(status.Line, new(account.LineStatus))
		status.Line.PausedMs = pausedMs
	}
	return status, nil
}

// limitsIn returns a status that lacks the subject's terms and line. Its waits are those of a call like the recent one.
func (e *Engine) limitsIn(v *txn.View, h account.Holder, call grammar.Call, recent *top.Call) (*account.SubjectStatus, error) {
	s := account.NewSubjectStatus()
	s.Call = account.DescribeCall(recent)
	if h.Policy.IsSecret && fingerprint.Is(h.Subject) {
		s.Fingerprint = string(h.Subject)
	}
	return s, e.checkIn(v, h, call, ownCheck{purpose: account.ToInspect, status: s, recent: recent})
}

// ownCheck is one that the engine makes for itself, and does not count.
type ownCheck struct {
	purpose account.Purpose
	// status and recent are for account.ToInspect.
	status *account.SubjectStatus
	recent *top.Call
	// withheld, unless nil, has an amount for each limit to count as spent. Otherwise the check costs nothing.
	withheld []int64
}

func (e *Engine) checkIn(v *txn.View, h account.Holder, call grammar.Call, own ownCheck) error {
	w, _ := e.workers.Get().(*worker)
	defer e.release(w)
	req := &w.ownRequest
	req.Reset()
	req.IsCheck, req.Call, req.Peek = true, call, own.withheld == nil
	if own.withheld != nil {
		req.Mode, req.IsUnbilled = algorithms.Force, true
	}
	req.check.Purpose, req.check.Status, req.check.Recent = own.purpose, own.status, own.recent
	if err := req.check.Fill(&req.Request, &h, &req.Call, e.Store, v.Now(), true); err != nil {
		return err
	}
	if own.status != nil {
		own.status.IsExempt = req.check.IsExempt
	}
	for i, amount := range own.withheld {
		req.Layers[i].Cost = algorithms.Units(amount)
	}
	w.limiter.Hash(&req.Request, PolicyDB)
	return w.decide(&Caller{View: v}, req, &Result{policy: h.Policy})
}

// Finding is a subject's status under one policy.
type Finding struct {
	Policy   string
	Standing *account.SubjectStatus
}

// maxFindings bounds a search.
const maxFindings = 50

// Search inspects a subject under its policy. If it names none, it does so under each that exempts it or has something stored of it.
func (e *Engine) Search(c *Caller, s Subject) (found []Finding, err error) {
	s.Identify()
	switch err := cmp.Or(authorizeRole(c.User, access.Read), authorizeSubject(c.User, s.Name)); {
	case err != nil:
		return nil, err
	case len(s.Policy) > 0:
		status, err := e.Inspect(c, SubjectQuery{Subject: s, IsDetailed: true})
		if err != nil {
			return nil, err
		}
		return []Finding{{string(s.Policy), status}}, nil
	case len(s.Name) > limiter.MaxKeySize:
		return nil, policy.ErrSubjectSize
	case e.forwards(c):
		a, err := e.askOwner(c, policy.TagOf(s.Name), true, PeerRequest{Search: &s})
		return a.Found, err
	}
	for _, p := range e.PoliciesFor(c).All() {
		s.Policy = []byte(p.Name)
		status, err := e.Inspect(c, SubjectQuery{Subject: s, IsDetailed: true})
		if errors.Is(err, ErrKeyDenied) { // a fingerprint is the user's under some policies only
			continue
		}
		if err != nil {
			return nil, err
		}
		if status.IsTelling() && len(found) < maxFindings {
			found = append(found, Finding{p.Name, status})
		}
	}
	return found, nil
}
