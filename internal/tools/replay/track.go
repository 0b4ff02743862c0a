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
	// displaced is what the subject's own rule had counted, while a call's plan counts in another way.
	displaced   cell
	isDisplaced bool
	trials      *trials // nil unless they are compared
}

// add takes the subject's own rule if the call's plan displaces that, and otherwise nil.
func (t *track) add(u *use, q charge, own *algorithms.Rule) error {
	if t.limit != nil && t.limit != u.limit {
		t.sweep(q.time) // what has expired under the old rule is gone
		if own != nil && !t.isDisplaced && t.demand.expires != 0 {
			t.displaced = t.demand.summary(t.limit.Rule.Algorithm, own)
		}
		if from := t.limit.Rule.Algorithm; from != u.limit.Rule.Algorithm && t.demand.expires != 0 {
			t.demand.convert(from, &u.limit.Rule)
		}
	}
	if own == nil && t.isDisplaced {
		t.demand.restore(&t.displaced, u.limit.Rule, q.time)
	}
	t.limit, t.isDisplaced = u.limit, own != nil
	u.demand = max(u.demand, t.demand.measure(u.limit.Rule, q))
	t.demand.expires = max(t.demand.expires, t.displaced.expires) // which shares its key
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
	if !yield(&t.demand) || !yield(&t.displaced) || t.trials == nil {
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
