package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rlserver/rlserver/internal/base/periodic"
)

const (
	// maxSkew is the difference of clocks that is warned of.
	maxSkew = 250 * time.Millisecond
	// handOverTime is the longest that a node which is stopping waits to be relieved.
	handOverTime = 20 * time.Second
	// dnsPatience is how long a name may take to follow a node. Kubernetes caches names for 30 s.
	dnsPatience = time.Minute
)

// ErrRemoved is why a node stops when an operator has removed it.
var ErrRemoved = errors.New("this node has been removed from the cluster")

// runMembership joins, and then keeps the lease until the context ends.
func (n *Node) runMembership(ctx context.Context, greeting *hello) {
	err := n.join(ctx, greeting)
	for lastHeld := time.Now(); err == nil && ctx.Err() == nil; {
		err = n.renew(ctx)
		if n.hasLease() {
			lastHeld = time.Now()
		} else if time.Since(lastHeld) > n.Lease/2 {
			n.Warn(cmp.Or(n.Readiness(), ErrNoQuorum).Error() + ", and answers CLUSTERDOWN")
		}
	}
	if errors.Is(err, ErrNotMember) {
		err = ErrRemoved
	}
	if err != nil && ctx.Err() == nil {
		n.failed(err)
	}
}

// renew extends the lease once, and returns when it is time to again. An error is final.
func (n *Node) renew(ctx context.Context) error {
	started, sent := time.Now(), n.Now()
	if n.clockFault() != nil {
		periodic.Sleep(ctx, pollInterval)
		return nil //nolint:nilerr // it passes once the clock is right
	}
	r, err := n.propose(command{Renew: &renewal{Sent: int64(sent), Applied: n.State().Index}})
	if errors.Is(err, ErrNotMember) || errors.Is(err, errStaleRun) {
		return err
	} else if err != nil {
		periodic.Sleep(ctx, pollInterval)
		return nil //nolint:nilerr // it passes with the election
	}
	n.noteSkew(started, time.UnixMicro(r.Wall))

	// A node that can be heard but cannot hear must fall silent, so that others take over.
	for n.awaitIndex(r.Index) != nil && ctx.Err() == nil {
		status, err := n.pool.status(ctx, n.anyPeer(), n.Lease/2)
		if _, isMember := status.State.Members[n.Addr]; err == nil && status.State.Index >= r.Index && !isMember {
			return ErrNotMember
		} else if fault := n.raftFault.Load(); fault != nil && !n.hasLease() {
			n.Warn(diskError{*fault}.Error() + ", and answers CLUSTERDOWN")
		} else if !n.hasLease() {
			n.Warn("this node reaches the leader, but gets none of its log: " + whyUnreached(n.Addr, time.Since(n.started)))
		}
	}
	periodic.Sleep(ctx, renewalInterval(n.Lease)-time.Since(started))
	return nil
}

// whyUnreached returns the likeliest reason that the leader cannot call a node.
func whyUnreached(name string, uptime time.Duration) string {
	if _, err := netip.ParseAddrPort(name); err != nil && uptime < dnsPatience {
		return "the leader's DNS may not have caught up with " + name + " yet"
	}
	return "check that --cluster-advertise, " + name + ", leads here from the other nodes"
}

func (n *Node) describe(s *State) Description {
	return Description{
		Speaks: LatestProtocol, Zone: n.Zone, TLSAddr: n.tlsAddr,
		IsDiskFailing: n.Host.IsDiskFailing(), HasOtherPolicies: n.hasOffered(s) && n.Host.HasOtherPolicies(),
	}
}

// keepRecords keeps the node's identity up to date with the cluster, and the cluster's
// description of the node up to date with the node.
func (n *Node) keepRecords() {
	isUndescribed := func(s *State) bool {
		return !s.isOriginal() && s.Members[n.Addr].Description != n.describe(s)
	}
	hasWork := func(s *State) bool {
		return s.isCurrent(n.self) && (isUndescribed(s) || n.ownIdentity().in(s) != n.ownIdentity())
	}
	for n.running.Err() == nil {
		if !n.await(time.Hour, hasWork) {
			continue
		}
		s := n.State()
		err := n.saveIdentityIn(s)
		if isUndescribed(s) {
			_, refusal := n.proposeAndWait(command{Describe: new(n.describe(s))})
			err = errors.Join(err, refusal)
		}
		if err != nil {
			n.pause(renewalInterval(n.Lease))
		}
	}
}

// noteSkew compares wall clocks with the leader, to warn. measureGaps compares the times that decisions use.
func (n *Node) noteSkew(sent, leaders time.Time) {
	skew := leastSkew(sent.Sub(leaders), time.Since(leaders))
	n.skew.Store(int64(skew))
	if skew.Abs() > maxSkew {
		n.Warn("this node's clock differs from the leader's; limits will jump by as much when keys move", slog.Duration("ahead_by", skew))
	}
}

func (n *Node) hasLease() bool { return n.Store.HasLease(n.Now()) }

// HandOver has the other nodes take this one's partitions, if they can. Meanwhile
// and afterwards it still answers, by forwarding.
func (n *Node) HandOver() {
	isDone := func(s *State) bool {
		others := slices.DeleteFunc(s.eligible(), func(name string) bool { return name == n.Addr })
		return !n.hasLease() || len(others) == 0 || s.isRelieved(n.Addr)
	}
	if !n.hasLease() || len(n.State().Members) < 2 {
		return
	}
	n.Logger.Info("handing this node's partitions over")
	if _, err := n.proposeWithRetry(command{Leave: true}); err != nil {
		return
	}
	n.await(handOverTime, isDone)
	if n.raft.State() == raft.Leader {
		n.passLeadership()
	}
}

// proposeWithRetry tries a command through an election, while the lease lasts.
func (n *Node) proposeWithRetry(c command) (index uint64, err error) {
	deadline := time.Now().Add(n.Lease)
	for {
		index, err = n.proposeAndWait(c)
		isFinal := errors.Is(err, errStaleRun) || errors.Is(err, ErrNotMember) || errors.Is(err, errLibrariesChanged)
		if err == nil || isFinal || time.Now().After(deadline) {
			return index, err
		}
		n.pause(pollInterval)
	}
}

// SayGoodbye stops deciding for good, and tells the others, so that they neither
// wait for this node's lease nor count on its copies.
func (n *Node) SayGoodbye() {
	hadLease := n.hasLease()
	n.stopRenewing()
	n.Store.EndLease()
	n.feeds.flushAll()
	if !hadLease {
		return
	}
	if broken := n.feeds.reports((*feed).isBroken); len(broken) > 0 {
		if _, err := n.proposeWithRetry(command{Broken: broken}); err != nil {
			return
		}
	}
	if index, _ := n.proposeWithRetry(command{Goodbye: true}); index != 0 {
		n.awaitEverywhere(index)
	}
	n.pause(5 * pollInterval) // for commands that were on their way here
}
