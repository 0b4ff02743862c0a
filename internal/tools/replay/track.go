package replay

import (
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
)

// track follows what one subject, or one of its per values, asks of a limit. Like the
// server's key, it goes on when a change of plan brings another rule.
type track struct {
	// limit is the one that it last ran under.
	limit  *limit
	demand cell
	trials *trials // nil unless they are compared
}

func (t *track) add(u *use, q charge) error {
	if t.limit != nil && t.limit != u.limit {
		t.sweep(q.time) // what has expired under the old rule is gone
		if from := t.limit.Rule.Algorithm; from != u.limit.Rule.Algorithm && t.demand.expires != 0 {
			t.demand.convert(from, &u.limit.Rule)
		}
	}
	t.limit = u.limit
	u.demand = max(u.demand, t.demand.measure(u.limit.Rule, q))
	switch {
	case u.limit.comparison.candidates == nil:
		return nil
	case !q.amount.IsWhole():
		return fmt.Errorf("--compare needs whole costs, since windows take no others, but this is %s", q.amount)
	case t.trials == nil:
		t.trials = new(trials)
	}
	u.limit.comparison.run(t.trials, u, q)
	return nil
}

// cells yields all that it has.
func (t *track) cells(yield func(*cell) bool) {
	if !yield(&t.demand) || t.trials == nil {
		return
	}
	for i := range t.trials {
		if !yield(&t.trials[i].cell) || !yield(&t.trials[i].admitted) {
			return
		}
	}
}

// sweep empties the cells that have expired, and returns the bytes of the logs in the rest.
func (t *track) sweep(now algorithms.Micros) (bytes int64) {
	for c := range t.cells {
		bytes += c.sweep(now)
	}
	return bytes
}

func (t *track) isEmpty(now algorithms.Micros) bool {
	for c := range t.cells {
		if now < c.expires {
			return false
		}
	}
	return true
}
