package replay

import "github.com/rlserver/rlserver/algorithms"

// maxLimitSize is the largest size that a limit can have.
const maxLimitSize = 1_000_000_000_000_000

// cell is the state of one algorithm for one subject, outside any policy.
type cell struct {
	state   algorithms.State
	expires algorithms.Micros
}

func (c *cell) spend(rule *algorithms.Rule, q *request) (d algorithms.Decision) {
	algorithms.Decide(&c.state, rule, &algorithms.Call{Now: q.time, Cost: q.cost}, &d)
	if d.Changed {
		c.expires = q.time + algorithms.Micros(d.ResetMs)*algorithms.Millisecond
	}
	return d
}

// sweep frees a log that has expired, and returns the bytes of one that has not.
func (c *cell) sweep(now algorithms.Micros) int64 {
	if c.state.Object == nil {
		return 0
	} else if now >= c.expires {
		*c = cell{}
		return 0
	}
	return int64(c.state.Object.Size())
}

// gauge measures the most of a limit that a subject has in use at once.
//
// It runs the limit's algorithm with the largest size. No algorithm's state depends on
// the size until it first denies, so the peak is also the smallest whole size that
// denies nothing.
type gauge struct {
	cell
	peak int64
}

func (g *gauge) add(rule algorithms.Rule, q *request) {
	rule.Limit = algorithms.Units(maxLimitSize)
	d := g.spend(&rule, q)
	g.peak = max(g.peak, maxLimitSize-d.Remaining)
	if d.Granted == 0 {
		g.peak = maxLimitSize
	}
}
