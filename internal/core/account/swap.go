package account

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/policy"
)

var errChangedSince = fault.New(fault.Conflict, "it has been changed since it was shown")

const errEndHasPassed policy.CallError = "the end of an assignment must be in the future"

// swap leaves any assignment that is both seen and wanted as it is, with its maker and its time.
func (e *Editor) swap(c *grammar.Change) (hasChanged bool, err error) {
	isConcerned := func(t *term) bool { return t.isLive(e.Now) && e.isAbout(t, c) }
	var present []grammar.Assigned
	termOf := map[grammar.Assigned]term{}
	for i := range e.terms {
		if t := &e.terms[i]; isConcerned(t) {
			a := grammar.Assigned{Value: t.shownValue(e.Policy), UntilMs: t.untilMs(), Note: string(t.readOrigin().note)}
			present, termOf[a] = append(present, a), *t
		}
	}
	grammar.SortAssigned(present)
	switch {
	case slices.Equal(present, c.Wanted): // as after a try whose answer was lost
		return false, nil
	case !slices.Equal(present, c.Seen):
		return false, errChangedSince
	}

	e.drop(isConcerned)
	for i := 0; i < len(c.Wanted) && err == nil; i++ {
		if t, isKept := termOf[c.Wanted[i]]; isKept {
			e.put(t)
		} else {
			err = e.assignUntil(c, c.Wanted[i])
		}
	}
	return true, err
}

// isAbout reports whether a term assigns the one thing that a Swap names.
func (e *Editor) isAbout(t *term, c *grammar.Change) bool {
	switch {
	case c.HasPlan:
		return t.topic == planTopic
	case c.HasCycle:
		return t.topic == cycleTopic
	}
	return t.topic == limitTopic && t.limitName(e.Policy) == c.Limits[0].Name
}

func (e *Editor) assignUntil(c *grammar.Change, wanted grammar.Assigned) error {
	assign, err := c.Assigning(wanted)
	if err != nil {
		return err
	}
	if wanted.UntilMs != 0 {
		assign.For = algorithms.Micros(wanted.UntilMs)*algorithms.Millisecond - e.Now
		if assign.For <= 0 {
			return errEndHasPassed
		}
	}
	return e.assign(&assign)
}

// swapsStanding reports whether a Swap changes the assignment that does not end.
func swapsStanding(c *grammar.Change) bool {
	standingOf := func(all []grammar.Assigned) string {
		if len(all) == 0 || all[0].UntilMs != 0 {
			return ""
		}
		return all[0].Value
	}
	return standingOf(c.Seen) != standingOf(c.Wanted)
}
