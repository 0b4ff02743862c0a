package command

import (
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/slot"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/cluster/forward"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// router runs a session's commands at their keys' owners, in order.
type router struct {
	*forward.Router
	session  *Session
	watch    watchSite
	patience forward.RetryBudget
}

// job is what runs at one node: a call, or the calls of an EXEC.
type job struct {
	calls  []call
	isExec bool
	slot   int
	// mayRunTwice says that it has a lasting id. failure is how an earlier try ended, if any has.
	mayRunTwice bool
	failure     error
}

// joinSlot adds a key to what is known of a command's slot.
func joinSlot(known int, key []byte) (int, error) { return joinSlots(known, slot.Of(key)) }

func joinSlots(known, s int) (int, error) {
	if known == forward.NoSlot || s == known {
		return s, nil
	}
	return known, engine.ErrCrossSlot
}

func (r *router) slotOf(next *call, known int) (_ int, err error) {
	add := func(key []byte) {
		if err == nil {
			known, err = joinSlot(known, key)
		}
	}
	switch {
	case next.cmd.decider != nil && next.cmd.keys.find != nil:
		grammar.GuessKeys(next.args, add)
	case next.cmd.subjectOf != nil && hasOption(next, "ANONYMOUS"):
		subject := next.cmd.subjectOf(next.args).Subject
		subject.Identify()
		add(policy.TagOf(subject.Name))
	case next.cmd.subjectOf != nil:
		return joinSlots(known, fingerprint.SlotOf(next.args[0]))
	default:
		keys, _ := next.cmd.keysIn(next.args)
		for _, key := range keys {
			add(key)
		}
	}
	return known, err
}

// runCall runs a call that has keys: as scheduled if it can, and otherwise on its own.
func (r *router) runCall(next *call) error {
	failure := r.runAsScheduled(next)
	if errors.Is(failure, shards.ErrNotServed) {
		failure = nil
	} else if !forward.IsOwnerLost(failure) || !r.session.mayRunTwice(next) {
		return failure
	}
	s, err := r.slotOf(next, forward.NoSlot)
	if err != nil {
		return err
	}
	return r.runJob(job{calls: []call{*next}, slot: s, mayRunTwice: r.session.mayRunTwice(next), failure: failure})
}

func (s *Session) mayRunTwice(next *call) bool {
	return next.cmd.decider != nil && next.cmd.decider.read(&s.requestsFor(1)[0], next.args) == nil && s.requests[0].MayRunTwice()
}

// runTransaction runs the calls of an EXEC.
func (r *router) runTransaction(calls []call) (err error) {
	j := job{calls: calls, isExec: true, slot: forward.NoSlot}
	if r.watch.isSet() {
		j.slot = r.watch.slot
	}
	for i := range calls {
		j.slot, err = r.slotOf(&calls[i], j.slot)
		if err != nil {
			return err
		}
	}
	return r.runJob(j)
}

// runJob offers a job to whichever node owns its slot, until one takes it.
func (r *router) runJob(j job) error {
	s := r.session
	if err := s.expectWait(); err != nil {
		return err
	}
	start := s.out.Len()
	attempt := func() error {
		s.out.Truncate(start)
		s.caller.Now = s.service.Engine.Now()
		route, err := r.Locate(j.slot)
		if err != nil {
			return err
		}
		return r.offerJob(route, &j)
	}
	if j.mayRunTwice {
		return r.Resend(&r.patience, j.failure, attempt)
	}
	return r.Retry(&r.patience, attempt)
}

func (r *router) offerJob(route *cluster.Route, j *job) error {
	isWatch := !j.isExec && j.calls[0].cmd.is(flagUnqueued)
	switch {
	case !route.IsLocal && r.session.service.Redirects:
		host, port := r.session.addrOf(r.Node.State().Members[route.Owner])
		return resp.Error(fmt.Sprintf("MOVED %d %s:%d", j.slot, host, port)) // as from Redis, IPv6 has no brackets
	case isWatch:
		return r.watchAt(route, j)
	case j.isExec && r.watch.isLostFor(route.Owner):
		r.session.out.NullArray()
		return nil
	case route.IsLocal:
		return r.runJobLocally(j)
	case j.isExec:
		return r.forwardJob(route.Owner, j, r.watch.link)
	}
	return r.forwardJob(route.Owner, j, nil)
}

// runJobLocally learns the slot of a script that declared no keys, from the first that it used.
func (r *router) runJobLocally(j *job) (err error) {
	s := r.session
	s.slotHint = j.slot
	defer func() { s.slotHint = forward.NoSlot }()
	if j.isExec {
		err = s.transact(j.calls, true)
	} else {
		err = s.runLocally(&j.calls[0])
	}
	if j.slot == forward.NoSlot {
		j.slot = s.transactionSlot
	}
	return err
}
