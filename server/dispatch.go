package server

import (
	"bytes"
	"time"
)

func (c *conn) resolve(line [][]byte) (*command, [][]byte, error) {
	if cmd := c.likelyCommand; cmd != nil && cmd.subcommands == nil && bytes.Equal(line[0], c.likelySpelling) && cmd.takes(len(line)) {
		return cmd, line[1:], nil
	}
	cmd, args, err := c.server.commands.resolve(line)
	if err == nil && len(args) == len(line)-1 {
		c.likelyCommand, c.likelySpelling = cmd, append(c.likelySpelling[:0], line[0]...)
	}
	return cmd, args, err
}

// dispatch runs a call from the client and writes its reply. If that is an error,
// it returns it too.
func (c *conn) dispatch(next *call) error {
	c.tally.commands++
	start, cmd := c.out.Len(), next.cmd
	if next.err == nil {
		c.lastCommand = cmd
		if c.user == nil || !c.user.IsUnrestricted() {
			next.err = c.authorize(cmd, next.args)
		}
	}
	err := next.err
	switch {
	case c.multi != nil && (err != nil || !cmd.is(flagUnqueued)):
		err = c.queue(next)
	case err != nil:
	case c.subscriber != nil && c.isOnlyListening() && !cmd.is(flagWhileSubscribed):
		err = subscribedError(cmd)
	case cmd.is(flagFast) && c.untimed > 0:
		c.untimed--
		began := c.now
		if err = c.execute(next); c.now != began { // it may have waited for a script
			c.noteIfSlow(next, began)
		}
	default:
		err = c.executeTimed(next)
	}
	if err != nil {
		c.out.Truncate(start)
		c.out.Error(errorReply(err))
	}
	return err
}

func (c *conn) execute(next *call) error {
	if c.router != nil && next.cmd.hasKeys() && c.multi == nil { // in a MULTI, WATCH is an error
		return c.route(next)
	}
	return c.executeHere(next)
}

func (c *conn) executeHere(next *call) error {
	if next.cmd.is(flagView) {
		return c.transact([]call{*next}, false)
	}
	c.showMonitors(next, false)
	c.request.Hashed = c.group.keys[next.firstKey:next.endKey]
	return next.cmd.run(c, next.args)
}

// executeTimed is for every slow command, and a sample of the quick ones: to read
// the clock twice would add a tenth to those.
func (c *conn) executeTimed(next *call) error {
	began, precisely := c.server.now(), time.Now()
	c.now = max(c.now, began)
	err := c.execute(next)
	if next.cmd.is(flagFast) {
		c.untimed = c.server.slowlog.sampleGap()
	}
	if next.cmd.is(flagDecides) {
		c.server.stats.latency.Observe(time.Since(precisely).Seconds())
	}
	c.now = c.server.now()
	c.noteIfSlow(next, began)
	return err
}
