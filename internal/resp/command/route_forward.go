package command

import (
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/cluster/forward"
)

// forwardJob runs one job at another node. A link that is given has watches to keep.
func (r *router) forwardJob(owner string, j *job, link *cluster.Link) error {
	var b forward.Batch
	defer b.Release()
	r.beginBatch(&b, owner, j.slot, forward.Header{IsExec: j.isExec, KeepsWatches: link != nil && r.watch.isSet(), Slot: j.slot})
	for i := range j.calls {
		r.addCall(&b, &j.calls[i])
	}
	var err error
	if link == nil {
		err = b.Send(r.Router, true)
	} else {
		err = b.SendOn(r.Router, link)
	}
	if err != nil {
		return err
	}
	return r.takeReply(&b)
}

func (r *router) beginBatch(b *forward.Batch, owner string, slot int, h forward.Header) {
	s := r.session
	h.IsRESP3, h.Client, h.User = s.isRESP3, s.caller.Name, s.caller.User
	b.Begin(owner, slot, &h)
}

func (r *router) addCall(b *forward.Batch, next *call) {
	if source := r.sourceOf(next); source != nil {
		name := "EVAL"
		if next.cmd.is(flagReadOnly) {
			name = "EVAL_RO"
		}
		b.Add([][]byte{[]byte(name), source}, next.args[1:], false)
	} else {
		b.Add(next.cmd.words, next.args, next.cmd.decider != nil && !r.mayBeDurable(next))
	}
}

func (r *router) mayBeDurable(next *call) bool {
	if next.cmd.subjectOf != nil {
		if p, err := r.session.service.Engine.Policies.Load().Find(next.args[1]); err == nil && p.HasDurable {
			return true
		}
	}
	return hasOption(next, "DURABLE")
}

// sourceOf returns a call's script, if it has one that this node knows. To send that
// along lets EVALSHA follow EVAL for any key, as it does on one server.
func (r *router) sourceOf(next *call) []byte {
	switch service := r.session.service; {
	case !next.cmd.is(flagScript) || service.NoScripts:
	case next.cmd.name == "eval":
		_, _ = service.Scripts.Compile(next.args[0]) // the owner reports any mistake
	case next.cmd.name == "evalsha" || next.cmd.name == "evalsha_ro":
		if known := service.Scripts.Find(next.args[0]); known != nil {
			return known.Source()
		}
	}
	return nil
}

// takeReply writes the reply to the batch's next call. It returns
// shards.ErrNotServed if that has certainly not run.
func (r *router) takeReply(b *forward.Batch) error {
	s, isAwaited := r.session, b.IsAwaited()
	reply, hold, err := b.Next()
	if isAwaited || hold > 0 {
		s.caller.Now = s.service.Engine.Now() // the lease may have ended meanwhile
	}
	if hold > 0 {
		s.held = heldReply{s.out.Len(), s.caller.Now + hold}
	}
	if len(reply) < flushSize || hold > 0 {
		s.out.Raw(reply)
	} else { // the batch pays for it, and a copy would have to as well
		s.sendLarge(reply)
		s.caller.Now = s.service.Engine.Now()
	}
	return err
}
