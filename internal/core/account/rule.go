package account

import (
	"cmp"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/ledger"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
)

// effectiveRule is the rule that holds for one limit of one subject, and why. One that is used again keeps its memory.
type effectiveRule struct {
	// rule is the file's, a term's, or else adjusted.
	rule *algorithms.Rule
	// assigned is nil if the rule is from the file.
	assigned *term
	// granted is what the rule's limit has been raised by, for the present window.
	granted  int64
	credits  []ledger.Credit
	adjusted algorithms.Rule
	now      algorithms.Micros
	// next is set only for a metered limit.
	next ledger.Change
}

// decide applies the terms to a limit and a per value. The rule that is chosen from the file must allow for the assigned plan.
func (r *effectiveRule) decide(own *policy.Limit, value []byte, chosen *algorithms.Rule, ts terms, now algorithms.Micros) {
	r.rule, r.assigned, r.granted, r.credits, r.now = chosen, nil, 0, r.credits[:0], now
	for i := range ts {
		switch t := &ts[i]; {
		case !t.isFor(own, value):
		case t.topic == creditTopic:
			r.credits = append(r.credits, t.credit())
		case !t.isLive(now):
		case t.topic == grantTopic:
			r.granted += t.number
		case t.fits(own) && t.outranks(r.assigned):
			r.rule, r.assigned = t.rule, t
		}
	}
	slices.SortStableFunc(r.credits, func(a, b ledger.Credit) int { return cmp.Compare(a.Until, b.Until) })
	if r.rule.Algorithm != algorithms.Fixed {
		r.granted = 0
	}
	if cycle := ts.find(cycleTopic, now); cycle != nil && r.rule.Calendar.Period == algorithms.Monthly {
		r.adjust().Calendar.Days = uint8(cycle.number - 1)
	}
	if r.granted > 0 {
		base := r.rule.Limit.Floor()
		r.granted = min(r.granted, limiter.MaxLimit-base)
		r.adjust().Limit = algorithms.Units(base + r.granted)
	}
}

// decideFor is decide where there is no check to have chosen a rule from the file.
func (r *effectiveRule) decideFor(h *Holder, own *policy.Limit, value, callPlan []byte, ts terms, now algorithms.Micros) {
	p := h.Policy
	var choice policy.Choice
	h.choose(&choice)
	choice.CallPlan = p.Plan(callPlan)
	r.decideAhead(p, choice, own, value, ts, now)
}

// decideAhead also finds the first change that the end of an assignment will bring to the bill's periods.
func (r *effectiveRule) decideAhead(p *policy.Policy, choice policy.Choice, own *policy.Limit, value []byte, ts terms, now algorithms.Micros) {
	decideAt := func(t algorithms.Micros) {
		choice.AssignedPlan = ts.plan(p, t)
		r.decide(own, value, choice.RuleOf(own), ts, t)
	}
	r.next = ledger.Change{}
	for i := 0; i < len(ts) && own.IsMetered(); i++ {
		if t := &ts[i]; !t.isGrant() && t.until > now {
			decideAt(t.until)
			r.next.Consider(r.rule.Calendar, t.until)
		}
	}
	decideAt(now)
}

func (r *effectiveRule) adjust() *algorithms.Rule {
	r.adjusted = *r.rule
	r.rule = &r.adjusted
	return r.rule
}

// credit returns how much of it has not ended, used or not.
func (r *effectiveRule) credit() (total int64) {
	for _, c := range r.credits {
		if c.Until > r.now {
			total += c.Amount
		}
	}
	return total
}

// quota is for a metered limit.
func (r *effectiveRule) quota() ledger.Quota {
	allowance := r.rule.Limit.Floor()
	return ledger.Quota{
		Calendar: r.rule.Calendar, Next: r.next,
		Allowance: allowance, Renewal: allowance - r.granted, Credits: r.credits, Now: r.now,
	}
}
