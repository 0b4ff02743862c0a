package command

import (
	"slices"

	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/cluster/forward"
	"github.com/rlserver/rlserver/shards"
)

// schedule is where the next calls of a group run. Those that belong to other nodes are sent
// ahead, a batch to each.
type schedule struct {
	// The calls before end are local, or are in a batch.
	end     int
	via     [groupSize]*forward.Batch // nil for local
	batches []*forward.Batch
	inUse   int
	// current is the index of the call that is running.
	current int
}

// localCalls returns how many calls in a row, from the one at an index, are scheduled to run here.
func (r *router) localCalls(first int) (n int) {
	r.prepare(first)
	for p := &r.session.schedule; first+n < p.end && p.via[first+n] == nil; {
		n++
	}
	return n
}

// routeOf returns nil if a call has nowhere to go for now.
func (r *router) routeOf(next *call) (_ *cluster.Route, slot int) {
	s, err := r.slotOf(next, forward.NoSlot)
	if err != nil || s == forward.NoSlot || !r.session.service.Engine.Store.HasLease(r.session.caller.Now) {
		return nil, s
	}
	if route := r.Node.Routes().OfSlot(s); route.Err == nil {
		return route, s
	}
	return nil, s
}

// prepare is called before a call is dispatched. If that is past the schedule, it makes the next.
func (r *router) prepare(i int) {
	p := &r.session.schedule
	if i >= p.end {
		r.endSchedule()
		p.end = r.scheduleCalls(i)
		for _, b := range p.batches[:p.inUse] {
			_ = b.Send(r.Router, false) // its calls are then tried one by one, and report why not
		}
		if p.inUse > 0 {
			r.session.caller.Now = r.session.service.Engine.Now()
		}
	}
	p.current = i
}

// scheduleCalls goes as far as the next call that may change the session.
func (r *router) scheduleCalls(from int) (end int) {
	s := r.session
	if s.caller.User == nil || s.multi != nil || s.subscriber != nil {
		return from
	}
	for i := from; i < len(s.calls); i++ {
		next := &s.calls[i]
		if next.err != nil || !next.cmd.hasKeys() || next.cmd.is(flagUnqueued) || s.needsTicket(next) {
			return i
		}
		switch route, slot := r.routeOf(next); {
		case route == nil:
			return i
		case route.IsLocal: // the store checks again, under the lock
			r.session.schedule.via[i] = nil
		case s.service.Redirects || s.authorize(next.cmd, next.args) != nil || s.expectWait() != nil:
			return i
		default:
			r.session.schedule.via[i] = r.batchFor(route.Owner, slot)
			r.addCall(r.session.schedule.via[i], next)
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

func (r *router) batchFor(owner string, slot int) *forward.Batch {
	p := &r.session.schedule
	if i := slices.IndexFunc(p.batches[:p.inUse], func(b *forward.Batch) bool { return b.Owner == owner }); i >= 0 {
		return p.batches[i]
	}
	if p.inUse == len(p.batches) {
		p.batches = append(p.batches, new(forward.Batch))
	}
	b := p.batches[p.inUse]
	p.inUse++
	r.beginBatch(b, owner, slot, forward.Header{Slot: forward.NoSlot})
	return b
}

// runAsScheduled returns shards.ErrNotServed if the call is in no schedule, or its node has declined it.
func (r *router) runAsScheduled(next *call) error {
	switch p := &r.session.schedule; {
	case p.current >= p.end:
		return shards.ErrNotServed
	case p.via[p.current] == nil:
		return r.session.runLocally(next)
	default:
		return r.takeReply(p.via[p.current])
	}
}

func (r *router) endSchedule() {
	p := &r.session.schedule
	for _, b := range p.batches[:p.inUse] {
		b.Release()
	}
	p.inUse, p.end = 0, 0
}
