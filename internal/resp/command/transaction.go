package command

import (
	"errors"
	"fmt"
	"time"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/cluster/forward"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/internal/redis/script"
)

// errUndeclared ends an attempt in which a script needs a key that it did not declare.
var errUndeclared = errors.New("a script reached past its declared keys")

// errOverdue ends an EXEC or a heavy command that has held its keys for too long.
var errOverdue = errors.New("the command or transaction ran for too long: split it up")

// transactionTime is how long an EXEC may hold its keys: a little longer than its scripts
// may run, so that the commands around them still do.
func (service *Service) transactionTime() time.Duration {
	return max(service.ScriptTimeLimit, time.Second) + 250*time.Millisecond
}

// checkProgress is polled by slow commands, and returns why they must stop, if they must.
func (s *Session) checkProgress() error {
	if !s.deadline.IsZero() && time.Until(s.deadline) < 0 {
		return errOverdue
	}
	return s.service.Interrupted()
}

// endsTransaction reports whether an error is no fault of the one command that met it.
func endsTransaction(err error) bool {
	return errors.Is(err, errUndeclared) || errors.Is(err, script.ErrNotShort) || errors.Is(err, limiter.ErrBusy) ||
		errors.Is(err, engine.ErrShutdown) || isOverload(err)
}

func isOverload(err error) bool {
	return errors.Is(err, errOverdue) || errors.Is(err, resp.ErrClientMemory)
}

func (s *Session) inTransaction() bool { return s.caller.View != nil }

// openView returns the workspace's view, set up for the session.
func (s *Session) openView() *txn.View {
	if s.view == nil {
		s.view = txn.NewView(s.service.Engine.Store, s.service.Engine.Now)
	}
	s.view.DB, s.view.User, s.view.MaySee = s.caller.DB, s.caller.User.Name, nil
	if user := s.caller.User; user.Prefixes != nil {
		s.view.MaySee = user.MayUse
	}
	return s.view
}

// A script or an EXEC is first tried as a short run, under its keys' locks and on an event loop, if it
// has no more words and bytes than these, and for as long as its calls could have read no more bytes.
const shortRunWords, shortRunBytes = 64, 1 << 20

func (s *Session) mayBeShort(calls []call, isExec bool) bool {
	words, size := 0, 0
	if isExec {
		words = s.watches.Len()
	}
	for i := range calls {
		if isExec && !calls[i].cmd.suitsShortRun() {
			return false
		}
		words += 1 + len(calls[i].args)
		for _, arg := range calls[i].args {
			size += len(arg)
		}
	}
	return words <= shortRunWords && size <= shortRunBytes
}

func (cmd *command) suitsShortRun() bool {
	return cmd.is(flagQuick|flagLight) && !cmd.is(flagNoScript|flagChecks)
}

// transact runs calls as one atomic step: a single command, or those of an EXEC.
//
// It holds only the keys that they name. If a script turns out to need another, all is
// undone and run again with every key held. Likewise if a short run turns out to be long.
func (s *Session) transact(calls []call, isExec bool) error {
	settings, before, start, monitored := s.settings, s.caller, s.out.Len(), len(s.monitored)
	durable := len(s.durable.commits)
	mayBeSlow := isExec || calls[0].cmd.is(flagScript)
	for s.isShortRun = mayBeSlow && s.mayBeShort(calls, isExec); ; s.isShortRun = false {
		if mayBeSlow && !s.isShortRun && s.expectWait() != nil {
			return limiter.ErrBusy
		}
		err := s.attempt(calls, isExec)
		if err == nil {
			s.durable.merge(durable, start, s.out.Len())
			s.isShortRun = false
			return nil
		}
		s.durable.truncate(durable)
		s.settings, s.out.RESP3, s.monitored = settings, settings.isRESP3, s.monitored[:monitored]
		s.caller.User, s.caller.DB, s.caller.Tally = before.User, before.DB, before.Tally
		s.out.Truncate(start)
		switch {
		case errors.Is(err, script.ErrNotShort):
		case !errors.Is(err, errUndeclared):
			s.isShortRun = false
			return err
		case !s.caller.MustNotWait:
			s.service.undeclared.Add(1)
			s.view.DeclareAll()
		}
	}
}

func (s *Session) attempt(calls []call, isExec bool) error {
	v := s.openView()
	if s.interrupted == nil {
		s.interrupted = s.checkProgress
	}
	v.Interrupted, s.scriptTime, s.shortRunWork = s.interrupted, 0, 0
	s.caller.Policies, s.transactionSlot = s.service.Engine.Policies.Load(), s.slotHint
	defer func() {
		s.caller.View, s.caller.Policies, s.deadline = nil, nil, time.Time{}
		s.variables.RollBack()
		v.Close()
	}()

	s.declareKeys(calls, isExec)
	s.caller.View = v
	hasDeadline := !s.isShortRun && (isExec || calls[0].cmd.is(flagHeavy))
	switch {
	case hasDeadline || !s.isShortRun && calls[0].cmd.is(flagScript):
		v.Claim()
	case !s.caller.MustNotWait:
		v.Lock()
	case !v.TryLock():
		return limiter.ErrBusy
	}
	if !isExec && !calls[0].cmd.is(flagQuick) && v.Bytes() > shortRunBytes && s.expectWait() != nil {
		return limiter.ErrBusy
	}
	s.caller.Now = v.Now()
	if isExec {
		if s.watches.Changed(v) {
			s.out.NullArray()
			return nil
		}
		s.out.Array(len(calls))
	}
	if hasDeadline {
		s.deadline = time.Now().Add(s.service.transactionTime())
	}
	switch err := s.runSteps(calls); {
	case err == nil:
		return s.commit()
	case !isExec || !isOverload(err):
		return err
	case s.isShortRun:
		return script.ErrNotShort
	default:
		return abortedError(err)
	}
}

func (s *Session) commit() error {
	err := s.view.Commit()
	if err == nil {
		s.variables.Commit()
	}
	return err
}

// runSteps returns an error if the transaction must be undone. Once something has been
// flushed it cannot be, and a call that meets an overload then only fails itself.
func (s *Session) runSteps(calls []call) error {
	canUndo := true
	for i := range calls {
		err, succeeded := s.checkProgress(), false
		if err == nil {
			s.showMonitors(&calls[i], s.caller.Name)
			succeeded, err = s.step(&calls[i])
		}
		switch {
		case err == nil:
			canUndo = canUndo && (!succeeded || !calls[i].cmd.is(flagClears))
		case canUndo || !isOverload(err):
			return err
		default:
			s.writeError(err)
		}
	}
	return nil
}

func abortedError(cause error) error {
	return resp.Error("EXECABORT Transaction discarded because of: " + cause.Error())
}

func (s *Session) declareKeys(calls []call, isExec bool) {
	db := s.caller.DB
	for i := range calls {
		cmd, args := calls[i].cmd, calls[i].args
		if cmd.is(flagClears) || cmd.is(flagWalks) && isExec {
			s.view.DeclareAll()
		} else if cmd.name == "select" {
			if selected, err := parseDatabase(args[0]); err == nil {
				db = selected
			}
		}
		in, keys := s.keysHeldBy(&calls[i], db)
		for _, key := range keys {
			s.view.Declare(in, key)
		}
	}
	if isExec {
		s.watches.Declare(s.view)
	}
}

// keysHeldBy returns the keys that a call works on, and their database. With bad
// arguments there are none, and the command fails before it uses any.
func (s *Session) keysHeldBy(next *call, selected int) (db int, keys [][]byte) {
	if next.cmd.subjectOf != nil {
		return engine.PolicyDB, s.service.Engine.KeysOf(&s.caller, next.cmd.subjectOf(next.args))
	}
	keys, _ = next.cmd.keysIn(next.args)
	return selected, keys
}

// step runs one call of a transaction. If the call fails, it is undone and its
// error is its reply. An error from step itself ends the transaction.
func (s *Session) step(next *call) (succeeded bool, err error) {
	v, cmd := s.openView(), next.cmd
	if s.isShortRun && !cmd.is(flagScript) {
		s.shortRunWork += v.Bytes()
		if s.shortRunWork > shortRunBytes {
			return false, script.ErrNotShort
		}
	}
	start, savepoint := s.out.Len(), v.Savepoint()
	err = s.authorize(cmd, next.args) // a script's calls have not been through dispatch
	var keys [][]byte
	v.DB, keys = s.keysHeldBy(next, s.caller.DB)
	for _, key := range keys {
		if err == nil && s.service.Node != nil {
			s.transactionSlot, err = joinSlot(s.transactionSlot, key)
		}
		switch {
		case err != nil:
		case !v.Holds(key):
			return false, errUndeclared
		case cmd.is(flagWrite) && cmd.subjectOf == nil && len(key) > limiter.MaxKeySize:
			err = fmt.Errorf("invalid key %s: %w", usertext.Quote(key), limiter.ErrKeySize)
		}
	}
	if err == nil && cmd.is(flagClears) && s.service.Node != nil && s.service.Node.Readiness() != nil {
		err = forward.DownError{Cause: s.service.Node.Readiness()}
	}
	if err == nil {
		err = cmd.run(s, next.args)
	}
	if err == nil && !cmd.is(flagClears) {
		err = s.out.Err()
	}
	if err == nil && cmd.is(flagWrite) && cmd.group != groupLimit && len(keys) > 0 {
		err = s.service.Engine.AuditKeys(v, &s.caller, savepoint, cmd.name)
	}
	if err == nil {
		s.noteRoom(cmd, keys)
		return true, nil
	}
	v.RollBack(savepoint)
	s.out.Truncate(start)
	if endsTransaction(err) {
		return false, err
	}
	s.writeError(err)
	return false, nil
}
