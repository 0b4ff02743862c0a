package grammar

import (
	"fmt"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

// FormatCheck returns the words that Check reads as this call and these options.
func FormatCheck(call *Call, o *limiter.Options, isAnonymous bool) []string {
	words := []string{call.Cost.String()}
	add := func(isGiven bool, name option, value ...string) {
		if isGiven {
			words = append(append(words, name.String()), value...)
		}
	}
	for _, unit := range call.Units {
		add(true, optionUnit, string(unit.Name), unit.Amount.String())
	}
	for _, per := range call.Pers {
		add(true, optionPer, string(per.Name), string(per.Value))
	}
	add(call.Plan != nil, optionPlan, string(call.Plan))
	add(o.Peek, optionPeek)
	add(o.HasAt, optionAt, inMs(o.At))
	add(o.Mode == algorithms.Force, optionForce)
	add(o.Mode == algorithms.Refund, optionRefund, FormatDelay(o.Age))
	add(o.Mode == algorithms.AtLeast, optionAtLeast)
	add(o.ID != nil && !o.Settles, optionID, string(o.ID))
	add(o.Settles, optionSettle, string(o.ID))
	add(o.Keep != 0, optionKeep, FormatDelay(o.Keep))
	add(o.Durable, optionDurable)
	add(isAnonymous, optionAnonymous)
	return append(words, formatLine(o.Line)...)
}

func inMs(t algorithms.Micros) string {
	return fmt.Sprintf("%d.%03d", t/algorithms.Millisecond, t%algorithms.Millisecond)
}

// Format returns the words that ReadChange reads as this change. A Swap has some too, for people.
func (c *Change) Format() (words []string) {
	add := func(isGiven bool, option ...string) {
		if isGiven && (c.Verb == Unassign || c.Verb == Swap) {
			words = append(words, option[:len(option)-1]...)
		} else if isGiven {
			words = append(words, option...)
		}
	}
	if c.Verb == Grant {
		words = []string{c.Limits[0].Name, strconv.FormatInt(c.Amount, 10)}
	}
	add(c.HasPlan, "PLAN", c.Plan)
	add(c.HasCycle, "CYCLE", strconv.FormatInt(c.Cycle, 10))
	for _, limit := range c.Limits {
		add(c.Verb != Grant, "LIMIT", limit.Name, limit.Rule)
	}
	add(c.HasGrants, "GRANTS", "")
	add(c.For != 0, "FOR", strconv.FormatFloat(float64(c.For)/float64(algorithms.Second), 'f', -1, 64)+"s")
	if c.Per != nil {
		words = append(words, "PER", string(c.Per.Name), string(c.Per.Value))
	}
	if c.ID != nil && c.Verb == Unassign {
		words = append(words, "GRANT", string(c.ID))
	}
	add(c.ID != nil && c.Verb == Grant, "ID", string(c.ID))
	add(c.Note != "", "NOTE", c.Note)
	if c.Verb == Swap {
		words = append(words, "TO", fmt.Sprint(c.Wanted))
	}
	return words
}
