// Package server serves the rate limiter to Redis clients.
//
// A request flows one way: socket, frame, command table, limiter, reply buffer.
package server

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/expiry"
	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/clock"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/compat"
	"github.com/rlserver/rlserver/internal/compat/script"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/persist"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/shards"
)

// Server is a rate limiter that speaks RESP. It serves once.
type Server struct {
	config   Config
	timeouts timeouts
	clock    clock.Clock
	store    *shards.Store
	limiter  *limiter.Limiter
	scripts  *script.Engine
	broker   compat.Broker
	commands *commandTable
	users    atomic.Pointer[access.Users]
	policies atomic.Pointer[policy.Set]
	stats    *stats
	slowlog  slowlog
	activity activity
	monitors monitors
	warnings warnings
	// readAhead is the bytes held against sharedReadAhead.
	readAhead atomic.Int64

	// storage is nil without a directory, and until that is loaded.
	storage  atomic.Pointer[persist.Storage]
	wrapFile func(*os.File) persist.File

	// Set before the first connection.
	addrs   []net.Addr
	started time.Time
	// wanted ends when the server is told to stop, and serving when it begins to.
	wanted, serving context.Context
	// cluster is nil on a server that is on its own.
	cluster *cluster.Node

	isLoaded atomic.Bool
	// drainEnd is nil until shutdown begins.
	drainEnd atomic.Pointer[time.Time]
	aborted  atomic.Bool

	reloading  sync.Mutex
	policyFile policyFile
	// callers are connections without a socket, for HTTP.
	callers sync.Pool
	clients clients
}

// New returns a server with no keys. It reads no file before Serve.
func New(config Config) *Server {
	config.fillIn()
	options := shards.Options{MaxBytes: config.MaxMemory, Evicts: !config.NoEviction, NewObject: compat.NewObject}
	if config.Cluster != nil {
		options.StripeOf = cluster.PartitionOf
	}
	store := shards.New(options)
	s := &Server{
		config:   config,
		timeouts: defaultTimeouts,
		clock:    clock.NewSystem(),
		store:    store,
		limiter:  limiter.New(store),
		scripts:  script.NewEngine(config.ScriptTimeLimit, config.Logger),
		commands: newCommandTable(),
		stats:    newStats(),
		slowlog:  slowlog{threshold: config.SlowlogThreshold, maxLen: config.SlowlogMaxLen},
		warnings: warnings{logger: config.Logger},
		clients:  clients{conns: map[*conn]struct{}{}},
	}
	s.policies.Store(new(policy.Set))
	return s
}

// Serve loads the server's files, and answers clients on the listeners until the
// context ends. It then finishes the commands under way, saves the state, and
// returns nil within a few seconds. If a listener is closed under it, it stops
// likewise with an error. It always closes the listeners.
//
// For TLS, pass a listener from tls.NewListener.
func (s *Server) Serve(ctx context.Context, listeners ...net.Listener) error {
	serving, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	s.started, s.wanted, s.serving = time.Now(), ctx, serving
	for _, l := range listeners {
		s.addrs = append(s.addrs, l.Addr())
	}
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
	s.reloading.Lock()
	err := s.prepareCluster()
	s.reloading.Unlock()
	if err == nil {
		err = s.Reload()
	}
	if err != nil {
		return err
	}
	stopHTTP := s.serveHTTP(stop) // first, for health checks during a long load
	defer stopHTTP()
	err = s.withStorage(func() error {
		return s.withCluster(stop, func() {
			s.serveRESP(listeners, stop)
			stopHTTP()
		})
	})
	if err == nil && s.cluster != nil {
		err = s.cluster.NoteSaved()
	}
	return err
}

// awaitShutdown lets a node hand its partitions over before it stops serving.
func (s *Server) awaitShutdown(stop context.CancelCauseFunc, listeners []net.Listener) {
	select {
	case <-s.serving.Done():
	case <-s.wanted.Done():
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
	var background, conns sync.WaitGroup
	background.Go(func() { expiry.Run(s.serving, sweptStore{s}) })
	background.Go(s.watchPolicies)
	background.Go(s.recordActivity)
	s.isLoaded.Store(true)
	for _, l := range listeners {
		s.config.Logger.Info("ready to accept connections", "addr", l.Addr().String(), "version", s.config.Version, "pid", os.Getpid())
		background.Go(func() { stop(s.accept(s.serving, l, &conns)) })
	}
	background.Wait()
	s.drain(&conns)
}

// Reload reads the password, users and policies files again, and the nodes'
// certificates. Connections whose user has changed or gone are closed. A file with a mistake changes nothing.
func (s *Server) Reload() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.cluster != nil {
		return errors.Join(s.loadUsers(), s.loadPolicies(), s.cluster.Security.Reload())
	}
	return errors.Join(s.loadUsers(), s.loadPolicies())
}

// interrupted is polled by slow commands, so that they cannot outlast shutdown.
func (s *Server) interrupted() error {
	if s.aborted.Load() {
		return errShutdown
	}
	return nil
}

func (s *Server) now() algorithms.Micros { return algorithms.Micros(s.clock.Now()) }

// sweptStore is the server's store as package expiry needs it.
type sweptStore struct{ server *Server }

func (t sweptStore) Sweep(cursor uint64) uint64 {
	return t.server.store.Walk(t.server.now()).Sweep(cursor)
}

func (t sweptStore) Bytes() int { return int(t.server.store.Bytes()) }
