package engine

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/line"
)

// waiterSize is about what a waiter takes, with its entries in the line, less the bytes of its call.
const waiterSize = 700

// waiter is a call in a line. It has what is needed to make the request again, which is far less than a Request.
type waiter struct {
	line.Call
	queue *queue
	user  *access.User
	// channel, unless empty, is told of its turn.
	channel string
	size    int

	// check is nil for a call that brings its layers.
	check             *SubjectQuery
	layers            []savedLayer
	keep              algorithms.Micros
	db                uint8
	mode              algorithms.Mode
	isHolder, durable bool
}

type savedLayer struct {
	key  []byte
	rule *algorithms.Rule
	cost algorithms.Amount
}

// join is for a request that has been denied.
func (q *queue) join(c *Caller, req *Request, result *Result, now algorithms.Micros) (*waiter, error) {
	w := &waiter{queue: q, user: c.User, keep: req.Keep, db: uint8(c.DB), mode: req.Mode, isHolder: req.ID == nil, durable: req.Durable}
	w.Call = line.Call{
		Name: string(req.NameInLine()), Priority: req.Line.Priority, Share: string(req.Line.Share),
		Cost: req.Size() / float64(req.Line.Weight), OwnLimits: req.ownLimits(result.policy), Request: w,
	}
	w.size = waiterSize + len(w.Name) + len(w.Share) + len(req.Line.Notify)
	for _, limit := range w.OwnLimits {
		w.size += 2 * len(limit)
	}
	w.save(req)
	e := q.engine
	if !e.LineMemory.Take(w.size) {
		return nil, errLinesFull
	}
	if !q.Join(&w.Call, now, now) {
		e.LineMemory.Return(w.size)
		return nil, errLineFull
	}
	e.lines.waiting.Add(1)
	return w, nil
}

func (w *waiter) save(req *Request) {
	const partSize = 48
	keep := func(text []byte) []byte {
		w.size += len(text)
		return bytes.Clone(text)
	}
	if !req.IsCheck {
		for i := range req.Layers {
			w.layers, w.size = append(w.layers, savedLayer{keep(req.Layers[i].Key.Name), req.Layers[i].Rule, req.Layers[i].Cost}), w.size+partSize
		}
		return
	}
	call := grammar.Call{Cost: req.Cost, Plan: keep(req.Plan)}
	for _, unit := range req.Units {
		call.Units, w.size = append(call.Units, grammar.Unit{Name: keep(unit.Name), Amount: unit.Amount}), w.size+partSize
	}
	for _, per := range req.Pers {
		call.Pers, w.size = append(call.Pers, grammar.Per{Name: keep(per.Name), Value: keep(per.Value)}), w.size+partSize
	}
	w.check = &SubjectQuery{Subject: Subject{keep(req.Subject.Policy), keep(req.Subject.Name), req.Subject.IsAnonymous}, Call: call}
}

// isFor reports whether a request with the call's name costs the same.
func (w *waiter) isFor(req *Request) bool {
	if w.check == nil {
		return slices.EqualFunc(w.layers, req.Layers, func(saved savedLayer, l limiter.Layer) bool {
			return saved.cost == l.Cost && bytes.Equal(saved.key, l.Key.Name)
		})
	}
	differs := func(unit grammar.Unit) bool {
		amount, _ := req.AmountOf(string(unit.Name))
		return amount != unit.Amount
	}
	isOther := func(per grammar.Per) bool { return !bytes.Equal(req.ValueOf(string(per.Name)), per.Value) }
	return w.check.Call.Cost == req.Cost && !slices.ContainsFunc(w.check.Call.Units, differs) && !slices.ContainsFunc(w.check.Call.Pers, isOther)
}

// attempt is the memory in which a line makes a request.
type attempt struct {
	caller   Caller
	requests [1]Request
	results  [1]Result
}

var attempts = sync.Pool{New: func() any { return &attempt{caller: NewCaller("line", nil)} }}

// decide makes the call's request, or if it cancels, the one that gives all back. The attempt goes to the pool afterwards.
func (w *waiter) decide(cancels bool) *attempt {
	a, _ := attempts.Get().(*attempt)
	e, req := w.queue.engine, &a.requests[0]
	req.Reset()
	req.IsCheck, req.Mode, req.Keep, req.Durable = w.check != nil, w.mode, w.keep, w.durable
	req.Line = &limiter.LineOptions{Joins: true}
	if req.IsCheck {
		req.Subject, req.Call = w.check.Subject, w.check.Call
	}
	for _, layer := range w.layers {
		req.Add(layer.key, layer.rule, layer.cost)
	}
	if w.isHolder {
		req.Holder = []byte(w.Name)
	} else {
		req.ID = []byte(w.Name)
	}
	if cancels {
		req.cancel()
	}
	a.caller.User, a.caller.DB, a.caller.Now, a.caller.isLine = w.user, int(w.db), e.Now(), true
	e.decideHere(&a.caller, a.requests[:], a.results[:])
	e.Report(&a.caller)
	return a
}

func (r *Request) cancel() {
	if r.ID == nil {
		r.Mode = algorithms.Release
		return
	}
	r.Settles, r.Cost, r.Units = true, algorithms.Amount{}, nil
	for i := range r.Layers {
		r.Layers[i].Cost = algorithms.Amount{}
	}
}

// Try implements line.Request. After an error, the caller gets the same when it asks again.
func (w *waiter) Try() line.Verdict {
	a := w.decide(false)
	defer attempts.Put(a)
	req, result := &a.requests[0], &a.results[0]
	switch {
	case result.Err != nil || result.WaitMs == algorithms.Never || result.IsRepeat: // which passed in another way, and is not ours to cancel
		return line.Verdict{}
	case result.Granted > 0:
		return line.Verdict{HasPassed: true}
	}
	after := func(ms int64) algorithms.Micros { return result.Time + algorithms.Micros(ms)*algorithms.Millisecond }
	for i := range req.Layers {
		if layer := &req.Layers[i]; layer.Granted == 0 && slices.Contains(w.OwnLimits, string(layer.Key.Name)) {
			return line.Verdict{RetryAt: after(layer.WaitMs), OwnLimit: string(layer.Key.Name)}
		}
	}
	if !req.IsCheck && result.Position > 1 {
		w.queue.watch(string(appendKeyLine(nil, int(w.db), req.Layers[result.Position-1].Key.Name)))
	}
	return line.Verdict{RetryAt: after(result.WaitMs)}
}

// Notice implements line.Request.
func (w *waiter) Notice(state line.State) {
	e := w.queue.engine
	switch state {
	case line.Admitted:
		w.endWait(HadTurn)
		if e.ObserveWait != nil {
			e.ObserveWait(time.Duration(e.Now()-w.JoinedAt) * time.Microsecond)
		}
		e.notify(w.channel, w.Name)
		return
	case line.Expired:
		w.endWait(TimedOut)
	case line.Refused:
		w.endWait(Left)
		e.notify(w.channel, w.Name)
	default:
		e.lines.ended[NotCollected].Add(1)
		attempts.Put(w.decide(true))
		for _, layer := range w.layers {
			e.NoteRoom(int(w.db), layer.key)
		}
	}
	w.forget()
}

func (w *waiter) endWait(o WaitOutcome) {
	l := &w.queue.engine.lines
	l.waiting.Add(-1)
	l.ended[o].Add(1)
}

// leave is for a call that is waiting, and collect for one that has been admitted.
func (w *waiter) leave(o WaitOutcome) {
	w.endWait(o)
	w.collect()
}

func (w *waiter) collect() {
	w.queue.Remove(&w.Call)
	w.forget()
}

func (w *waiter) forget() {
	w.setChannel(nil)
	w.queue.engine.LineMemory.Return(w.size)
}

func (w *waiter) setChannel(channel []byte) {
	if string(channel) == w.channel {
		return
	}
	byTicket := &w.queue.engine.lines.byTicket
	if isTicket(w.channel) {
		byTicket.CompareAndDelete(w.channel, w)
	}
	w.channel = string(channel)
	if isTicket(w.channel) {
		byTicket.Store(w.channel, w)
	}
}
