package cluster

import (
	"cmp"
	"slices"
)

// pair is a primary and a replica. The fewer partitions any two nodes share, the fewer are
// out of reach when both fail, and the more evenly the others take over when one does.
type pair struct{ primary, replica string }

// partnersOf returns the nodes that may have the replicas of a primary's partitions.
func (b *balancer) partnersOf(primary string) []string {
	if b.partners[primary] == nil {
		b.partners[primary] = slices.DeleteFunc(slices.Clone(b.nodes), func(name string) bool {
			return name == primary || !b.hasOneZone && b.sharesZone(name, primary)
		})
	}
	return b.partners[primary]
}

// spread deals each primary's partitions out evenly among its partners. Those that are left
// over go where there are fewest replicas. It depends only on the counts of primaries, so the
// balancer comes to rest.
func (b *balancer) spread() map[pair]int {
	wanted, replicas := map[pair]int{}, map[string]int{}
	deal := func(primary, replica string, n int) {
		wanted[pair{primary, replica}] += n
		replicas[replica] += n
	}
	for _, primary := range b.nodes {
		for _, partner := range b.partnersOf(primary) {
			deal(primary, partner, b.primaries[primary]/len(b.partnersOf(primary)))
		}
	}
	for _, primary := range b.nodes {
		partners := b.partnersOf(primary)
		// Ties go to the nodes that follow this one, or the last primary could be left with only itself.
		after, _ := slices.BinarySearch(partners, primary)
		partners = slices.Concat(partners[after:], partners[:after])
		slices.SortStableFunc(partners, func(x, y string) int { return cmp.Compare(replicas[x], replicas[y]) })
		for _, partner := range partners[:b.primaries[primary]%max(1, len(partners))] {
			deal(primary, partner, 1)
		}
	}
	return wanted
}

// lack is how many more partitions a pair should have.
func (b *balancer) lack(of pair) int { return b.wanted[of] - b.pairs[of] }

// neediestPartner returns "" if a primary has no partner.
func (b *balancer) neediestPartner(primary string) string {
	partners := b.partnersOf(primary)
	if len(partners) == 0 {
		return ""
	}
	return slices.MaxFunc(partners, func(x, y string) int { return cmp.Compare(b.lack(pair{primary, x}), b.lack(pair{primary, y})) })
}

// protect finds a replica for a partition that has none, one that is going, or one in its
// primary's zone.
func (b *balancer) protect(i int, partition *Partition) bool {
	return !slices.Contains(b.partnersOf(partition.Primary), partition.Replica.Member) && b.moveReplica(i, partition)
}

func (b *balancer) evenReplicas(i int, partition *Partition) bool {
	return b.isEligible(partition.Primary) && b.lack(pair{partition.Primary, partition.Replica.Member}) < 0 && b.moveReplica(i, partition)
}

func (b *balancer) moveReplica(i int, partition *Partition) bool {
	to := b.neediestPartner(partition.Primary)
	if to == "" {
		return false
	}
	b.pairs[pair{partition.Primary, partition.Replica.Member}]--
	b.pairs[pair{partition.Primary, to}]++
	return b.add(move{Partition: uint8(i), Follower: to})
}
