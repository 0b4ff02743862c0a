package cluster

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// voterPatience is how long a voter may be down before another node gets its vote.
const voterPatience = 10 * time.Second

// lead does the leader's work whenever this node is that. Every node keeps
// sightings, so that a new leader need not wait a whole lease again.
func (n *Node) lead() {
	seen, leadingSince := sightings{}, time.Time{}
	for changed := n.changed.wait(); n.waitFor(changed, 3*pollInterval); {
		changed = n.changed.wait()
		s := n.State()
		expiries := seen.expiries(s, time.Since(n.started))
		n.pool.closeIdle()
		if n.raft.State() != raft.Leader {
			leadingSince = time.Time{}
			continue
		} else if leadingSince.IsZero() {
			leadingSince = time.Now()
		}

		// Nobody could renew while there was no leader.
		if time.Since(leadingSince) >= n.Lease/2 {
			for _, e := range expiries {
				_, _ = n.commit(&command{Expire: &e}, false)
			}
		}
		if s.ID != 0 || len(s.eligible()) == len(n.servers()) || time.Since(leadingSince) >= n.Lease {
			if moves := nextMoves(s); len(moves) > 0 {
				_, _ = n.commit(&command{Plan: &plan{Version: s.Version, ID: cmp.Or(n.info.cluster.Load(), rand.Uint64()|1), Moves: moves}}, false)
			}
		}
		n.reconcileServers(s, seen)
	}
}

// reconcileServers keeps raft's configuration in step with the members, by one change
// at a time. One that fails is tried again.
func (n *Node) reconcileServers(s *State, seen sightings) {
	var voters, spare, absent []string
	for _, server := range n.servers() {
		switch name := string(server.ID); {
		case server.Suffrage == raft.Voter:
			voters = append(voters, name)
			if !s.Members[name].IsUp && time.Since(n.started)-seen[name].at > voterPatience {
				absent = append(absent, name)
			}
		case s.Members[name].isEligible() && s.Members[name].Renewals >= 2:
			spare = append(spare, name)
		}
	}
	names := s.Names()
	switch gone := slices.IndexFunc(names, func(name string) bool { return s.canForget(name) && n.checkQuorumWithout(name) == nil }); {
	case gone >= 0 && names[gone] == n.Addr:
		n.passLeadership()
	case gone >= 0:
		if n.raft.RemoveServer(raft.ServerID(names[gone]), 0, n.Lease).Error() == nil {
			_, _ = n.commit(&command{Forget: names[gone]}, false)
		}
	case len(spare) > 0 && len(voters) < maxVoters:
		_ = n.raft.AddVoter(raft.ServerID(spare[0]), raft.ServerAddress(spare[0]), 0, n.Lease).Error()
	case len(spare) > 0 && len(absent) > 0:
		_ = n.raft.DemoteVoter(raft.ServerID(absent[0]), 0, n.Lease).Error()
	}
}

// passLeadership spares the cluster an election.
func (n *Node) passLeadership() {
	for _, server := range n.servers() {
		if name := string(server.ID); name != n.Addr && server.Suffrage == raft.Voter && n.State().Members[name].isEligible() {
			if n.raft.LeadershipTransferToServer(server.ID, server.Address).Error() == nil {
				return
			}
		}
	}
}
