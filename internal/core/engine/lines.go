package engine

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/line"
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

// queue is a line, with the lock and the timer that drive it. Its calls take their keys' locks
// while it is locked, so whoever holds a key must not wait for it.
type queue struct {
	engine *Engine
	name   string

	mu sync.Mutex
	line.Line
	isClosed bool
	timer    *time.Timer
	due      algorithms.Micros
	// watched, unless empty, is the name that it is among the watchers of.
	watched string

	// hasPaused says that it counts against the memory for pauses.
	hasPaused bool

	isWoken, isResumed atomic.Bool
	summary            atomic.Pointer[lineSummary]
}

// lineSummary is what may be known of a line without its lock.
type lineSummary struct {
	line.Front
	calls  int
	oldest algorithms.Micros
}

// lock reports false if the queue has closed. Otherwise it gives any turns that are due.
func (q *queue) lock() bool {
	q.mu.Lock()
	if q.isClosed {
		q.mu.Unlock()
		return false
	}
	if q.isWoken.Swap(false) {
		if q.isResumed.Swap(false) {
			q.Resume()
		}
		q.NoteRoomInAll()
		q.due = 0
	}
	if q.due <= q.engine.Now() {
		q.run()
	}
	return true
}

func (q *queue) run() {
	now := q.engine.Now()
	q.due = q.Run(now)
	if q.Len() > 0 {
		q.due = min(q.due, now+recheck)
	}
}

func (q *queue) wake() {
	if !q.isWoken.Swap(true) {
		go q.look()
	}
}

func (q *queue) resume() {
	q.isResumed.Store(true)
	q.wake()
}

func (q *queue) look() {
	if q.lock() {
		q.unlock()
	}
}

func (q *queue) unlock() {
	defer q.mu.Unlock()
	s := &lineSummary{Front: q.Front(), calls: q.Len()}
	if oldest := q.Oldest(); oldest != nil {
		s.oldest = oldest.JoinedAt
	}
	q.summary.Store(s)
	untilDue := time.Duration(min(q.due-q.engine.Now(), algorithms.Hour)) * time.Microsecond
	switch {
	case q.due == line.Never || q.engine.hasStopped():
		q.close()
	case q.timer == nil:
		q.timer = time.AfterFunc(untilDue, q.look)
	default:
		q.timer.Reset(untilDue)
	}
}

func (q *queue) close() {
	for _, c := range q.Calls() { // at shutdown
		if c.State == line.Admitted {
			q.Cancel(c)
		}
	}
	q.watch("")
	q.isClosed = true
	if q.timer != nil {
		q.timer.Stop()
	}
	e := q.engine
	g := e.lines.groupOf([]byte(q.name))
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.queues, q.name)
	e.lines.count.Add(-1)
	e.LineMemory.Return(queueSize + len(q.name))
	if q.hasPaused {
		e.lines.pauseMemory.Return(queueSize + len(q.name))
	}
}

// watch has the queue woken for one more name than its own, or for "" none.
func (q *queue) watch(name string) {
	if name == q.watched {
		return
	}
	g := q.engine.lines.groupOf([]byte(q.watched))
	g.mu.Lock()
	delete(g.watchers[q.watched], q)
	if len(g.watchers[q.watched]) == 0 {
		delete(g.watchers, q.watched)
	}
	g.mu.Unlock()
	q.watched = name
	if name == "" {
		return
	}
	g = q.engine.lines.groupOf([]byte(name))
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watchers == nil {
		g.watchers = map[string]map[*queue]struct{}{}
	}
	if g.watchers[name] == nil {
		g.watchers[name] = map[*queue]struct{}{}
	}
	g.watchers[name][q] = struct{}{}
	q.wake() // for room that came before it was watching
}

func (e *Engine) hasStopped() bool {
	select {
	case <-e.lines.stopped:
		return true
	default:
		return false
	}
}

// WaitOutcome is how a wait in line has ended.
type WaitOutcome int

// The outcomes. A turn that is not collected counts twice.
const (
	HadTurn WaitOutcome = iota
	TimedOut
	Left
	NotCollected
	WaitOutcomes
)

// String returns the outcome as metrics name it.
func (o WaitOutcome) String() string {
	return [WaitOutcomes]string{"turn", "timeout", "left", "uncollected"}[o]
}

// Waiting counts the calls that are in line at this node.
func (e *Engine) Waiting() int64 { return e.lines.waiting.Load() }

// WaitsEnded counts those that have been.
func (e *Engine) WaitsEnded(o WaitOutcome) int64 { return e.lines.ended[o].Load() }

// lineStatus returns nil if the subject has no line.
func (e *Engine) lineStatus(h *account.Holder, now algorithms.Micros) *account.LineStatus {
	q := e.lines.find(appendSubjectLine(nil, h))
	if q == nil {
		return nil
	}
	s := q.summary.Load()
	status := &account.LineStatus{Waiting: s.calls, PausedMs: msUntil(s.PausedUntil, now)}
	if s.calls > 0 {
		status.LongestMs = int64(max(0, now-s.oldest) / algorithms.Millisecond)
	} else if status.PausedMs == 0 {
		return nil
	}
	return status
}

func msUntil(t, now algorithms.Micros) int64 {
	return int64((max(0, t-now) + algorithms.Millisecond - 1) / algorithms.Millisecond)
}
