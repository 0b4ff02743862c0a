// Package server serves the rate limiter to Redis clients.
//
// A request flows one way: socket, frame, command table, limiter, reply buffer.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/expiry"
	"github.com/rlserver/rlserver/internal/clock"
	"github.com/rlserver/rlserver/internal/compat"
	"github.com/rlserver/rlserver/internal/compat/script"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/shards"
)

// Config is a server's settings. The zero value is ready to use.
type Config struct {
	// MaxClients bounds open connections. It defaults to DefaultMaxClients.
	MaxClients int
	// ScriptTimeLimit stops a Lua script. It defaults to DefaultScriptTimeLimit.
	ScriptTimeLimit time.Duration
	// NoScripts turns Lua off.
	NoScripts bool
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Version is what INFO and HELLO report as rlserver_version.
	Version string
}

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
	stats    stats
	warnings warnings
	// readAhead is the bytes held against sharedReadAhead.
	readAhead atomic.Int64

	// Set before the first connection.
	addrs   []net.Addr
	started time.Time

	// drainEnd is nil until shutdown begins.
	drainEnd atomic.Pointer[time.Time]
	aborted  atomic.Bool

	mu     sync.Mutex
	conns  map[*conn]struct{}
	lastID int64
}

// New returns a server with no keys.
func New(config Config) *Server {
	config.MaxClients = cmp.Or(config.MaxClients, DefaultMaxClients)
	config.ScriptTimeLimit = cmp.Or(config.ScriptTimeLimit, DefaultScriptTimeLimit)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.Version = cmp.Or(config.Version, "devel")
	store := shards.New()
	return &Server{
		config:   config,
		timeouts: defaultTimeouts,
		clock:    clock.NewSystem(),
		store:    store,
		limiter:  limiter.New(store),
		scripts:  script.NewEngine(config.ScriptTimeLimit, config.Logger),
		commands: newCommandTable(),
		warnings: warnings{logger: config.Logger},
		conns:    map[*conn]struct{}{},
	}
}

// Serve answers clients on the listeners until the context ends. It then closes
// the listeners, finishes the commands under way, and returns nil within a few
// seconds. If a listener is closed under it, it stops likewise with an error.
func (s *Server) Serve(ctx context.Context, listeners ...net.Listener) error {
	if len(listeners) == 0 {
		return errors.New("server: no listener to serve")
	}
	s.started = time.Now()
	for _, l := range listeners {
		s.addrs = append(s.addrs, l.Addr())
	}
	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	var background, conns sync.WaitGroup
	background.Go(func() { expiry.Run(serving, sweptStore{s}) })
	for _, l := range listeners {
		background.Go(func() { stop(s.accept(serving, l, &conns)) })
	}

	<-serving.Done()
	for _, l := range listeners {
		_ = l.Close()
	}
	background.Wait()
	s.drain(&conns)
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(serving)
}

// accept serves a listener's connections until it is closed.
func (s *Server) accept(ctx context.Context, l net.Listener, conns *sync.WaitGroup) error {
	const retryPause = 20 * time.Millisecond
	for {
		netConn, err := l.Accept()
		switch {
		case err == nil:
			s.admit(ctx, netConn, conns)
		case ctx.Err() != nil || errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept on %s: %w", l.Addr(), err)
		default: // most likely out of file descriptors, which passes
			s.warnings.warn("cannot accept a connection", slog.String("error", err.Error()))
			time.Sleep(retryPause)
		}
	}
}

func (s *Server) admit(ctx context.Context, netConn net.Conn, conns *sync.WaitGroup) {
	c := s.register(netConn)
	if c == nil {
		s.stats.rejected.Add(1)
		s.warnings.warn("refused a connection: raise --maxclients", slog.Int("maxclients", s.config.MaxClients))
		_ = netConn.SetWriteDeadline(time.Now().Add(s.timeouts.quiet))
		_, _ = netConn.Write([]byte("-ERR max number of clients reached\r\n"))
		_ = netConn.Close()
		return
	}
	conns.Go(func() {
		defer s.unregister(c)
		c.serve(ctx)
	})
}

// register returns nil if the server is full.
func (s *Server) register(netConn net.Conn) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.config.MaxClients {
		return nil
	}
	s.lastID++
	c := newConn(s, netConn, s.lastID)
	s.conns[c] = struct{}{}
	return c
}

func (s *Server) unregister(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}

// connections returns how many are open, and how many there have been.
func (s *Server) connections() (open int, total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns), s.lastID
}

// drain tells the connections to finish, and waits for them.
func (s *Server) drain(conns *sync.WaitGroup) {
	end := time.Now().Add(s.timeouts.drain)
	s.drainEnd.Store(&end)
	s.eachSocket((*socket).interrupt)
	abort := time.AfterFunc(s.timeouts.abort, func() {
		s.aborted.Store(true)
		s.eachSocket((*socket).abort)
	})
	defer abort.Stop()
	conns.Wait()
}

func (s *Server) eachSocket(do func(*socket)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		do(&c.socket)
	}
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

func (t sweptStore) Sweep(cursor uint64) uint64 { return t.walk().Sweep(cursor) }

func (t sweptStore) Bytes() int { return t.walk().Usage().Bytes }

func (t sweptStore) walk() shards.Walker { return t.server.store.Walk(t.server.now()) }
