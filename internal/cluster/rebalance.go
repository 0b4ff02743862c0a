package cluster

import (
	"cmp"
	"slices"
)

// balancer works out the next steps toward an even spread. A partition changes hands
// only by way of its replica, so a move to a third node takes two rebalances.
type balancer struct {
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
	b := &balancer{State: s, nodes: s.eligible(), primaries: map[string]int{}, pairs: map[pair]int{}, partners: map[string][]string{}, hasGuests: map[string]bool{}}
	if len(b.nodes) == 0 {
		return nil
	}
	b.hasOneZone = !slices.ContainsFunc(b.nodes, func(name string) bool { return !s.sharesZone(name, b.nodes[0]) })
	if s.Partitions == nil {
		return b.assignInitial()
	}
	for _, partition := range s.Partitions {
		b.primaries[partition.Primary]++
		b.noteGuest(&partition)
		b.pairs[pair{partition.Primary, cmp.Or(partition.Learner.Member, partition.Replica.Member)}]++
	}
	b.wanted = b.spread()
	for _, step := range []func(int, *Partition) bool{b.countMove, b.adopt, b.returnHome, b.handOver, b.countLearner, b.offload, b.protect} {
		b.each(step)
	}
	if !slices.Contains(b.isBusy[:], true) {
		b.each(b.evenReplicas)
	}
	return b.moves
}

// each offers a step the partitions that no other has taken.
func (b *balancer) each(step func(int, *Partition) bool) {
	for i := range b.Partitions {
		b.isBusy[i] = b.isBusy[i] || step(i, &b.Partitions[i])
	}
}

// assignInitial gives each node a run of partitions.
func (b *balancer) assignInitial() []move {
	for i := range Partitions {
		owner := b.nodes[i*len(b.nodes)/Partitions]
		b.primaries[owner]++
		b.add(move{Partition: uint8(i), Primary: owner})
	}
	b.wanted = b.spread()
	for i := range b.moves {
		m := &b.moves[i]
		m.Follower = b.neediestPartner(m.Primary)
		b.pairs[pair{m.Primary, m.Follower}]++
	}
	return b.moves
}

func (b *balancer) isEligible(name string) bool { return b.Members[name].isEligible() }

// least returns the one of some nodes with the fewest primaries, or "" if there are none.
func (b *balancer) least(nodes []string) string {
	if len(nodes) == 0 {
		return ""
	}
	return slices.MinFunc(nodes, func(x, y string) int { return cmp.Compare(b.primaries[x], b.primaries[y]) })
}

// shift counts a partition for another primary, if it is better off there.
func (b *balancer) shift(from, to string) bool {
	if !b.isEligible(to) || b.isEligible(from) && b.primaries[from] < b.primaries[to]+2 {
		return false
	}
	b.primaries[from]--
	b.primaries[to]++
	return true
}

func (b *balancer) add(m move) bool {
	b.moves = append(b.moves, m)
	return true
}

func (b *balancer) countMove(_ int, partition *Partition) bool {
	if partition.IsMoving && b.Members[partition.Primary].IsUp {
		b.primaries[partition.Primary]--
		b.primaries[b.destination(partition)]++
		return true
	}
	return false
}

// adopt takes the partitions whose primary is down. They wait for it or for their
// replica, since to start afresh would lift their limits, until an operator removes it.
func (b *balancer) adopt(i int, partition *Partition) bool {
	primary, replica := b.Members[partition.Primary], b.Members[partition.Replica.Member]
	if primary.IsUp {
		return false
	}
	successor := partition.Former.Member
	if !b.isEligible(successor) {
		successor = b.least(b.nodes)
	}
	if primary.IsRemoved && !replica.IsUp && b.shift(partition.Primary, successor) {
		b.add(move{Partition: uint8(i), Primary: successor})
	}
	return true
}

func (b *balancer) handOver(i int, partition *Partition) bool {
	mayMove := partition.Learner.Member == "" || !b.isEligible(partition.Primary)
	return mayMove && b.mayGiveUp(partition) && b.shift(partition.Primary, partition.Replica.Member) && b.add(move{Partition: uint8(i)})
}

func (b *balancer) countLearner(_ int, partition *Partition) bool {
	b.shift(partition.Primary, partition.Learner.Member)
	return b.isEligible(partition.Learner.Member)
}

func (b *balancer) offload(i int, partition *Partition) bool {
	to := b.least(b.partnersOf(partition.Primary))
	return to != partition.Replica.Member && b.mayGiveUp(partition) && b.shift(partition.Primary, to) && b.add(move{Partition: uint8(i), Follower: to})
}
