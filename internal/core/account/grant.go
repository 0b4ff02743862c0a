package account

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
)

// maxGrants bounds those that one subject has under a policy at once, and those of each of its per values.
// maxStoredGrants also counts those that have ended by the clock, but not yet surely.
const maxGrants, maxStoredGrants = 100, 1000

const (
	errGrantCount  policy.CallError = "a subject has at most 100 grants at once: assign it a higher limit instead"
	errGrantExempt policy.CallError = "the subject is exempt, so it has no limit to raise"
	errGrantSize   policy.CallError = "the grant would raise the limit above 1e15"
	errCredit      policy.CallError = "a grant with FOR needs a limit whose usage is kept: that takes a calendar window and durable: true"
)

func (e *Editor) grant(c *grammar.Change, status *SubjectStatus) (isNew bool, err error) {
	i, err := e.limitOf(c, c.Limits[0].Name)
	if err != nil {
		return false, err
	}
	own := &e.Policy.Limits[i]
	t := e.newTerm(grantTopic, own.StoredName(), c)
	t.number = c.Amount
	if c.For != 0 {
		t.topic = creditTopic
	}
	if first, ok := e.recallGrant(c.ID); ok {
		if first.topic != t.topic || first.number != t.number || !bytes.Equal(first.name, t.name) || !bytes.Equal(first.value, t.value) {
			return false, fmt.Errorf("%w: give each grant of a subject an id of its own", limiter.ErrReusedID)
		}
		return false, nil
	}

	r, err := e.effectiveRuleOf(own, e.value)
	switch {
	case err != nil:
		return false, err
	case status.IsExempt:
		return false, errGrantExempt
	case r.rule.Algorithm != algorithms.Fixed:
		return false, policy.CallError(fmt.Sprintf("only a fixed limit takes a grant, and %s is %s", usertext.Quote([]byte(own.Name)), status.Limits[i].Rule))
	case t.topic == creditTopic && !own.IsMetered():
		return false, errCredit
	case max(r.rule.Limit.Floor(), status.Limits[i].Limit)+c.Amount > limiter.MaxLimit:
		return false, errGrantSize
	case t.topic == grantTopic:
		t.until = windowEnd(r.rule, e.Now, status.Limits[i].ResetMs)
	}
	if err := e.makeRoomForGrant(); err != nil {
		return false, err
	}
	e.terms = append(e.terms, t)
	e.rememberGrant(&t, false)
	return true, nil
}

// makeRoomForGrant drops the grants that have ended or are used up, once there are too many.
func (e *Editor) makeRoomForGrant() (err error) {
	if e.count((*term).isGrant) >= maxGrants {
		e.drop(func(t *term) bool {
			drawn, readErr := e.drawnOf(e.Records, t, e.value)
			err = cmp.Or(err, readErr)
			return t.isGrant() && (!t.isLive(e.TrustedNow) || drawn == t.number)
		})
	}
	live := e.count(func(t *term) bool { return t.isGrant() && t.isLive(e.Now) })
	if err == nil && (live >= maxGrants || e.count((*term).isGrant) >= maxStoredGrants) {
		return errGrantCount
	}
	return err
}

// drawnOf returns how much a per value, or for nil the subject, has spent of a credit. For any other term it is 0.
func (h *Holder) drawnOf(records Records, t *term, value []byte) (int64, error) {
	own := h.Policy.LimitStoredAs(string(t.name))
	if t.topic != creditTopic || own == nil || !own.IsMetered() {
		return 0, nil
	}
	var m meter
	err := m.loadOf(records, h, own, value)
	return m.Drawn(t.credit().ID), err
}

func (h *Holder) grantIDName(id []byte) []byte {
	text := h.text()
	text.Limit = policy.AppendEscaped([]byte(grantMark), id)
	return nameOf(termsOf(h.Policy.NameHash), &text)
}

// rememberGrant keeps the id in a record of its own, which outlasts the grant and which no check has to read.
func (e *Editor) rememberGrant(t *term, isDropped bool) {
	entry := pinned(grantIDKind)
	entry.State.Time = max(t.until, e.Now)
	own := e.Policy.LimitStoredAs(string(t.name))
	record := codec.AppendFlag(codec.AppendFlag(nil, own != nil && own.IsMetered()), isDropped)
	record = codec.AppendNumber(codec.AppendText(append(record, byte(t.topic)), t.name), t.number)
	e.Records.PutHidden(e.grantIDName(t.grantID()), entry, append(record, t.value...))
}

// rememberedGrant is what the record of a grant's id has.
type rememberedGrant struct {
	term
	isMetered, isDropped bool
}

func readGrantID(record []byte) (g rememberedGrant) {
	in := codec.NewReader(record)
	g.isMetered, g.isDropped = in.Flag(), in.Flag()
	g.topic, g.name, g.number = topic(in.Byte()), in.Text(), in.Number()
	if in.More() {
		g.value = in.Rest()
	}
	return g
}

// recallGrant returns the topic, the limit, the amount and the per value of the grant that had an id.
func (e *Editor) recallGrant(id []byte) (t term, ok bool) {
	if id == nil {
		return t, false
	}
	var value []byte // format 2 has no record of the id, and no grant for a value
	if entry, record := e.Records.GetHidden(e.grantIDName(id)); entry.Kind != 0 {
		g := readGrantID(record)
		if g.isDropped || entry.State.Time <= e.TrustedNow {
			return g.term, true
		}
		value = bytes.Clone(g.value)
	}
	// One that should be among the terms and is not was undone by a restore, and may be made again.
	ts, _ := e.readTerms(e.Records, value) // an edit reports any damage
	for _, t := range ts {
		if t.isGrant() && bytes.Equal(t.grantID(), id) {
			return t, true
		}
	}
	return t, false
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

// alignGrants keeps grants ending with their calendar windows, which a new plan, cycle or rule may have moved.
func (e *Editor) alignGrants(value []byte) (err error) {
	values := [][]byte{value}
	if value == nil {
		values = append(values, e.valuesOf(e.Records, termsOf(e.Policy.NameHash), nil)...)
	}
	for i := 0; i < len(values) && err == nil; i++ {
		_, err = e.edit(values[i], e.alignOwnGrants)
	}
	return err
}

func (e *Editor) alignOwnGrants() (hasMoved bool, err error) {
	for i := range e.terms {
		t := &e.terms[i]
		own := e.Policy.LimitStoredAs(string(t.name))
		if t.topic != grantTopic || !t.isLive(e.Now) || own == nil {
			continue
		}
		r, err := e.effectiveRuleOf(own, e.value)
		if err != nil {
			return false, err
		}
		if r.rule.Calendar.Period == 0 {
			continue
		}
		if end := windowEnd(r.rule, e.Now, 0); end != t.until {
			t.until, hasMoved = end, true
			e.rememberGrant(t, false)
		}
	}
	return hasMoved, nil
}
