package command

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/txn"
)

const (
	errNestedMulti  resp.Error = "ERR MULTI calls can not be nested"
	errExecAlone    resp.Error = "ERR EXEC without MULTI"
	errDiscardAlone resp.Error = "ERR DISCARD without MULTI"
	errWatchInMulti resp.Error = "ERR WATCH inside MULTI is not allowed"
	errNotInMulti   resp.Error = "ERR Command not allowed inside a transaction"
	errExecAbort    resp.Error = "EXECABORT Transaction discarded because of previous errors."
	errExecArity    resp.Error = "EXECABORT Transaction discarded because of: wrong number of arguments for 'exec' command"
	errMultiSize    resp.Error = "ERR a transaction may queue at most 64 MiB of commands"
)

// multi is the commands queued since MULTI.
type multi struct {
	calls []call
	// words has the calls' arguments, and text the bytes of those that are short.
	words    [][]byte
	text     []byte
	size     int
	isFailed bool
	// isPooled is false for another node's, whose calls are not its own.
	isPooled bool
}

// keptMultiSize is the most that a queue may have held, for its memory to be used again.
const keptMultiSize = 4 << 10

var multiPool = sync.Pool{New: func() any { return &multi{text: make([]byte, 0, keptMultiSize), isPooled: true} }}

func (m *multi) add(next *call) {
	first := len(m.words)
	for _, arg := range next.args {
		if start := len(m.text); len(arg) <= cap(m.text)-start {
			m.text = append(m.text, arg...)
			m.words = append(m.words, slices.Clip(m.text[start:]))
		} else {
			m.words = append(m.words, bytes.Clone(arg))
		}
	}
	m.calls = append(m.calls, call{cmd: next.cmd, args: slices.Clip(m.words[first:])})
}

func multiCommands() []*command {
	const control = flagUnqueued | flagNoScript
	return inGroup("transactions", []*command{
		{name: "multi", arity: 1, flags: control | flagFast | flagQuick, run: beginMulti, summary: "Begins a transaction."},
		{name: "exec", arity: 1, flags: control | flagQuick, run: exec, summary: "Runs the queued commands as one step."},
		{name: "discard", arity: 1, flags: control | flagFast, run: discard, summary: "Drops the queued commands."},
		{name: "watch", arity: -2, flags: control | flagReveals, keys: everyArgument, run: watch, usage: "key ...", summary: "Makes the next EXEC fail if a key changes."},
		{name: "unwatch", arity: 1, flags: flagNoScript | flagFast, run: unwatch, summary: "Forgets the watched keys."},
	})
}

func beginMulti(s *Session, _ [][]byte) error {
	if s.multi != nil {
		return errNestedMulti
	}
	s.multi, _ = multiPool.Get().(*multi)
	s.out.OK()
	return nil
}

// queue keeps a call for EXEC. One that cannot be run fails the whole transaction.
func (s *Session) queue(next *call) error {
	const callOverhead, argumentOverhead = 48, 32
	m, err := s.multi, next.err
	if arity, ok := errors.AsType[arityError](err); ok && arity.cmd.name == "exec" {
		if err := s.expectWait(); err != nil { // to end any watches
			return err
		}
		s.endMulti()
		return errExecArity
	}
	m.size += callOverhead
	for _, arg := range next.args {
		m.size += argumentOverhead + len(arg)
	}
	switch {
	case err != nil:
	case next.cmd.is(flagNoMulti), s.service.Node != nil && next.cmd.is(flagClears|flagKeepsScript): // which a move could not undo
		err = errNotInMulti
	case m.size > maxMultiSize:
		err = errMultiSize
	default:
		err = s.keep(0)
	}
	if err != nil {
		m.calls, m.words, m.isFailed = nil, nil, true
		s.letGo()
		return err
	}
	if !m.isFailed {
		m.add(next)
	}
	s.out.Raw([]byte("+QUEUED\r\n"))
	return nil
}

func (s *Session) endMulti() {
	if m := s.multi; m != nil && m.isPooled && m.size <= keptMultiSize {
		*m = multi{calls: m.calls[:0], words: m.words[:0], text: m.text[:0], isPooled: true}
		multiPool.Put(m)
	}
	s.multi = nil
	s.clearWatches()
}

func (s *Session) clearWatches() {
	s.watches.Clear(s.service.Engine.Store)
	s.letGo()
	if s.router != nil {
		s.router.watch.clear()
	}
}

func exec(s *Session, _ [][]byte) (err error) {
	switch {
	case s.multi == nil:
		return errExecAlone
	case (s.watches.Len() > 0 || s.router != nil) && s.expectWait() != nil: // even to end a watch takes a lock
		return limiter.ErrBusy
	case s.multi.isFailed:
		err = errExecAbort
	case s.router != nil:
		err = s.router.runTransaction(s.multi.calls)
	default:
		err = s.transact(s.multi.calls, true)
	}
	if !errors.Is(err, limiter.ErrBusy) {
		s.endMulti()
	}
	return err
}

func discard(s *Session, _ [][]byte) error {
	if s.multi == nil {
		return errDiscardAlone
	}
	s.endMulti()
	s.out.OK()
	return nil
}

func watch(s *Session, names [][]byte) error {
	if s.multi != nil {
		return errWatchInMulti
	}
	if err := s.keep(txn.WatchBytes(names...)); err != nil {
		return err
	}
	defer s.letGo()
	v := s.openView()
	defer v.Close()
	for _, name := range names {
		v.Declare(s.caller.DB, name)
	}
	v.Claim()
	if err := v.Commit(); err != nil { // for its check that the keys are this node's
		return err
	}
	v.Unlock()
	return s.okUnless(s.watches.Add(v, names))
}

func unwatch(s *Session, _ [][]byte) error {
	if !s.inTransaction() { // EXEC does it at the end
		s.clearWatches()
	}
	s.out.OK()
	return nil
}
