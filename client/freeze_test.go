//go:build linux || darwin

package client_test

import (
	"context"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
)

// freeze returns once the server has stopped.
func (s *server) freeze(t *testing.T) {
	require.NoError(t, s.Process.Signal(syscall.SIGSTOP))
	var err error = syscall.EINTR
	for err == syscall.EINTR {
		_, err = syscall.Wait4(s.Process.Pid, nil, syscall.WUNTRACED, nil)
	}
	require.NoError(t, err)
}

func (s *server) thaw(t *testing.T) { require.NoError(t, s.Process.Signal(syscall.SIGCONT)) }

// allowImpatiently gives up long before the client's own timeout.
func allowImpatiently(t *testing.T, c *client.Client) (client.Decision, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	return c.Allow(ctx, ten.For("k"))
}

func TestAFrozenServerIsLeftAloneUntilItThaws(t *testing.T) {
	t.Parallel()
	s, ok := start(t), noError(t)
	c := connectWith(t, client.Options{Addr: s.addr, OnOutage: client.FailOpen(), Timeout: 100 * time.Millisecond})
	awaitServer(t, c)
	s.freeze(t)
	// Were each of these to wait for its timeout, the test would not end.
	for range 100_000 {
		require.Equal(t, client.Decision{Allowed: true, Fallback: true}, ok(c.Allow(t.Context(), ten.For("k"))))
	}
	s.thaw(t)
	awaitServer(t, c)
}

func TestSocketsToASilentHostDoNotHoldUpAFailover(t *testing.T) {
	t.Parallel()
	const sockets = 64
	old := start(t)
	p := startProxy(t, old.addr)
	c := connectWith(t, client.Options{Addr: p.addr(), OnOutage: client.FailOpen(), Timeout: 200 * time.Millisecond, PoolSize: sockets})
	var callers sync.WaitGroup
	for range sockets {
		callers.Go(func() { _, _ = c.Peek(t.Context(), ten.For("k")) })
	}
	callers.Wait()
	old.freeze(t)
	p.forwardTo(serverAddr)
	awaitServer(t, c)
}

func TestImpatientCallersDoNotTripTheBreaker(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := connect(t, s.addr, client.FailOpen())
	s.freeze(t)
	for range enoughToTrip {
		_, err := allowImpatiently(t, c)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	s.thaw(t)
	assert.False(t, noError(t)(c.Peek(t.Context(), ten.For("k"))).Fallback)
}

func TestImpatientCallersDoNotHideAnOutage(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := connectWith(t, client.Options{Addr: s.addr, OnOutage: client.FailOpen(), Timeout: 100 * time.Millisecond})
	s.freeze(t)
	assert.Eventually(t, func() bool {
		d, _ := allowImpatiently(t, c)
		return d.Fallback
	}, patience, poll)
}
