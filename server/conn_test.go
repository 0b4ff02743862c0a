package server

import (
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/resp/transport"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// patient keeps a slow test machine from passing for a client that went quiet.
func patient(s *Server) {
	s.tuning.Quiet, s.tuning.Drain, s.tuning.Abort, s.tuning.Linger = 500*time.Millisecond, time.Minute, time.Minute, time.Minute
}

func TestCommandsBeforeAProtocolErrorAreAnswered(t *testing.T) {
	client := start(t).dial()
	client.Send("PING\r\n" + resptest.Encode("ECHO", "hi") + "*1\r\n$-2\r\nPING\r\n")
	assert.Equal(t, "+PONG\r\n$2\r\nhi\r\n-ERR Protocol error: invalid bulk length\r\n", client.Rest())
}

func TestAnOversizedArgumentGetsItsErrorThoughTheClientKeepsSending(t *testing.T) {
	client := start(t, patient).dial()
	client.Send(resptest.Encode("ECHO", strings.Repeat("x", 16<<20)))
	assert.Contains(t, client.Rest(), "an argument is at most 1 MiB")
}

func TestTheLargestCommandsAreServed(t *testing.T) {
	client := start(t).dial()
	mib := strings.Repeat("x", resp.MaxArgumentSize)
	assert.Len(t, client.Call("ECHO", mib).Text, len(mib))
	assert.Equal(t, "0", client.Call("EXISTS", mib, mib, mib, mib, mib, mib, mib, mib[200:]).Text)
	assert.Equal(t, "0", client.Do("DEL"+strings.Repeat(" k", resp.MaxArguments-1)))
}

func TestNothingRunsAfterQuit(t *testing.T) {
	s := start(t)
	client := s.dial()
	client.Send("QUIT\r\nRL.LOG k 1 1\r\n")
	assert.Equal(t, "+OK\r\n", client.Rest())
	s.play("EXISTS k -> 0")
}

func TestAnHTTPRequestRunsNothing(t *testing.T) {
	s := start(t)
	s.play("RL.LOG k 1 1 -> 1 1 0 0 1000")
	for _, requestLine := range []string{"POST / HTTP/1.1", "GET /k HTTP/1.0", "DEL k HTTP/1.1"} {
		client := s.dial()
		client.Send(requestLine + "\r\nFLUSHALL\r\nHost: localhost\r\n\r\nFLUSHALL\r\n")
		assert.Empty(t, client.Rest())
	}
	s.play("EXISTS k -> 1")
}

func TestUsersTextCannotForgeAReply(t *testing.T) {
	client := start(t).dial()
	assert.Equal(t, `ERR unknown command 'a\r\n+OK', with args beginning with: '\x1b' `, client.Call("a\r\n+OK", "\x1b").Text)
	assert.Equal(t, "PONG", client.Do("PING"))
}

func heapInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryFollowsTheBytesThatArrive(t *testing.T) {
	s := start(t)
	before := heapInUse()
	for range 100 {
		client := s.dial()
		client.Send("PING\r\n*65536\r\n$1048576\r\nsome")
		client.Receive()
	}
	assert.Less(t, heapInUse()-before, int64(100*32<<10))
}

func TestAnIdleConnectionGivesUpItsBuffers(t *testing.T) {
	s := start(t, func(s *Server) { s.tuning.Idle = time.Millisecond })
	before := heapInUse()
	var clients []*resptest.Client
	for range 50 {
		client := s.dial()
		client.Call("ECHO", strings.Repeat("x", 200<<10))
		clients = append(clients, client)
	}
	s.await("buffers to shrink", func() bool { return heapInUse()-before < 50*32<<10 })
	for _, client := range clients {
		assert.Equal(t, "PONG", client.Do("PING"))
	}
}

func impatient(s *Server) {
	s.tuning.Stall, s.tuning.Idle, s.tuning.WritePatience = 200*time.Millisecond, 10*time.Millisecond, 10*time.Millisecond
}

func TestAStalledClientIsCutOffAndAnIdleOneIsNot(t *testing.T) {
	s := start(t, impatient)
	idle := s.dial()
	assert.Equal(t, "PONG", idle.Do("PING"))
	for _, fragment := range []string{"*2\r\n$4\r\nECHO\r\n$5\r\nhe", "PIN"} {
		stalled := s.dial()
		stalled.Send(fragment)
		assert.Empty(t, stalled.Rest())
	}
	assert.Equal(t, "PONG", idle.Do("PING"))
}

func TestADrippingClientIsCutOff(t *testing.T) {
	client := start(t, impatient).dial()
	client.Send("*1\r\n$1000000\r\n")
	require.Eventually(t, func() bool {
		_, err := client.Write([]byte("x"))
		return err != nil
	}, time.Minute, 5*time.Millisecond)
}

func TestAClientThatNeverReadsIsCutOff(t *testing.T) {
	s := start(t, impatient)
	client := s.dial()
	frame := []byte(resptest.Encode("ECHO", strings.Repeat("x", 64<<10)))
	require.NoError(t, client.SetWriteDeadline(time.Now().Add(time.Minute)))
	var err error
	for err == nil {
		_, err = client.Write(frame)
		require.Less(t, s.transport.ReadAhead(), int64(transport.SharedReadAhead+2*transport.BatchSize))
	}
	require.False(t, isTimeout(err))
	s.awaitConnections(0)
	assert.Zero(t, s.transport.ReadAhead())
}

func TestAPipelineLargerThanTheSocketBuffersMayBeSentBeforeAnyReplyIsRead(t *testing.T) {
	const commands = 40_000
	client := start(t).dial()
	padding := strings.Repeat("x", 1000)
	var pipeline strings.Builder
	for i := range commands {
		pipeline.WriteString(resptest.Encode("ECHO", fmt.Sprint(i, padding)))
	}
	client.Send(pipeline.String())
	for i := range commands {
		require.Equal(t, fmt.Sprint(i, padding), client.Receive().Text)
	}
}

func TestMaxClients(t *testing.T) {
	s := start(t, func(s *Server) { s.config.MaxClients = 1 })
	first := s.dial()
	first.Do("PING")
	assert.Equal(t, "-TRYAGAIN max number of clients reached\r\n", s.dial().Rest())
	require.NoError(t, first.Close())
	s.awaitConnections(0)
	assert.Contains(t, s.dial().Do("INFO stats"), "rejected_connections:1\r\n")
}

func TestShutdownFinishesTheCommandsUnderWay(t *testing.T) {
	s := start(t, patient)
	idle, busy := s.dial(), s.dial()
	idle.Do("PING")
	busy.Send("PING\r\nECHO unfin")
	busy.Receive()

	s.beginShutdown()
	assert.Empty(t, idle.Rest())
	busy.Send("ished\r\n")
	assert.Equal(t, "$10\r\nunfinished\r\n", busy.Rest())
}

func TestRepliesSurviveShutdownThoughTheClientSendsMoreBeforeReadingThem(t *testing.T) {
	const commands = 20_000
	s := start(t, patient, func(s *Server) { s.tuning.Quiet = time.Millisecond })
	client := s.dial()
	client.Send(strings.Repeat("RL.FIXED k 1e6 1h\r\n", commands))
	s.await("the commands to run", func() bool { return new(s.engine.Total()).Count(engine.Allowed) == commands })

	s.beginShutdown()
	for i := range commands {
		if i%1000 == 0 {
			client.Send("\r\n")
		}
		client.Receive()
	}
}

func TestShutdownDoesNotWaitForEver(t *testing.T) {
	s := start(t, func(s *Server) {
		s.tuning.Stall, s.tuning.Drain, s.tuning.Abort = time.Hour, 20*time.Millisecond, 100*time.Millisecond
	})
	s.dial().Send("*2\r\n")
	s.dial().Send(strings.Repeat("COMMAND DOCS\r\n", 5000))
	s.awaitConnections(2)
	s.shutDown()
	open := s.commands.Stats().Open
	assert.Zero(t, open)
}

func TestServeReportsAListenerThatIsClosedUnderIt(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	assert.ErrorIs(t, New(Config{}).Serve(t.Context(), listener), net.ErrClosed)
}

func TestExpiredKeysAreSweptInTheBackground(t *testing.T) {
	s := start(t)
	s.play("RL.LOG k 1 1 -> 1 1 0 0 1000")
	require.Positive(t, s.store.Bytes())
	s.clock.Advance(time.Second)
	s.await("the sweep", func() bool { return s.store.Bytes() == 0 })
}
