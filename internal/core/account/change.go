package account

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
)

// Editor changes one subject's records, in a transaction that holds its keys.
type Editor struct {
	Holder
	Records Records
	// By is the user who makes the change.
	By string
	// TrustedNow is a time that has surely come, whatever the clock says. Only what ended by then is dropped.
	Now, TrustedNow algorithms.Micros

	// terms are those of the record that is being edited, which is for this per value, or nil.
	terms terms
	value []byte
	meter meter
}

// Apply makes a change, and reports whether that changed anything. A Grant needs an ID, and the subject's status.
func (e *Editor) Apply(c *grammar.Change, status *SubjectStatus) (hasChanged bool, err error) {
	if err := e.Policy.CheckPers(new(c.Call())); err != nil {
		return false, err
	}
	var value []byte
	if c.Per != nil {
		value = c.Per.Value
	}
	switch c.Verb {
	case grammar.Assign:
		hasChanged, err = e.edit(value, func() (bool, error) { return true, e.assign(c) })
	case grammar.Unassign:
		hasChanged, err = e.unassign(c, value)
	case grammar.Swap:
		hasChanged, err = e.edit(value, func() (bool, error) { return e.swap(c) })
	default:
		hasChanged, err = e.edit(value, func() (bool, error) { return e.grant(c, status) })
	}
	if err != nil || !hasChanged {
		return false, err
	}
	isLasting := c.Verb != grammar.Grant && c.For == 0 && (c.Verb != grammar.Swap || swapsStanding(c))
	if isLasting { // or what is only for a while could cut a grant short for good
		err = e.alignGrants(value)
	}
	return true, cmp.Or(err, e.realignLedgers(c, value))
}

// edit has change work on the terms of one record, and stores them if it reports that it has changed them.
func (e *Editor) edit(value []byte, change func() (bool, error)) (hasChanged bool, err error) {
	e.value = value
	e.terms, err = e.readTerms(e.Records, value)
	if err == nil {
		hasChanged, err = change()
	}
	if err != nil || !hasChanged {
		return false, err
	}
	e.drop(func(t *term) bool { return t.keptUntil() <= e.TrustedNow })
	entry, record := e.terms.encode()
	e.Records.PutHidden(e.termsName(value), entry, record)
	return true, nil
}

// drop reports whether there was any such term.
func (e *Editor) drop(isDropped func(*term) bool) bool {
	before := len(e.terms)
	e.terms = slices.DeleteFunc(e.terms, func(t term) bool {
		if !isDropped(&t) {
			return false
		}
		if t.isGrant() {
			e.rememberGrant(&t, true)
		}
		return true
	})
	return len(e.terms) < before
}

func (e *Editor) count(isCounted func(*term) bool) (n int) {
	for i := range e.terms {
		if isCounted(&e.terms[i]) {
			n++
		}
	}
	return n
}

func (e *Editor) newTerm(about topic, name string, c *grammar.Change) term {
	t := term{topic: about, name: []byte(name), value: e.value, origin: origin{e.Now, []byte(e.By), []byte(c.Note), c.ID}.encode()}
	if c.For != 0 {
		t.until = e.Now + c.For
	}
	return t
}

// limitOf returns the index of a limit that a change names, which must be counted by the change's PER, if it has one.
func (e *Editor) limitOf(c *grammar.Change, name string) (int, error) {
	i, err := e.Policy.LimitNamed(name)
	if err == nil && c.Per != nil && e.Policy.Limits[i].Per != string(c.Per.Name) {
		err = policy.CallError(fmt.Sprintf("the limit %s is not counted per %s", usertext.Quote([]byte(name)), usertext.Quote(c.Per.Name)))
	}
	return i, err
}

func (e *Editor) assign(c *grammar.Change) error {
	if c.HasPlan {
		plan, err := e.Policy.FindPlan([]byte(c.Plan))
		if err != nil {
			return err
		}
		e.put(e.newTerm(planTopic, plan.Name, c))
	}
	if c.HasCycle {
		t := e.newTerm(cycleTopic, "", c)
		t.number = c.Cycle
		e.put(t)
	}
	for _, limit := range c.Limits {
		i, err := e.limitOf(c, limit.Name)
		if err != nil {
			return err
		}
		own := &e.Policy.Limits[i]
		t := e.newTerm(limitTopic, own.StoredName(), c)
		t.ruleText = []byte(limit.Rule)
		t.rule, err = grammar.Rule(t.ruleText)
		if err == nil {
			err = own.Admits(t.rule)
		}
		if err != nil {
			return limiter.Invalid("rule", t.ruleText, err)
		}
		e.put(t)
	}
	if e.count(func(t *term) bool { return t.topic == limitTopic && t.isLive(e.Now) }) > 4*limiter.MaxLayers {
		return policy.CallError("the subject has too many assigned limits that have left the policy: unassign those first")
	}
	return nil
}

// put adds an assignment in place of those of the same thing. One that ends leaves the one that does not, to lie over it.
func (e *Editor) put(added term) {
	e.drop(func(t *term) bool {
		isSame := t.topic == added.topic && (t.topic != limitTopic || string(t.name) == string(added.name))
		return isSame && (t.until != 0 || added.until == 0)
	})
	at := len(e.terms)
	if added.topic == planTopic { // a node of the last release takes the first plan, and the last of anything else
		at = 0
	}
	e.terms = slices.Insert(e.terms, at, added)
}

func (e *Editor) unassign(c *grammar.Change, value []byte) (hadAny bool, err error) {
	values := [][]byte{value}
	if value == nil && (c.HasGrants || !c.NamesAnything()) {
		values = append(values, e.valuesOf(e.Records, termsOf(e.Policy.NameHash), nil)...)
	} else if made, ok := e.recallGrant(c.ID); ok && value == nil && made.value != nil {
		values = append(values, made.value)
	}
	for i := 0; i < len(values) && err == nil; i++ {
		var had bool
		had, err = e.edit(values[i], func() (bool, error) { return e.end(c, i == 0) })
		hadAny = hadAny || had
	}
	return hadAny, err
}

// end drops the live terms that a change names. A named limit's rule is dropped only from the record that the change is about.
func (e *Editor) end(c *grammar.Change, isOwnRecord bool) (hadAny bool, err error) {
	var limits []string
	for i := 0; isOwnRecord && i < len(c.Limits); i++ {
		name := c.Limits[i].Name
		own, err := e.Policy.FindLimit(name)
		if err == nil {
			name = own.StoredName()
		} else if e.count(func(t *term) bool { return t.topic == limitTopic && string(t.name) == name }) == 0 {
			return false, err
		}
		limits = append(limits, name)
	}
	isNamed := func(t *term) bool {
		if own := e.Policy.LimitStoredAs(string(t.name)); c.Per != nil && own != nil && own.Per != string(c.Per.Name) {
			return false // another PER has the same value
		}
		switch {
		case t.isGrant():
			return c.HasGrants || string(t.grantID()) == string(c.ID)
		case !c.NamesAnything():
			return true
		case t.topic == limitTopic:
			return slices.Contains(limits, string(t.name))
		}
		return t.topic == planTopic && c.HasPlan || t.topic == cycleTopic && c.HasCycle
	}
	return e.drop(func(t *term) bool { return t.isLive(e.Now) && isNamed(t) }), nil
}

// effectiveRuleOf finds what holds for a limit and a per value, by the stored terms. For a metered limit it leaves
// the ledger loaded, and allows for the plan that the subject's calls name.
func (e *Editor) effectiveRuleOf(limit *policy.Limit, value []byte) (r effectiveRule, err error) {
	var callPlan []byte
	if limit.IsMetered() {
		err = e.meter.loadOf(e.Records, &e.Holder, limit, value)
		callPlan = e.meter.Plan
	}
	ts, termsErr := e.readTerms(e.Records, recordsFor(value)...)
	r.decideFor(&e.Holder, limit, value, callPlan, ts, e.Now)
	return r, cmp.Or(err, termsErr)
}

// eachLedger loads each of the subject's ledgers for a limit: those of all per values, or of one that is not nil.
func (e *Editor) eachLedger(limit *policy.Limit, value []byte, visit func(*meter, *effectiveRule) error) error {
	values := [][]byte{value}
	if limit.Per != "" && value == nil {
		values = e.valuesOf(e.Records, ledgers, limit)
	}
	for _, value := range values {
		r, err := e.effectiveRuleOf(limit, value)
		if err == nil && !e.meter.IsNew() {
			err = visit(&e.meter, &r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// realignLedgers has the open periods follow the new terms at once, so that an export shows them.
func (e *Editor) realignLedgers(c *grammar.Change, value []byte) (err error) {
	var newCredit int64
	if c.Verb == grammar.Grant && c.For != 0 {
		newCredit = c.Amount
	}
	realign := func(m *meter, r *effectiveRule) error {
		if m.Realign(r.quota(), e.Now, newCredit) {
			return m.save(e.Records)
		}
		return nil
	}
	for i := 0; i < len(e.Policy.Limits) && err == nil; i++ {
		if limit := &e.Policy.Limits[i]; limit.IsMetered() && (value == nil || limit.Per != "") && mayAffect(c, limit) {
			err = e.eachLedger(limit, value, realign)
		}
	}
	return err
}

func mayAffect(c *grammar.Change, limit *policy.Limit) bool {
	namesOnlyLimits := c.Verb == grammar.Grant || c.Verb == grammar.Assign && !c.HasPlan && !c.HasCycle
	return !namesOnlyLimits || slices.ContainsFunc(c.Limits, func(l grammar.NamedRule) bool { return l.Name == limit.Name })
}
