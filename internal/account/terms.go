package account

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/codec"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/shards"
)

// topic is what a term is about. The numbers are stored.
type topic uint8

const (
	planTopic topic = iota + 1
	cycleTopic
	limitTopic
	grantTopic
)

// term is one assignment or grant. Its bytes are those of the record that it was read from.
type term struct {
	topic topic
	// until is 0 for a term that does not end.
	until algorithms.Micros
	// name is a plan's or a limit's, and number a cycle's day or a grant's amount.
	name   []byte
	number int64
	// rule is what ruleText spells. It has no algorithm if this process cannot read that, for want of a time zone.
	rule     algorithms.Rule
	ruleText []byte

	// origin is encoded apart, so that a check need not read it.
	origin []byte
}

// origin is who made a term, when and why.
type origin struct {
	at           algorithms.Micros
	by, note, id []byte
}

func (o origin) encode() []byte {
	return codec.AppendText(codec.AppendText(codec.AppendText(codec.AppendNumber(nil, o.at), o.by), o.note), o.id)
}

func (t *term) readOrigin() origin {
	in := codec.NewReader(t.origin)
	return origin{algorithms.Micros(in.Number()), in.Text(), in.Text(), in.Text()}
}

func (t *term) isLive(now algorithms.Micros) bool { return t.until == 0 || now < t.until }

// ruleAfterlife is how long what was spent under an assigned rule is carried over, once that has ended.
const ruleAfterlife = 366 * algorithms.Day

// keptUntil is later than the end of such a rule, and of a grant whose id might still be sent again.
func (t *term) keptUntil() algorithms.Micros {
	switch o := t.readOrigin(); {
	case t.until == 0:
		return shards.Never
	case t.topic == limitTopic:
		return t.until + ruleAfterlife
	case len(o.id) > 0:
		return max(t.until, o.at+limiter.DefaultKeep)
	}
	return t.until
}

// terms is all of one subject's, oldest first.
type terms []term

// add returns a new last term, which may have the fields of an old one.
func (ts *terms) add() *term {
	*ts = slices.Grow(*ts, 1)[:len(*ts)+1]
	return &(*ts)[len(*ts)-1]
}

// read keeps the memory of the terms that it replaces.
func (ts *terms) read(value []byte) error {
	in := codec.NewReader(value)
	for *ts = (*ts)[:0]; in.More(); {
		t := ts.add()
		t.topic, t.until, t.name, t.ruleText, t.number = topic(in.Byte()), algorithms.Micros(in.Number()), in.Text(), in.Text(), in.Number()
		t.origin = in.Text()
		if t.topic == limitTopic {
			var err error
			t.rule, err = grammar.Rule(t.ruleText)
			if err != nil {
				t.rule = algorithms.Rule{}
			}
		}
	}
	return in.Err()
}

// encode gives an entry that has expired, if there are none.
func (ts terms) encode() (entry shards.Entry, value []byte) {
	entry = shards.Entry{Kind: termsKind, Weight: shards.Pinned}
	for i := range ts {
		t := &ts[i]
		value = codec.AppendNumber(append(value, byte(t.topic)), t.until)
		value = codec.AppendNumber(codec.AppendText(codec.AppendText(value, t.name), t.ruleText), t.number)
		value = codec.AppendText(value, t.origin)
		entry.Expires = max(entry.Expires, t.keptUntil())
	}
	return entry, value
}

// find returns nil unless there is a live term of a topic that has only one.
func (ts terms) find(about topic, now algorithms.Micros) *term {
	for i := range ts {
		if t := &ts[i]; t.topic == about && t.isLive(now) {
			return t
		}
	}
	return nil
}

// plan returns nil if none is assigned, or that has left the file.
func (ts terms) plan(p *policy.Policy, now algorithms.Micros) *policy.Replacement {
	if t := ts.find(planTopic, now); t != nil {
		return p.Plan(t.name)
	}
	return nil
}

// ruling is the rule that holds for one limit of one subject, and why.
type ruling struct {
	// rule is the file's, a term's, or else adjusted.
	rule *algorithms.Rule
	// assigned is nil if the rule is from the file.
	assigned *term
	granted  int64
	adjusted algorithms.Rule
}

// decide applies the terms to a limit. The rule that is chosen from the file must allow for the assigned plan.
func (r *ruling) decide(own *policy.Limit, chosen *algorithms.Rule, ts terms, now algorithms.Micros) {
	r.rule, r.assigned, r.granted = chosen, nil, 0
	var cycle int64
	for i := range ts {
		switch t := &ts[i]; {
		case t.topic == planTopic || !t.isLive(now):
		case t.topic == cycleTopic:
			cycle = t.number
		case string(t.name) != own.Name:
		case t.topic == grantTopic:
			r.granted += t.number
		case t.topic == limitTopic && t.rule.Algorithm != 0 && own.Admits(&t.rule) == nil:
			r.rule, r.assigned = &t.rule, t
		}
	}
	if r.rule.Algorithm != algorithms.Fixed {
		r.granted = 0
	}
	if cycle != 0 && r.rule.Calendar.Period == algorithms.Monthly {
		r.adjust().Calendar.Days = uint8(cycle - 1)
	}
	if r.granted > 0 {
		raised := min(r.rule.Limit.Floor()+r.granted, limiter.MaxLimit)
		r.adjust().Limit = algorithms.Units(raised)
	}
}

func (r *ruling) adjust() *algorithms.Rule {
	r.adjusted = *r.rule
	r.rule = &r.adjusted
	return r.rule
}

// ruleAt finds the rule of the limit at an index, where there is no check to have chosen it.
func (h *Holder) ruleAt(i int, callPlan []byte, ts terms, now algorithms.Micros) *algorithms.Rule {
	p := h.Policy
	choice := p.Choose(h.Subject, h.IsAnonymous)
	choice.CallPlan, choice.AssignedPlan = p.Plan(callPlan), ts.plan(p, now)
	var r ruling
	r.decide(&p.Limits[i], choice.RuleOf(&p.Limits[i]), ts, now)
	return r.rule
}
