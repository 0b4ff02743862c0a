package cluster

import (
	"cmp"
	"slices"
)

// pair is a primary and a replica. The fewer partitions any two nodes share, the fewer are
// out of reach when both fail, and the more evenly the others take over when one does.
type pair struct{ primary, replica string }

// partnersOf returns the nodes that may have the replicas of a primary's partitions.
func (p *planner) partnersOf(primary string) []string {
	if p.partners[primary] == nil {
		p.partners[primary] = slices.DeleteFunc(slices.Clone(p.nodes), func(name string) bool {
			return name == primary || !p.hasOneZone && p.sharesZone(name, primary)
		})
	}
	return p.partners[primary]
}

// spread deals each primary's partitions out evenly among its partners. Those that are left
// over go where there are fewest replicas. It depends only on the counts of primaries, so the
// planner comes to rest.
func (p *planner) spread() map[pair]int {
	wanted, replicas := map[pair]int{}, map[string]int{}
	deal := func(primary, replica string, n int) {
		wanted[pair{primary, replica}] += n
		replicas[replica] += n
	}
	for _, primary := range p.nodes {
		for _, partner := range p.partnersOf(primary) {
			deal(primary, partner, p.primaries[primary]/len(p.partnersOf(primary)))
		}
	}
	for _, primary := range p.nodes {
		partners := p.partnersOf(primary)
		// Ties go to the nodes that follow this one, or the last primary could be left with only itself.
		after, _ := slices.BinarySearch(partners, primary)
		partners = slices.Concat(partners[after:], partners[:after])
		slices.SortStableFunc(partners, func(a, b string) int { return cmp.Compare(replicas[a], replicas[b]) })
		for _, partner := range partners[:p.primaries[primary]%max(1, len(partners))] {
			deal(primary, partner, 1)
		}
	}
	return wanted
}

// lack is how many more partitions a pair should have.
func (p *planner) lack(of pair) int { return p.wanted[of] - p.pairs[of] }

// neediestPartner returns "" if a primary has no partner.
func (p *planner) neediestPartner(primary string) string {
	partners := p.partnersOf(primary)
	if len(partners) == 0 {
		return ""
	}
	return slices.MaxFunc(partners, func(a, b string) int { return cmp.Compare(p.lack(pair{primary, a}), p.lack(pair{primary, b})) })
}

// protect finds a replica for a partition that has none, one that is going, or one in its
// primary's zone.
func (p *planner) protect(i int, partition *Partition) bool {
	return !slices.Contains(p.partnersOf(partition.Primary), partition.Replica.Member) && p.moveReplica(i, partition)
}

func (p *planner) evenReplicas(i int, partition *Partition) bool {
	return p.isEligible(partition.Primary) && p.lack(pair{partition.Primary, partition.Replica.Member}) < 0 && p.moveReplica(i, partition)
}

func (p *planner) moveReplica(i int, partition *Partition) bool {
	to := p.neediestPartner(partition.Primary)
	if to == "" {
		return false
	}
	p.pairs[pair{partition.Primary, partition.Replica.Member}]--
	p.pairs[pair{partition.Primary, to}]++
	return p.add(move{Partition: uint8(i), Follower: to})
}
