package server

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rlserver/rlserver/internal/resp/transport"
)

func (s *testServer) awaitBlocked(n int64) {
	s.t.Helper()
	s.await("blocked clients", func() bool { return s.commands.Stats().Blocked == n })
}

const blockingCall = "RL.LEAKY api 100 5 MAXWAIT 10s BLOCK\r\n"

func TestBlockHoldsAReplyForItsWait(t *testing.T) {
	s := start(t)
	client := s.dial()
	client.Send(blockingCall + "ECHO before\r\n" + blockingCall + "RL.LOG after 1 1\r\n")
	assert.Equal(t, "1 100 99 0 200", client.Receive().String())
	assert.Equal(t, "before", client.Receive().String())
	client.Send("ECHO meanwhile\r\n")

	s.play(`
		+ 199.999ms
		RL.LEAKY api 100 5 MAXWAIT 100ms BLOCK -> 0 100 98 101 201
		EXISTS after -> 0
	`)
	assert.EqualValues(t, 1, s.commands.Stats().Blocked)

	s.clock.Advance(time.Microsecond)
	assert.Equal(t, "1 100 98 0 400", client.Receive().String())
	assert.Equal(t, "1 1 0 0 1000", client.Receive().String())
	assert.Equal(t, "meanwhile", client.Receive().String())
	assert.Equal(t, "PONG", client.Do("PING"))
	assert.Zero(t, s.transport.ReadAhead())
}

func TestAClientThatLeavesWhileBlockedFreesItsPlaceAndKeepsTheCharge(t *testing.T) {
	s := start(t)
	client := s.dial()
	client.Send(blockingCall + blockingCall)
	client.Receive()
	s.awaitBlocked(1)
	assert.NoError(t, client.Close())
	s.awaitConnections(0)
	s.play("RL.LEAKY api 100 5 0 -> 1 100 98 0 400")
}

func TestABlockedClientTakesNoMoreThanItsOwnReadAhead(t *testing.T) {
	s := start(t)
	client := s.dial()
	client.Send(blockingCall + blockingCall)
	s.awaitBlocked(1)
	assert.NoError(t, client.SetWriteDeadline(time.Now().Add(500*time.Millisecond)))
	_, err := client.Write(make([]byte, transport.SharedReadAhead))
	assert.True(t, isTimeout(err))
	assert.Less(t, s.transport.ReadAhead(), int64(2*transport.BatchSize))
}

func TestShutdownFailsABlockedCall(t *testing.T) {
	s := start(t)
	client := s.dial()
	client.Send(blockingCall + blockingCall + "PING\r\n")
	client.Receive()
	s.shutDown()
	assert.Equal(t, "-IOERR the server is shutting down before this call's turn: do not act on it\r\n", client.Rest())
}
