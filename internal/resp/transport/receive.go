package transport

import (
	"errors"
	"time"

	"github.com/rlserver/rlserver/internal/base/resp"
)

// receive waits for more input, or for the handler to have output.
func (c *Conn) receive() error {
	since, isIdle := time.Time{}, false // since is when the wait began, if a deadline needs it
	for {
		c.noteAwake()
		if c.handler.HasOutput() {
			return nil
		}
		drainEnd := c.server.drainEnd.Load()
		if drainEnd == nil && (isIdle || c.quickBatches >= c.server.QuickBatches) && c.join() {
			return errJoined
		}
		size := c.in.nextSize(c.server.MaxInput)
		if !c.inLoan.Resize(size) {
			return errors.Join(resp.ErrClientMemory, c.socket.write([]byte("-"+resp.ErrClientMemory+"\r\n")))
		}
		room := c.in.space(size)
		var deadline time.Time
		if !isIdle || drainEnd != nil {
			now := time.Now()
			if since.IsZero() {
				since = now
			}
			var overdue error
			deadline, overdue = c.readDeadline(since, drainEnd)
			if now.After(deadline) && overdue != nil {
				return overdue
			}
			if now.After(deadline) {
				c.dropInput()
				isIdle = true
				continue
			}
		}
		n, err := c.socket.read(room, deadline)
		if n > 0 {
			c.in.arrived(n)
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// noteAwake comes before a look at what Wake may have been called for.
func (c *Conn) noteAwake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wasWoken = false
}

// readDeadline returns when a wait that began at since is overdue, and why the
// connection then closes. If it is only idle, there is no error.
func (c *Conn) readDeadline(since time.Time, drainEnd *time.Time) (time.Time, error) {
	tuning, pending := &c.server.Tuning, len(c.in.pending())
	switch {
	case drainEnd != nil && pending > 0:
		return *drainEnd, errDraining
	case drainEnd != nil:
		// The quiet time counts from shutdown at the earliest, since a command
		// may have reached the socket just before it.
		quietEnd := later(since, drainEnd.Add(-tuning.Drain)).Add(tuning.Quiet)
		return earlier(quietEnd, *drainEnd), errDraining
	case pending > 0:
		if c.headway.IsZero() || pending-c.headwaySize >= BatchSize {
			c.headway, c.headwaySize = since, pending
		}
		return c.headway.Add(tuning.Stall), errStalled
	}
	return since.Add(tuning.Idle), nil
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
