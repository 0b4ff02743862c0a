package server

import (
	"slices"

	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/usertext"
)

// prepareCall is called before each call of a group. It sends those that belong to
// other nodes ahead, a batch to each, as far as the next call that may change the session.
func (c *conn) prepareCall(i int) {
	r := c.router
	if i >= r.planned {
		r.finish()
		r.planned = c.planCalls(i)
		for _, b := range r.batches[:r.inUse] {
			c.sendBatch(b, nil)
		}
	}
	r.isPlanned, r.current = i < r.planned, r.via[i]
}

func (c *conn) planCalls(from int) (end int) {
	r, node, calls := c.router, c.server.cluster, c.group.calls
	if c.user == nil || c.multi != nil || c.subscriber != nil || !c.server.store.HasLease(c.now) {
		return from
	}
	routes := node.Routes()
	for i := from; i < len(calls); i++ {
		next := &calls[i]
		if next.err != nil || !next.cmd.hasKeys() || next.cmd.is(flagUnqueued) {
			return i
		}
		s, err := slotOf(next, noSlot)
		if err != nil || s == noSlot {
			return i
		}
		route := &routes[s/cluster.SlotsPerPartition]
		switch {
		case route.IsLocal && route.Err == nil: // the store checks again, under the lock
			r.via[i] = nil
		case route.Err != nil || r.redirects || c.authorize(next.cmd, next.args) != nil:
			return i
		default:
			r.via[i] = c.batchFor(route.Owner)
			c.addCall(r.via[i], next)
		}
		if mayBlock(next) {
			return i + 1
		}
	}
	return len(calls)
}

// mayBlock reports whether the calls after this one may have to wait for it.
func mayBlock(next *call) bool {
	const fewestArguments = 6
	return len(next.args) >= fewestArguments && slices.ContainsFunc(next.args[3:], func(arg []byte) bool { return usertext.Is(arg, "BLOCK") })
}

func (c *conn) batchFor(owner string) *batch {
	r := c.router
	if i := slices.IndexFunc(r.batches[:r.inUse], func(b *batch) bool { return b.owner == owner }); i >= 0 {
		return r.batches[i]
	}
	if r.inUse == len(r.batches) {
		r.batches = append(r.batches, new(batch))
	}
	b := r.batches[r.inUse]
	r.inUse++
	c.beginBatch(b, owner, job{slot: noSlot}, false)
	return b
}

// finish ends a plan.
func (r *router) finish() {
	for _, b := range r.batches[:r.inUse] {
		b.release()
	}
	r.inUse, r.planned, r.isPlanned = 0, 0, false
}
