package replay

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/account"
)

// maxLimitSize is the largest size that a limit can have.
const maxLimitSize = 1_000_000_000_000_000

// charge is what one request asks of one limit.
type charge struct {
	time   algorithms.Micros
	amount algorithms.Amount
}

// cell is the state of one algorithm for one subject, outside any policy.
type cell struct {
	state   algorithms.State
	expires algorithms.Micros
}

func (c *cell) spend(rule *algorithms.Rule, q charge) (d algorithms.Decision) {
	algorithms.Decide(&c.state, rule, &algorithms.Call{Now: q.time, Cost: q.amount}, &d)
	if d.Changed {
		c.expires = q.time + algorithms.Micros(d.ResetMs)*algorithms.Millisecond
	}
	return d
}

// measure adds a charge, and returns how much of a limit is then in use.
//
// It runs the limit's algorithm with the largest size. No algorithm's state depends on
// the size until it first denies, so the most that this returns is also the smallest whole
// size that denies nothing.
func (c *cell) measure(rule algorithms.Rule, q charge) int64 {
	rule.Limit = algorithms.Units(maxLimitSize)
	if d := c.spend(&rule, q); d.Granted > 0 {
		return maxLimitSize - d.Remaining
	}
	return maxLimitSize
}

// convert keeps what was spent when a plan brings another algorithm, as the server does.
func (c *cell) convert(from algorithms.Algorithm, to *algorithms.Rule) {
	*c = cell{state: c.state.Convert(from, to)}
	c.expires = c.state.Time + algorithms.Micros(account.UseOf(&c.state, *to, algorithms.Call{Now: c.state.Time}).ResetMs)*algorithms.Millisecond
}

// summary returns what a rule would have counted, in as little as the server keeps of a displaced count.
func (c *cell) summary(from algorithms.Algorithm, rule *algorithms.Rule) cell {
	counted := *c
	if from != rule.Algorithm {
		counted.convert(from, rule)
	}
	return cell{state: algorithms.StateAfter(rule, counted.state.Summarize(rule)...), expires: counted.expires}
}

// restore takes a displaced count if that is the greater, and empties it.
func (c *cell) restore(displaced *cell, rule algorithms.Rule, now algorithms.Micros) {
	rule.Limit = algorithms.Units(maxLimitSize)
	own, other := c.spend(&rule, charge{time: now}), displaced.spend(&rule, charge{time: now})
	if other.Remaining < own.Remaining || other.Remaining == own.Remaining && other.ResetMs > own.ResetMs {
		*c = *displaced
	}
	*displaced = cell{}
}

// sweep empties a cell that has expired, and returns the bytes of any log in one that has not.
func (c *cell) sweep(now algorithms.Micros) int64 {
	if now >= c.expires {
		*c = cell{}
	}
	if c.state.Object == nil {
		return 0
	}
	return int64(c.state.Object.Size())
}
