package forward

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/internal/base/codec"
)

// Most of what it costs to forward one call is the system calls of its round trip, at both
// ends. So while several clients wait for the same node, their next decisions go together.
// The owner declines any that would have to wait, which then goes on a link of its own.
const (
	// directBatches is how many may be out to a node on their own before others share.
	directBatches = 2
	// maxCarriers bounds the shared frames that are out to a node, and maxSharers their batches.
	maxCarriers, maxSharers = 4, 256
	// maxSharedSize leaves out a batch that is worth a round trip by itself.
	maxSharedSize = 1 << 10
	// maxOwnLinks bounds the links to a node that callers of other protocols take for what cannot share.
	maxOwnLinks = 64
)

// lane is the traffic to one node.
type lane struct {
	direct atomic.Int32
	// ownLinks has an element for each of those in use.
	ownLinks chan struct{}

	mu       sync.Mutex
	waiting  []*Batch
	carriers int
}

func (r *Router) laneTo(member string) *lane {
	known, ok := r.lanes.Load(member)
	if !ok {
		known, _ = r.lanes.LoadOrStore(member, &lane{ownLinks: make(chan struct{}, maxOwnLinks)})
	}
	l, _ := known.(*lane)
	return l
}

// share takes the batch, and signals it once it is no longer sharing.
func (l *lane) share(r *Router, b *Batch) {
	if b.carried == nil {
		b.carried = make(chan stage, 1)
	}
	b.stage, b.sharedOn = sharing, l
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, b)
	if l.carriers < maxCarriers && len(l.waiting) == 1 {
		l.carriers++
		go l.carry(r, b.Owner)
	}
}

// withdraw takes a batch out of the line, unless it has left already.
func (l *lane) withdraw(b *Batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.waiting, b); i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
}

func (l *lane) carry(r *Router, member string) {
	var batches []*Batch
	var frame []byte
	for batches = l.takeWaiting(batches); len(batches) > 0; batches = l.takeWaiting(batches[:0]) {
		frame = frame[:0]
		for _, b := range batches {
			frame = codec.AppendText(frame, b.request)
		}
		outcome := r.exchange(member, frame, batches)
		for _, b := range batches {
			b.carried <- outcome
		}
	}
}

// takeWaiting ends the carrier's turn if there are none.
func (l *lane) takeWaiting(batches []*Batch) []*Batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := min(len(l.waiting), maxSharers)
	if n == 0 {
		l.carriers--
	}
	batches = append(batches, l.waiting[:n]...)
	l.waiting = l.waiting[:copy(l.waiting, l.waiting[n:])]
	return batches
}

// exchange puts each batch's replies in the place of its request.
func (r *Router) exchange(member string, frame []byte, batches []*Batch) stage {
	link, err := r.Node.Borrow(member)
	if err != nil {
		return unsent
	}
	defer link.Release()
	if link.ForwardShared(frame, r.deadline()) != nil {
		return unsent
	}
	reply, err := link.Receive()
	replies := codec.NewReader(reply)
	for _, b := range batches {
		b.request = append(b.request[:0], replies.Text()...)
		b.replies = codec.NewReader(b.request)
	}
	if err != nil || replies.Err() != nil {
		return lost
	}
	return answered
}
