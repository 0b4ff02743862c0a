// Package command is the RESP front end: the table of commands, and sessions that turn a
// client's bytes into replies. It has no socket.
package command

import (
	"context"
	"crypto/rand"
	"crypto/sha1"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/clock"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/cluster/forward"
	"github.com/rlserver/rlserver/internal/cluster/survey"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/redis/compat"
	"github.com/rlserver/rlserver/internal/redis/script"
	"github.com/rlserver/rlserver/internal/resp/backup"
	"github.com/rlserver/rlserver/internal/storage/persist"
)

// The bounds on a command's size are in package resp, those on keys and layers in
// package limiter, and those on scripts in package script.
const (
	// MaxInput holds the largest command, and the header that would exceed it.
	MaxInput = resp.MaxCommandSize + 64

	maxMultiSize = 64 << 20
	// ownKeptSize is enough for a limiter's transaction, so that others cannot deny a client that.
	ownKeptSize   = 16 << 10
	maxNameSize   = 1 << 10 // of a client, or its library
	maxNamesAsked = 1024    // by one COMMAND or CONFIG GET
)

// Options are the parts of a server that commands work with.
type Options struct {
	Engine  *engine.Engine
	Gate    *access.Gate
	Scripts *script.Engine
	Survey  *survey.Surveyor
	Backup  *backup.Service
	// Storage returns nil without a directory.
	Storage func() *persist.Storage
	// SetMaxMemory replaces the bound on keys, and returns what that was.
	SetMaxMemory func(int64) (was int64)
	// Node and Router are nil on a server that is on its own.
	Node   *cluster.Node
	Router *forward.Router
	// ClientMemory is for all that clients make the server hold, past a little for each. It and Connections
	// are shared with the other front ends.
	ClientMemory, Connections *budget.Pool
	// Serving ends when shutdown begins. Interrupted returns an error once that can wait
	// no longer, and is polled by slow commands.
	Serving     context.Context
	Interrupted func() error
	Clock       clock.Clock
	Logger      *slog.Logger
	Warn        periodic.Warn
	Settings
}

// Settings are what CONFIG GET and INFO show. Most are as in the server's Config.
type Settings struct {
	Version string
	Started time.Time
	// Hosts are the addresses that Port is open on.
	Hosts                 []string
	Port                  int
	Dir                   string
	MaxClients            int
	NoEviction, NoScripts bool
	ScriptTimeLimit       time.Duration
	SlowlogThreshold      time.Duration
	SlowlogMaxLen         int
	// Redirects answers MOVED for another node's key, instead of forwarding.
	Redirects bool
}

// Service is what all of a server's sessions share. It is safe for concurrent use.
type Service struct {
	Options
	runID    string
	table    *commandTable
	broker   compat.Broker
	clients  clients
	slowlog  slowlog
	monitors monitors
	traffic  allTraffic
	missing  missingCommands
	// keptMemory is the part of ClientMemory for what a client can keep while it is idle. keptByUser has a part of that for each user.
	keptMemory *budget.Pool
	keptByUser sync.Map
	// workspaces are kept for each core rather than for each session, so that they stay
	// in its cache, and an idle session has none.
	workspaces          sync.Pool
	blocked, undeclared atomic.Int64
}

// NewService returns a service with no sessions.
func NewService(options Options) *Service {
	service := &Service{
		Options: options, table: newCommandTable(), clients: clients{open: map[*Session]struct{}{}},
		slowlog: slowlog{threshold: options.SlowlogThreshold, maxLen: options.SlowlogMaxLen},
	}
	service.runID = fmt.Sprintf("%x", sha1.Sum([]byte(rand.Text())))
	service.broker.Memory = options.ClientMemory
	service.keptMemory = options.ClientMemory.Part(options.ClientMemory.Size() / 4 * 3)
	service.missing.calls = map[string]int64{}
	service.traffic.makeRoom(len(service.table.byIndex))
	service.workspaces.New = func() any { return &workspace{counter: callCounter{traffic: service.traffic.nextPart()}} }
	return service
}

func (service *Service) keptMemoryOf(user string) *budget.Pool {
	known, _ := service.keptByUser.LoadOrStore(user, service.keptMemory.Part(service.ClientMemory.Size()/2))
	pool, _ := known.(*budget.Pool)
	return pool
}

// Stats are counts of clients, and of what they have done.
type Stats struct {
	Open                        int
	Accepted, Rejected, Blocked int64
	// Undeclared counts the runs of scripts that held up all other commands.
	Undeclared int64
}

// Stats returns the present counts.
func (service *Service) Stats() Stats {
	all := &service.clients
	all.mu.Lock()
	defer all.mu.Unlock()
	return Stats{Open: len(all.open), Accepted: all.lastID, Rejected: all.rejected, Blocked: service.blocked.Load(), Undeclared: service.undeclared.Load()}
}
