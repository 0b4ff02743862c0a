package cluster

import (
	"cmp"
	"slices"
)

// planner works out the next steps toward an even spread. A partition changes hands
// only by way of its replica, so a move to a third node takes two plans.
type planner struct {
	*State
	nodes []string // those that may be given anything
	// The counts as they will be once the steps under way are done.
	primaries, replicas map[string]int
	isBusy              [Partitions]bool
	moves               []move
}

// nextMoves returns nothing once each node is within one of every other, in
// primaries and in replicas.
func nextMoves(s *State) []move {
	p := &planner{State: s, nodes: s.eligible(), primaries: map[string]int{}, replicas: map[string]int{}}
	if len(p.nodes) == 0 {
		return nil
	} else if s.Partitions == nil {
		return p.assignInitial()
	}
	for _, partition := range s.Partitions {
		p.primaries[partition.Primary]++
		p.replicas[cmp.Or(partition.Learner.Member, partition.Replica.Member)]++
	}
	for _, step := range []func(int, *Partition) bool{p.countMove, p.adopt, p.handOver, p.countLearner, p.offload, p.protect} {
		p.each(step)
	}
	if !slices.Contains(p.isBusy[:], true) {
		p.each(p.evenReplicas)
	}
	return p.moves
}

// each offers a step the partitions that no other has taken.
func (p *planner) each(step func(int, *Partition) bool) {
	for i := range p.Partitions {
		p.isBusy[i] = p.isBusy[i] || step(i, &p.Partitions[i])
	}
}

// assignInitial gives each node a run of partitions, and spreads its replicas over the others.
func (p *planner) assignInitial() []move {
	n := len(p.nodes)
	for i := range Partitions {
		owner := i * n / Partitions
		m := move{Partition: uint8(i), Primary: p.nodes[owner]}
		if n > 1 {
			m.Follower = p.nodes[(owner+1+i%(n-1))%n]
		}
		p.moves = append(p.moves, m)
	}
	return p.moves
}

func (p *planner) isEligible(name string) bool { return p.Members[name].isEligible() }

// least returns the node with the lowest count, other than one; or "".
func (p *planner) least(counts map[string]int, except string) (best string) {
	for _, name := range p.nodes {
		if name != except && (best == "" || counts[name] < counts[best]) {
			best = name
		}
	}
	return best
}

// shift counts a partition for another node, if it is better off there.
func (p *planner) shift(counts map[string]int, from, to string) bool {
	if !p.isEligible(to) || p.isEligible(from) && counts[from] < counts[to]+2 {
		return false
	}
	counts[from]--
	counts[to]++
	return true
}

func (p *planner) add(m move) bool {
	p.moves = append(p.moves, m)
	return true
}

func (p *planner) countMove(_ int, partition *Partition) bool {
	if partition.IsMoving && p.Members[partition.Primary].IsUp {
		p.primaries[partition.Primary]--
		p.primaries[partition.Replica.Member]++
		return true
	}
	return false
}

// adopt takes the partitions whose primary is down. They wait for it or for their
// replica, since to start afresh would lift their limits, until an operator removes it.
func (p *planner) adopt(i int, partition *Partition) bool {
	primary, replica := p.Members[partition.Primary], p.Members[partition.Replica.Member]
	if primary.IsUp {
		return false
	}
	if successor := p.least(p.primaries, ""); primary.IsRemoved && !replica.IsUp && p.shift(p.primaries, partition.Primary, successor) {
		p.add(move{Partition: uint8(i), Primary: successor})
	}
	return true
}

func (p *planner) handOver(i int, partition *Partition) bool {
	mayMove := partition.Learner.Member == "" || !p.isEligible(partition.Primary)
	return mayMove && p.shift(p.primaries, partition.Primary, partition.Replica.Member) && p.add(move{Partition: uint8(i)})
}

func (p *planner) countLearner(_ int, partition *Partition) bool {
	p.shift(p.primaries, partition.Primary, partition.Learner.Member)
	return p.isEligible(partition.Learner.Member)
}

func (p *planner) offload(i int, partition *Partition) bool {
	to := p.least(p.primaries, partition.Primary)
	return to != partition.Replica.Member && p.shift(p.primaries, partition.Primary, to) && p.add(move{Partition: uint8(i), Follower: to})
}

// protect finds a replica for a partition that has none, or one that is going.
func (p *planner) protect(i int, partition *Partition) bool {
	return !p.isEligible(partition.Replica.Member) && p.evenReplicas(i, partition)
}

func (p *planner) evenReplicas(i int, partition *Partition) bool {
	to := p.least(p.replicas, partition.Primary)
	return p.shift(p.replicas, partition.Replica.Member, to) && p.add(move{Partition: uint8(i), Follower: to})
}
