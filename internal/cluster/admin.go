package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/rlserver/rlserver/internal/base/periodic"
)

var errRebalancing = errors.New("partitions are being moved between nodes")

// Status is one node's view of the cluster.
type Status struct {
	Self string
	// Speaks is its latest protocol.
	Speaks Protocol
	// State is without its scripts, its libraries and the text of its policies.
	State  State
	Leader string
	Voters []string
	// Founders are the nodes that this one would form a new cluster with.
	Founders []string
	// Problem, unless empty, is why some key cannot be served through this node.
	Problem string
	// HasNoQuorum says that it reaches no majority. Its State is then only the last that it heard.
	HasNoQuorum bool
	// Skew is how far its clock is ahead of the leader's, at least.
	Skew time.Duration
}

// Status may be called at any time.
func (n *Node) Status() Status {
	status := Status{Self: n.Addr, Speaks: LatestProtocol, State: *n.State(), Founders: n.founders(), Skew: time.Duration(n.skew.Load())}
	status.State.Scripts, status.State.Libraries.Sources, status.State.Policies.Text = nil, nil, nil
	select {
	case <-n.raftStarted:
		status.Leader = n.leader()
		for _, server := range n.servers() {
			if server.Suffrage == raft.Voter {
				status.Voters = append(status.Voters, string(server.ID))
			}
		}
	default:
	}
	problem := n.Readiness()
	status.HasNoQuorum = errors.Is(problem, ErrNoQuorum) && status.Leader == ""
	for _, route := range n.Routes() {
		if problem == nil && !errors.Is(route.Err, ErrMoving) {
			problem = route.Err
		}
	}
	if problem != nil {
		status.Problem = problem.Error()
	}
	return status
}

// Health is as far as the node can tell: without a quorum, no lease is renewed.
func (s *Status) Health() Health {
	if s.HasNoQuorum {
		return Health{Unserved: Partitions, Unprotected: Partitions}
	}
	return s.State.Health()
}

// ConditionOf is a word for how a member is. Without a quorum, none can be marked as down.
func (s *Status) ConditionOf(name string) string {
	member := s.State.Members[name]
	switch {
	case !s.HasNoQuorum || !member.IsUp:
		return member.condition()
	case name == s.Self:
		return "isolated"
	}
	return "unknown"
}

// OrderOfRemoval puts the node whose status this is last, so that it can be asked to remove the others.
func (s *Status) OrderOfRemoval(nodes []string) []string {
	var others, self []string
	for _, node := range nodes {
		if s.State.nameOf(node) == s.Self {
			self = append(self, node)
		} else {
			others = append(others, node)
		}
	}
	return append(others, self...)
}

// nameOf returns the member that has a clients' address, or else the address itself.
func (s *State) nameOf(addr string) string {
	for name, m := range s.Members {
		if m.ClientAddr == addr {
			return name
		}
	}
	return addr
}

// Health counts partitions.
type Health struct {
	// Unserved have no primary that is up, and Unprotected no such replica.
	Unserved, Unprotected int
	// Changing are being copied or handed over.
	Changing int
	// InOneZone have both of their copies there.
	InOneZone int
}

// Health counts the partitions that are not as they should be.
func (s *State) Health() (h Health) {
	if s.Partitions == nil {
		return Health{Unserved: Partitions, Unprotected: Partitions}
	}
	for _, p := range s.Partitions {
		if !s.Members[p.Primary].IsUp {
			h.Unserved++
		}
		if !s.Members[p.Replica.Member].IsUp {
			h.Unprotected++
		}
		if p.IsMoving || p.Learner.Member != "" {
			h.Changing++
		}
		if s.sharesZone(p.Primary, p.Replica.Member) {
			h.InOneZone++
		}
	}
	return h
}

// IsSettled reports whether nothing is being moved, or is about to be.
func (s *State) IsSettled() bool {
	return s.ID != 0 && s.Health().Changing == 0 && len(nextMoves(s)) == 0
}

// CheckSettled returns why no other node should be restarted yet, if none should. It passes over
// the partitions that are not served, since those wait for a node that may never come back.
func (s *State) CheckSettled() error {
	unprotected := 0
	for _, p := range s.Partitions {
		if s.Members[p.Primary].IsUp && !s.Members[p.Replica.Member].IsUp {
			unprotected++
		}
	}
	switch {
	case s.ID == 0:
		return ErrUnformed
	case unprotected > 0 && len(s.Members) > 1:
		return fmt.Errorf("%d partitions have no replica", unprotected)
	// A leader of an earlier release balances by other rules, and may never make this one's moves.
	case s.Health().Changing > 0, s.IsUpgraded() && !s.IsSettled():
		return errRebalancing
	}
	return nil
}

func (m Member) condition() string {
	switch {
	case !m.IsUp:
		return "down"
	case m.IsLeaving || m.IsRemoved:
		return "leaving"
	}
	return "up"
}

func (p *pool) status(ctx context.Context, addr string, timeout time.Duration) (status Status, err error) {
	reply, err := p.call(ctx, addr, kindStatus, nil, timeout)
	if err == nil {
		err = json.Unmarshal(reply, &status)
	}
	return status, err
}

// Admin is an operator's connection to a cluster, through one of its nodes.
type Admin struct {
	Addr     string
	Security Security
}

const adminTimeout = 10 * time.Second

func (a Admin) newPool() *pool {
	return newPool(a.Security, &nodeInfo{name: "admin"}, func(addr string) target { return target{addr: addr} })
}

// Status returns that node's view.
func (a Admin) Status(ctx context.Context) (Status, error) {
	p := a.newPool()
	defer p.close()
	return p.status(ctx, a.Addr, adminTimeout)
}

// Remove takes a node out for good, and returns once it has gone. The node is named
// by its cluster address, or by its clients'. The error is ErrNotMember if there is no such node.
func (a Admin) Remove(ctx context.Context, node string) error {
	p := a.newPool()
	defer p.close()
	status, err := p.status(ctx, a.Addr, adminTimeout)
	if err != nil {
		return err
	}
	node = status.State.nameOf(node)
	request, _ := json.Marshal(command{Remove: node})
	if _, err := p.call(ctx, a.Addr, kindPropose, request, adminTimeout); errors.Is(err, ErrNotMember) {
		return fmt.Errorf("%s is %w, whose nodes are %s", node, err, strings.Join(status.State.Names(), ", "))
	} else if err != nil {
		return fmt.Errorf("cannot remove %s: %w", node, err)
	}

	// The node that was asked may be the one that goes.
	witness := a.Addr
	if others := slices.DeleteFunc(status.State.eligible(), func(name string) bool { return name == node }); len(others) > 0 && status.Self == node {
		witness = others[0]
	}
	for periodic.Sleep(ctx, 5*pollInterval) {
		status, err := p.status(ctx, witness, adminTimeout)
		if err != nil {
			return fmt.Errorf("the removal has begun, but cannot be followed: %w", err)
		}
		if _, isMember := status.State.Members[node]; !isMember {
			return nil
		}
	}
	return ctx.Err()
}
