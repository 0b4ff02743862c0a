package forward

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/internal/base/codec"
)

// A node has a bounded number of links to each other, however many callers it has. A few batches take
// one directly. The rest wait for a carrier, which holds a link only for its own round trip.
//
// Most of what it costs to forward one call is the system calls of that, at both ends. So decisions
// that wait go together, in one frame. The owner declines any that would have to wait, which then goes alone.
const (
	// Decisions go directly while fewer than fewDirect batches do, and anything else up to maxDirect.
	fewDirect, maxDirect = 2, 32
	// maxSharedFrames may be out to a node, each with up to maxSharers batches.
	maxSharedFrames, maxSharers = 4, 256
	// maxSharedSize leaves out a batch that is worth a round trip by itself.
	maxSharedSize = 1 << 10
	// maxAlone is how many of those may be out with carriers.
	maxAlone = 160
)

// lane is the traffic to one node.
type lane struct {
	direct        atomic.Int32
	shared, alone queue
}

// queue is batches that wait for a carrier.
type queue struct {
	maxCarriers, perFrame int

	mu       sync.Mutex
	waiting  []*Batch
	carriers int
}

func (r *Router) laneTo(member string) *lane {
	known, ok := r.lanes.Load(member)
	if !ok {
		known, _ = r.lanes.LoadOrStore(member, &lane{
			shared: queue{maxCarriers: maxSharedFrames, perFrame: maxSharers},
			alone:  queue{maxCarriers: maxAlone, perFrame: 1},
		})
	}
	l, _ := known.(*lane)
	return l
}

// add takes the batch, and signals it once it has been carried.
func (q *queue) add(r *Router, b *Batch) {
	if b.carried == nil {
		b.carried = make(chan stage, 1)
	}
	b.stage, b.queue = queued, q
	q.mu.Lock()
	defer q.mu.Unlock()
	beginsFrame := len(q.waiting)%q.perFrame == 0
	q.waiting = append(q.waiting, b)
	if beginsFrame && q.carriers < q.maxCarriers {
		q.carriers++
		go q.carry(r, b.Owner)
	}
}

// withdraw takes a batch out of the queue, unless it has left already.
func (q *queue) withdraw(b *Batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.waiting, b); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
}

func (q *queue) carry(r *Router, member string) {
	var batches []*Batch
	var frame []byte
	for batches = q.take(batches); len(batches) > 0; batches = q.take(batches[:0]) {
		var outcome stage
		if q.perFrame == 1 {
			outcome = batches[0].exchange(r)
		} else {
			frame = frame[:0]
			for _, b := range batches {
				frame = codec.AppendText(frame, b.request)
			}
			outcome = r.exchangeShared(member, frame, batches)
		}
		for _, b := range batches {
			b.carried <- outcome
		}
	}
}

// take ends the carrier's turn if there are none.
func (q *queue) take(batches []*Batch) []*Batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(len(q.waiting), q.perFrame)
	if n == 0 {
		q.carriers--
	}
	batches = append(batches, q.waiting[:n]...)
	q.waiting = slices.Delete(q.waiting, 0, n)
	return batches
}

// exchange puts the batch's replies in the place of its request.
func (b *Batch) exchange(r *Router) stage {
	link, err := r.Node.Borrow(b.Owner)
	if err != nil {
		return unsent
	}
	defer link.Release()
	if link.Forward(b.request, r.deadline()) != nil {
		return unsent
	}
	outcome := b.receive(link)
	b.request = append(b.request[:0], b.replies.Rest()...)
	b.replies = codec.NewReader(b.request)
	return outcome
}

// exchangeShared puts each batch's replies in the place of its request.
func (r *Router) exchangeShared(member string, frame []byte, batches []*Batch) stage {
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
