package cluster

import (
	"errors"
	"log/slog"

	"github.com/hashicorp/raft"
)

var errAbstains = errors.New("this node has lost its copy of the log, and does not vote until it has caught up")

// votingTransport is raft's, less the requests for votes that the node must not give.
//
// A node that has lost its directory would vote for anyone. With its help a node that is
// behind could win, and undo what the cluster has agreed since, such as who has which keys.
type votingTransport struct {
	*raft.NetworkTransport
	calls chan raft.RPC
}

func (t votingTransport) Consumer() <-chan raft.RPC { return t.calls }

func (n *Node) guardVotes(inner *raft.NetworkTransport) votingTransport {
	t := votingTransport{inner, make(chan raft.RPC)}
	n.workers.Go(func() {
		for n.running.Err() == nil {
			select {
			case call := <-inner.Consumer():
				n.passOn(call, t.calls)
			case <-n.running.Done():
			}
		}
	})
	return t
}

func (n *Node) passOn(call raft.RPC, to chan<- raft.RPC) {
	var candidate string
	switch request := call.Command.(type) {
	case *raft.RequestPreVoteRequest:
		candidate = string(request.ID)
	case *raft.RequestVoteRequest:
		candidate = string(request.ID)
	}
	if candidate != "" && n.abstains(candidate) {
		n.Warn(errAbstains.Error()+": start the other nodes", slog.String("candidate", candidate))
		call.Respond(nil, errAbstains)
		return
	}
	select {
	case to <- call:
	case <-n.running.Done():
	}
}

// abstains makes an exception for an even number of voters. Any two of their majorities
// share two nodes, so one still remembers; and two could not otherwise go on at all.
func (n *Node) abstains(candidate string) bool {
	s := n.State()
	if isInCluster := n.lastCaller.Load() != nil; !isInCluster || !n.ownIdentity().IsCatchingUp || s.ID != 0 && s.isCurrent(n.self) {
		return false
	}
	status, err := n.pool.status(n.running, candidate, electionTimeout(n.Lease))
	return err != nil || len(status.Voters)%2 == 1
}
