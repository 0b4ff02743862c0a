package account

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/usertext"
)

// maxGrants bounds those that one subject has under a policy at once.
const maxGrants = 100

const (
	errGrantCount  policy.CallError = "a subject has at most 100 grants at once: assign it a higher limit instead"
	errGrantExempt policy.CallError = "the subject is exempt, so it has no limit to raise"
	errGrantSize   policy.CallError = "the grant would raise the limit above 1e15"
)

func readTerms(records Records, h *Holder) (ts terms, err error) {
	_, value := records.GetHidden(h.termsName())
	err = ts.read(value)
	return ts, err
}

// Editor changes one subject's terms, in a transaction that holds its keys.
type Editor struct {
	Holder
	Records Records
	// By is the user who makes the change.
	By  string
	Now algorithms.Micros

	terms terms
}

// Apply makes a change, and reports whether that changed anything. A Grant needs the subject's standing.
func (e *Editor) Apply(c *grammar.Change, standing *Standing) (hasChanged bool, err error) {
	e.terms, err = readTerms(e.Records, &e.Holder)
	if err != nil {
		return false, err
	}
	e.terms = slices.DeleteFunc(e.terms, func(t term) bool { return t.keptUntil() <= e.Now })
	switch c.Verb {
	case grammar.Assign:
		hasChanged, err = true, e.assign(c)
	case grammar.Unassign:
		hasChanged, err = e.unassign(c)
	default:
		hasChanged, err = e.grant(c, standing)
	}
	if err != nil || !hasChanged {
		return false, err
	}
	if c.For == 0 { // or what is only for a while could cut a grant short for good
		e.alignGrants()
	}
	entry, value := e.terms.encode()
	e.Records.PutHidden(e.termsName(), entry, value)
	return true, nil
}

func (e *Editor) newTerm(about topic, name string, c *grammar.Change) term {
	t := term{topic: about, name: []byte(name), origin: origin{e.Now, []byte(e.By), []byte(c.Note), c.ID}.encode()}
	if c.For != 0 {
		t.until = e.Now + c.For
	}
	return t
}

// isNamedBy reports whether a change is about the term.
func (t *term) isNamedBy(c *grammar.Change) bool {
	switch t.topic {
	case planTopic:
		return c.HasPlan
	case cycleTopic:
		return c.HasCycle
	case grantTopic:
		return c.HasGrants
	}
	return slices.ContainsFunc(c.Limits, func(l grammar.NamedRule) bool { return l.Name == string(t.name) })
}

func (e *Editor) assign(c *grammar.Change) error {
	e.terms = slices.DeleteFunc(e.terms, func(t term) bool { return t.isNamedBy(c) })
	if c.HasPlan {
		if _, err := e.Policy.FindPlan([]byte(c.Plan)); err != nil {
			return err
		}
		e.terms = append(e.terms, e.newTerm(planTopic, c.Plan, c))
	}
	if c.HasCycle {
		t := e.newTerm(cycleTopic, "", c)
		t.number = c.Cycle
		e.terms = append(e.terms, t)
	}
	for _, limit := range c.Limits {
		i, err := e.Policy.LimitNamed(limit.Name)
		if err != nil {
			return err
		}
		t := e.newTerm(limitTopic, limit.Name, c)
		t.ruleText = []byte(limit.Rule)
		t.rule, err = grammar.Rule(t.ruleText)
		if err := cmp.Or(err, e.Policy.Limits[i].Admits(&t.rule)); err != nil {
			return limiter.Invalid("rule", t.ruleText, err)
		}
		e.terms = append(e.terms, t)
	}
	if e.count(limitTopic) > 2*limiter.MaxLayers {
		return policy.CallError("the subject has too many assigned limits that have left the policy: unassign those first")
	}
	return nil
}

func (e *Editor) count(about topic) (n int) {
	for i := range e.terms {
		if t := &e.terms[i]; t.topic == about && (about == grantTopic || t.isLive(e.Now)) {
			n++
		}
	}
	return n
}

func (e *Editor) unassign(c *grammar.Change) (hadAny bool, err error) {
	for _, limit := range c.Limits {
		isAssigned := slices.ContainsFunc(e.terms, func(t term) bool { return t.topic == limitTopic && string(t.name) == limit.Name })
		if _, err := e.Policy.LimitNamed(limit.Name); err != nil && !isAssigned {
			return false, err
		}
	}
	before := len(e.terms)
	e.terms = slices.DeleteFunc(e.terms, func(t term) bool {
		return t.isLive(e.Now) && (t.isNamedBy(c) || !c.NamesAnything() && t.topic != grantTopic)
	})
	return len(e.terms) < before, nil
}

func (e *Editor) grant(c *grammar.Change, standing *Standing) (isNew bool, err error) {
	name := c.Limits[0].Name
	if i := slices.IndexFunc(e.terms, func(t term) bool { return c.ID != nil && bytes.Equal(t.readOrigin().id, c.ID) }); i >= 0 {
		if first := &e.terms[i]; string(first.name) != name || first.number != c.Amount {
			return false, limiter.ErrReusedID
		}
		return false, nil
	}
	i, err := e.Policy.LimitNamed(name)
	if err != nil {
		return false, err
	}
	switch rule := e.ruleOf(i); {
	case standing.IsExempt:
		return false, errGrantExempt
	case rule.Algorithm != algorithms.Fixed:
		return false, policy.CallError(fmt.Sprintf("only a fixed limit takes a grant, and %s is %s", usertext.Quote([]byte(name)), standing.Limits[i].Rule))
	case e.count(grantTopic) >= maxGrants:
		return false, errGrantCount
	case rule.Limit.Floor()+c.Amount > limiter.MaxLimit:
		return false, errGrantSize
	default:
		t := e.newTerm(grantTopic, name, c)
		t.number, t.until = c.Amount, windowEnd(rule, e.Now, standing.Limits[i].ResetMs)
		e.terms = append(e.terms, t)
		return true, nil
	}
}

// ruleOf allows for the plan that the subject's calls name, if a meter knows that.
func (e *Editor) ruleOf(i int) *algorithms.Rule {
	var m meter
	if entry, value := e.Records.GetHidden(e.name(meters, i, new(grammar.Call))); m.read(&entry, value) != nil {
		m.plan = nil
	}
	return e.ruleAt(i, m.plan, e.terms, e.Now)
}

// windowEnd is that of a fixed window. One that starts at its first spend, and has had none, is taken to start now.
func windowEnd(rule *algorithms.Rule, now algorithms.Micros, resetMs int64) algorithms.Micros {
	switch {
	case rule.Calendar.Period != 0:
		_, end := rule.Calendar.WindowAt(now)
		return end
	case !rule.FromFirst:
		return now - now%rule.Window + rule.Window
	case resetMs > 0: // which is rounded up, and the grant must not reach into the next window
		return now + algorithms.Micros(resetMs-1)*algorithms.Millisecond + 1
	}
	return now + rule.Window
}

// alignGrants keeps grants ending with their calendar windows, which a new plan or cycle may have moved.
func (e *Editor) alignGrants() {
	for i := range e.terms {
		t := &e.terms[i]
		if t.topic != grantTopic || !t.isLive(e.Now) {
			continue
		}
		if limit, err := e.Policy.LimitNamed(string(t.name)); err == nil {
			if rule := e.ruleOf(limit); rule.Calendar.Period != 0 {
				t.until = windowEnd(rule, e.Now, 0)
			}
		}
	}
}
