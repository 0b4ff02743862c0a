// Package engine is the one way in to the limiter. It checks a caller's permissions,
// applies policies, finds a key's owner, decides and counts.
//
// RESP, HTTP, the dashboard, replay and other nodes are front ends on it. All that goes in
// and comes out is typed, errors too.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/metrics"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/core/top"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

// Why a server takes no request.
var (
	ErrLoading  = fault.New(fault.TryAgain, "the server is loading its state")
	ErrShutdown = fault.New(fault.TryAgain, "the server is shutting down")
)

// ErrCancelled ends a request whose caller has gone. It may or may not have run.
var ErrCancelled = errors.New("the caller has gone")

// Options are what an engine works with.
type Options struct {
	Store *shards.Store
	Now   func() algorithms.Micros
	// Policies are those in force, which may be replaced at any time.
	Policies *atomic.Pointer[policy.Set]
	// Router is nil on a server that is on its own.
	Router Router
	// AwaitSafe returns once no crash or failover can undo the commits, or the context has
	// ended. It is nil on a server that saves nothing.
	AwaitSafe func(context.Context, []changelog.Commit)
	// TrustedNow, unless nil, returns a time that has surely come, whatever Now says. Nothing is deleted by any other.
	TrustedNow func() algorithms.Micros
	// UsageKeep is how long usage is kept.
	UsageKeep algorithms.Micros
	// Logger, unless nil, gets the audit log.
	Logger *slog.Logger
	// NoTop keeps no count of the heaviest keys.
	NoTop bool
	// Users, unless nil, returns those whose prefixes a fingerprint's label must know of.
	Users func() *access.Users
	// AfterPurge, unless nil, rids the files of what has been deleted.
	AfterPurge func()
	// LineMemory pays for the calls that wait in line.
	LineMemory *budget.Pool
	// Publish, unless nil, sends a message to a channel's subscribers on every node.
	Publish func(channel, payload []byte)
	// ObserveWait, unless nil, is told how long each call has waited for its turn.
	ObserveWait func(time.Duration)
}

// Engine is safe for concurrent use.
type Engine struct {
	Options
	counters counters
	latency  [Protocols]metrics.Latency
	activity activity
	secrets  secrets
	lines    lines

	deadline      atomic.Pointer[sharedDeadline]
	unsafeCommits atomic.Int64
	// workers are kept for each core rather than for each caller, so that they stay in its cache.
	workers sync.Pool
}

// New returns an engine. To keep a history of its decisions, call Run too.
func New(options Options) *Engine {
	e := &Engine{Options: options}
	e.lines.stopped = make(chan struct{})
	if e.TrustedNow == nil {
		e.TrustedNow = e.Now
	}
	e.workers.New = func() any { return &worker{limiter: limiter.New(options.Store)} }
	return e
}

// Caller is who is asking, and on what terms. It is for one goroutine at a time.
type Caller struct {
	// Name is where the caller is, as MONITOR shows it.
	Name string
	User *access.User
	// DB is the database that keys are in.
	DB int
	// Now is the server time to decide at. It must lie between a request's arrival and its
	// answer, which is all that a client can tell. The engine moves it on after a wait.
	Now algorithms.Micros
	// Arrived is when the calls that ObserveLatency counts did. The engine moves it on by any wait in line.
	Arrived algorithms.Micros
	// MustNotWait makes a request that would have to wait fail with limiter.ErrBusy.
	MustNotWait bool
	// Forwards has the engine take what belongs to another node there, where it would
	// otherwise fail with shards.ErrNotServed. Its requests must then each be a check, or one
	// fixed window that grammar.FormatFixed can write.
	Forwards bool
	// Cancelled, unless nil, is closed once the caller has gone. That ends a wait for another node.
	Cancelled <-chan struct{}
	// WasForwarded says that its last request went to another node.
	WasForwarded bool
	// IsUncounted keeps its decisions out of the tallies and the sketches, on any node.
	IsUncounted bool

	// View, unless nil, is the transaction that the caller is in, which holds the keys.
	View *txn.View
	// Policies, unless nil, replace those in force. They keep a reload from changing the
	// keys that a transaction needs.
	Policies *policy.Set

	// Tally is what the caller has done since its last Report.
	Tally Tally

	// isLine says that it is a line, which gives a call its turn.
	isLine  bool
	lane    uint32
	sampler top.Sampler
	// pace is for its exports and other walks.
	pace pace
}

// IsCancelled reports whether the caller has gone.
func (c *Caller) IsCancelled() bool {
	select {
	case <-c.Cancelled:
		return true
	default:
		return false
	}
}

// NewCaller returns a caller in database 0.
func NewCaller(name string, user *access.User) Caller {
	return Caller{Name: name, User: user, lane: rand.Uint32(), sampler: top.NewSampler()}
}

// PoliciesFor returns the policies that apply to a caller's requests.
func (e *Engine) PoliciesFor(c *Caller) *policy.Set {
	if c.Policies != nil {
		return c.Policies
	}
	return e.Policies.Load()
}
