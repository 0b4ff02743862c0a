// Package changelog hands a store's changes, in order, to those who keep copies: the disk,
// the replicas and backups.
//
// What one command, script or transaction changed is a commit. The log has state, not
// operations: now and then it cuts the store, and passes on each key that has changed,
// once. A batch has whole commits only, and they share its number.
package changelog

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// Log is safe for concurrent use. While it has no subscriber, the store tracks nothing.
type Log struct {
	store *shards.Store
	now   func() algorithms.Micros
	spare sync.Pool

	mu          sync.Mutex
	subscribers []*func(*Batch)
	lastCut     time.Time
}

// New returns the log of a store.
func New(store *shards.Store, now func() algorithms.Micros) *Log {
	l := &Log{store: store, now: now}
	l.spare.New = func() any { return &Batch{log: l} }
	return l
}

// Batch is the commits between two cuts. It must not be changed.
type Batch struct {
	shards.Changes
	// Time is the server time at the end of the cut.
	Time algorithms.Micros

	log     *Log
	holders atomic.Int32
}

// Release ends a hold on the batch, whose memory may then be used again.
func (b *Batch) Release() {
	const keptSize = 16 << 20
	if b.holders.Add(-1) == 0 && cap(b.Records) <= keptSize {
		b.log.spare.Put(b)
	}
}

// Subscribe has take called with each batch from now on. It must be quick, and keep none
// of the batch: a Queue is for those who need longer.
func (l *Log) Subscribe(take func(*Batch)) (unsubscribe func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.subscribers) == 0 {
		l.store.TrackChanges()
	}
	l.subscribers = append(l.subscribers, &take)
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.subscribers = slices.DeleteFunc(l.subscribers, func(other *func(*Batch)) bool { return other == &take })
		if len(l.subscribers) == 0 {
			l.store.IgnoreChanges()
		}
	})
}

// Latest returns a number that no commit so far is above.
func (l *Log) Latest() uint64 { return l.store.NextCut() }

// Cut returns once the subscribers have every commit so far.
func (l *Log) Cut() { l.CutUnlessWithin(0) }

// CutUpTo is Cut, unless they have the commits up to a number.
func (l *Log) CutUpTo(number uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.store.NextCut() <= number {
		l.cut()
	}
}

// CutUnlessWithin is Cut, unless someone has begun one less than an interval ago. It
// returns how long the rest of that interval is.
func (l *Log) CutUnlessWithin(interval time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.lastCut) >= interval {
		l.cut()
	}
	return interval - time.Since(l.lastCut)
}

func (l *Log) cut() {
	l.lastCut = time.Now()
	b, _ := l.spare.Get().(*Batch)
	b.holders.Store(1)
	defer b.Release()
	l.store.Cut(&b.Changes)
	b.Time = l.now()
	for _, take := range l.subscribers {
		(*take)(b)
	}
}
