package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/base/periodic"
)

var errNoLeader = errors.New("the cluster has no leader")

// commitResult is the leader's answer to a command that it has committed.
type commitResult struct {
	Index uint64
	// Wall is its wall clock, in Unix µs.
	Wall int64
}

// propose commits a command through the leader. After an error it may yet be committed.
func (n *Node) propose(c command) (commitResult, error) {
	c.From = n.self
	return n.commit(&c, true)
}

// proposeAndWait is propose, and then waits until this node has applied the command.
func (n *Node) proposeAndWait(c command) (index uint64, err error) {
	r, err := n.propose(c)
	if err == nil {
		err = n.awaitIndex(r.Index)
	}
	return r.Index, err
}

func (n *Node) commit(c *command, mayRelay bool) (r commitResult, err error) {
	c.Protocol = c.needs()
	data, err := json.Marshal(c)
	switch {
	case err != nil:
		return r, err
	case n.raft.State() == raft.Leader:
		return n.commitAsLeader(c, data)
	case !mayRelay:
		return r, errNoLeader
	}

	// A leader that has frozen would keep us until the timeout, and our lease would end.
	ctx, cancel := context.WithCancel(n.running)
	defer cancel()
	leader, k := n.leader(), kindRelayed
	n.workers.Go(func() {
		for periodic.Sleep(ctx, pollInterval) {
			if present := n.leader(); present != leader && present != "" {
				cancel()
			}
		}
	})
	target := leader
	// A node that is not yet, or no longer, in the cluster hears from no leader. Nor
	// does one in an election, but it has a lease to lose by asking a frozen peer.
	if target == "" && c.From == n.self && !n.hasLease() {
		target, k = n.anyPeer(), kindPropose
	}
	if target == "" {
		return r, errNoLeader
	}
	reply, err := n.pool.call(ctx, target, k, data, n.Lease)
	if err == nil {
		err = json.Unmarshal(reply, &r)
	}
	return r, err
}

func (n *Node) commitAsLeader(c *command, data []byte) (commitResult, error) {
	if c.Remove != "" {
		if _, isMember := n.State().Members[c.Remove]; !isMember {
			return commitResult{}, n.removeNonMember(c.Remove)
		} else if err := n.checkQuorumWithout(c.Remove); err != nil {
			return commitResult{}, err
		}
	}
	if c.Hello != nil {
		if err := n.startOnLatestProtocol(); err != nil {
			return commitResult{}, err
		}
	}
	future := n.raft.Apply(data, n.Lease)
	if err := future.Error(); err != nil {
		return commitResult{}, err
	} else if refusal, ok := future.Response().(error); ok {
		return commitResult{}, refusal
	}
	if c.Hello != nil && !n.isListed(c.From.Member) {
		name := c.From.Member
		if err := n.raft.AddNonvoter(raft.ServerID(name), raft.ServerAddress(name), 0, n.Lease).Error(); err != nil {
			return commitResult{}, err
		}
	}
	return commitResult{Index: future.Index(), Wall: time.Now().UnixMicro()}, nil
}

// checkQuorumWithout refuses to lose a node whose vote is needed.
func (n *Node) checkQuorumWithout(name string) error {
	var up, down []string
	for _, server := range n.servers() {
		switch other := string(server.ID); {
		case other == name || server.Suffrage != raft.Voter:
		case n.State().Members[other].IsUp:
			up = append(up, other)
		default:
			down = append(down, other)
		}
	}
	if len(down) > 0 && len(up) <= len(down) {
		return fmt.Errorf("the rest would have no quorum: first start or remove %s", strings.Join(down, ", "))
	}
	return nil
}

// removeNonMember takes out a founder that never came up.
func (n *Node) removeNonMember(name string) error {
	if !n.isListed(name) {
		return ErrNotMember
	}
	return n.raft.RemoveServer(raft.ServerID(name), 0, n.Lease).Error()
}

// knownPeers returns the other nodes that this one has heard of.
func (n *Node) knownPeers() []string {
	others := slices.Clone(n.Peers)
	for _, server := range n.servers() {
		others = append(others, string(server.ID))
	}
	if caller := n.lastCaller.Load(); caller != nil {
		others = append(others, *caller)
	}
	slices.Sort(others)
	return slices.DeleteFunc(slices.Compact(others), func(name string) bool { return name == n.Addr })
}

// anyPeer returns "" if the node knows of no other.
func (n *Node) anyPeer() string {
	others := n.knownPeers()
	if len(others) == 0 {
		return ""
	}
	return others[rand.IntN(len(others))]
}

var errBehind = errors.New("the node is behind the cluster's log")

func (n *Node) awaitIndex(index uint64) error {
	if n.State().Index < index && !n.await(n.Lease/2, func(s *State) bool { return s.Index >= index }) {
		return errBehind
	}
	return nil
}

// awaitEverywhere gives the other nodes a moment to apply a command.
func (n *Node) awaitEverywhere(index uint64) { n.callOthers(kindAwait, codec.AppendNumber(nil, index)) }
