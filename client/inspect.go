package client

import (
	"cmp"
	"context"
	"time"
)

// Standing is where a subject stands under a policy.
type Standing struct {
	Exempt bool
	// Ban is how much is left of one.
	Ban time.Duration
	// Plan is the assigned one, or empty.
	Plan   string
	Limits []LimitStanding
	Terms  []Term
}

// LimitStanding is what is left of one limit.
type LimitStanding struct {
	Name, Rule string
	// Limit includes any grants.
	Limit, Remaining int64
	// Used can be over the limit, if the policy has plans, units or the like. Otherwise it is Limit less Remaining.
	Used  int64
	Reset time.Duration
}

// Term is an assignment or a grant.
type Term struct {
	// Kind is "plan", "cycle", "limit" or "grant". The last two have a Limit.
	Kind, Limit string
	// Value is a plan's name, a cycle's day or a rule. Amount is a grant's.
	Value  string
	Amount int64
	// ID is a grant's. Used is what has been spent of one that is credit.
	ID   string
	Used int64
	// Per, unless empty, is the one value that it is for.
	Per string

	By, Note string
	// Until is zero if it does not end.
	At, Until time.Time
	// Ignored says that it no longer fits the policy.
	Ignored bool
}

// Inspect looks at a subject, with any [Charge.Per] and [Charge.Plan] that it has. It changes nothing.
func (c *Client) Inspect(ctx context.Context, subject Charge) (Standing, error) {
	if err := subject.checkSubject(); err != nil {
		return Standing{}, err
	}
	subject.units = nil
	reply, err := c.manage(ctx, subject.appendTo(subject.about("RL.INSPECT")))
	if err != nil {
		return Standing{}, err
	}
	all, _ := reply.Val().(map[any]any)
	return readStanding(all), nil
}

// fields is a map in a reply. One that is not there reads as zero.
type fields map[any]any

func (f fields) text(name string) string {
	text, _ := f[name].(string)
	return text
}

func (f fields) number(name string) int64 {
	n, _ := f[name].(int64)
	return n
}

func (f fields) list(name string) (maps []fields) {
	items, _ := f[name].([]any)
	for _, item := range items {
		inner, _ := item.(map[any]any)
		maps = append(maps, inner)
	}
	return maps
}

func readStanding(f fields) Standing {
	s := Standing{Exempt: f.number("exempt") == 1, Ban: fromMillis(f.number("ban_ms")), Plan: f.text("plan")}
	for _, l := range f.list("limits") {
		limit, remaining := l.number("limit"), l.number("remaining")
		s.Limits = append(s.Limits, LimitStanding{l.text("name"), l.text("rule"), limit, remaining, max(l.number("used"), limit-remaining), fromMillis(l.number("reset_ms"))})
	}
	for _, t := range append(f.list("assignments"), f.list("grants")...) {
		term := Term{
			Kind: cmp.Or(t.text("kind"), "grant"), Limit: t.text("limit"), Value: t.text("value"), Amount: t.number("amount"),
			ID: t.text("id"), Used: t.number("used"), Per: t.text("per"),
			By: t.text("by"), Note: t.text("note"), At: time.UnixMilli(t.number("at_ms")), Ignored: t.number("ignored") == 1,
		}
		if until := t.number("until_ms"); until != 0 {
			term.Until = time.UnixMilli(until)
		}
		s.Terms = append(s.Terms, term)
	}
	return s
}
