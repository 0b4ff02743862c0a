package command

import (
	"errors"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

// dispatch runs the framed call at an index and writes its reply. If that is an error, it
// returns it too. The exception is limiter.ErrBusy, after which nothing has happened.
func (s *Session) dispatch(i int) error {
	next := &s.calls[i]
	runsNow := next.err == nil && (s.multi == nil || next.cmd.is(flagUnqueued))
	if runsNow && !next.mayBeQuick() {
		if err := s.expectWait(); err != nil {
			return err
		}
	}
	if s.router != nil {
		s.router.prepare(i)
	}
	start, monitored, durable := s.out.Len(), len(s.monitored), len(s.durable.commits)
	s.caller.Tally.Commands++
	err := s.admitAndRun(next)
	if err != nil && s.caller.MustNotWait && errors.Is(err, resp.ErrClientMemory) {
		err = s.expectWait()
	}
	if runsNow && next.cmd.mayDecide && !errors.Is(err, limiter.ErrBusy) {
		s.unobserved++
	}
	if err == nil {
		return nil
	}
	s.out.Truncate(start)
	s.durable.truncate(min(durable, len(s.durable.commits)))
	if errors.Is(err, limiter.ErrBusy) {
		s.caller.Tally.Commands--
		s.monitored = s.monitored[:monitored]
	} else {
		s.writeError(err)
	}
	return err
}

// mayBeQuick is true for a light command too, until its keys turn out to be large.
func (c *call) mayBeQuick() bool {
	return c.cmd.is(flagQuick) || c.cmd.is(flagLight) && len(c.args) < shortRunWords
}

// expectWait comes before anything that may wait. It fails if the session must not.
func (s *Session) expectWait() error {
	s.mayHaveWaited = true
	if s.caller.MustNotWait {
		return limiter.ErrBusy
	}
	return nil
}

func (s *Session) admitAndRun(next *call) error {
	cmd, isClockFresh := next.cmd, s.isClockFresh()
	if next.err == nil {
		s.lastCommand, next.err = cmd, s.authorize(cmd, next.args)
	} else if unknown, ok := errors.AsType[unknownCommandError](next.err); ok && !unknown.isProbe && s.caller.User != nil && s.caller.User.May(0) {
		if err := s.expectWait(); err != nil { // for the log
			return err
		}
		s.service.noteMissing(unknown.name, "client")
	}
	switch {
	case s.multi != nil && (next.err != nil || !cmd.is(flagUnqueued)):
		return s.queue(next)
	case next.err != nil:
		return next.err
	case s.isOnlyListening() && !cmd.is(flagWhileSubscribed):
		return subscribedError(cmd)
	case s.needsTicket(next):
		defer s.counter.count(cmd)
		return s.block(next)
	}

	// A fast command is not worth two readings of the clock, which moves if it waits.
	isTimed := !cmd.is(flagFast) || s.service.slowlog.timesAll()
	if isTimed && !isClockFresh {
		s.caller.Now = max(s.caller.Now, s.service.Engine.Now())
	}
	began, start := s.caller.Now, s.out.Len()
	err := s.runAnywhere(next)
	if isTimed {
		s.caller.Now = s.service.Engine.Now()
	}
	if !errors.Is(err, limiter.ErrBusy) {
		s.noteIfSlow(next, began, s.caller.Now)
		s.counter.count(cmd)
		s.counter.micros += s.caller.Now - began
		if err != nil || start < s.out.Len() && s.out.Bytes()[start] == '-' {
			s.counter.countFailure(cmd)
		}
	}
	return err
}

// isClockFresh reports whether the last call was timed, and nothing has been waited for since.
func (s *Session) isClockFresh() bool {
	return s.caller.MustNotWait && s.lastCommand != nil && !s.lastCommand.is(flagFast)
}

// runAnywhere runs a call at the node that owns its keys.
func (s *Session) runAnywhere(next *call) error {
	if s.router != nil && next.cmd.hasKeys() && s.multi == nil { // in a MULTI, WATCH is an error
		return s.router.runCall(next)
	}
	return s.runLocally(next)
}

func (s *Session) runLocally(next *call) error {
	if next.cmd.is(flagView) {
		return s.transact([]call{*next}, false)
	}
	err := next.cmd.run(s, next.args)
	s.showMonitors(next, s.caller.Name)          // afterwards, as in Redis, so that EXEC follows its commands
	if err != nil || next.cmd.is(flagUnqueued) { // EXEC has looked before its commit
		return err
	}
	return s.out.Err()
}
