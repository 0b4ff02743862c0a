package server

import (
	"bytes"
	"errors"

	"github.com/rlserver/rlserver/internal/resp"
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
	calls    []call
	size     int
	isFailed bool
}

func multiCommands() []*command {
	const control = flagUnqueued | flagNoScript
	return inGroup("transactions", []*command{
		{name: "multi", arity: 1, flags: control | flagFast, run: (*conn).beginMulti, summary: "Begins a transaction."},
		{name: "exec", arity: 1, flags: control, run: (*conn).exec, summary: "Runs the queued commands as one step."},
		{name: "discard", arity: 1, flags: control | flagFast, run: (*conn).discard, summary: "Drops the queued commands."},
		{name: "watch", arity: -2, flags: control | flagReveals, keys: everyArgument, run: (*conn).watch, usage: "key ...", summary: "Makes the next EXEC fail if a key changes."},
		{name: "unwatch", arity: 1, flags: flagNoScript | flagFast, run: (*conn).unwatch, summary: "Forgets the watched keys."},
	})
}

func (c *conn) beginMulti([][]byte) error {
	if c.multi != nil {
		return errNestedMulti
	}
	c.multi = new(multi)
	c.out.OK()
	return nil
}

// queue keeps a call for EXEC. One that cannot be run fails the whole transaction.
func (c *conn) queue(next *call) error {
	const callOverhead, argumentOverhead = 48, 32
	m, err := c.multi, next.err
	if arity, ok := errors.AsType[arityError](err); ok && arity.cmd.name == "exec" {
		c.endMulti()
		return errExecArity
	}
	m.size += callOverhead
	for _, arg := range next.args {
		m.size += argumentOverhead + len(arg)
	}
	switch {
	case err != nil:
	case next.cmd.is(flagNoMulti), c.server.cluster != nil && next.cmd.is(flagClears|flagKeepsScript): // which a move could not undo
		err = errNotInMulti
	case m.size > maxMultiSize:
		err = errMultiSize
	}
	if err != nil {
		m.calls, m.isFailed = nil, true
		return err
	}
	if !m.isFailed {
		args := make([][]byte, len(next.args))
		for i, arg := range next.args {
			args[i] = bytes.Clone(arg)
		}
		m.calls = append(m.calls, call{cmd: next.cmd, args: args})
	}
	c.out.Status("QUEUED")
	return nil
}

func (c *conn) endMulti() {
	c.multi = nil
	c.clearWatches()
}

func (c *conn) clearWatches() {
	if c.watches.Clear(c.server.store); c.router != nil {
		c.router.watch.clear()
	}
}

func (c *conn) exec([][]byte) error {
	if c.multi == nil {
		return errExecAlone
	}
	defer c.endMulti()
	if c.multi.isFailed {
		return errExecAbort
	} else if c.router != nil {
		return c.routeTransaction(c.multi.calls)
	}
	return c.transact(c.multi.calls, true)
}

func (c *conn) discard([][]byte) error {
	if c.multi == nil {
		return errDiscardAlone
	}
	c.endMulti()
	c.out.OK()
	return nil
}

func (c *conn) watch(names [][]byte) error {
	if c.multi != nil {
		return errWatchInMulti
	}
	v := c.openView()
	defer v.Close()
	for _, name := range names {
		v.Declare(c.db, name)
	}
	v.Claim()
	if err := v.Commit(); err != nil { // for its check that the keys are this node's
		return err
	}
	v.Unlock()
	return c.okUnless(c.watches.Add(v, names))
}

func (c *conn) unwatch([][]byte) error {
	if !c.inTransaction { // EXEC does it at the end
		c.clearWatches()
	}
	c.out.OK()
	return nil
}
