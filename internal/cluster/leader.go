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
		if s.ID != 0 || n.areAllDescribed(s) || time.Since(leadingSince) >= n.Lease {
			if moves := nextMoves(s); len(moves) > 0 {
				_, _ = n.commit(&command{Rebalance: &rebalance{Version: s.Version, ID: cmp.Or(n.info.cluster.Load(), rand.Uint64()|1), Moves: moves}}, false)
			}
		}
		n.reconcileServers(s, seen)
	}
}

// areAllDescribed reports whether every founder is up, and has told of its zone.
func (n *Node) areAllDescribed(s *State) bool {
	nodes := s.eligible()
	return len(nodes) == len(n.servers()) && !slices.ContainsFunc(nodes, func(name string) bool { return s.Members[name].Speaks == 0 })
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
	case len(spare) == 0:
	case len(voters) < maxVoters:
		name := s.leastRepresented(spare, voters)
		_ = n.raft.AddVoter(raft.ServerID(name), raft.ServerAddress(name), 0, n.Lease).Error()
	case len(absent) > 0:
		_ = n.raft.DemoteVoter(raft.ServerID(absent[0]), 0, n.Lease).Error()
	default:
		if name := s.overRepresented(spare, voters, n.Addr); name != "" {
			_ = n.raft.DemoteVoter(raft.ServerID(name), 0, n.Lease).Error()
		}
	}
}

// votesOfZone counts the voters that may fail together with a member.
func (s *State) votesOfZone(member string, voters []string) (votes int) {
	for _, voter := range voters {
		if voter == member || s.sharesZone(voter, member) {
			votes++
		}
	}
	return votes
}

func (s *State) leastRepresented(nodes, voters []string) string {
	return slices.MinFunc(nodes, func(a, b string) int { return cmp.Compare(s.votesOfZone(a, voters), s.votesOfZone(b, voters)) })
}

// overRepresented returns a voter, not the leader, whose vote a spare node of another zone
// should have; or "". It takes no vote away while any voter is down.
func (s *State) overRepresented(spare, voters []string, leader string) string {
	if slices.ContainsFunc(voters, func(name string) bool { return !s.Members[name].IsUp }) {
		return ""
	}
	fewest := s.votesOfZone(s.leastRepresented(spare, voters), voters)
	for _, name := range voters {
		if name != leader && s.votesOfZone(name, voters) >= fewest+2 {
			return name
		}
	}
	return ""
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
