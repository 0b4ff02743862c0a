package server

import (
	"context"
	"errors"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/resp"
)

// runBatch runs the whole commands in the input, and sends their replies.
func (c *conn) runBatch(ctx context.Context) {
	c.now = c.server.now()
	for more := true; more && c.closing == nil; {
		pending := len(c.in.pending())
		var err error
		more, err = c.frameGroup()
		if len(c.in.pending()) < pending {
			c.headway = time.Time{}
		}
		c.prefetchGroup()
		c.runGroup(ctx)
		if err != nil && c.closing == nil {
			if c.closing = err; !errors.Is(err, resp.ErrHTTP) {
				c.out.Error(err.Error())
			}
		}
	}
	if c.monitor != nil {
		c.flush()
		c.send(c.monitor.take())
	}
	if c.subscriber != nil && c.closing == nil {
		start := c.out.Len()
		if c.closing = c.subscriber.Deliver(&c.out); c.closing != nil {
			c.out.Truncate(start)
		}
	}
	c.flush()
}

func (c *conn) runGroup(ctx context.Context) {
	if c.router != nil {
		defer c.router.finish()
	}
	for i := 0; i < len(c.group.calls) && c.closing == nil; i++ {
		if c.router != nil {
			c.prepareCall(i)
		}
		replyStart := c.out.Len()
		_ = c.dispatch(&c.group.calls[i])
		switch {
		case c.holdUntil != 0:
			c.hold(ctx, replyStart)
		case c.server.aborted.Load():
			c.closing = errShutdown
		case c.out.Len() >= batchSize:
			c.flush()
			c.now = c.server.now()
		}
	}
}

func (c *conn) flush() {
	c.send(c.out.Bytes())
	c.out.Reset(4 * batchSize)
	c.scriptOut.Reset(idleBufferSize)
}

// report tells the rest of the server what the connection has done.
func (c *conn) report() {
	c.server.stats.report(c.id, &c.tally)
	c.feedMonitors()
}

func (c *conn) send(replies []byte) {
	c.report()
	c.updateCard()
	if len(replies) > 0 {
		if err := c.socket.write(replies); err != nil {
			c.closing = err
		}
	}
}

// hold sends the replies before replyStart, and the one there at holdUntil. A
// held reply says "allowed", so it is never sent early.
func (c *conn) hold(ctx context.Context, replyStart int) {
	c.server.stats.blocked.Add(1)
	if c.send(c.out.Bytes()[:replyStart]); c.closing == nil {
		c.closing = c.waitUntil(ctx, c.holdUntil)
	}
	c.server.stats.blocked.Add(-1)

	if c.closing == nil {
		c.send(c.out.Bytes()[replyStart:])
	}
	c.out.Reset(batchSize)
	if errors.Is(c.closing, errShutdown) {
		c.out.Error("ERR the server is shutting down before this call's turn: do not act on it")
	}
	c.holdUntil, c.now = 0, c.server.now()
	c.updateCard()
}

func (c *conn) waitUntil(ctx context.Context, t algorithms.Micros) error {
	waiting, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer c.socket.readAhead(0, hangUp)()
	switch {
	case c.server.clock.WaitUntil(waiting, int64(t)) == nil:
		return nil
	case ctx.Err() != nil:
		return errShutdown
	}
	return errGone
}
