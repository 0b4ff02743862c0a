package shards

import (
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
)

// tier says when a record gives way. The store knows at all times how many bytes each has.
type tier uint8

const (
	// juniors are keys that came when there was no room for more seniors.
	juniors tier = iota
	// seniors are the other keys. They are evicted only when hardly any junior is left.
	seniors
	// ids are evicted oldest first, once they are old enough.
	ids
	// firm records are never evicted.
	firm
	tierCount
)

// A hidden record that has no Family is an id. One with no weight lives for IDLife, and may be evicted after
// the first minute of that.
const (
	IDLife    = 10 * algorithms.Minute
	oldIDLife = IDLife - algorithms.Minute
)

// KeptID is the weight of an id that is never evicted, though it is not Pinned.
const KeptID = MaxWeight

// rank is a weight as it is stored, with a senior's mark.
type rank Weight

const (
	seniorMark = rank(MaxWeight + 1)
	maxRank    = seniorMark | rank(MaxWeight)
	pinnedRank = rank(Pinned)
)

func (r rank) weight() Weight { return Weight(r &^ seniorMark) }

func (h home) isOfIDs() bool { return h.isHidden() && h.db != families }

func (a *arena) tierOf(r rank) tier {
	switch {
	case r == pinnedRank, a.holdsIDs && r != 0:
		return firm
	case a.holdsIDs:
		return ids
	case r&seniorMark != 0:
		return seniors
	}
	return juniors
}

// stake is what one record adds to a tier.
type stake struct {
	tier  tier
	bytes int
}

func (a *arena) stakeOf(at ref, r record) stake {
	const indexShare = 6
	if r.kind() == 0 {
		return stake{}
	}
	return stake{a.tierOf(r.rank()), r.shape().granules(r.keyLength())*granule + indexShare + a.outside(at, r)}
}

// restake replaces what a record adds to the tiers.
func (a *arena) restake(old, updated stake) {
	if old.tier == updated.tier {
		a.tally(old.tier, updated.bytes-old.bytes)
		return
	}
	a.tally(old.tier, -old.bytes)
	a.tally(updated.tier, updated.bytes)
}

func (a *arena) tally(t tier, bytes int) {
	if bytes != 0 {
		a.tiers[t] += bytes
		a.store.tiers[t].Add(int64(bytes))
	}
}

// release takes all that the arena has out of the store's counts.
func (a *arena) release() {
	a.grow(-a.bytes)
	for t := range tierCount {
		a.tally(t, -a.tiers[t])
	}
}

// promote makes a segment's juniors seniors, for as long as there is room for those.
func (s *segment) promote(now algorithms.Micros) {
	for at, r := range s.all() {
		if old := s.stakeOf(at, r); old.tier == juniors && r.kind() != 0 {
			if !s.store.hasRoomForSeniors(now) {
				return
			}
			s.setRank(r, r.rank()|seniorMark)
			s.restake(old, stake{seniors, old.bytes})
		}
	}
}

// youngIDs knows the bytes of the ids that are too young to evict, by when they expire. It is
// not told of deletions, so it may err on the high side.
type youngIDs [16]struct{ period, bytes atomic.Int64 }

const youngIDPeriod = 8 * algorithms.Second

func (y *youngIDs) add(expires algorithms.Micros, bytes int) {
	period := int64(expires / youngIDPeriod)
	slot := &y[period%int64(len(y))]
	if old := slot.period.Load(); old < period && slot.period.CompareAndSwap(old, period) {
		slot.bytes.Store(0)
	}
	if slot.period.Load() == period {
		slot.bytes.Add(int64(bytes))
	}
}

func (y *youngIDs) bytesAt(now algorithms.Micros) (bytes int64) {
	for i := range y {
		if y[i].period.Load() >= int64((now+oldIDLife)/youngIDPeriod) {
			bytes += y[i].bytes.Load()
		}
	}
	return bytes
}

// occupancy is the memory that each tier takes, with its part of what pages and indexes waste. Ids
// that are too young to evict count as firm.
type occupancy [tierCount]int64

func (s *Store) occupancyAt(now algorithms.Micros) (o occupancy) {
	var all int64
	for t := range o {
		o[t] = s.tiers[t].Load()
		all += o[t]
	}
	young := min(o[ids], s.youngIDs.bytesAt(now))
	o[ids], o[firm] = o[ids]-young, o[firm]+young
	scale := float64(s.used.Load()) / float64(max(1, all))
	for t := range o {
		o[t] = int64(float64(o[t]) * scale)
	}
	return o
}

// secure is what no flood can push out.
func (o *occupancy) secure() int64 { return o[seniors] + o[firm] }
