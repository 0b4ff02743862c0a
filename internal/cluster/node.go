// Package cluster spreads keys over several nodes, and keeps a replica of each.
//
// Raft holds the members, the policies, the scripts and who owns which partition.
// Decisions never pass through it. A node decides only under a lease that it renews
// through raft, and its successor begins only once that has run out.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

// pollInterval is how soon something is noticed that raft does not announce.
const pollInterval = 20 * time.Millisecond

// Host is the server that a node is part of.
type Host interface {
	// NewSession returns what runs the commands that arrive over one link.
	NewSession() Session
	// AwaitDurable returns once the commits up to a number are on disk.
	AwaitDurable(ctx context.Context, number uint64) error
	IsDiskFailing() bool
	LoadScript(source []byte)
	FlushScripts()
	// Libraries returns the sources of Redis's functions, by the libraries' names.
	Libraries() map[string][]byte
	// SetLibraries starts the reloaded ones afresh, even if their sources are the same.
	SetLibraries(sources map[string][]byte, reloaded []string)
	SetPolicies(Policies)
	// VetPolicies reports whether its file may replace the cluster's policies, or fails if that cannot be told yet.
	VetPolicies(text []byte) (isFit bool, err error)
	// HasOtherPolicies reports whether its file differs from the policies in force.
	HasOtherPolicies() bool
	// Publish delivers a message to this node's subscribers.
	Publish(channel, payload []byte)
	// Answer replies to another node's AskOthers.
	Answer(request []byte) ([]byte, error)
}

// Session runs forwarded commands. Their encoding is the host's.
type Session interface {
	// Run returns a reply that lasts until the next call.
	Run(request []byte) (reply []byte, err error)
	// RunShared is Run for several callers' requests, each as a text, and so are the replies.
	// It declines whatever would have to wait.
	RunShared(requests []byte) (replies []byte, err error)
	// Sent says that the last reply has gone.
	Sent()
	Close()
}

// Options are a node's settings.
type Options struct {
	Listener net.Listener
	// Addr is where other nodes reach the listener, and so the node's name.
	Addr string
	// IP, unless zero, is where Addr's host name leads, for nodes whose DNS does not know yet.
	IP netip.Addr
	// Peers are the nodes to form a cluster with, or any members of one to join.
	Peers    []string
	Security Security
	Lease    time.Duration
	// Zone, unless empty, names the nodes that may fail together with this one.
	Zone string
	// Dir is the data directory. Salvage sets raft's files aside if they are damaged.
	Dir     string
	Salvage bool

	// Store must have PartitionOf for its stripes.
	Store  *shards.Store
	Log    *changelog.Log
	Host   Host
	Now    func() algorithms.Micros
	Logger *slog.Logger
	// Warn logs what may happen over and over.
	Warn func(message string, attrs ...slog.Attr)
}

// Node is this process's part in a cluster. It is safe for concurrent use.
type Node struct {
	Options
	self    run
	info    nodeInfo
	started time.Time
	tlsAddr string
	// lastCaller is the last member of a cluster that called.
	lastCaller atomic.Pointer[string]

	identityMu sync.Mutex
	identity   identity

	raft    *raft.Raft
	raftLog *raftStore
	// raftFault, unless nil, is why the last write to that failed.
	raftFault   atomic.Pointer[error]
	raftConns   chan net.Conn
	raftStarted chan struct{}
	pool        *pool

	state   atomic.Pointer[State]
	routes  atomic.Pointer[Routes]
	changed signal
	// Only raft uses these. shared is the state whose scripts and policies the host has, and
	// isOutdated says that a command has come which this release does not know.
	shared     *State
	isOutdated bool
	// following is shared by those who apply a primary's records, and taken whole to
	// change roles.
	following   sync.RWMutex
	feeds       feeds
	unsubscribe func()
	outbox      outbox
	// editingLibraries keeps the node's own edits from voiding each other.
	editingLibraries sync.Mutex
	// wantedPolicies are the latest state's, and loadedPolicies the host's.
	wantedPolicies, loadedPolicies atomic.Pointer[Policies]
	offered                        atomic.Pointer[offer]
	// refused is the offer that the host last refused.
	refused      atomic.Pointer[offer]
	skew         atomic.Int64
	clockVerdict atomic.Pointer[clockVerdict]

	running context.Context
	stop    context.CancelFunc
	// failed is called if the node can no longer be a member.
	failed       context.CancelCauseFunc
	stopRenewing context.CancelFunc
	workers      sync.WaitGroup
}

// New returns a node that serves nothing until Start.
func New(options Options) *Node {
	options.Lease = cmp.Or(options.Lease, DefaultLease)
	n := &Node{
		Options: options, self: run{options.Addr, rand.Uint64() | 1},
		raftConns: make(chan net.Conn), raftStarted: make(chan struct{}), unsubscribe: func() {},
	}
	n.running, n.stop = context.WithCancel(context.Background())
	n.info.name, n.pool = options.Addr, newPool(options.Security, &n.info, n.locate)
	n.feeds.init(n)
	n.state.Store(new(State))
	n.routes.Store(routesOf(n.State(), n.self))
	return n
}

// State returns the latest that the node has applied.
func (n *Node) State() *State { return n.state.Load() }

// Arrival is what is known once the store is loaded, and the server's ports are open.
type Arrival struct {
	// ClientAddr is where clients reach the node, and TLSAddr where those with TLS do, if elsewhere.
	ClientAddr, TLSAddr string
	// Lineage is that of the store's files. The copies in a store that IsSalvaged are not trusted.
	Lineage    uint64
	IsSalvaged bool
}

// Start begins to form or join the cluster. If the node is removed or refused, it calls
// failed. Close must be called whatever it returns.
func (n *Node) Start(a Arrival, failed context.CancelCauseFunc) (err error) {
	n.failed, n.started, n.tlsAddr = failed, time.Now(), a.TLSAddr
	if err := n.Security.checkAddress(n.Listener.Addr()); err != nil {
		return err
	}
	n.identity, err = n.loadIdentity()
	if err != nil {
		return err
	}
	greeting := hello{ClientAddr: a.ClientAddr, IP: n.IP, Lease: n.Lease, Description: Description{Speaks: LatestProtocol, Zone: n.Zone, TLSAddr: a.TLSAddr}}
	if err := n.saveIdentity(func(id *identity) {
		if a.IsSalvaged || id.Lineage != 0 && id.Lineage != a.Lineage {
			id.Disk = rand.Uint64()
		}
		id.Start, id.Lineage = id.Start+1, a.Lineage
		greeting.WasMember, greeting.Disk, greeting.Start, greeting.WasClean = id.Cluster != 0, id.Disk, id.Start, id.WasClean
		id.WasClean = false
	}); err != nil {
		return err
	}
	if err := n.startRaft(); err != nil {
		return err
	}
	if err := n.claimName(); err != nil {
		return err
	}
	if err := n.saveIdentity(func(id *identity) {
		if !id.IsCatchingUp {
			id.UnvettedIndex = cmp.Or(id.UnvettedIndex, n.raft.LastIndex())
			greeting.LogIndex = id.UnvettedIndex
		}
	}); err != nil {
		return err
	}
	n.unsubscribe = n.Log.Subscribe(n.feeds.take)
	var renewing context.Context
	renewing, n.stopRenewing = context.WithCancel(n.running)
	n.workers.Go(func() { n.runMembership(renewing, &greeting) })
	for _, work := range []func(){
		n.accept, n.watchClock, n.lead, n.upgradeWhenAble, n.keepRecords, n.keepReserve, n.offerPolicies, n.loadPolicies, n.sendMessages,
		n.feeds.cutSteadily, n.feeds.reportAndDrain, n.feeds.fillLearners, n.offerLibraries,
	} {
		n.workers.Go(work)
	}
	return nil
}

// Close ends the node's part. Nothing changes the store afterwards.
func (n *Node) Close() (err error) {
	n.stop()
	n.unsubscribe()
	_ = n.Listener.Close()
	n.pool.close()
	if n.raft != nil {
		err = n.raft.Shutdown().Error()
	}
	n.workers.Wait()
	if n.raftLog != nil {
		err = errors.Join(err, n.raftLog.Close())
	}
	return err
}

// NoteSaved records that the store has been saved whole, after Close.
func (n *Node) NoteSaved() error { return n.saveIdentity(func(id *identity) { id.WasClean = true }) }

func (n *Node) pause(d time.Duration) bool { return periodic.Sleep(n.running, d) }

// await reports whether the state comes to meet a condition in time. It may look at
// more than the state, since it is tried now and then regardless.
func (n *Node) await(timeout time.Duration, isMet func(*State) bool) bool {
	for deadline := time.Now().Add(timeout); ; {
		changed := n.changed.wait()
		if isMet(n.State()) {
			return true
		} else if time.Until(deadline) <= 0 || !n.waitFor(changed, min(time.Until(deadline), 5*pollInterval)) {
			return false
		}
	}
}

// waitFor returns at a signal or a timeout, or false if the node stops first.
func (n *Node) waitFor(signalled <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-signalled:
	case <-time.After(timeout):
	case <-n.running.Done():
	}
	return n.running.Err() == nil
}

// signal wakes all who wait for something to change. The zero value is ready.
type signal struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// wait must be called before looking at what may change.
func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) broadcast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}
