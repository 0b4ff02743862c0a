package compat

import (
	"sync/atomic"

	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/resp"
)

// largeMessageSize is the size from which all subscribers share one copy of a payload, and
// its cost. Otherwise one message to many could use up the memory for replies.
const largeMessageSize = 64 << 10

type message struct {
	channel, payload []byte
	// shared is nil if each subscriber pays for the payload.
	shared *sharedCost
}

type sharedCost struct {
	pool    *budget.Pool
	holders atomic.Int32
}

// share pays for a large payload, until its last release.
func (m *message) share(pool *budget.Pool) {
	if len(m.payload) >= largeMessageSize && pool.Take(len(m.payload)) {
		m.shared = &sharedCost{pool: pool}
		m.shared.holders.Store(1)
	}
}

func (m *message) release() {
	if m.shared != nil && m.shared.holders.Add(-1) == 0 {
		m.shared.pool.Return(len(m.payload))
	}
}

func releaseAll(messages []message) {
	for i := range messages {
		messages[i].release()
	}
}

func (s *Subscriber) receive(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasMissed {
		return
	}
	size := len(m.channel) + len(m.payload) + messageOverhead
	s.inbox, s.inboxSize, s.ownSize = append(s.inbox, m), s.inboxSize+size, s.ownSize+size
	if m.shared != nil {
		m.shared.holders.Add(1)
		s.ownSize -= len(m.payload)
	}
	if len(s.inbox) == 1 {
		s.wake()
	}
	if s.inboxSize > maxInboxSize || !s.loan.Cover(s.ownSize) {
		s.hasMissed = true
		releaseAll(s.inbox)
		s.emptyInbox()
	}
}

func (s *Subscriber) emptyInbox() {
	s.inbox, s.inboxSize, s.ownSize = nil, 0, 0
	s.loan.Repay()
}

// takeInbox returns the messages that have arrived, which must be released, and whether
// any were missed.
func (s *Subscriber) takeInbox() (inbox []message, hasMissed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.emptyInbox()
	return s.inbox, s.hasMissed
}

// HasMessages reports whether Deliver has anything to write.
func (s *Subscriber) HasMessages() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.inbox) > 0 || s.hasMissed
}

// Deliver writes the messages that have arrived. Unless send is nil, a large payload goes to
// that in place of out. It must send and empty out first.
func (s *Subscriber) Deliver(out *resp.Writer, send func(payload []byte)) error {
	inbox, hasMissed := s.takeInbox()
	defer releaseAll(inbox)
	if hasMissed {
		return ErrInboxFull
	}
	for _, m := range inbox {
		out.Push(3)
		out.String("message")
		out.Bulk(m.channel)
		if m.shared != nil && send != nil && out.Err() == nil {
			out.BulkBy(m.payload, send)
		} else {
			out.Bulk(m.payload)
		}
	}
	if out.Err() != nil {
		return ErrInboxFull
	}
	return nil
}
