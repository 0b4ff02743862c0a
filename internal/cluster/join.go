package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rlserver/rlserver/internal/base/periodic"
)

var errListening = errors.New("a cluster may be about to call")

// founders are the nodes that would form a new cluster.
func (n *Node) founders() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(n.Peers), n.Addr))))
}

func (n *Node) join(ctx context.Context, greeting *hello) error {
	for {
		err := cmp.Or(n.bootstrapIfNew(ctx), n.clockFault())
		var joined commitResult
		if err == nil {
			joined, err = n.propose(command{Hello: greeting})
		}
		switch {
		case err == nil:
			return n.noteJoined(joined.Index)
		case errors.Is(err, ErrNotMember):
			return fmt.Errorf("this node was removed from the cluster: to join again, empty %s", n.Dir)
		case errors.Is(err, errOldRelease):
			return err
		case errors.Is(err, errStaleRun):
			return fmt.Errorf("%s is an older copy of this node's directory: join with an empty one", n.Dir)
		case time.Since(n.started) > n.Lease:
			n.Warn("waiting to form or join the cluster", slog.Any("peers", n.Peers), slog.String("reason", err.Error()))
		}
		if !periodic.Sleep(ctx, 3*pollInterval) {
			return ctx.Err()
		}
	}
}

// noteJoined comes before the first lease, so that a node is ready only with the format that is in force.
// If the log is slow to come, keepRecords sees to that.
func (n *Node) noteJoined(index uint64) error {
	if err := n.saveIdentity(func(id *identity) { id.UnvettedIndex = 0 }); err != nil || n.awaitIndex(index) != nil {
		return err
	}
	return n.saveIdentityIn(n.State())
}

// noteCaller is for the first node of a cluster that has lost its directory. It has no
// peers to ask, so it would found another.
func (n *Node) noteCaller(caller callerInfo, refusal error) {
	if refusal == nil && caller.cluster != 0 {
		n.lastCaller.Store(&caller.name)
	} else if errors.Is(refusal, errOtherCluster) && caller.purpose == purposeRaft && len(n.State().Members) < 2 && len(n.founders()) == 1 {
		n.failed(fmt.Errorf("this node has founded a cluster, but %s counts it as a member of another: empty %s, and start with --cluster-peers %s", caller.name, n.Dir, caller.name))
	}
}

// bootstrapIfNew starts a cluster, if no peer is in one and enough agree on who is to be.
func (n *Node) bootstrapIfNew(ctx context.Context) error {
	founders := n.founders()
	switch isAlone := len(founders) == 1; {
	case len(n.servers()) > 0, n.lastCaller.Load() != nil:
		return nil
	case isAlone && time.Since(n.started) < n.Lease/2:
		return errListening
	case isAlone:
		if err := n.saveIdentity(func(id *identity) { id.Cluster = rand.Uint64() | 1 }); err != nil {
			return err
		}
	case n.ownIdentity().Cluster != 0: // it has lost raft's files, and a second log must not begin under the same name
		return nil
	default:
		if isFormed, err := n.pollFounders(ctx, founders); isFormed || err != nil {
			return err
		}
	}
	if slices.Index(founders, n.Addr) >= maxVoters {
		return errNoLeader // raft lets only a voter begin
	}
	var config raft.Configuration
	for i, name := range founders {
		config.Servers = append(config.Servers, raft.Server{ID: raft.ServerID(name), Address: raft.ServerAddress(name)})
		if i >= maxVoters {
			config.Servers[i].Suffrage = raft.Nonvoter
		}
	}
	return n.raft.BootstrapCluster(config).Error()
}

// pollFounders fails unless one is in a cluster, or enough would form the same one: most
// of those that are to vote, or all if this node is not among its own peers.
func (n *Node) pollFounders(ctx context.Context, founders []string) (isFormed bool, err error) {
	statuses, errs := make([]Status, len(founders)), make([]error, len(founders))
	var asking sync.WaitGroup
	for i, name := range founders {
		if name == n.Addr {
			statuses[i] = n.Status()
		} else {
			asking.Go(func() { statuses[i], errs[i] = n.pool.status(ctx, name, n.Lease/2) })
		}
	}
	asking.Wait()

	for i, status := range statuses {
		switch {
		case errs[i] != nil:
		case len(status.Voters) > 0:
			return true, nil
		case status.Self != founders[i]:
			errs[i] = fmt.Errorf("%s goes by %s: write it so in --cluster-peers", founders[i], status.Self)
		case !slices.Equal(status.Founders, founders):
			errs[i] = fmt.Errorf("%s would form a cluster of %v, and this node one of %v", founders[i], status.Founders, founders)
		}
	}
	mayLack := 0
	if slices.Contains(n.Peers, n.Addr) {
		errs = errs[:min(len(errs), maxVoters)]
		mayLack = (len(errs) - 1) / 2
	}
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) > mayLack {
		return false, errors.Join(errs...)
	}
	return false, nil
}
