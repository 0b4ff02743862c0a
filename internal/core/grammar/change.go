package grammar

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

const (
	maxNoteSize = 1024
	maxRuleSize = 256
)

var (
	errNote      = errors.New("a note is text in UTF-8, of at most 1024 bytes")
	errRuleSize  = errors.New("a rule is at most 256 bytes")
	errCycle     = errors.New("expected a day of the month, from 1 to 31")
	errGrant     = errors.New("expected a whole number from 1 to 1e15")
	errNoChanges = errors.New("there is nothing to assign: give a PLAN, a CYCLE or a LIMIT")
	errPerScope  = errors.New("a plan and a cycle are the whole subject's, so PER cannot go with them")
)

// Verb is what a change does. The numbers go between nodes.
type Verb uint8

// The verbs.
const (
	Assign Verb = iota + 1
	Unassign
	Grant
	// Swap replaces the assignments of one thing, unless somebody has changed them. Only the dashboard makes it.
	Swap
)

// Change is one to a subject's assignments or grants.
type Change struct {
	Verb Verb
	// HasPlan and HasCycle say that those are assigned, or are to be no longer.
	HasPlan, HasCycle bool
	Plan              string
	Cycle             int64
	// Limits have rules only for Assign. A Grant has one limit.
	Limits []NamedRule
	// HasGrants makes Unassign take back the grants, and an ID the grant that has it.
	HasGrants bool
	// Per, unless nil, confines the limits' rules or the grants to one value.
	Per *Per `json:",omitempty"`
	// For is 0 for an assignment that does not end, or a grant that ends with its window.
	For    algorithms.Micros
	Amount int64
	ID     []byte
	Note   string
	// Seen and Wanted are a Swap's: what was assigned when its maker looked, and what is to be.
	Seen, Wanted []Assigned `json:",omitempty"`
}

// Name is that of the command that makes such a change, in lower case and without its prefix.
func (c *Change) Name() string {
	switch {
	case c.Verb == Grant:
		return "grant"
	case c.MayAdd():
		return "assign"
	}
	return "unassign"
}

// MayAdd reports whether the change can do more than end something.
func (c *Change) MayAdd() bool { return c.Verb == Assign || c.Verb == Grant || !c.onlyEnds() }

// NamedRule is a limit's name, and a rule that Rule can read.
type NamedRule struct{ Name, Rule string }

// changeOption is a keyword, with how many values follow it.
type changeOption struct {
	name   string
	values int
}

func (o changeOption) needs() string {
	switch {
	case o.values == 1:
		return "a value"
	case o.name == "PER":
		return "a name and a value"
	}
	return "a name and a rule"
}

var changeOptions = map[Verb][]changeOption{
	Assign:   {{"PLAN", 1}, {"CYCLE", 1}, {"LIMIT", 2}, {"PER", 2}, {"FOR", 1}, {"NOTE", 1}, {"ANONYMOUS", 0}},
	Unassign: {{"PLAN", 0}, {"CYCLE", 0}, {"LIMIT", 1}, {"GRANTS", 0}, {"GRANT", 1}, {"PER", 2}, {"ANONYMOUS", 0}},
	Grant:    {{"FOR", 1}, {"PER", 2}, {"ID", 1}, {"NOTE", 1}, {"ANONYMOUS", 0}},
}

// ReadChange reads what follows the subject and the policy. A Grant has at least two arguments.
func ReadChange(verb Verb, args [][]byte) (c Change, isAnonymous bool, err error) {
	c.Verb = verb
	if verb == Grant {
		amount, err := algorithms.ParseWholeAmount(args[1])
		if err != nil || amount.Floor() < 1 {
			return c, false, limiter.Invalid("amount", args[1], errGrant)
		}
		c.Limits, c.Amount, args = []NamedRule{{Name: string(args[0])}}, amount.Floor(), args[2:]
	}
	var given []string
	for len(args) > 0 {
		o, err := changeOptionNamed(verb, args[0])
		switch {
		case err != nil:
		case len(args) <= o.values:
			err = fmt.Errorf("%s needs %s after it", o.name, o.needs())
		case o.name != "LIMIT" && slices.Contains(given, o.name):
			err = fmt.Errorf("%s is given twice", o.name)
		default:
			err = c.set(o.name, args[1:1+o.values])
		}
		if err != nil {
			return c, false, err
		}
		given, args = append(given, o.name), args[1+o.values:]
	}
	if verb == Assign && !c.NamesAnything() {
		err = errNoChanges
	} else if c.Per != nil && (c.HasPlan || c.HasCycle) {
		err = errPerScope
	}
	return c, slices.Contains(given, "ANONYMOUS"), err
}

// NamesAnything is false for the Unassign that clears every assignment.
func (c *Change) NamesAnything() bool {
	return c.HasPlan || c.HasCycle || c.HasGrants || c.ID != nil || len(c.Limits) > 0
}

// Call returns one that has the change's per value, if any.
func (c *Change) Call() (call Call) {
	if c.Per != nil {
		call.Pers = []Per{*c.Per}
	}
	return call
}

func changeOptionNamed(verb Verb, word []byte) (changeOption, error) {
	var names []string
	for _, o := range changeOptions[verb] {
		if usertext.Is(word, o.name) {
			return o, nil
		}
		names = append(names, o.name)
	}
	return changeOption{}, fmt.Errorf("unknown option %s: expected %s", usertext.Quote(word), strings.Join(names, ", "))
}

func (c *Change) set(option string, values [][]byte) (err error) {
	c.HasPlan, c.HasCycle, c.HasGrants = c.HasPlan || option == "PLAN", c.HasCycle || option == "CYCLE", c.HasGrants || option == "GRANTS"
	if len(values) == 0 {
		return nil
	}
	value := values[0]
	switch option {
	case "LIMIT":
		return c.addLimit(values)
	case "PLAN":
		c.Plan = string(value)
	case "CYCLE":
		day, notWhole := algorithms.ParseWholeAmount(value)
		c.Cycle = day.Floor()
		if notWhole != nil || c.Cycle < 1 || c.Cycle > 31 {
			err = errCycle
		}
	case "FOR":
		c.For, err = algorithms.ParseDuration(value)
	case "PER":
		var call Call
		if err := call.set(optionPer, values); err != nil {
			return err
		}
		c.Per = &call.Pers[0]
	case "ID", "GRANT":
		c.ID = value
		if len(value) == 0 || len(value) > limiter.MaxIDSize {
			err = errIDSize
		}
	case "NOTE":
		c.Note = string(value)
		if len(value) > maxNoteSize || !utf8.Valid(value) {
			err = errNote
		}
	}
	if err != nil {
		return limiter.Invalid(option, value, err)
	}
	return nil
}

func (c *Change) addLimit(values [][]byte) error {
	limit := NamedRule{Name: string(values[0])}
	switch {
	case len(c.Limits) == limiter.MaxLayers:
		return fmt.Errorf("LIMIT is given more than %d times", limiter.MaxLayers)
	case slices.ContainsFunc(c.Limits, func(l NamedRule) bool { return l.Name == limit.Name }):
		return fmt.Errorf("LIMIT %s is given twice", usertext.Quote(values[0]))
	case c.Verb == Unassign:
	case len(values[1]) > maxRuleSize:
		return limiter.Invalid("rule", values[1], errRuleSize)
	default:
		if _, err := Rule(values[1]); err != nil {
			return limiter.Invalid("rule", values[1], fmt.Errorf(`%w (a rule is one argument, such as "fixed 1000 month")`, err))
		}
		limit.Rule = strings.Join(strings.Fields(string(values[1])), " ")
	}
	c.Limits = append(c.Limits, limit)
	return nil
}
