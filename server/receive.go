package server

import (
	"time"

	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/resp"
)

// receive waits for more input, or for a message to pass on.
func (c *conn) receive() error {
	var since time.Time // when the wait began; left unread if no deadline needs it
	for {
		room, replaced := c.in.space()
		if replaced {
			c.forgetInput()
		}
		var deadline time.Time
		if drainEnd := c.server.drainEnd.Load(); drainEnd != nil || len(c.in.pending()) > 0 || c.hasGrown() {
			now := time.Now()
			if since.IsZero() {
				since = now
			}
			var overdue error
			if deadline, overdue = c.readDeadline(since, drainEnd); now.After(deadline) {
				if overdue != nil {
					return overdue
				}
				c.shrink()
				continue
			}
		}
		if c.subscriber != nil && c.subscriber.HasMessages() || c.monitor != nil && c.monitor.hasLines() {
			return nil
		}
		if n, err := c.socket.read(room, deadline); n > 0 {
			c.in.arrived(n)
			return nil
		} else if err != nil {
			return err
		}
	}
}

// readDeadline returns when a wait that began at since is overdue, and why the
// connection then closes. If it is only idle, there is no error: it shrinks.
func (c *conn) readDeadline(since time.Time, drainEnd *time.Time) (time.Time, error) {
	timeouts, pending := &c.server.timeouts, len(c.in.pending())
	switch {
	case drainEnd != nil && pending > 0:
		return *drainEnd, errShutdown
	case drainEnd != nil:
		// The quiet time counts from shutdown at the earliest, since a command
		// may have reached the socket just before it.
		quietEnd := later(since, drainEnd.Add(-timeouts.drain)).Add(timeouts.quiet)
		return earlier(quietEnd, *drainEnd), errShutdown
	case pending > 0:
		if c.headway.IsZero() || pending-c.headwaySize >= batchSize {
			c.headway, c.headwaySize = since, pending
		}
		return c.headway.Add(timeouts.stall), errStalled
	}
	return since.Add(timeouts.shrink), nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (c *conn) hasGrown() bool { return len(c.in.buf) > idleBufferSize || c.out.Cap() > idleBufferSize }

// shrink gives up the buffers of a connection with no input pending.
func (c *conn) shrink() {
	c.in, c.monitored = input{}, nil
	if c.router != nil {
		c.router.batches = nil
	}
	c.out = resp.Writer{RESP3: c.out.RESP3}
}

// forgetInput drops what would keep a replaced input buffer alive.
func (c *conn) forgetInput() {
	c.group = group{}
	c.request = limiter.Request{}
}
