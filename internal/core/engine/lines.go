package engine

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/shards"
)

// recheck is how soon a line notices room that nothing has told it of, or that another node has its keys.
const recheck = algorithms.Second

// queueSize is about what an empty queue takes.
const queueSize = 1024

var errLinesFull = fault.New(fault.Full, "waiting calls fill their part of --max-reply-memory")

// lines finds the queue of a subject or a key. There is one only while calls wait.
type lines struct {
	// count spares a decision the search, while it is 0.
	count  atomic.Int64
	groups [64]lineGroup
	// byTicket has the *waiter of each ticket whose line is here, and blocked the channel that wakes each whose client is.
	byTicket, blocked sync.Map

	waiting atomic.Int64
	ended   [WaitOutcomes]atomic.Int64
	// stopped is closed at shutdown.
	stopped chan struct{}
}

type lineGroup struct {
	mu     sync.Mutex
	queues map[string]*queue
	// watchers are the queues whose first call waits for a key that is not the queue's own.
	watchers map[string]map[*queue]struct{}
}

var lineSeed = maphash.MakeSeed()

func (l *lines) groupOf(name []byte) *lineGroup {
	return &l.groups[maphash.Bytes(lineSeed, name)%uint64(len(l.groups))]
}

// subjectLine begins the name of a subject's line, where that of a key's has its database.
const subjectLine = shards.Databases

func appendKeyLine(name []byte, db int, key []byte) []byte {
	return append(append(name, byte(db)), key...)
}

func appendSubjectLine(name []byte, h *account.Holder) []byte {
	text := h.Policy.SubjectText(h.Subject, h.IsAnonymous)
	return text.Append(append(name, subjectLine))
}

// of returns nil if no call waits for the subject's limits.
func (l *lines) of(h *account.Holder) *queue {
	if l.count.Load() == 0 {
		return nil
	}
	return l.find(appendSubjectLine(nil, h))
}

func (l *lines) find(name []byte) *queue {
	if l.count.Load() == 0 {
		return nil
	}
	g := l.groupOf(name)
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.queues[string(name)]
}

// openQueue returns a line's queue, locked. It makes one if need be.
func (e *Engine) openQueue(name []byte) (*queue, error) {
	for g := e.lines.groupOf(name); ; {
		g.mu.Lock()
		q := g.queues[string(name)]
		if q == nil && e.LineMemory.Take(queueSize+len(name)) {
			q = &queue{engine: e, name: string(name)}
			q.summary.Store(&lineSummary{Front: q.Front()})
			if g.queues == nil {
				g.queues = map[string]*queue{}
			}
			g.queues[q.name] = q
			e.lines.count.Add(1)
		}
		g.mu.Unlock()
		if q == nil {
			return nil, errLinesFull
		}
		if q.lock() {
			return q, nil
		}
	}
}

// wake has each line that may wait for a key or a subject look again, once it can have their locks. It never waits.
func (l *lines) wake(name []byte) {
	g := l.groupOf(name)
	g.mu.Lock()
	defer g.mu.Unlock()
	if q := g.queues[string(name)]; q != nil {
		q.wake()
	}
	for q := range g.watchers[string(name)] {
		q.wake()
	}
}

// NoteRoom is for keys that have been changed by anything but a decision.
func (e *Engine) NoteRoom(db int, keys ...[]byte) {
	for i := 0; i < len(keys) && e.lines.count.Load() > 0; i++ {
		e.lines.wake(appendKeyLine(nil, db, keys[i]))
	}
}

func (e *Engine) noteRoomFor(h *account.Holder) {
	if q := e.lines.of(h); q != nil {
		q.wake()
	}
}

// NoteRoomInAll is for a change that may concern any line, as of the policies.
func (e *Engine) NoteRoomInAll() {
	for i := 0; i < len(e.lines.groups) && e.lines.count.Load() > 0; i++ {
		g := &e.lines.groups[i]
		g.mu.Lock()
		for _, q := range g.queues {
			q.wake()
		}
		g.mu.Unlock()
	}
}
