package changelog

import "sync"

// MaxBacklog is how many bytes of records may wait for one consumer. Past it, that one has
// to start again from a dump.
const MaxBacklog = 32 << 20

// Queue holds batches for a consumer that takes them at its own pace.
type Queue struct {
	unsubscribe func()

	mu      sync.Mutex
	batches []*Batch
	size    int
	hasGap  bool
}

// NewQueue returns a queue of the batches from now on. It must be closed.
func (l *Log) NewQueue() *Queue {
	q := new(Queue)
	q.unsubscribe = l.Subscribe(q.add)
	return q
}

func (q *Queue) add(b *Batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.hasGap || q.size > MaxBacklog || b.IsIncomplete {
		ReleaseAll(q.batches)
		q.batches, q.size, q.hasGap = nil, 0, true
		return
	}
	// An empty batch only tells its number, which the next tells as well.
	if last := len(q.batches) - 1; last >= 0 && len(q.batches[last].Records) == 0 {
		q.batches[last].Release()
		q.batches = q.batches[:last]
	}
	b.holders.Add(1)
	q.batches, q.size = append(q.batches, b), q.size+len(b.Records)
}

// Take empties the queue, and the caller must release each batch. If commits have been
// lost since the last call, it returns none and reports the gap.
func (q *Queue) Take() (batches []*Batch, hasGap bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	batches, hasGap = q.batches, q.hasGap
	q.batches, q.size, q.hasGap = nil, 0, false
	return batches, hasGap
}

// Discard empties the queue.
func (q *Queue) Discard() {
	batches, _ := q.Take()
	ReleaseAll(batches)
}

// Close ends the subscription.
func (q *Queue) Close() {
	q.unsubscribe()
	q.Discard()
}

// ReleaseAll releases each batch.
func ReleaseAll(batches []*Batch) {
	for _, b := range batches {
		b.Release()
	}
}
