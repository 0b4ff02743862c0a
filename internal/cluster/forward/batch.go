package forward

import (
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/shards"
)

// keptRequestSize is the most that a batch holds on to between uses.
const keptRequestSize = 64 << 10

// UncertainError says that a command may or may not have run.
type UncertainError struct {
	Owner string
	// wasDropped says that the owner's replies came, but there was no room for them.
	wasDropped bool
}

func (e UncertainError) Error() string {
	if e.wasDropped {
		return "dropped the replies of the node " + e.Owner + ", as unread ones fill --max-reply-memory: this command may or may not have run"
	}
	return "lost touch with the node " + e.Owner + " while it had this command, which may or may not have run"
}

// Kind is for package fault.
func (UncertainError) Kind() fault.Kind { return fault.Uncertain }

// Batch is calls on their way to one other node:
//
//	Begin; Add for each call; Send; Next for each call; Release
type Batch struct {
	Owner   string
	slot    int // of the first call
	request []byte
	link    *cluster.Link
	// needsLink says that some call may take longer than a decision.
	needsLink bool
	// lane, unless nil, counts the batch as direct. The link is then its own to release.
	lane *lane
	// queue is the one whose carrier will signal carried.
	queue   *queue
	carried chan stage
	stage   stage
	replies codec.Reader
	loan    budget.Loan // for the replies
}

type stage uint8

const (
	unsent stage = iota
	sent
	queued
	answered
	lost
	dropped
)

// Begin starts a batch for a member, whose first call is in a slot.
func (b *Batch) Begin(owner string, slot int, h *Header) {
	*b = Batch{Owner: owner, slot: slot, request: h.appendTo(b.request[:0]), carried: b.carried}
}

// Add appends a call: the words of its name, and its arguments.
func (b *Batch) Add(name, args [][]byte, isQuick bool) {
	b.request, b.needsLink = appendCall(b.request, name, args), b.needsLink || !isQuick
}

// Send begins the round trip, or queues for it. If it fails, no call has run. Unless isAlone, decisions
// may share a frame, and any that the owner then declines should be sent again alone.
func (b *Batch) Send(r *Router, isAlone bool) error {
	l := r.laneTo(b.Owner)
	q, most := &l.alone, int32(maxDirect)
	if !isAlone && !b.needsLink && len(b.request) <= maxSharedSize {
		q, most = &l.shared, fewDirect
	}
	b.loan.Pool = r.ClientMemory
	if l.direct.Add(1) > most {
		l.direct.Add(-1)
		q.add(r, b)
		return nil
	}
	b.lane = l
	link, err := r.Borrow(b.Owner)
	if err != nil {
		return err
	}
	return b.SendOn(r, link)
}

// SendOn uses a link that stays the caller's. If it fails, no call has run.
func (b *Batch) SendOn(r *Router, link *cluster.Link) error {
	b.link, b.loan.Pool = link, r.ClientMemory
	if err := link.Forward(b.request, r.deadline()); err != nil {
		return unreachable(b.Owner, err)
	}
	b.stage = sent
	return nil
}

// deadline is a last resort: an owner that fails is noticed sooner, by its lease.
func (r *Router) deadline() time.Time {
	return time.Now().Add(2*r.Node.Lease + 4*r.ScriptTimeLimit + engine.CommitTimeout)
}

// IsAwaited reports whether Next will wait for the owner.
func (b *Batch) IsAwaited() bool { return b.stage == sent || b.stage == queued }

// Next returns the reply to the next call, which lasts until Release, and how long to
// hold it. The error is shards.ErrNotServed if the call has certainly not run.
func (b *Batch) Next() (reply []byte, hold algorithms.Micros, err error) {
	b.awaitCarrier()
	if b.stage == sent {
		b.stage = b.receive(b.link)
	}
	switch {
	case b.stage == lost || b.stage == dropped:
		return nil, 0, UncertainError{Owner: b.Owner, wasDropped: b.stage == dropped}
	case b.stage == unsent || !b.replies.More():
		return nil, 0, shards.ErrNotServed
	}
	hold = algorithms.Micros(b.replies.Number())
	return b.replies.Text(), hold, nil
}

func (b *Batch) receive(link *cluster.Link) stage {
	replies, err := link.Receive()
	if err != nil {
		return lost
	}
	if !b.loan.Cover(len(replies)) {
		link.DropReply()
		return dropped
	}
	b.replies = codec.NewReader(replies)
	return answered
}

func (b *Batch) awaitCarrier() { b.awaitCarrierUnless(nil) }

// awaitCarrierUnless reports false if the caller gives up first. It must then leave the batch alone.
func (b *Batch) awaitCarrierUnless(cancelled <-chan struct{}) bool {
	if b.stage != queued {
		return true
	}
	select {
	case b.stage = <-b.carried:
		return true
	case <-cancelled:
		if !b.queue.withdraw(b) {
			go b.Release()
		}
		return false
	}
}

// Release ends the batch, which can then begin again.
func (b *Batch) Release() {
	b.awaitCarrier()
	switch {
	case b.link == nil:
	case b.lane == nil:
		b.link.DropReply()
	default:
		b.link.Release()
	}
	if b.lane != nil {
		b.lane.direct.Add(-1)
	}
	b.loan.Repay()
	if cap(b.request) > keptRequestSize {
		b.request = nil
	}
	*b = Batch{request: b.request, carried: b.carried}
}
