package server

import (
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/txn"
	"github.com/rlserver/rlserver/internal/usertext"
)

// errUndeclared ends an attempt in which a script needs a key that it did not declare.
var errUndeclared = errors.New("a script reached past its declared keys")

// openView returns the connection's view, which most never need.
func (c *conn) openView() *txn.View {
	if c.view == nil {
		c.view = txn.NewView(c.server.store, c.server.now)
		c.view.Interrupted = c.server.interrupted
	}
	if c.view.DB, c.view.MaySee = c.db, nil; c.user.Prefixes != nil {
		c.view.MaySee = c.user.MayUse
	}
	return c.view
}

// transact runs calls as one atomic step: a single command, or those of an EXEC.
//
// It holds only the keys that they name. If a script turns out to need another,
// all is undone and run again with every key held.
func (c *conn) transact(calls []call, isExec bool) error {
	session, isRESP3, start, tally, monitored := c.session, c.out.RESP3, c.out.Len(), c.tally, len(c.monitored)
	for {
		err := c.attempt(calls, isExec)
		if err != nil {
			c.session, c.out.RESP3, c.tally, c.monitored = session, isRESP3, tally, c.monitored[:monitored]
			c.out.Truncate(start)
		}
		if !errors.Is(err, errUndeclared) {
			return err
		}
		c.server.stats.undeclared.Add(1)
		c.view.DeclareAll()
	}
}

func (c *conn) attempt(calls []call, isExec bool) error {
	v := c.openView()
	c.inTransaction, c.pinnedPolicies, c.transactionSlot = true, c.server.policies.Load(), c.slotHint
	defer func() {
		c.inTransaction, c.pinnedPolicies = false, nil
		v.Close()
	}()

	c.declareKeys(calls, isExec)
	if isExec || calls[0].cmd.is(flagScript) {
		v.Claim()
	} else {
		v.Lock()
	}
	c.now = v.Now()
	if isExec {
		if c.watches.Changed(v) {
			c.out.NullArray()
			return nil
		}
		c.out.Array(len(calls))
	}
	for i := range calls {
		if err := c.server.interrupted(); err != nil {
			return err
		}
		c.showMonitors(&calls[i], false)
		if _, err := c.step(&calls[i]); err != nil {
			return err
		}
	}
	return v.Commit()
}

func (c *conn) declareKeys(calls []call, isExec bool) {
	db := c.db
	for i := range calls {
		cmd, args := calls[i].cmd, calls[i].args
		if cmd.is(flagClears) || cmd.is(flagWalks) && isExec {
			c.view.DeclareAll()
		} else if cmd.name == "select" {
			if selected, err := parseDatabase(args[0]); err == nil {
				db = selected
			}
		}
		in, keys := c.keysHeldBy(&calls[i], db)
		for _, key := range keys {
			c.view.Declare(in, key)
		}
	}
	if isExec {
		c.watches.Declare(c.view)
	}
}

// keysHeldBy returns the keys that a call works on, and their database. With bad
// arguments there are none, and the command fails before it uses any.
func (c *conn) keysHeldBy(next *call, selected int) (db int, keys [][]byte) {
	if next.cmd.stateKeys != nil {
		return policyDB, next.cmd.stateKeys(c, next.args)
	}
	keys, _ = next.cmd.keysIn(next.args)
	return selected, keys
}

// step runs one call of a transaction. If the call fails, it is undone and its
// error is its reply. An error from step itself ends the transaction.
func (c *conn) step(next *call) (succeeded bool, err error) {
	v, cmd := c.openView(), next.cmd
	start, savepoint := c.out.Len(), v.Savepoint()
	if !c.user.IsUnrestricted() { // a script's calls have not been through dispatch
		err = c.authorize(cmd, next.args)
	}
	var keys [][]byte
	v.DB, keys = c.keysHeldBy(next, c.db)
	for _, key := range keys {
		if err == nil && c.server.cluster != nil {
			c.transactionSlot, err = joinSlot(c.transactionSlot, key)
		}
		switch {
		case err != nil:
		case !v.Holds(key):
			return false, errUndeclared
		case cmd.is(flagWrite) && cmd.stateKeys == nil && len(key) > limiter.MaxKeySize:
			err = fmt.Errorf("invalid key %s: %w", usertext.Quote(key), limiter.ErrKeySize)
		}
	}
	if err == nil && cmd.is(flagClears) && c.server.cluster != nil && c.server.cluster.Readiness() != nil {
		err = clusterDown(c.server.cluster.Readiness())
	}
	if err == nil {
		err = cmd.run(c, next.args)
	}
	if err == nil && c.out.IsFull() && !cmd.is(flagClears) {
		err = resp.ErrReplySize
	}
	switch {
	case err == nil:
		return true, nil
	case errors.Is(err, errUndeclared), errors.Is(err, errShutdown):
		return false, err
	}
	v.RollBack(savepoint)
	c.out.Truncate(start)
	c.out.Error(errorReply(err))
	return false, nil
}
