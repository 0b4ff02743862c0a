package cluster

import (
	"errors"
	"fmt"
	"time"
)

// Why a command cannot be run.
var (
	ErrNoQuorum = errors.New("this node is out of touch with a quorum")
	ErrUnformed = errors.New("the cluster has not formed yet")
	// ErrMoving passes within moments.
	ErrMoving = errors.New("the key's partition is changing hands")
)

// Routes say where each partition's commands go, as of one state.
type Routes [Partitions]Route

// OfSlot returns the route of a slot's partition.
func (r *Routes) OfSlot(slot int) *Route { return &r[slot/SlotsPerPartition] }

// Route is one partition's.
type Route struct {
	// Err, unless nil, is why there is nowhere to go.
	Err     error
	IsLocal bool
	// Owner is the member.
	Owner string
}

func routesOf(s *State, self run) *Routes {
	var routes Routes
	for i := range routes {
		if s.Partitions == nil || !s.isCurrent(self) {
			routes[i].Err = ErrUnformed
			continue
		}
		p := &s.Partitions[i]
		owner := s.Members[p.Primary]
		routes[i] = Route{IsLocal: p.Primary == self.Member, Owner: p.Primary}
		if !owner.IsUp {
			routes[i].Err = fmt.Errorf("the node %s is down, and no replica of some of its keys is up", p.Primary)
		} else if p.IsMoving {
			routes[i].Err = ErrMoving
		}
	}
	return &routes
}

// Routes returns the latest.
func (n *Node) Routes() *Routes { return n.routes.Load() }

// Readiness returns why the node can answer for no key, if it cannot.
func (n *Node) Readiness() error {
	switch v := n.clockVerdict.Load(); {
	case v != nil && errors.Is(v.err, ErrNoQuorum):
		return v.err
	case !errors.Is(n.Routes()[0].Err, ErrUnformed) && n.hasLease():
		return nil
	case n.info.cluster.Load() == 0:
		return ErrUnformed
	}
	if fault := n.raftFault.Load(); fault != nil {
		return diskError{*fault}
	}
	return ErrNoQuorum
}

// diskError takes the place of ErrNoQuorum when the node's own disk is the cause.
type diskError struct{ cause error }

func (e diskError) Error() string {
	return "this node cannot write to its disk, and so cannot renew its lease: " + e.cause.Error()
}

func (diskError) Is(target error) bool { return target == ErrNoQuorum }

// MaySoonBeReady reports whether the node has only just started, or lost its lease,
// so that a command should rather wait than fail.
func (n *Node) MaySoonBeReady() bool {
	isNew := !n.Store.HasLease(0) || n.State().ID == 0
	return n.running.Err() == nil && (isNew && time.Since(n.started) < 2*n.Lease || !isNew && n.Store.HasLease(n.Now()-micros(n.Lease/4)))
}

// Park waits a moment for the routes to change.
func (n *Node) Park() { n.waitFor(n.changed.wait(), pollInterval/2) }

// Borrow returns a link to a member, to forward commands over.
func (n *Node) Borrow(member string) (*Link, error) {
	return n.pool.borrow(n.running, member, n.Lease/2)
}

// Forward sends a request for the other node's Session, whose reply must be there by
// the deadline. If it fails, that node has run none of it.
func (l *Link) Forward(request []byte, deadline time.Time) error {
	return l.send(kindForward, request, deadline)
}

// ForwardShared is Forward for several callers' requests, each as a text. The reply has a
// text for each.
func (l *Link) ForwardShared(requests []byte, deadline time.Time) error {
	return l.send(kindShared, requests, deadline)
}
