package compat

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/redcon"

	"github.com/rlserver/rlserver/internal/base/resp"
)

// drain returns the words of each reply, and empties the writer.
func drain(out *resp.Writer) (replies []string) {
	for rest := out.Bytes(); len(rest) > 0; {
		size, reply := redcon.ReadNextRESP(rest)
		replies, rest = append(replies, join(words(reply))), rest[size:]
	}
	out.Reset()
	return replies
}

func (b *Broker) publish(channel, payload string) { b.Prepare([]byte(channel), []byte(payload))() }

func subscriber(t *testing.T, b *Broker, wake func(), channels ...string) *Subscriber {
	s := b.NewSubscriber(wake)
	require.NoError(t, s.Subscribe(new(resp.Writer), byteStrings(channels...)))
	return s
}

func TestMessagesReachTheirChannelsSubscribersInOrder(t *testing.T) {
	var b Broker
	var out resp.Writer
	wakes := 0
	both, one := subscriber(t, &b, func() { wakes++ }, "x", "y", "x"), subscriber(t, &b, func() {}, "y")
	assert.Equal(t, 2, both.Channels())
	assert.Equal(t, 2, b.Subscribers([]byte("y")))

	buffer := []byte("x1")
	send := b.Prepare(buffer[:1], buffer[1:])
	clear(buffer)
	assert.False(t, both.HasMessages())
	send()
	b.publish("y", "2")
	b.publish("z", "3")
	assert.True(t, both.HasMessages())
	require.NoError(t, both.Deliver(&out, nil))
	assert.Equal(t, []string{"message x 1", "message y 2"}, drain(&out))
	require.NoError(t, one.Deliver(&out, nil))
	assert.Equal(t, []string{"message y 2"}, drain(&out))

	assert.Equal(t, 1, wakes, "only a message to an empty inbox wakes")
	b.publish("x", "4")
	assert.Equal(t, 2, wakes)

	require.NoError(t, both.Unsubscribe(&out, nil))
	require.NoError(t, both.Unsubscribe(&out, nil))
	assert.Equal(t, []string{"message x 4", "unsubscribe x 1", "unsubscribe y 0", "unsubscribe (nil) 0"}, drain(&out))
	one.Close()
	assert.Empty(t, b.channels)
}

func TestASubscriptionPastABoundJoinsNothing(t *testing.T) {
	var b Broker
	var out resp.Writer
	s := subscriber(t, &b, func() {}, strings.Repeat("x", maxChannelSize))
	assert.ErrorIs(t, s.Subscribe(&out, byteStrings("short", strings.Repeat("x", maxChannelSize+1))), errChannels)

	names := make([][]byte, maxChannels)
	for i := range names {
		names[i] = []byte(strconv.Itoa(i))
	}
	assert.ErrorIs(t, s.Subscribe(&out, names), errChannels)
	assert.Equal(t, 1, s.Channels())
	assert.Zero(t, out.Len())
	assert.NoError(t, s.Subscribe(&out, names[1:]))
}

func TestAnInboxThatOverflowsStaysFailedAndStopsGrowing(t *testing.T) {
	var b Broker
	prompt, slow := subscriber(t, &b, func() {}, "x"), subscriber(t, &b, func() {}, "x")
	const fit = 32
	send := b.Prepare([]byte("x"), make([]byte, maxInboxSize/fit-len("x")-messageOverhead))
	for range fit {
		send()
	}
	require.NoError(t, prompt.Deliver(new(resp.Writer), nil))
	for range 3 {
		send()
	}
	assert.NoError(t, prompt.Deliver(new(resp.Writer), nil))
	assert.ErrorIs(t, slow.Deliver(new(resp.Writer), nil), ErrInboxFull)
	assert.ErrorIs(t, slow.Unsubscribe(new(resp.Writer), nil), ErrInboxFull)
	assert.Empty(t, slow.inbox)
}
