package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/line"
)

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

	isWoken atomic.Bool
	summary atomic.Pointer[lineSummary]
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

// status returns nil if there is no queue, or no call waits in it.
func (q *queue) status() *account.LineStatus {
	if q == nil {
		return nil
	}
	s := q.summary.Load()
	if s.calls == 0 {
		return nil
	}
	longest := max(0, q.engine.Now()-s.oldest)
	return &account.LineStatus{Waiting: s.calls, LongestMs: int64(longest / algorithms.Millisecond)}
}

// callsListed is how many of those in a line are shown.
const callsListed = 20

// statusWithCalls also lists the calls that have waited longest. The caller must hold no key.
func (q *queue) statusWithCalls() *account.LineStatus {
	if q == nil || !q.lock() {
		return nil
	}
	now := q.engine.Now()
	var calls []account.WaitingCall
	for call := range q.Waiting() {
		calls = append(calls, account.WaitingCall{
			ID: usertext.EscapeAll(call.Name), Share: usertext.EscapeAll(call.Share), User: call.Request.(*waiter).user.Name,
			Priority: call.Priority, WaitedMs: int64((now - call.JoinedAt) / algorithms.Millisecond),
		})
		if len(calls) == callsListed {
			break
		}
	}
	q.unlock()
	status := q.status()
	if status != nil {
		status.Calls = calls
	}
	return status
}

func msUntil(t, now algorithms.Micros) int64 { return max(0, t-now).CeilMs() }
