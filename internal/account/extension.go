package account

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/shards"
)

// Load implements limiter.Extension. A call's memo is its plan, so that it is settled under the same rules.
func (c *Check) Load(space limiter.Keyspace, keys []shards.Key, entries []shards.Entry) error {
	r, p := c.request, c.Policy
	c.now, c.terms = max(space.Now(), r.TimeAt(0)), c.terms[:0]
	keys = keys[len(entries):]
	if c.mayHaveTerms {
		c.termsCopy = append(c.termsCopy[:0], space.GetHidden(&keys[0], &c.entry)...)
		if err := c.terms.read(c.termsCopy); err != nil {
			return err
		}
		keys = keys[1:]
	}
	if len(c.terms) > 0 || r.Settles {
		if err := c.applyTerms(); err != nil {
			return err
		}
	}
	if c.hasRoster {
		c.roster.denied = append(c.roster.denied[:0], space.GetHidden(&keys[0], &c.roster.Entry)...)
		keys = keys[1:]
	}
	carries := len(c.terms) > 0 || p.HasPlans() || c.Purpose == ToRefresh
	for i := range p.Limits {
		if c.hasRoster && p.Limits[i].Per != "" && !p.Limits[i].IsMetered() {
			c.roster.screen(&entries[i])
		}
		if rule := r.Layers[i].Rule; carries && entries[i].Kind != 0 && entries[i].Kind != shards.Kind(rule.Algorithm) {
			carryOver(&entries[i], rule)
		}
	}
	for i := range c.meters {
		if err := c.loadMeter(space, &keys[i], &c.meters[i], entries); err != nil {
			return err
		}
	}
	return nil
}

// applyTerms changes the layers' rules in place, so they must be fresh from Fill, or a grant would count twice.
func (c *Check) applyTerms() error {
	p := c.Policy
	if c.request.Settles {
		c.CallPlan = p.Plan(c.request.Memo)
	}
	c.AssignedPlan = c.terms.plan(p, c.now)
	c.rulings = slices.Grow(c.rulings[:0], len(p.Limits))[:len(p.Limits)]
	for i := range p.Limits {
		own, layer := &p.Limits[i], &c.request.Layers[i]
		if c.AssignedPlan != nil || c.request.Settles { // which Fill did not know of
			layer.Rule = c.RuleOf(own)
		}
		c.rulings[i].decide(own, layer.Rule, c.terms, c.now)
		layer.Rule = c.rulings[i].rule
		if !layer.Cost.IsWhole() {
			if err := own.CheckCost(layer); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Check) loadMeter(space limiter.Keyspace, key *shards.Key, m *layerMeter, entries []shards.Entry) error {
	r, layer := c.request, &c.request.Layers[m.layer]
	value := space.GetHidden(key, &c.entry)
	if err := m.read(&c.entry, value); err != nil {
		return err
	}
	// What is no new spend must not move the period by a rule that the subject's calls do not use.
	if isSpend := !r.Settles && r.Mode != algorithms.Refund && c.Purpose != ToRefresh; isSpend || c.call.Plan != nil || c.entry.Kind == 0 {
		m.plan = append(m.plan[:0], r.Memo...)
	} else {
		own, choice := &c.Policy.Limits[m.layer], c.Choice
		choice.CallPlan = c.Policy.Plan(m.plan)
		m.ruling.decide(own, choice.RuleOf(own), c.terms, c.now)
		layer.Rule = m.ruling.rule
	}
	m.isAnonymous = c.holder.IsAnonymous
	m.windowStart = m.lead(&entries[m.layer], layer.Rule, r.TimeAt(space.Now()))
	layer.CountsFrom = max(m.windowStart, m.open.Start)
	return nil
}

// carryOver keeps what another algorithm has spent, as if that had all been at its last change.
func carryOver(entry *shards.Entry, rule *algorithms.Rule) {
	if old := limiter.AlgorithmOf(entry); old != 0 && old != algorithms.Lease && rule.Algorithm != algorithms.Lease {
		entry.Kind, entry.State = shards.Kind(rule.Algorithm), Converted(&entry.State, old, rule)
	}
}

// Converted returns the state that has spent under a rule what one of another algorithm has.
func Converted(state *algorithms.State, old algorithms.Algorithm, rule *algorithms.Rule) algorithms.State {
	spent := state.Spent(old)
	if !rule.Algorithm.IsBucket() && !spent.IsWhole() {
		spent = algorithms.Units(spent.Floor() + 1)
	}
	return stateWith(rule, spent, state.Time)
}

// Store implements limiter.Extension.
func (c *Check) Store(space limiter.Keyspace, keys []shards.Key, entries []shards.Entry, result *limiter.Result) {
	switch c.Purpose {
	case ToInspect:
		c.describe(entries, result)
		return
	case ToRefresh:
		c.refresh(entries, result)
	}
	keys = keys[len(entries):]
	if c.mayHaveTerms {
		keys = keys[1:]
	}
	if c.hasRoster {
		c.storeRoster(space, &keys[0], entries, result)
		keys = keys[1:]
	}
	for i := range c.meters {
		c.storeMeter(space, &keys[i], &c.meters[i], entries, result)
	}
}

// refresh keeps each key until its new rule would have let go of what it has spent.
func (c *Check) refresh(entries []shards.Entry, result *limiter.Result) {
	for i := range c.Policy.Limits {
		entry, look, layer := &entries[i], &result.Layers[i], &c.request.Layers[i]
		free := result.Time + algorithms.Micros(look.ResetMs)*algorithms.Millisecond
		switch {
		case layer.IsLeftOut:
		case c.Policy.Limits[i].IsMetered(): // whose meter keeps it
			entry.Expires, look.Changed = free, true
		case look.ResetMs > 0 && !entry.Replayed:
			entry.Expires, look.Changed = max(entry.Expires, free), true
		}
	}
}

func (c *Check) storeRoster(space limiter.Keyspace, key *shards.Key, entries []shards.Entry, result *limiter.Result) {
	limits, before := c.Policy.Limits, c.roster.Entry
	for i := range limits {
		if result.Layers[i].Changed && limits[i].Per != "" && entries[i].Expires > result.Time {
			c.roster.note(&entries[i], limits[i].IsMetered())
		}
	}
	isDenied := result.Granted == 0 && result.Cause > 0 && limits[result.Cause-1].Per != "" && !c.request.Peek && before.Kind != 0
	if isDenied {
		c.roster.noteDenied(c.call.Pers)
	}
	if isDenied || c.roster.Entry != before {
		space.PutHidden(key, &c.roster.Entry, c.roster.denied)
	}
}

func (c *Check) storeMeter(space limiter.Keyspace, key *shards.Key, m *layerMeter, entries []shards.Entry, result *limiter.Result) {
	m.follow(&entries[m.layer], c.request.Layers[m.layer].Rule, m.windowStart)
	hasChanged := result.Layers[m.layer].Changed
	for _, refund := range result.Refunds {
		if refund.Layer == m.layer {
			m.refund(refund.Amount.Floor(), refund.AsOf)
			hasChanged = true
		}
	}
	if hasChanged {
		value := m.encode(&c.entry)
		space.PutHidden(key, &c.entry, value)
	}
}
