package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// Protocol is a version of what nodes say to each other, and of the rules by which their
// state changes. A node speaks its release's, and that of the release before.
//
// The state has the one in force. Nodes that differ in what they made of a command would
// part ways unnoticed, so nothing new is used until every member speaks it, and from then on
// no node is let in that does not.
type Protocol int

const (
	// No node speaks firstProtocol. But a log that an earlier release began starts under its rules, and is replayed by them.
	firstProtocol Protocol = 1
	// secondProtocol adds descriptions, former copies and losses to the state.
	secondProtocol Protocol = 2
	// thirdProtocol adds homes and libraries to the state, records of format 3, the requests that go with them, and errors' kinds.
	thirdProtocol Protocol = 3

	previousProtocol = secondProtocol
	// LatestProtocol is this release's.
	LatestProtocol = thirdProtocol
)

var errOldRelease = errors.New("the cluster has been upgraded, and this node's release is too old for it")

// InForce returns the protocol that the cluster uses.
func (s *State) InForce() Protocol { return max(firstProtocol, s.Protocol) }

func (s *State) isOriginal() bool { return s.InForce() == firstProtocol }

// IsUpgraded reports whether the protocol in force is this release's.
func (s *State) IsUpgraded() bool { return s.InForce() >= LatestProtocol }

// needs returns the first protocol that has the command.
func (c *command) needs() Protocol {
	switch {
	case c.Upgrade != nil:
		return c.Upgrade.To
	case c.EditLibraries != nil:
		return thirdProtocol
	case c.Describe != nil, c.SetPolicies != nil:
		return secondProtocol
	}
	return firstProtocol
}

func newerProtocolError(p Protocol) error {
	return fmt.Errorf("the cluster uses protocol %d, and this release speaks up to %d: run the release that the other nodes run", p, LatestProtocol)
}

// startOnLatestProtocol has the leader put it in force before a new cluster's first member, which
// might otherwise die, and hold up the upgrade.
func (n *Node) startOnLatestProtocol() error {
	if n.State().Version != 0 {
		return nil
	}
	// The log may have commands that are yet to be replayed.
	if err := n.raft.Barrier(n.Lease).Error(); err != nil || n.State().Version != 0 {
		return err
	}
	_, err := n.commit(&command{Upgrade: &upgrade{To: LatestProtocol}}, false)
	return err
}

// upgradeWhenAble has the leader put the latest protocol in force, once all members speak it.
func (n *Node) upgradeWhenAble() {
	const retryInterval = 5 * pollInterval
	isDue := func(s *State) bool {
		return s.IsUpgraded() || n.raft.State() == raft.Leader && s.isCurrent(n.self)
	}
	for n.running.Err() == nil && !n.State().IsUpgraded() {
		if !n.await(time.Hour, isDue) {
			continue
		}
		if s := n.State(); !s.IsUpgraded() && !slices.ContainsFunc(s.Names(), n.mayBeOlder) {
			_, _ = n.proposeAndWait(command{Upgrade: &upgrade{Version: s.Version, To: LatestProtocol}})
		}
		n.waitFor(n.changed.wait(), retryInterval)
	}
}

// mayBeOlder asks the member, which may have gone back to the last release since it described itself.
func (n *Node) mayBeOlder(member string) bool {
	if member == n.Addr {
		return false
	}
	status, err := n.pool.status(n.running, member, n.Lease/2)
	return err != nil || status.Speaks < LatestProtocol
}
