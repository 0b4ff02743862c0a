package engine

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// recheck is how soon a line notices room that nothing has told it of, or that another node has its keys.
const recheck = algorithms.Second

// queueSize is about what an empty queue takes.
const queueSize = 1024

var errLinesFull = fault.New(fault.Full, "waiting calls and pauses fill their part of --max-reply-memory")

// lines finds the queue of a subject or a key. There is one only while calls wait, or a pause lasts.
type lines struct {
	// count spares a decision the search, while it is 0.
	count  atomic.Int64
	groups [64]lineGroup
	// byTicket has the *waiter of each ticket whose line is here, and blocked the channel that wakes each whose client is.
	byTicket, blocked sync.Map

	// pauseMemory is a bound within LineMemory, so that pauses leave room for calls.
	pauseMemory *budget.Pool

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
	if e.lines.count.Load() > 0 {
		e.lines.wake(appendSubjectLine(nil, h))
	}
}

// NoteRoomInAll is for a change that may concern any line, as of the policies.
func (e *Engine) NoteRoomInAll() { e.lines.each((*queue).wake) }

// ResumeAll ends every pause, as a flush does.
func (e *Engine) ResumeAll() { e.lines.each((*queue).resume) }

// resumeMatching does so for some of a policy's subjects.
func (e *Engine) resumeMatching(p *policy.Policy, matches func(subject []byte) bool) {
	e.lines.each(func(q *queue) {
		var text policy.KeyText
		if q.name[0] == subjectLine && text.Read([]byte(q.name[1:])) && text.IsUnder(p) && matches(text.Subject) {
			q.resume()
		}
	})
}

func (l *lines) each(visit func(*queue)) {
	for i := 0; i < len(l.groups) && l.count.Load() > 0; i++ {
		g := &l.groups[i]
		g.mu.Lock()
		for _, q := range g.queues {
			visit(q)
		}
		g.mu.Unlock()
	}
}
