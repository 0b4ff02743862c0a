package server

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"sync"

	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/web"
)

var errLoading = errors.New("the server is loading its state")

// serveHTTP starts the HTTP side, if there is one, and returns the function that
// stops it and waits. If it fails, it calls fail.
func (s *Server) serveHTTP(fail context.CancelCauseFunc) (stop func()) {
	if s.config.HTTP == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() {
		options := web.Options{
			Backend: webBackend{s}, Metrics: s.newRegistry(), Pprof: s.config.Pprof,
			TrustedProxies: s.config.TrustedProxies, IsProtected: !s.config.Unprotected, MaxClients: s.config.MaxClients, Logger: s.config.Logger,
		}
		if err := web.Serve(ctx, s.config.HTTP, options); err != nil {
			fail(err)
		}
	})
	s.config.Logger.Info("serving HTTP", "http", s.config.HTTP.Addr().String())
	return func() {
		cancel()
		background.Wait()
	}
}

// readiness returns why the server should get no traffic, if it should not.
func (s *Server) readiness() error {
	switch {
	case s.wanted.Err() != nil || s.serving.Err() != nil:
		return errShutdown
	case !s.isLoaded.Load():
		return errLoading
	case s.cluster != nil:
		return s.cluster.Readiness()
	}
	return nil
}

// webBackend is the server as package web needs it.
type webBackend struct{ server *Server }

func (b webBackend) Readiness() error { return b.server.readiness() }

func (b webBackend) Guest(from netip.Addr) (*access.User, error) {
	if b.server.isProtectedFrom(from) {
		return nil, errProtected
	}
	return b.server.guest(), nil
}

func (b webBackend) LogIn(from netip.Addr, name, password string) (*access.User, error) {
	return b.server.logIn(from, []byte(name), []byte(password))
}

func (b webBackend) Policies() *policy.Set { return b.server.policies.Load() }

// Call takes the way of a command from a socket, so that permissions, counters and
// MONITOR need no second one.
func (b webBackend) Call(caller web.Caller, line ...string) []byte {
	s := b.server
	if !s.isLoaded.Load() {
		return []byte("-LOADING " + errLoading.Error() + "\r\n")
	}
	if caller.DB != 0 && s.cluster != nil {
		return []byte("-ERR a cluster has only database 0\r\n")
	}
	c, ok := s.callers.Get().(*conn)
	if !ok {
		if c = s.newCaller("http"); s.cluster != nil {
			c.router = new(router)
		}
	}
	defer s.callers.Put(c)
	words := make([][]byte, len(line))
	for i, word := range line {
		words[i] = []byte(word)
	}
	var next call
	next.cmd, next.args, next.err = c.resolve(words)
	c.user, c.db, c.now = caller.User, caller.DB, s.now()
	c.out.Reset(idleBufferSize)
	_ = c.dispatch(&next)
	c.report()
	return bytes.Clone(c.out.Bytes())
}
