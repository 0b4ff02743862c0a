package compat

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/resp"
)

// The bounds on one subscriber.
const (
	maxChannels    = 100_000
	maxChannelSize = 4 << 10
	maxInboxSize   = 32 << 20
	// messageOverhead is what a waiting message costs beyond its bytes.
	messageOverhead = 64
)

var errChannels = fmt.Errorf("a connection may subscribe to at most %d channels, with names of up to %d bytes", maxChannels, maxChannelSize)

// ErrInboxFull reports a subscriber that has missed messages, and must be dropped.
var ErrInboxFull = errors.New("a subscriber fell behind its messages by 32 MiB, or by all that is left of --max-reply-memory")

// Broker carries messages from publishers to subscribers. A publisher never
// waits for a subscriber. The zero value is ready.
type Broker struct {
	// Memory pays for the messages that wait for slow subscribers.
	Memory *budget.Pool

	mu       sync.RWMutex
	channels map[string]map[*Subscriber]struct{}
}

// Subscribers counts a channel's subscribers.
func (b *Broker) Subscribers(channel []byte) int {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return len(b.channels[string(channel)])
}

// Prepare copies a message, and returns the function that sends it.
func (b *Broker) Prepare(channel, payload []byte) (send func()) {
	m := message{channel: bytes.Clone(channel), payload: bytes.Clone(payload)}
	return func() {
		m.share(b.Memory)
		defer m.release()
		b.mu.RLock()
		defer b.mu.RUnlock()
		for s := range b.channels[string(m.channel)] {
			s.receive(m)
		}
	}
}

// Subscriber is one connection's channels, and the messages that await it.
type Subscriber struct {
	broker   *Broker
	wake     func()
	channels map[string]struct{}
	bytes    int

	mu    sync.Mutex
	inbox []message
	// inboxSize is that of all the messages, and ownSize what the loan pays for.
	inboxSize, ownSize int
	loan               budget.Loan
	hasMissed          bool
}

// NewSubscriber returns a subscriber to nothing. wake is called, from another
// goroutine, when a message arrives in an empty inbox.
func (b *Broker) NewSubscriber(wake func()) *Subscriber {
	return &Subscriber{broker: b, wake: wake, channels: map[string]struct{}{}, loan: budget.Loan{Pool: b.Memory}}
}

// Channels counts the channels.
func (s *Subscriber) Channels() int { return len(s.channels) }

// ChannelBytes returns about what it takes to subscribe to channels.
func ChannelBytes[T string | []byte](names ...T) (bytes int) {
	const overhead = 400
	for _, name := range names {
		bytes += len(name) + len(name)/8 + overhead
	}
	return bytes
}

// Bytes returns about what the subscriptions take.
func (s *Subscriber) Bytes() int { return s.bytes }

// Subscribe joins channels, and confirms each.
func (s *Subscriber) Subscribe(out *resp.Writer, names [][]byte) error {
	if len(s.channels)+len(names) > maxChannels || slices.ContainsFunc(names, func(name []byte) bool { return len(name) > maxChannelSize }) {
		return errChannels
	}
	for _, name := range names {
		s.join(string(name))
		s.confirm(out, "subscribe", name)
	}
	return nil
}

// Unsubscribe leaves the channels, or all if none is named, and confirms each.
func (s *Subscriber) Unsubscribe(out *resp.Writer, names [][]byte) error {
	if len(names) == 0 {
		for _, channel := range slices.Sorted(maps.Keys(s.channels)) {
			names = append(names, []byte(channel))
		}
	}
	if len(names) == 0 {
		s.confirm(out, "unsubscribe", nil)
	}
	for _, name := range names {
		s.leave(string(name))
		if err := s.Deliver(out, nil); err != nil { // no message may follow the confirmation
			return err
		}
		s.confirm(out, "unsubscribe", name)
	}
	return nil
}

// Close leaves all channels.
func (s *Subscriber) Close() {
	for channel := range s.channels {
		s.leave(channel)
	}
	inbox, _ := s.takeInbox()
	releaseAll(inbox)
}

func (s *Subscriber) confirm(out *resp.Writer, what string, channel []byte) {
	out.Push(3)
	out.String(what)
	if channel == nil {
		out.Null()
	} else {
		out.Bulk(channel)
	}
	out.Int(int64(len(s.channels)))
}

func (s *Subscriber) join(channel string) {
	if _, isIn := s.channels[channel]; isIn {
		return
	}
	s.bytes += ChannelBytes(channel)
	b := s.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.channels == nil {
		b.channels = map[string]map[*Subscriber]struct{}{}
	}
	if b.channels[channel] == nil {
		b.channels[channel] = map[*Subscriber]struct{}{}
	}
	b.channels[channel][s], s.channels[channel] = struct{}{}, struct{}{}
}

func (s *Subscriber) leave(channel string) {
	if _, isIn := s.channels[channel]; !isIn {
		return
	}
	s.bytes -= ChannelBytes(channel)
	b := s.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(s.channels, channel)
	if len(s.channels) == 0 {
		s.channels = map[string]struct{}{} // as a map does not shrink
	}
	delete(b.channels[channel], s)
	if len(b.channels[channel]) == 0 {
		delete(b.channels, channel)
	}
}
