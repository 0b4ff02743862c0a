package command

import (
	"bytes"
	"errors"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/redis/compat"
)

func pubSubCommands() []*command {
	const subscribes = flagNoScript | flagNoMulti | flagWhileSubscribed | flagChannels
	return inGroup("pubsub", []*command{
		{name: "subscribe", arity: -2, flags: subscribes, run: subscribe, usage: "channel ...", summary: "Listens for messages on channels."},
		{name: "unsubscribe", arity: -1, flags: subscribes, run: subscription((*compat.Subscriber).Unsubscribe), usage: "[channel ...]", summary: "Stops listening on channels, or on all."},
		{name: "publish", arity: 3, flags: flagView | flagPublishes | flagChannels, run: publish, usage: "channel message", summary: "Sends a message, and counts its subscribers."},
	})
}

func subscribe(s *Session, channels [][]byte) error {
	if err := s.keep(compat.ChannelBytes(channels...)); err != nil {
		return err
	}
	return subscription((*compat.Subscriber).Subscribe)(s, channels)
}

func subscription(change func(*compat.Subscriber, *resp.Writer, [][]byte) error) func(*Session, [][]byte) error {
	return func(s *Session, channels [][]byte) error {
		if s.subscriber == nil {
			s.subscriber = s.service.broker.NewSubscriber(s.conn.Wake)
		}
		err := change(s.subscriber, &s.out, channels)
		s.letGo()
		if errors.Is(err, compat.ErrInboxFull) {
			s.closing = err
		}
		return err
	}
}

func (s *Session) endSubscriptions() {
	if s.subscriber != nil {
		s.subscriber.Close()
		s.subscriber = nil
		s.letGo()
	}
}

// isOnlyListening reports whether the client could not tell replies from
// messages, as it can in RESP3.
func (s *Session) isOnlyListening() bool {
	return s.subscriber != nil && s.subscriber.Channels() > 0 && !s.isRESP3
}

func subscribedError(cmd *command) error {
	return resp.Error("ERR Can't execute '" + cmd.name + "': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
}

// publish waits for the commit, since a script may yet be undone.
func publish(s *Session, args [][]byte) error {
	s.view.OnCommit(s.service.broker.Prepare(args[0], args[1]))
	if node := s.service.Node; node != nil {
		channel, payload := bytes.Clone(args[0]), bytes.Clone(args[1])
		s.view.OnCommit(func() { node.Publish(channel, payload) })
	}
	s.out.Int(int64(s.service.broker.Subscribers(args[0])))
	return nil
}

// Publish delivers another node's message to the subscribers here.
func (service *Service) Publish(channel, payload []byte) {
	if !service.Engine.WakeTicket(channel, payload) {
		service.broker.Prepare(channel, payload)()
	}
}
