package cluster

import "slices"

// A node that stops or fails gets its own partitions back when it returns. Clients in cluster mode get
// no MOVED, so they would otherwise go on sending those keys to a node that has to forward them.

// noteHomes comes after each change. Only a handover between two nodes that stay is for good.
func (s *State) noteHomes(before *State) {
	if s.InForce() < thirdProtocol {
		return
	}
	for i := range before.Partitions {
		was, p := &before.Partitions[i], &s.Partitions[i]
		p.Home = was.Home
		isRebalanced := was.IsMoving && s.Members[was.Primary].isEligible()
		if p.Primary != was.Primary && !isRebalanced && !s.mayReturn(p.Home) {
			p.Home = was.Primary
		}
		if p.Home == p.Primary || !s.mayReturn(p.Home) {
			p.Home = ""
		}
	}
}

func (s *State) mayReturn(name string) bool {
	m, isMember := s.Members[name]
	return isMember && !m.IsRemoved
}

// returnHome takes a partition one step toward its home. From another node of the same zone it goes by
// way of its replica, so that the two copies are never in one zone.
func (b *balancer) returnHome(i int, partition *Partition) bool {
	home, next := partition.Home, partition.Home
	if !slices.Contains(b.partnersOf(partition.Primary), home) {
		next = partition.Replica.Member
	}
	if !b.isEligible(partition.Primary) || !b.isEligible(home) || !b.isEligible(next) {
		return false
	}
	b.primaries[partition.Primary]--
	b.primaries[home]++
	switch {
	case b.isEligible(partition.Learner.Member):
	case partition.Replica.Member == next:
		b.add(move{Partition: uint8(i)})
	default:
		b.add(move{Partition: uint8(i), Follower: next})
	}
	return true
}

// mayGiveUp has a node that is too full keep its own partitions for as long as it has another's.
func (b *balancer) mayGiveUp(partition *Partition) bool {
	return partition.Home != "" || !b.hasGuests[partition.Primary] || !b.isEligible(partition.Primary)
}

func (b *balancer) noteGuest(partition *Partition) {
	if partition.Home != "" {
		b.hasGuests[partition.Primary] = true
	}
	if !b.isEligible(partition.Primary) || partition.Home != "" && partition.IsMoving {
		b.hasGuests[partition.Replica.Member] = true
	}
}

// destination returns where a partition that is moving will come to rest.
func (b *balancer) destination(partition *Partition) string {
	if b.isEligible(partition.Home) {
		return partition.Home
	}
	return partition.Replica.Member
}
