package command

import (
	"slices"

	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/cluster/forward"
	"github.com/rlserver/rlserver/shards"
)

// plan is where the next calls of a group run. Those that belong to other nodes are sent
// ahead, a batch to each.
type plan struct {
	// The calls before end are local, or are in a batch.
	end     int
	via     [groupSize]*forward.Batch // nil for local
	batches []*forward.Batch
	inUse   int
	// current is the index of the call that is running.
	current int
}

// localCalls returns how many calls in a row, from the one at an index, are planned to run here.
func (r *router) localCalls(first int) (n int) {
	r.prepare(first)
	for p := &r.session.plan; first+n < p.end && p.via[first+n] == nil; {
		n++
	}
	return n
}

// routeOf returns nil if a call has nowhere to go for now.
func (r *router) routeOf(next *call) *cluster.Route {
	s, err := r.slotOf(next, forward.NoSlot)
	if err != nil || s == forward.NoSlot || !r.session.service.Engine.Store.HasLease(r.session.caller.Now) {
		return nil
	}
	if route := r.Node.Routes().OfSlot(s); route.Err == nil {
		return route
	}
	return nil
}

// prepare is called before a call is dispatched. If that is past the plan, it makes the next.
func (r *router) prepare(i int) {
	p := &r.session.plan
	if i >= p.end {
		r.endPlan()
		p.end = r.planCalls(i)
		for _, b := range p.batches[:p.inUse] {
			_ = b.Send(r.Router, false) // its calls are then tried one by one, and report why not
		}
		if p.inUse > 0 {
			r.session.caller.Now = r.session.service.Engine.Now()
		}
	}
	p.current = i
}

// planCalls goes as far as the next call that may change the session.
func (r *router) planCalls(from int) (end int) {
	s := r.session
	if s.caller.User == nil || s.multi != nil || s.subscriber != nil {
		return from
	}
	for i := from; i < len(s.calls); i++ {
		next := &s.calls[i]
		if next.err != nil || !next.cmd.hasKeys() || next.cmd.is(flagUnqueued) {
			return i
		}
		switch route := r.routeOf(next); {
		case route == nil:
			return i
		case route.IsLocal: // the store checks again, under the lock
			r.session.plan.via[i] = nil
		case s.service.Redirects || s.authorize(next.cmd, next.args) != nil || s.expectWait() != nil:
			return i
		default:
			r.session.plan.via[i] = r.batchFor(route.Owner)
			r.addCall(r.session.plan.via[i], next)
		}
		if hasOption(next, "BLOCK") { // the calls after it may have to wait
			return i + 1
		}
	}
	return len(s.calls)
}

// hasOption is a quick guess, which is wrong only if a value spells the option.
func hasOption(next *call, name string) bool {
	const firstOption = 2
	return len(next.args) > firstOption && slices.ContainsFunc(next.args[firstOption:], func(arg []byte) bool { return usertext.Is(arg, name) })
}

func (r *router) batchFor(owner string) *forward.Batch {
	p := &r.session.plan
	if i := slices.IndexFunc(p.batches[:p.inUse], func(b *forward.Batch) bool { return b.Owner == owner }); i >= 0 {
		return p.batches[i]
	}
	if p.inUse == len(p.batches) {
		p.batches = append(p.batches, new(forward.Batch))
	}
	b := p.batches[p.inUse]
	p.inUse++
	r.beginBatch(b, owner, forward.Header{Slot: forward.NoSlot})
	return b
}

// runAsPlanned returns shards.ErrNotServed if the call is in no plan, or its node has declined it.
func (r *router) runAsPlanned(next *call) error {
	switch p := &r.session.plan; {
	case p.current >= p.end:
		return shards.ErrNotServed
	case p.via[p.current] == nil:
		return r.session.runLocally(next)
	default:
		return r.takeReply(p.via[p.current])
	}
}

func (r *router) endPlan() {
	p := &r.session.plan
	for _, b := range p.batches[:p.inUse] {
		b.Release()
	}
	p.inUse, p.end = 0, 0
}
