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
	// maxAlone is how many of those may be out with carriers, and maxPerSlot how many of them for one
	// slot. So the calls that queue for one busy key leave links for other keys.
	maxAlone, maxPerSlot = 160, 20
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
	// outFor counts the batches that carriers have, by slot. It is nil where they share frames.
	outFor map[int]int
}

func (r *Router) laneTo(member string) *lane {
	known, ok := r.lanes.Load(member)
	if !ok {
		known, _ = r.lanes.LoadOrStore(member, &lane{
			shared: queue{maxCarriers: maxSharedFrames, perFrame: maxSharers},
			alone:  queue{maxCarriers: maxAlone, perFrame: 1, outFor: map[int]int{}},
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

// withdraw takes a batch out of the queue, and reports false if it has left already.
func (q *queue) withdraw(b *Batch) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, b)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return i >= 0
}

func (q *queue) carry(r *Router, member string) {
	if q.outFor != nil {
		for b, slot := q.takeOne(nil); b != nil; b, slot = q.takeOne(&slot) {
			b.carried <- r.exchange(member, nil, []*Batch{b})
		}
		return
	}
	var frame []byte
	for batches := q.takeFrame(nil); len(batches) > 0; batches = q.takeFrame(batches[:0]) {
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

// takeOne returns the first batch whose slot has room, or else ends the carrier's turn. It
// takes the slot of the carrier's last batch, if it has had one.
func (q *queue) takeOne(last *int) (_ *Batch, slot int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if last != nil {
		q.outFor[*last]--
	}
	full := NoSlot - 1 // the last slot found to be so, as most in a long queue are for one
	for i, b := range q.waiting {
		if b.slot == full || q.outFor[b.slot] == maxPerSlot {
			full = b.slot
			continue
		}
		q.outFor[b.slot]++
		q.waiting = slices.Delete(q.waiting, i, i+1)
		return b, b.slot
	}
	q.carriers--
	return nil, 0
}

// takeFrame ends the carrier's turn if there are none.
func (q *queue) takeFrame(batches []*Batch) []*Batch {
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

// exchange makes one round trip, for a batch alone or for a frame that several share. It leaves
// each one's replies in the place of its request.
func (r *Router) exchange(member string, sharedFrame []byte, batches []*Batch) stage {
	link, err := r.Node.Borrow(member)
	if err != nil {
		return unsent
	}
	defer link.Release()
	send, request, repliesOfNext := link.ForwardShared, sharedFrame, (*codec.Reader).Text
	if sharedFrame == nil {
		send, request, repliesOfNext = link.Forward, batches[0].request, (*codec.Reader).Rest
	}
	if send(request, r.deadline()) != nil {
		return unsent
	}
	first := batches[0]
	outcome := first.receive(link)
	all := first.replies
	for _, b := range batches {
		b.request = append(b.request[:0], repliesOfNext(&all)...)
		b.replies = codec.NewReader(b.request)
	}
	if outcome == answered && all.Err() != nil {
		return lost
	}
	return outcome
}
