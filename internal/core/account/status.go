package account

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/core/top"
)

// SubjectStatus is where a subject stands under a policy. As JSON, it is what HTTP answers with.
type SubjectStatus struct {
	// Fingerprint is empty unless the policy is secret.
	Fingerprint string `json:"fingerprint,omitempty"`
	IsExempt    bool   `json:"exempt"`
	// IsStored says that anything at all is kept of the subject.
	IsStored bool  `json:"stored"`
	BanMs    int64 `json:"ban_ms"`
	// Plan is the assigned one, or empty.
	Plan string `json:"plan"`
	// Limits is empty for a subject that is exempt.
	Limits      []LimitStatus `json:"limits"`
	Assignments []Assignment  `json:"assignments"`
	Grants      []Grant       `json:"grants"`
	// Line is nil unless an inspection finds that calls wait, or a pause lasts.
	Line *LineStatus `json:"line,omitempty"`
	// Call, unless nil, is the one whose waits the limits give. Otherwise that costs 1 of each.
	Call *RecentCall `json:"call,omitempty"`
}

// RecentCall is what a subject or a key last asked for. Its amounts are decimal.
type RecentCall struct {
	Cost  string            `json:"cost"`
	Units map[string]string `json:"units"`
	Plan  string            `json:"plan"`
}

// DescribeCall returns nil for a call that has no time, and so was never made.
func DescribeCall(call *top.Call) *RecentCall {
	if call.Time == 0 {
		return nil
	}
	described := &RecentCall{Cost: call.Cost.String(), Plan: call.Plan, Units: map[string]string{}}
	for _, unit := range call.Units {
		described.Units[unit.Name] = unit.Amount.String()
	}
	return described
}

// nextCost is what a call like the recent one costs under a limit.
func (c *Check) nextCost(limit *policy.Limit) algorithms.Amount {
	switch {
	case limit.IsConcurrent(), c.Recent.Time == 0 && limit.Unit != "":
		return algorithms.Units(1)
	case limit.Unit == "":
		return c.Recent.Cost
	}
	for _, unit := range c.Recent.Units {
		if unit.Name == limit.Unit {
			return unit.Amount
		}
	}
	return algorithms.Amount{}
}

// LineStatus is how many calls wait for a subject's limits, and how long the first of them has.
type LineStatus struct {
	Waiting   int   `json:"waiting"`
	LongestMs int64 `json:"longest_ms"`
	PausedMs  int64 `json:"paused_ms"`
	// Calls are those that have waited longest, if they were asked for.
	Calls []WaitingCall `json:"calls,omitempty"`
}

// WaitingCall is one in a line. Its id and share are escaped.
type WaitingCall struct {
	ID       string `json:"id"`
	Share    string `json:"share"`
	User     string `json:"user"`
	Priority int    `json:"priority"`
	WaitedMs int64  `json:"waited_ms"`
}

// LimitStatus is what is left of one limit.
type LimitStatus struct {
	Name string `json:"name"`
	// Rule is as it was written. Source is "policy", "assigned", or a policy.Replacement's scope.
	Rule   string `json:"rule"`
	Source string `json:"source"`
	Unit   string `json:"unit"`
	Per    string `json:"per"`
	// IsLeftOut says that the limit has a Per, and no value was given. It shows as unused.
	IsLeftOut bool `json:"left_out"`
	// DeniedValue is that of the latest call which a limit with a Per denied, if that is remembered.
	DeniedValue string `json:"denied_value"`
	// Limit includes what is Granted.
	Limit   int64 `json:"limit"`
	Granted int64 `json:"granted"`
	Use

	isFixed bool
}

// Use is what a key has spent under a rule.
type Use struct {
	// Used can be over the limit.
	Used      int64 `json:"used"`
	Remaining int64 `json:"remaining"`
	// WaitMs is until the next call passes, and ResetMs until all is free.
	WaitMs  int64 `json:"wait_ms"`
	ResetMs int64 `json:"reset_ms"`
	// IsDelayed says that the next call passes now, and is told to hold for WaitMs.
	IsDelayed bool `json:"delayed,omitempty"`
}

// UseOf looks at a state that the rule's algorithm wrote, and at what the next call would be told.
func UseOf(state *algorithms.State, rule algorithms.Rule, next algorithms.Call) Use {
	var d algorithms.Decision
	next.Peek = true
	algorithms.Decide(state, &rule, &next, &d)
	u := useFrom(&d)
	rule.Limit = algorithms.Units(limiter.MaxLimit)
	algorithms.Decide(state, &rule, &algorithms.Call{Now: next.Now, Peek: true}, &d)
	u.Used = limiter.MaxLimit - d.Remaining
	return u
}

func useFrom(d *algorithms.Decision) Use {
	return Use{Remaining: d.Remaining, WaitMs: d.WaitMs, ResetMs: d.ResetMs, IsDelayed: d.Granted > 0 && d.WaitMs > 0}
}

// Origin is who made an assignment or a grant, and for how long. Its times are Unix ms.
type Origin struct {
	By     string `json:"by"`
	MadeAt int64  `json:"at_ms"`
	// Until is 0 if it does not end.
	Until int64  `json:"until_ms"`
	Note  string `json:"note"`
	// Per, unless empty, is the one per value that it is for.
	Per string `json:"per,omitempty"`
	// IsIgnored says that it no longer fits the policy.
	IsIgnored bool `json:"ignored"`
}

// Assignment is a plan, a cycle or a limit's rule.
type Assignment struct {
	// Kind is "plan", "cycle" or "limit". Limit is empty for the first two.
	Kind  string `json:"kind"`
	Limit string `json:"limit"`
	// Value is the plan's name, the cycle's day, or the rule.
	Value string `json:"value"`
	Origin
}

// Grant is an amount on top of a limit.
type Grant struct {
	Limit  string `json:"limit"`
	Amount int64  `json:"amount"`
	ID     string `json:"id"`
	// IsCredit says that it outlasts the window. Used is then how much of it has been spent.
	IsCredit bool  `json:"credit,omitempty"`
	Used     int64 `json:"used,omitempty"`
	Origin
}

// NewSubjectStatus returns one whose lists are empty, and not null, in JSON.
func NewSubjectStatus() *SubjectStatus {
	return &SubjectStatus{Limits: []LimitStatus{}, Assignments: []Assignment{}, Grants: []Grant{}}
}

// IsTelling reports whether there is anything to know of the subject. One whose calls are all too large has nothing stored.
func (s *SubjectStatus) IsTelling() bool {
	isRefused := s.Call != nil && slices.ContainsFunc(s.Limits, func(l LimitStatus) bool { return l.WaitMs == algorithms.Never })
	return s.IsStored || s.IsExempt || s.Line != nil || isRefused
}

// IsPlain reports whether the subject has no assignment and no grant.
func (s *SubjectStatus) IsPlain() bool { return len(s.Assignments)+len(s.Grants) == 0 }

// describe sets all of the status but its assignments and grants.
func (c *Check) describe(look *limiter.Result) {
	s := c.Status
	s.BanMs = look.WaitMs // only a ban makes a cost of 0 wait
	s.IsStored = c.hasResetMarker && (c.resetMarker.hasKeys() || c.resetMarker.hasOpenLedgers(look.Time)) ||
		slices.ContainsFunc(c.request.Layers, func(l limiter.Layer) bool { return l.Entry.Kind != 0 })
	for i := range c.Policy.Limits {
		own, layer := &c.Policy.Limits[i], &c.request.Layers[i]
		chosen, scope := c.Of(own)
		next := algorithms.Call{Now: look.Time, Cost: c.nextCost(own)}
		l := LimitStatus{
			Name: own.Name, Rule: chosen.Text, Source: cmp.Or(c.Policy.ShownScope(scope), "policy"), Unit: own.Unit, Per: own.Per, IsLeftOut: layer.IsLeftOut,
			Limit: layer.Rule.Limit.Floor(), Use: UseOf(&layer.Entry.State, *layer.Rule, next), isFixed: layer.Rule.Algorithm == algorithms.Fixed,
		}
		if own.Per != "" {
			l.DeniedValue = c.resetMarker.deniedValue(own.Per)
		}
		if c.adjustsRules {
			l.Granted = c.rules[i].granted
			if layer.IsLeftOut { // so no ledger will add it
				credit := c.rules[i].credit()
				l.Granted, l.Limit, l.Remaining = l.Granted+credit, l.Limit+credit, l.Remaining+credit
			}
			if assigned := c.rules[i].assigned; assigned != nil {
				l.Rule, l.Source = string(assigned.ruleText), "assigned"
			}
		}
		s.Limits = append(s.Limits, l)
	}
	for i := range c.meters {
		m := &c.meters[i]
		m.describe(&s.Limits[m.layer], c.nextCost(&c.Policy.Limits[m.layer]))
		s.IsStored = s.IsStored || !m.IsNew() || m.Spent() > 0
	}
}

func (m *meter) describe(l *LimitStatus, nextCost algorithms.Amount) {
	var d algorithms.Decision
	m.Decide(algorithms.Call{Cost: nextCost, Peek: true}, &d)
	l.Limit, l.Granted = d.Limit, l.Granted+d.Limit-l.Limit
	l.Use = useFrom(&d)
	l.Used = m.Spent()
}

// maxValuesShown bounds the per values whose terms a status lists, where the call names none.
const maxValuesShown = 1000

// AddTerms completes a status, even that of a subject which is exempt.
func (s *SubjectStatus) AddTerms(records Records, h Holder, call *grammar.Call, now algorithms.Micros) error {
	values := appendValues(nil, call)
	if len(call.Pers) == 0 && h.Policy.Pers != nil {
		all := h.valuesOf(records, termsOf(h.Policy.NameHash), nil)
		slices.SortFunc(all, bytes.Compare)
		values = append(values, all[:min(len(all), maxValuesShown)]...)
	}
	ts, err := h.readTerms(records, values...)
	if plan := ts.plan(h.Policy, now); plan != nil {
		s.Plan = plan.Name
	}
	for i := 0; i < len(ts) && err == nil; i++ {
		if t := &ts[i]; t.isLive(now) {
			s.IsStored = true
			err = s.addTerm(records, &h, call, t)
		}
	}
	return err
}

func (s *SubjectStatus) addTerm(records Records, h *Holder, call *grammar.Call, t *term) (err error) {
	name, made := t.limitName(h.Policy), t.readOrigin()
	o := Origin{By: string(made.by), MadeAt: int64(made.at / algorithms.Millisecond), Until: t.untilMs(), Note: string(made.note), Per: string(t.value)}
	own := h.Policy.LimitStoredAs(string(t.name))
	shown := slices.IndexFunc(s.Limits, func(l LimitStatus) bool { return l.Name == name })
	hasNoLimit := own == nil || shown < 0 || t.value != nil && own.Per == ""

	switch t.topic {
	case planTopic:
		o.IsIgnored = h.Policy.Plan(t.name) == nil
		s.Assignments = append(s.Assignments, Assignment{Kind: "plan", Value: t.shownValue(h.Policy), Origin: o})
	case cycleTopic:
		s.Assignments = append(s.Assignments, Assignment{Kind: "cycle", Value: t.shownValue(h.Policy), Origin: o})
	case limitTopic:
		o.IsIgnored = hasNoLimit || !t.fits(own)
		s.Assignments = append(s.Assignments, Assignment{Kind: "limit", Limit: name, Value: t.shownValue(h.Policy), Origin: o})
	default:
		g := Grant{Limit: name, Amount: t.number, ID: string(t.grantID()), IsCredit: t.topic == creditTopic, Origin: o}
		g.IsIgnored = hasNoLimit || g.IsCredit && !own.IsMetered() || t.value == nil && !s.Limits[shown].isFixed
		value := t.value
		if value == nil {
			value = own.ValueIn(call)
		}
		g.Used, err = h.drawnOf(records, t, value)
		s.Grants = append(s.Grants, g)
	}
	return err
}
