package replay

import (
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/policy"
)

// usualLengths stand in for calendar windows in the algorithms that have none.
var usualLengths = [...]algorithms.Micros{
	algorithms.Daily: algorithms.Day, algorithms.Weekly: 7 * algorithms.Day,
	algorithms.Monthly: 30 * algorithms.Day, algorithms.Yearly: 365 * algorithms.Day,
}

// windowOf returns the time in which a rule gives its whole size. For a bucket, that is
// how long it takes to refill.
func windowOf(rule *algorithms.Rule) algorithms.Micros {
	switch {
	case rule.Algorithm.IsBucket():
		emptied := new(cell).spend(rule, charge{amount: rule.Limit})
		return algorithms.Micros(emptied.ResetMs) * algorithms.Millisecond
	case rule.Calendar.Period != 0:
		return usualLengths[rule.Calendar.Period]
	}
	return rule.Window
}

// compared has the exact log first, since the others are held against it.
var compared = [...]algorithms.Algorithm{algorithms.Log, algorithms.SWC, algorithms.Fixed, algorithms.Token, algorithms.Leaky}

// comparison runs one limit's numbers through every algorithm, each on its own.
type comparison struct {
	candidates []candidate
}

// candidate is one algorithm with a limit's numbers.
type candidate struct {
	rule algorithms.Rule
	Outcome
}

// trials are what each candidate has done on one track.
type trials [len(compared)]struct {
	cell
	admitted cell
}

// newComparison has no candidates for a size below 1, which no window can have a rate for.
func newComparison(l policy.Limit) (c comparison, err error) {
	size, window, rate := l.Rule.Limit.Floor(), windowOf(&l.Rule), l.Rule.Rate
	if size == 0 {
		return c, nil
	}
	if !l.Rule.Algorithm.IsBucket() {
		rate, err = algorithms.NewRate(uint64(size), window)
		if err != nil {
			return c, fmt.Errorf("no bucket compares with the limit %q: %w", l.Name, err)
		}
	}
	for _, a := range compared {
		rule := algorithms.Rule{Algorithm: a, Limit: algorithms.Units(size), Window: window, Rate: rate}
		if a == l.Rule.Algorithm || a.IsBucket() && l.Rule.Algorithm.IsBucket() {
			rule = l.Rule
			rule.Algorithm = a
		}
		c.candidates = append(c.candidates, candidate{rule, Outcome{Algorithm: a.String(), IsInPolicy: a == l.Rule.Algorithm}})
	}
	return c, nil
}

func (c comparison) exact() *algorithms.Rule { return &c.candidates[0].rule }

// run puts a charge to every candidate.
func (c comparison) run(trials *trials, u *use, q charge) {
	logAllows := false
	for i := range c.candidates {
		r, t := &c.candidates[i], &trials[i]
		d := t.spend(&r.rule, q)
		allows := d.Granted > 0
		if i == 0 {
			logAllows = allows
		}
		if allows {
			r.MostInWindow, r.LongestHoldMs = max(r.MostInWindow, t.admitted.measure(*c.exact(), q)), max(r.LongestHoldMs, d.WaitMs)
		} else {
			r.Denied++
			if !u.deniedBy[i] {
				u.deniedBy[i] = true
				r.SubjectsAffected++
			}
		}
		if allows && !logAllows {
			r.Looser++
		} else if !allows && logAllows {
			r.Stricter++
		}
	}
}

// report returns nil if nothing was compared.
func (c comparison) report() *Comparison {
	if c.candidates == nil {
		return nil
	}
	report := &Comparison{Size: c.exact().Limit.Floor(), WindowMs: int64(c.exact().Window / algorithms.Millisecond)}
	for _, r := range c.candidates {
		report.Algorithms = append(report.Algorithms, r.Outcome)
	}
	return report
}
