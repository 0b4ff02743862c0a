package server

import (
	"context"
	"errors"
	"net/netip"
	"sync"

	"github.com/rlserver/rlserver/internal/access"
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
		options := web.Options{Backend: webBackend{s}, Metrics: s.newRegistry(), Pprof: s.config.Pprof, MaxClients: s.config.MaxClients, Logger: s.config.Logger}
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
	case s.serving.Err() != nil:
		return errShutdown
	case !s.isLoaded.Load():
		return errLoading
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
