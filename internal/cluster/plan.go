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
	primaries map[string]int
	pairs     map[pair]int
	// wanted is how the replicas should be spread.
	wanted map[pair]int
	// hasOneZone says that all of the nodes are in the same zone.
	hasOneZone bool
	// hasGuests has the nodes that own a partition whose home is another, or are about to.
	hasGuests map[string]bool
	partners  map[string][]string
	isBusy    [Partitions]bool
	moves     []move
}

// nextMoves returns nothing once the primaries are spread evenly over the nodes, and each
// node's replicas over the nodes of other zones.
func nextMoves(s *State) []move {
	p := &planner{State: s, nodes: s.eligible(), primaries: map[string]int{}, pairs: map[pair]int{}, partners: map[string][]string{}, hasGuests: map[string]bool{}}
	if len(p.nodes) == 0 {
		return nil
	}
	p.hasOneZone = !slices.ContainsFunc(p.nodes, func(name string) bool { return !s.sharesZone(name, p.nodes[0]) })
	if s.Partitions == nil {
		return p.assignInitial()
	}
	for _, partition := range s.Partitions {
		p.primaries[partition.Primary]++
		p.noteGuest(&partition)
		p.pairs[pair{partition.Primary, cmp.Or(partition.Learner.Member, partition.Replica.Member)}]++
	}
	p.wanted = p.spread()
	for _, step := range []func(int, *Partition) bool{p.countMove, p.adopt, p.returnHome, p.handOver, p.countLearner, p.offload, p.protect} {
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

// assignInitial gives each node a run of partitions.
func (p *planner) assignInitial() []move {
	for i := range Partitions {
		owner := p.nodes[i*len(p.nodes)/Partitions]
		p.primaries[owner]++
		p.add(move{Partition: uint8(i), Primary: owner})
	}
	p.wanted = p.spread()
	for i := range p.moves {
		m := &p.moves[i]
		m.Follower = p.neediestPartner(m.Primary)
		p.pairs[pair{m.Primary, m.Follower}]++
	}
	return p.moves
}

func (p *planner) isEligible(name string) bool { return p.Members[name].isEligible() }

// least returns the one of some nodes with the fewest primaries, or "" if there are none.
func (p *planner) least(nodes []string) string {
	if len(nodes) == 0 {
		return ""
	}
	return slices.MinFunc(nodes, func(a, b string) int { return cmp.Compare(p.primaries[a], p.primaries[b]) })
}

// shift counts a partition for another primary, if it is better off there.
func (p *planner) shift(from, to string) bool {
	if !p.isEligible(to) || p.isEligible(from) && p.primaries[from] < p.primaries[to]+2 {
		return false
	}
	p.primaries[from]--
	p.primaries[to]++
	return true
}

func (p *planner) add(m move) bool {
	p.moves = append(p.moves, m)
	return true
}

func (p *planner) countMove(_ int, partition *Partition) bool {
	if partition.IsMoving && p.Members[partition.Primary].IsUp {
		p.primaries[partition.Primary]--
		p.primaries[p.destination(partition)]++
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
	successor := partition.Former.Member
	if !p.isEligible(successor) {
		successor = p.least(p.nodes)
	}
	if primary.IsRemoved && !replica.IsUp && p.shift(partition.Primary, successor) {
		p.add(move{Partition: uint8(i), Primary: successor})
	}
	return true
}

func (p *planner) handOver(i int, partition *Partition) bool {
	mayMove := partition.Learner.Member == "" || !p.isEligible(partition.Primary)
	return mayMove && p.mayGiveUp(partition) && p.shift(partition.Primary, partition.Replica.Member) && p.add(move{Partition: uint8(i)})
}

func (p *planner) countLearner(_ int, partition *Partition) bool {
	p.shift(partition.Primary, partition.Learner.Member)
	return p.isEligible(partition.Learner.Member)
}

func (p *planner) offload(i int, partition *Partition) bool {
	to := p.least(p.partnersOf(partition.Primary))
	return to != partition.Replica.Member && p.mayGiveUp(partition) && p.shift(partition.Primary, to) && p.add(move{Partition: uint8(i), Follower: to})
}
