package server

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"

	"github.com/rlserver/rlserver/expiry"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/resp/command"
	"github.com/rlserver/rlserver/internal/resp/transport"
)

// Serve loads the server's files, and answers clients on the listeners until the
// context ends. It then finishes the commands under way, saves the state, and
// returns nil within a few seconds; a node of a cluster first hands its keys over. If
// a listener is closed under it, it stops likewise with an error. It always closes
// the listeners.
//
// For TLS, pass a listener from tls.NewListener.
func (s *Server) Serve(ctx context.Context, listeners ...net.Listener) error {
	serving, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	s.running, s.serving = ctx, serving
	var background sync.WaitGroup
	background.Go(func() { s.awaitShutdown(stop, listeners) })
	defer background.Wait()
	defer stop(nil)
	defer s.config.closeListeners()

	if len(listeners) == 0 {
		return errors.New("server: no listener to serve")
	}
	err := s.run(listeners, stop)
	switch cause := context.Cause(serving); {
	case err != nil && !errors.Is(err, context.Canceled):
		return err
	case errors.Is(cause, cluster.ErrRemoved):
		s.config.Logger.Info(cause.Error())
	case ctx.Err() == nil:
		return cause
	}
	return nil
}

func (s *Server) run(listeners []net.Listener, stop context.CancelCauseFunc) error {
	err := s.assemble(listeners)
	if err == nil {
		err = s.Reload()
	}
	if err != nil {
		return err
	}
	s.makeRoomToLoad()
	stopHealth := s.serveHealth(stop)
	defer stopHealth()
	stopHTTP := s.serveHTTP(stop) // first, for health checks during a long load
	defer stopHTTP()
	stopFrontEnd := serveInBackground(s.config.FrontEnd.Serve, stop)
	defer stopFrontEnd()
	err = s.withStorage(func() error {
		if err := s.vetPoliciesAtStart(); err != nil {
			return err
		}
		s.followMemoryLimit()
		s.loadHoldings()
		return s.withCluster(stop, func() {
			s.serveRESP(listeners, stop)
			stopFrontEnd()
			stopHTTP()
		})
	})
	if err == nil && s.cluster != nil {
		err = s.cluster.NoteSaved()
	}
	return err
}

// serveInBackground returns the function that stops serve and waits. If that fails, it calls fail.
func serveInBackground(serve func(context.Context) error, fail context.CancelCauseFunc) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() {
		if err := serve(ctx); err != nil {
			fail(err)
		}
	})
	return func() {
		cancel()
		background.Wait()
	}
}

// awaitShutdown lets a node hand its partitions over before it stops serving.
func (s *Server) awaitShutdown(stop context.CancelCauseFunc, listeners []net.Listener) {
	select {
	case <-s.serving.Done():
	case <-s.running.Done():
		if s.isLoaded.Load() && s.cluster != nil {
			s.cluster.HandOver()
		}
		stop(nil)
	}
	for _, l := range listeners {
		_ = l.Close()
	}
}

// serveRESP returns when serving has ended, and all connections have.
func (s *Server) serveRESP(listeners []net.Listener, stop context.CancelCauseFunc) {
	s.transport = transport.Start(transport.Options{Open: s.openSession, Refusal: command.Refusal, MaxInput: command.MaxInput, Memory: s.commands.ClientMemory,
		Tuning: s.tuning.Tuning, Warn: s.warn})
	var background sync.WaitGroup
	background.Go(func() { expiry.Run(s.serving, sweptStore{s}) })
	background.Go(func() { s.engine.Run(s.serving) })
	background.Go(s.watchPolicies)
	s.conceal()
	background.Go(func() { periodic.Every(s.serving, concealInterval, s.conceal) })
	background.Go(s.watchMemory)
	background.Go(s.pruneNowAndThen)
	background.Go(func() { s.watchClock(stop) })
	s.isLoaded.Store(true)
	for _, l := range listeners {
		s.config.Logger.Info("ready to accept connections", "addr", l.Addr().String(), "version", s.config.Version, "pid", os.Getpid())
		background.Go(func() { stop(s.transport.Accept(s.serving, l)) })
	}
	background.Wait()
	s.transport.Drain(func() { s.isAborted.Store(true) })
}

func (s *Server) openSession(conn *transport.Conn) transport.Handler {
	if session := s.commands.Open(conn); session != nil {
		return session
	}
	return nil
}

// Reload reads the password, users and policies files again, and the nodes'
// certificates. Connections whose user has changed or gone are closed. A file with a
// mistake changes nothing.
func (s *Server) Reload() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.cluster != nil {
		return errors.Join(s.loadUsers(), s.loadPolicies(), s.reloadFrontEnd(), s.cluster.Security.Reload())
	}
	return errors.Join(s.loadUsers(), s.loadPolicies(), s.reloadFrontEnd())
}
