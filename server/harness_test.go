package server

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rlserver/rlserver/internal/clock"
	"github.com/rlserver/rlserver/internal/resptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testServer is a real server on a real socket, whose clock the test moves.
type testServer struct {
	*Server
	t     *testing.T
	clock *clock.Fake
	addr  string
	// beginShutdown returns at once, and shutDown when Serve has returned.
	beginShutdown, shutDown func()
}

var testEpoch = time.Date(2027, time.January, 15, 8, 0, 0, 0, time.UTC)

// panicWatch fails the test on an error in the log, which is how a recovered
// panic shows.
type panicWatch struct{ t *testing.T }

func (w panicWatch) Write(line []byte) (int, error) {
	w.t.Errorf("the server logged: %s", line)
	return len(line), nil
}

func start(t *testing.T, adjust ...func(*Server)) *testServer {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	logger := slog.New(slog.NewTextHandler(panicWatch{t}, &slog.HandlerOptions{Level: slog.LevelError}))
	s := &testServer{Server: New(Config{Logger: logger, Version: "1.2.3"}), t: t, clock: clock.NewFake(testEpoch), addr: listener.Addr().String()}
	s.Server.clock = s.clock
	for _, change := range adjust {
		change(s.Server)
	}

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Serve(ctx, listener) }()
	s.beginShutdown = cancel
	s.shutDown = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-done)
	})
	t.Cleanup(s.shutDown)
	return s
}

func (s *testServer) dial() *resptest.Client { return resptest.Dial(s.t, s.addr) }

func (s *testServer) await(what string, condition func() bool) {
	s.t.Helper()
	require.Eventually(s.t, condition, time.Minute, time.Millisecond, what)
}

func (s *testServer) awaitConnections(n int) {
	s.t.Helper()
	s.await("connections", func() bool {
		open, _ := s.connections()
		return open == n
	})
}

// play runs lines of "COMMAND -> REPLY" on a new connection. An error's reply
// is its code, and words that it must contain. A line such as "+ 1.5s" moves
// the clock.
func (s *testServer) play(script string) {
	s.t.Helper()
	s.playOn(s.dial(), script)
}

func (s *testServer) playOn(client *resptest.Client, script string) (commands int) {
	s.t.Helper()
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if text, ok := strings.CutPrefix(line, "+ "); ok {
			d, err := time.ParseDuration(text)
			require.NoError(s.t, err)
			s.clock.Advance(d)
			continue
		}
		command, want, ok := strings.Cut(line, " ->")
		require.True(s.t, ok, line)
		want = strings.TrimSpace(want)
		commands++

		got := client.Call(strings.Fields(command)...)
		if code, words, _ := strings.Cut(want, " "); got.Type == '-' && strings.HasPrefix(got.Text, code+" ") {
			assert.Contains(s.t, strings.ToLower(got.Text), strings.ToLower(words), command)
		} else {
			assert.Equal(s.t, want, strings.TrimSpace(got.String()), command)
		}
	}
	return commands
}
