package shards

import "github.com/rlserver/rlserver/algorithms"

// class is the order in which a tier's records go. Keys go by weight, and among those of MaxWeight
// the largest first, so that as few as can be are let off. Ids go by age.
type class uint8

const (
	firstHeavyClass = class(MaxWeight)
	lastHeavyClass  = firstHeavyClass + 3
	lastClass       = 62
	sparedClass     = lastClass + 1 // which never goes
)

// classOfKey takes the bytes that a key has outside its page.
func classOfKey(weight Weight, outside int) class {
	if weight < MaxWeight {
		return class(weight)
	}
	c := lastHeavyClass
	for size := 1 << 10; size <= outside && c > firstHeavyClass; size *= 8 {
		c--
	}
	return c
}

// classIn returns a record's class when one tier is being evicted from.
func (a *arena) classIn(t tier, at ref, r record, now algorithms.Micros) class {
	switch {
	case r.kind() == 0 || a.tierOf(r.rank()) != t:
		return sparedClass
	case t == ids:
		return class(min(max(0, r.expires()-now), oldIDLife) * sparedClass / oldIDLife)
	}
	return classOfKey(r.rank().weight(), a.outside(at, r))
}

// outside returns the bytes of a record's object and long key.
func (a *arena) outside(at ref, r record) (bytes int) {
	if r.keyLength() == longKey {
		bytes = longKeySize(a.longKeys[at])
	}
	if r.hasObject() {
		bytes += a.objects.get(at).size
	}
	return bytes
}

// census is the bytes that each class of a tier takes.
type census struct {
	tier  tier
	bytes [sparedClass + 1]int64
}

func (c *census) upTo(ceiling class) (bytes int64) {
	for _, n := range c.bytes[:ceiling+1] {
		bytes += n
	}
	return bytes
}

func (w Walker) census(t tier) *census {
	c := &census{tier: t}
	for cursor := w.stepThroughAll(0, c.add); cursor != 0; {
		cursor = w.stepThroughAll(cursor, c.add)
	}
	return c
}

// add shares a segment's pages evenly among its records. It reads keys' records only if some
// have more than that.
func (c *census) add(stripe *stripe, seg *segment) uint64 {
	share := int64(seg.pageBytes() / max(1, int(seg.records)))
	switch {
	case seg.tiers[c.tier] == 0:
	case seg.bytes == seg.pageBytes() && c.tier != ids:
		for r, n := range &seg.ranks {
			if seg.tierOf(rank(r)) == c.tier {
				c.bytes[classOfKey(rank(r).weight(), 0)] += int64(n) * share
			}
		}
	default:
		for at, r := range seg.all() {
			c.bytes[seg.classIn(c.tier, at, r, stripe.now)] += share + int64(seg.outside(at, r))
		}
	}
	return seg.end()
}
