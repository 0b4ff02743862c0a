package command

import (
	"context"
	"errors"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/engine"
)

// flushSize is how many bytes of replies are sent before more commands run.
const flushSize = 64 << 10

// HasOutput reports whether Handle has something to send although no command has come.
func (s *Session) HasOutput() bool {
	return s.closing != nil || s.subscriber != nil && s.subscriber.HasMessages() || s.monitor != nil && s.monitor.hasLines()
}

// deliver writes what others have left for the session.
func (s *Session) deliver() {
	if s.monitor != nil {
		s.mayHaveWaited = true
		s.flush()
		s.send(s.monitor.take())
	}
	if s.subscriber != nil && s.closing == nil {
		s.mayHaveWaited = true
		s.flush()
		if err := s.subscriber.Deliver(&s.out, s.sendLarge); err != nil {
			s.closing = err
			s.out.Reset()
		}
	}
}

// sendLarge sends bytes after the replies so far, without a copy.
func (s *Session) sendLarge(replies []byte) {
	s.flush()
	if s.closing == nil {
		s.send(replies)
	}
}

func (s *Session) flush() {
	s.awaitCommits()
	s.send(s.out.Bytes())
	s.out.Reset()
}

// send first tells the rest of the server what the session has done, so that a client
// finds it there once it has the reply.
func (s *Session) send(replies []byte) {
	if s.unobserved > 0 {
		s.service.Engine.ObserveLatency(&s.caller, engine.RESP, s.unobserved)
		s.unobserved = 0
	}
	s.report()
	s.publishInfo()
	if len(replies) == 0 {
		return
	}
	s.counter.sent.Add(int64(len(replies)))
	if err := s.conn.Send(replies); err != nil {
		s.closing = err
	}
}

// resume comes after a wait that is the client's own doing, and so no part of the next calls' latency.
func (s *Session) resume() {
	s.caller.Now = s.service.Engine.Now()
	s.caller.Arrived = s.caller.Now
}

func (s *Session) report() {
	s.service.Engine.Report(&s.caller)
	s.counter.flush()
	if len(s.monitored) > 0 {
		s.service.monitors.feed(s.monitored)
		s.monitored = s.monitored[:0]
	}
	if cap(s.monitored) > keptOutputSize {
		s.monitored = nil
	}
}

// hold sends the replies before the held one, and that one when its time has come. It
// says "allowed", so it is never sent early.
func (s *Session) hold() {
	s.awaitCommits()
	if s.held.until == 0 { // it has become an error
		return
	}
	s.mayHaveWaited = true
	s.service.blocked.Add(1)
	s.send(s.out.Bytes()[:s.held.start])
	if s.closing == nil {
		s.closing = s.waitUntil(s.held.until)
	}
	s.service.blocked.Add(-1)

	reply := s.out.Bytes()[s.held.start:]
	s.held = heldReply{}
	s.resume()
	if s.closing == nil {
		s.send(reply)
	}
	s.out.Reset()
	if errors.Is(s.closing, engine.ErrShutdown) {
		s.out.Error("IOERR the server is shutting down before this call's turn: do not act on it")
	}
}

func (s *Session) waitUntil(t algorithms.Micros) error {
	waiting, hangUp := context.WithCancel(s.service.Serving)
	defer hangUp()
	defer s.conn.WatchForHangUp(hangUp)()
	switch {
	case s.service.Clock.WaitUntil(waiting, int64(t)) == nil:
		return nil
	case s.service.Serving.Err() != nil:
		return engine.ErrShutdown
	}
	return errGone
}
