package grammar

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

var errSwapSize = errors.New("a thing has at most two assignments: one that ends, and one that does not")

// Assigned is the value of a plan, a cycle or a limit's rule.
type Assigned struct {
	Value string `json:"value"`
	// UntilMs is a Unix time, or 0 if it does not end.
	UntilMs int64  `json:"until_ms"`
	Note    string `json:"note"`
}

// String is for logs.
func (a Assigned) String() string {
	text := a.Value
	if a.UntilMs != 0 {
		text += " UNTIL " + time.UnixMilli(a.UntilMs).UTC().Format(time.RFC3339)
	}
	if a.Note != "" {
		text += " NOTE " + a.Note
	}
	return text
}

// SortAssigned puts the one that does not end first.
func SortAssigned(all []Assigned) {
	slices.SortFunc(all, func(a, b Assigned) int { return cmp.Compare(a.UntilMs, b.UntilMs) })
}

// ReadSwap takes the options with which an Unassign would name the thing.
func ReadSwap(thing [][]byte, seen, wanted []Assigned) (c Change, err error) {
	c, _, err = ReadChange(Unassign, thing)
	c.Verb, c.Seen, c.Wanted = Swap, seen, wanted
	SortAssigned(seen)
	SortAssigned(wanted)
	isPair := len(wanted) == 2 && wanted[0].UntilMs == 0 && wanted[1].UntilMs != 0
	if len(seen) > 2 || len(wanted) > 1 && !isPair {
		return c, errSwapSize
	}
	for i := 0; i < len(wanted) && err == nil; i++ {
		if until := wanted[i].UntilMs; until < 0 || until > maxUntilMs {
			return c, fmt.Errorf("an assignment cannot end after the year %d", time.UnixMilli(maxUntilMs).UTC().Year())
		}
		_, err = c.Assigning(wanted[i])
	}
	return c, err
}

// onlyEnds reports whether a Swap wants nothing that it has not seen.
func (c *Change) onlyEnds() bool {
	return !slices.ContainsFunc(c.Wanted, func(a Assigned) bool { return !slices.Contains(c.Seen, a) })
}

// maxUntilMs is the end of the year 9999.
const maxUntilMs = 253402300799999

// Assigning returns the Assign that gives a Swap's thing a value, with no end.
func (c *Change) Assigning(a Assigned) (Change, error) {
	assign := Change{Verb: Assign, Per: c.Per}
	option, values := "PLAN", [][]byte{[]byte(a.Value)}
	if c.HasCycle {
		option = "CYCLE"
	} else if !c.HasPlan {
		option, values = "LIMIT", [][]byte{[]byte(c.Limits[0].Name), values[0]}
	}
	err := cmp.Or(assign.set(option, values), assign.set("NOTE", [][]byte{[]byte(a.Note)}))
	return assign, err
}
