package shards

// class is the order in which keys go: by weight, and among those of MaxWeight the
// largest first, so that as few as can be are let off.
type class uint8

const (
	firstHeavyClass = class(MaxWeight)
	lastClass       = firstHeavyClass + 3
	pinnedClass     = lastClass + 1 // which never goes
)

// classOf takes the bytes that a key has outside its page.
func classOf(weight Weight, outside int) class {
	switch {
	case weight < MaxWeight:
		return class(weight)
	case weight == Pinned:
		return pinnedClass
	}
	c := lastClass
	for size := 1 << 10; size <= outside && c > firstHeavyClass; size *= 8 {
		c--
	}
	return c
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

// census is the bytes that each class takes.
type census [pinnedClass + 1]int64

func (c *census) upTo(ceiling class) (bytes int64) {
	for _, n := range c[:ceiling+1] {
		bytes += n
	}
	return bytes
}

func (w Walker) census() (c census) {
	for cursor := w.stepThroughAll(0, c.add); cursor != 0; {
		cursor = w.stepThroughAll(cursor, c.add)
	}
	return c
}

// add shares a segment's pages evenly among its keys. It reads their records only if some
// have more than that.
func (c *census) add(_ *stripe, seg *segment) uint64 {
	share := int64(seg.pageBytes() / max(1, int(seg.records)))
	if seg.bytes == seg.pageBytes() {
		for weight, n := range &seg.weights {
			c[classOf(Weight(weight), 0)] += int64(n) * share
		}
		return seg.end()
	}
	for at, r := range seg.all() {
		if r.kind() != 0 {
			outside := seg.outside(at, r)
			c[classOf(r.weight(), outside)] += share + int64(outside)
		}
	}
	return seg.end()
}
