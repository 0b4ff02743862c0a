package engine

import (
	"bytes"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/line"
	"github.com/rlserver/rlserver/internal/core/policy"
)

// A call whose reply is held waits at the node that it came to, so that it needs no link to the owner meanwhile. It
// joins the line as any other does, with a ticket for a channel, and asks again when that is told of its turn.

// TurnPrefix begins the channels that whoever may check can have notified, and subscribe to.
const TurnPrefix = "rl:turn:"

var errStoppedWaiting = fault.New(fault.TryAgain, "the server is shutting down, so the call has left the line, and has not been charged")

// Blocked is a front end's side of a call that NeedsTicket.
type Blocked struct {
	// Ask makes the call, after SetTicket, and reports whether that was denied with a wait.
	Ask func(ticket []byte, left algorithms.Micros) (isWaiting bool, err error)
	// Watch comes before the first wait. It calls gone if the client leaves before stop is called.
	Watch func(gone func()) (stop func())
}

// Block returns once the last answer that Ask got is the one to give.
func (e *Engine) Block(c *Caller, req *Request, b Blocked) error {
	ticket, deadline, home := rand.Text(), e.Now()+req.Line.Queue, req.home()
	channel, woken := limiter.TicketPrefix+ticket, make(chan bool, 2)
	e.lines.blocked.Store(channel, woken)
	defer e.lines.blocked.Delete(channel)
	present, gone := context.WithCancel(context.Background())
	defer gone()

	for isFirst := true; ; isFirst = false {
		c.Now = e.Now()
		left := max(0, deadline-c.Now)
		if isWaiting, err := b.Ask([]byte(ticket), left); err != nil || !isWaiting || left == 0 {
			return err
		}
		slept := e.Now()
		if isFirst {
			defer b.Watch(gone)()
		}
		select {
		case hasLeft := <-woken:
			if hasLeft {
				deadline = 0
			}
		case <-present.Done():
		case <-e.lines.stopped:
		case <-time.After(time.Duration(min(left, recheck)) * time.Microsecond): // its owner may have failed
		}
		c.Arrived += e.Now() - slept
		if present.Err() != nil {
			e.leaveAt(home, channel)
			return ErrCancelled
		}
		if e.hasStopped() {
			e.leaveAt(home, channel)
			return errStoppedWaiting
		}
	}
}

// home returns a name in the slot of the request's line.
func (r *Request) home() []byte {
	if !r.IsCheck {
		return bytes.Clone(r.Layers[0].Key.Name)
	}
	subject := r.Subject
	subject.Identify()
	return policy.TagOf(subject.Name)
}

// leaveAt has no error to give. A call that stays in line does not collect its turn, which is then cancelled.
func (e *Engine) leaveAt(home []byte, channel string) {
	if e.Router == nil {
		e.leave(channel)
		return
	}
	c := NewCaller("line", access.Anyone)
	_, _ = e.askOwner(&c, home, false, PeerRequest{Leave: channel})
}

func (e *Engine) leave(channel string) {
	found, _ := e.lines.byTicket.Load(channel)
	w, _ := found.(*waiter)
	if w == nil || !w.queue.lock() {
		return
	}
	defer w.queue.unlock()
	switch {
	case w.channel != channel: // it has ended, or another connection has taken over its id
	case w.State == line.Waiting:
		w.leave(Left)
	default:
		w.queue.Cancel(&w.Call)
	}
	w.queue.run()
}

func isTicket(channel string) bool { return strings.HasPrefix(channel, limiter.TicketPrefix) }

func (e *Engine) notify(channel, name string) {
	if channel != "" && !e.WakeTicket([]byte(channel), []byte(name)) && e.Publish != nil {
		e.Publish([]byte(channel), []byte(name))
	}
}

// WakeTicket reports whether a message is for a call that is blocked at this node. An empty one says that it has been settled at 0.
func (e *Engine) WakeTicket(channel, message []byte) bool {
	if !isTicket(string(channel)) {
		return false
	}
	found, ok := e.lines.blocked.Load(string(channel))
	woken, _ := found.(chan bool)
	select {
	case woken <- len(message) == 0:
	default:
	}
	return ok
}

func authorizeChannel(user *access.User, channel []byte) error {
	switch {
	case channel == nil, isTicket(string(channel)), bytes.HasPrefix(channel, []byte(TurnPrefix)):
	case !user.May(access.Write) || !user.MayUse(channel):
		return Forbid(user, "NOTIFY that channel: use one that begins with "+TurnPrefix)
	}
	return nil
}
