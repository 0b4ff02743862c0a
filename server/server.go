// Package server serves the rate limiter to Redis clients.
//
// A request flows one way: socket, frame, command table, limiter, reply buffer.
package server

import (
	"context"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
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
