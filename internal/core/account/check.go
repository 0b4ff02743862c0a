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
	"github.com/rlserver/rlserver/shards"
)

// Purpose is what a check is made for.
type Purpose uint8

// The purposes. All but ToDecide are for a look that costs nothing.
const (
	ToDecide Purpose = iota
	// ToInspect also finds the subject's SubjectStatus.
	ToInspect
	// ToRefresh comes after a change of terms. It stores the keys as the new rules see them.
	ToRefresh
)

// Check turns a call into a request, and keeps the subject's records in step with its decision.
// One that is used again keeps its memory.
type Check struct {
	Purpose Purpose
	// Status is set for ToInspect, and so is the call whose waits that gives.
	Status *SubjectStatus
	Recent *top.Call

	policy.RequestBuilder
	holder  Holder
	request *limiter.Request
	call    *grammar.Call
	records byName

	// names has those of the Records: the terms of each of termValues, the reset marker if it has one, each meter, any label,
	// and last the pause if there may be one.
	names []byte
	// termValues has nil for the subject and then the call's per values, unless nobody has terms under the policy.
	termValues               [][]byte
	hasResetMarker, hasLabel bool
	mayBePaused              bool
	labelText                []byte
	meters                   []layerMeter

	terms terms
	// adjustsRules says that some term is more than a plan.
	adjustsRules bool
	rules        []effectiveRule
	resetMarker  resetMarker
	// now is the time that the terms are read at.
	now   algorithms.Micros
	entry shards.Entry
}

type layerMeter struct {
	layer int
	meter
}

// Fill gives a request its layers. Unless mustLook, it does not look for terms under a policy for which
// the store has never had any, so a call that comes while the first are assigned may go without.
func (c *Check) Fill(r *limiter.Request, h *Holder, call *grammar.Call, store *shards.Store, now algorithms.Micros, mustLook bool) error {
	p := h.Policy
	c.names, c.termValues, c.meters = c.names[:0], c.termValues[:0], c.meters[:0]
	h.choose(&c.Choice)
	c.Secret, c.hasLabel = h.Secret, h.Secret != nil && !h.Label.isEmpty()
	if err := c.RequestBuilder.Fill(r, p, h.Subject, h.IsAnonymous, call); err != nil || c.IsExempt {
		return err
	}
	mayHaveTerms := mustLook || store.MayHold(termsOf(p.NameHash))
	c.mayBePaused = store.MayHoldTransient(c.Tag, now)
	if !mayHaveTerms && p.Pers == nil && !p.HasMetered && !r.Settles && !c.hasLabel && !c.mayBePaused {
		return nil
	}
	c.holder, c.request, c.call, c.records.store, c.Extension = *h, r, call, store, c
	if mayHaveTerms {
		c.termValues = appendValues(c.termValues, call)
	}
	for _, value := range c.termValues {
		c.addName(termsOf(p.NameHash), nil, value)
	}
	c.hasResetMarker = p.Pers != nil
	if c.hasResetMarker {
		c.addName(resetMarkers, nil, nil)
	}
	for i := 0; p.HasMetered && i < len(p.Limits); i++ {
		if own := &p.Limits[i]; own.IsMetered() && !r.Layers[i].IsLeftOut {
			c.addName(ledgers, own, own.ValueIn(call))
			c.meters = slices.Grow(c.meters, 1)[:len(c.meters)+1]
			c.meters[len(c.meters)-1].layer = i
		}
	}
	if c.hasLabel {
		start := len(c.names)
		c.names = appendLabelName(c.names, c.Tag, h.text())
		c.Records = append(c.Records, shards.Key{Name: c.names[start:], IsHidden: true})
	}
	// Calls with different per values may share no layer, yet must take turns with the subject's records.
	if c.hasResetMarker && c.Ban == nil {
		c.Records = append(c.Records, shards.Key{Name: c.OwnKey})
	}
	if c.mayBePaused {
		c.addName(pauses, nil, nil)
	}
	return nil
}

// appendValues appends nil, for the subject, and each of the call's per values once.
func appendValues(values [][]byte, call *grammar.Call) [][]byte {
	values = append(values, nil)
	for _, per := range call.Pers {
		if !slices.ContainsFunc(values, func(v []byte) bool { return bytes.Equal(v, per.Value) }) {
			values = append(values, per.Value)
		}
	}
	return values
}

func (c *Check) addName(f shards.Family, limit *policy.Limit, value []byte) {
	start := len(c.names)
	c.names = c.AppendText(f.BeginName(c.names, c.Tag), limit, value)
	c.Records = append(c.Records, shards.Key{Name: shards.EndName(c.names[start:]), IsHidden: true})
}

// Load implements limiter.Extension. A call's memo is its plan, so that it is settled under the same rules.
func (c *Check) Load(space limiter.Keyspace) error {
	r, p := c.request, c.Policy
	c.records.space, c.now = space, max(space.Now(), r.TimeAt(0))
	keys := c.Records
	if c.mayBePaused {
		space.GetHidden(&keys[len(keys)-1], &c.entry)
		c.PausedMs = msLeft(&c.entry, space.Now())
	}
	if err := c.loadTerms(space, keys); err != nil {
		return err
	}
	keys = keys[len(c.termValues):]
	c.rules = slices.Grow(c.rules[:0], len(p.Limits))[:len(p.Limits)]
	if len(c.terms) > 0 || r.Settles {
		if err := c.applyTerms(); err != nil {
			return err
		}
	}
	if c.hasResetMarker {
		c.resetMarker.denied = append(c.resetMarker.denied[:0], space.GetHidden(&keys[0], &c.resetMarker.Entry)...)
		keys = keys[1:]
	}
	for i := 0; c.hasResetMarker && i < len(p.Limits); i++ {
		if own := &p.Limits[i]; own.Per != "" && !own.IsMetered() {
			c.resetMarker.screen(&r.Layers[i].Entry)
		}
	}
	for i := range c.meters {
		if err := c.loadMeter(space, &keys[i], &c.meters[i]); err != nil {
			return err
		}
	}
	return nil
}

// HasRecords implements limiter.Extension.
func (c *Check) HasRecords() bool {
	return len(c.terms) > 0 || c.hasResetMarker && c.resetMarker.Kind != 0
}

// loadTerms finds terms whose bytes last only until the next write to the store, unless it is a view.
func (c *Check) loadTerms(space limiter.Keyspace, keys []shards.Key) error {
	c.terms, c.adjustsRules = c.terms[:0], false
	for i, value := range c.termValues {
		if record := space.GetHidden(&keys[i], &c.entry); record != nil {
			if err := c.terms.appendRecord(record, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// applyTerms changes the layers' rules in place, so they must be fresh from Fill, or a grant would count twice.
func (c *Check) applyTerms() error {
	p := c.Policy
	if c.request.Settles {
		c.CallPlan = p.Plan(c.Memo)
	}
	c.AssignedPlan = c.terms.plan(p, c.now)
	for i := range c.terms {
		c.adjustsRules = c.adjustsRules || c.terms[i].topic != planTopic
	}
	for i := range p.Limits {
		own, layer := &p.Limits[i], &c.request.Layers[i]
		layer.Rule = c.RuleOf(own)
		if c.adjustsRules && (layer.IsLeftOut || !own.IsMetered()) { // loadMeter sees to the rest
			c.rules[i].decide(own, own.ValueIn(c.call), layer.Rule, c.terms, c.now)
			layer.Rule = c.rules[i].rule
		}
		layer.OwnRule = c.DisplacedBy(own, layer.Rule)
		if !layer.Cost.IsWhole() {
			if err := own.CheckCost(layer); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Check) loadMeter(space limiter.Keyspace, key *shards.Key, m *layerMeter) error {
	r, own, layer := c.request, &c.Policy.Limits[m.layer], &c.request.Layers[m.layer]
	value := space.GetHidden(key, &c.entry)
	if err := m.load(&c.records, key.Name, &c.entry, value, own.Rule.Calendar); err != nil {
		return err
	}
	m.UseFormat(!c.records.store.IsUpgraded())

	// What is no new spend must not move the period by a rule that the subject's calls do not use.
	if isSpend := !r.Settles && r.Mode != algorithms.Refund; isSpend || c.call.Plan != nil || m.IsNew() {
		m.Plan = append(m.Plan[:0], c.Memo...)
	}
	choice, effectiveRule := c.Choice, &c.rules[m.layer]
	choice.CallPlan = c.Policy.Plan(m.Plan)
	effectiveRule.decideAhead(c.Policy, choice, own, own.ValueIn(c.call), c.terms, c.now)
	layer.Rule, layer.Meter, m.IsAnonymous = effectiveRule.rule, &m.Ledger, c.holder.IsAnonymous

	if !r.HasAt {
		m.Open(effectiveRule.quota(), space.Now())
		layer.CarryOver()
		m.adopt(&layer.Entry)
		return nil
	}
	isLook := r.Peek || layer.Cost == algorithms.Amount{} && r.ID == nil
	err := m.OpenAt(effectiveRule.quota(), r.At, space.Now())
	if r.Settles {
		err = cmp.Or(err, m.CheckSettle())
	}
	if err != nil && !isLook {
		return policy.CallError(err.Error())
	}
	return nil
}

// adopt takes in what a key counted before its limit was metered. The key goes once the ledger is stored.
func (m *meter) adopt(entry *shards.Entry) {
	if entry.Kind == shards.Kind(algorithms.Fixed) && !entry.Replayed && entry.State.Time > max(m.ChangedAt(), m.Window().Start-1) {
		m.Decide(algorithms.Call{Mode: algorithms.AtLeast, Cost: entry.State.Spent(algorithms.Fixed)}, new(algorithms.Decision))
	}
	*entry = shards.Entry{}
}

// Store implements limiter.Extension.
func (c *Check) Store(space limiter.Keyspace, result *limiter.Result) error {
	switch c.Purpose {
	case ToInspect:
		c.describe(result)
		return nil
	case ToRefresh:
		c.refresh(result)
	}
	keys := c.Records[len(c.termValues):]
	if c.hasResetMarker {
		c.storeResetMarker(space, &keys[0], result)
		keys = keys[1:]
	}
	// Even at a cost of 0, a call that can be settled must leave its period, for an export to wait for.
	mayBeSettled := c.request.ID != nil && result.Granted > 0 && !c.request.Peek && !result.IsRepeat
	for i := range c.meters {
		m := &c.meters[i]
		if !c.request.Layers[m.layer].Changed && !mayBeSettled {
			continue
		}
		entry, value, err := m.encode(&c.records)
		if err != nil {
			return err
		}
		c.entry = entry
		space.PutHidden(&keys[i], &c.entry, value)
	}
	if c.hasLabel {
		c.storeLabel(space, &keys[len(c.meters)])
	}
	return nil
}

// refresh keeps each key until its new rule would have let go of what it has spent.
func (c *Check) refresh(result *limiter.Result) {
	for i := range c.Policy.Limits {
		layer := &c.request.Layers[i]
		if !layer.IsLeftOut && layer.Meter == nil && layer.ResetMs > 0 && !layer.Entry.Replayed {
			free := result.Time + algorithms.Micros(layer.ResetMs)*algorithms.Millisecond
			layer.Entry.Expires, layer.Changed = max(layer.Entry.Expires, free), true
		}
	}
}

func (c *Check) storeResetMarker(space limiter.Keyspace, key *shards.Key, result *limiter.Result) {
	limits, before := c.Policy.Limits, c.resetMarker.Entry
	for i := range limits {
		switch layer := &c.request.Layers[i]; {
		case !layer.Changed || limits[i].Per == "":
		case limits[i].IsMetered() && layer.ResetMs > 0:
			c.resetMarker.noteLedger(result.Time + algorithms.Micros(layer.ResetMs)*algorithms.Millisecond)
		case layer.Entry.Expires > result.Time:
			c.resetMarker.noteKey(&layer.Entry)
		}
	}
	isDenied := result.Granted == 0 && result.Cause > 0 && limits[result.Cause-1].Per != "" && !c.request.Peek && before.Kind != 0
	if isDenied {
		c.resetMarker.noteDenied(c.call.Pers)
	}
	if isDenied || c.resetMarker.Entry != before {
		space.PutHidden(key, &c.resetMarker.Entry, c.resetMarker.denied)
	}
}
