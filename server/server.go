// Package server serves the rate limiter to Redis clients, and over HTTP.
//
// It only puts the parts together, and starts and stops them. To follow a request through
// them, see docs/architecture.md.
package server

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/clock"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/cluster/forward"
	"github.com/rlserver/rlserver/internal/cluster/survey"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/redis/compat"
	"github.com/rlserver/rlserver/internal/redis/script"
	"github.com/rlserver/rlserver/internal/resp/backup"
	"github.com/rlserver/rlserver/internal/resp/command"
	"github.com/rlserver/rlserver/internal/resp/transport"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/internal/storage/persist"
	"github.com/rlserver/rlserver/shards"
)

// Server is a rate limiter that speaks RESP. It serves once.
type Server struct {
	config   Config
	tuning   tuning
	clock    clock.Clock
	store    *shards.Store
	changes  *changelog.Log
	scripts  *script.Engine
	gate     access.Gate
	policies atomic.Pointer[policy.Set]
	waits    prometheus.Histogram
	warn     periodic.Warn

	// storage is nil without a directory, and until that is loaded.
	storage atomic.Pointer[persist.Storage]
	// disk is nil but in tests.
	disk persist.Disk

	// Serve sets these before the first connection. running ends when the server is told
	// to stop, and serving when it begins to.
	running, serving context.Context
	cluster          *cluster.Node // nil on a server that is on its own
	engine           *engine.Engine
	survey           *survey.Surveyor
	commands         *command.Service
	transport        *transport.Server

	isLoaded, isAborted atomic.Bool
	// unaddressed counts the visitors for whom a proxy gave no usable address.
	unaddressed atomic.Int64

	reloading  sync.Mutex
	policyFile policyFile
	// lastPolicies were last in force. It is nil until the state is loaded.
	lastPolicies atomic.Pointer[policy.Set]
	trusted      trustedTime
	bound        memoryBound
}

// tuning is what tests change.
type tuning struct {
	transport.Tuning
	// policyPoll is how often the policies file is read, and clockCheck how often the wall clock is.
	policyPoll, clockCheck time.Duration
}

// New returns a server with no keys. It reads no file before Serve.
func New(config Config) *Server {
	config.fillIn()
	options := shards.Options{MaxBytes: config.MaxMemory, Evicts: !config.NoEviction, NewObject: compat.NewObject, GroupOf: account.GroupOf}
	if config.Cluster != nil {
		options.StripeOf = cluster.PartitionOf
	}
	s := &Server{
		config:  config,
		tuning:  tuning{Tuning: transport.DefaultTuning(), policyPoll: 250 * time.Millisecond, clockCheck: clockCheckInterval},
		clock:   clock.NewSystem(),
		store:   shards.New(options),
		scripts: script.NewEngine(config.ScriptTimeLimit, config.Logger),
		waits:   newWaitHistogram(),
		warn:    periodic.Warnings(config.Logger),
	}
	s.policyFile.watcher = newPoliciesWatcher(config.PoliciesFile)
	s.bound.isChosen = !config.FollowsMemoryLimit
	s.changes = changelog.New(s.store, s.now)
	if config.Cluster == nil { // where the node does so, once all of the others can read it
		s.store.RaiseFormat(shards.LatestFormat)
	}
	s.gate.IsProtected, s.gate.Warn = !config.Unprotected, s.warn
	s.policies.Store(new(policy.Set))
	return s
}

// assemble makes the engine and the commands, and the node if there is to be one.
func (s *Server) assemble(listeners []net.Listener) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if err := s.prepareCluster(); err != nil {
		return err
	}
	s.beginTrust(clock.TrustFrom(s.clock.Now()))
	c := &s.config
	options := engine.Options{
		Store: s.store, Now: s.now, Policies: &s.policies, NoTop: c.NoTop, Logger: c.Logger, Users: s.gate.Users,
		TrustedNow: s.trustedNow, UsageKeep: algorithms.Micros(c.UsageKeep.Microseconds()),
	}
	if c.Dir != "" {
		options.AwaitSafe, options.AfterPurge = s.awaitSafe, func() { s.survey.SaveEverywhere() }
	}
	clientMemory := budget.New(c.MaxReplyMemory)
	options.LineMemory, options.Publish = clientMemory.Part(c.MaxReplyMemory/4*3), s.publish
	options.ObserveWait = func(took time.Duration) { s.waits.Observe(took.Seconds()) }
	var router *forward.Router
	if s.cluster != nil {
		router = &forward.Router{Node: s.cluster, ScriptTimeLimit: c.ScriptTimeLimit, Interrupted: s.interrupted, ClientMemory: clientMemory}
		options.Router = router
	}
	s.engine = engine.New(options)
	s.survey = &survey.Surveyor{Engine: s.engine, Cluster: s.cluster, Describe: s.describeNode, SaveSoon: s.saveSoon}
	hosts, port := firstPort(listeners)
	backups := &backup.Service{
		Engine: s.engine, Log: s.changes, Scripts: s.scripts, Survey: s.survey, Storage: s.storage.Load, Node: s.cluster, RestorePolicies: s.restorePolicies,
	}
	s.commands = command.NewService(command.Options{
		Engine: s.engine, Gate: &s.gate, Scripts: s.scripts, Survey: s.survey, Storage: s.storage.Load, Node: s.cluster, Router: router, Backup: backups,
		ClientMemory: clientMemory, Connections: budget.New(int64(c.MaxConnections)),
		Serving: s.serving, Interrupted: s.interrupted, Clock: s.clock, Logger: c.Logger, Warn: s.warn,
		SetMaxMemory: s.setMaxMemory,
		Settings: command.Settings{
			Version: c.Version, Started: time.Now(), Hosts: hosts, Port: port, Dir: c.Dir,
			MaxClients: c.MaxClients, NoEviction: c.NoEviction,
			NoScripts: c.NoScripts, ScriptTimeLimit: c.ScriptTimeLimit,
			SlowlogThreshold: c.SlowlogThreshold, SlowlogMaxLen: c.SlowlogMaxLen,
			Redirects: c.Cluster != nil && c.Cluster.Redirect,
		},
	})
	s.attachFrontEnd()
	return nil
}

func (s *Server) publish(channel, payload []byte) {
	s.commands.Publish(channel, payload)
	if s.cluster != nil {
		s.cluster.Publish(channel, payload)
	}
}

// firstPort returns the first TCP port, and the addresses that it is open on.
func firstPort(listeners []net.Listener) (hosts []string, port int) {
	for _, l := range listeners {
		if tcp, ok := l.Addr().(*net.TCPAddr); ok && (port == 0 || port == tcp.Port) {
			hosts, port = append(hosts, tcp.IP.String()), tcp.Port
		}
	}
	return hosts, port
}

// interrupted is polled by slow commands, so that they cannot outlast shutdown.
func (s *Server) interrupted() error {
	if s.isAborted.Load() {
		return engine.ErrShutdown
	}
	return nil
}

func (s *Server) now() algorithms.Micros { return algorithms.Micros(s.clock.Now()) }
