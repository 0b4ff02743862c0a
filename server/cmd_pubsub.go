package server

import (
	"bytes"
	"errors"

	"github.com/rlserver/rlserver/internal/compat"
	"github.com/rlserver/rlserver/internal/resp"
)

func pubSubCommands() []*command {
	const subscribes = flagNoScript | flagNoMulti | flagWhileSubscribed | flagChannels
	return inGroup("pubsub", []*command{
		{name: "subscribe", arity: -2, flags: subscribes, run: subscription((*compat.Subscriber).Subscribe), usage: "channel ...", summary: "Listens for messages on channels."},
		{name: "unsubscribe", arity: -1, flags: subscribes, run: subscription((*compat.Subscriber).Unsubscribe), usage: "[channel ...]", summary: "Stops listening on channels, or on all."},
		{name: "publish", arity: 3, flags: flagView | flagPublishes | flagChannels, run: (*conn).publish, usage: "channel message", summary: "Sends a message, and counts its subscribers."},
	})
}

func subscription(change func(*compat.Subscriber, *resp.Writer, [][]byte) error) func(*conn, [][]byte) error {
	return func(c *conn, channels [][]byte) error {
		if c.subscriber == nil {
			c.subscriber = c.server.broker.NewSubscriber(c.socket.interrupt)
		}
		err := change(c.subscriber, &c.out, channels)
		if errors.Is(err, compat.ErrInboxFull) {
			c.closing = err
		}
		return err
	}
}

func (c *conn) endSubscriptions() {
	if c.subscriber != nil {
		c.subscriber.Close()
		c.subscriber = nil
	}
}

// isOnlyListening reports whether the client could not tell replies from
// messages, as it can in RESP3.
func (c *conn) isOnlyListening() bool {
	return c.subscriber != nil && c.subscriber.Channels() > 0 && !c.out.RESP3
}

func subscribedError(cmd *command) error {
	return resp.Error("ERR Can't execute '" + cmd.name + "': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
}

// publish waits for the commit, since a script may yet be undone.
func (c *conn) publish(args [][]byte) error {
	c.view.OnCommit(c.server.broker.Prepare(args[0], args[1]))
	if node := c.server.cluster; node != nil {
		channel, payload := bytes.Clone(args[0]), bytes.Clone(args[1])
		c.view.OnCommit(func() { node.Publish(channel, payload) })
	}
	c.out.Int(int64(c.server.broker.Subscribers(args[0])))
	return nil
}
