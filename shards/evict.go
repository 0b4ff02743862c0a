package shards

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
)

// Weight is how much a key matters, from 0 to MaxWeight. Light keys are evicted first.
type Weight uint8

// MaxWeight is for keys that must stay while any other can go.
const MaxWeight Weight = 7

// Pinned in place of a weight keeps a key from ever being evicted. Only Put sets it.
const Pinned Weight = 16

// unbounded stands for a MaxBytes of 0.
const unbounded = math.MaxInt64 / 2

// jamTime is how long the finding stands that there is nothing to evict.
const jamTime = 100 * algorithms.Millisecond

// Bytes returns the memory that counts against MaxBytes.
func (s *Store) Bytes() int64 { return s.used.Load() }

// Bound returns MaxBytes, which is 0 if there is none.
func (s *Store) Bound() int64 {
	if n := s.maxBytes.Load(); n < unbounded {
		return n
	}
	return 0
}

// SetBound replaces MaxBytes.
func (s *Store) SetBound(n int64) {
	s.maxBytes.Store(cmp.Or(n, unbounded))
	s.evictor.jammedUntil.Store(0)
}

// IsFull reports whether the keys take more than MaxBytes.
func (s *Store) IsFull() bool { return s.used.Load() > s.maxBytes.Load() }

// RefusesKeys reports whether callers must add no key: the store is full and
// does not evict, or has hardly anything that it may evict.
func (s *Store) RefusesKeys() bool {
	return s.IsFull() && (!s.options.Evicts || s.evictor.jammedUntil.Load() != 0)
}

// RefusesGrowth reports whether callers must not grow an object either. The keys
// that are there get a tenth of MaxBytes to grow into.
func (s *Store) RefusesGrowth() bool {
	return s.RefusesKeys() && s.used.Load()-s.maxBytes.Load() > s.maxBytes.Load()/10
}

// Evictions counts the keys that have been evicted.
func (s *Store) Evictions() int64 { return s.evictor.evicted.Load() }

// HiddenEvictions counts the hidden records that have been. Those with a Family count as keys.
func (s *Store) HiddenEvictions() int64 { return s.evictor.evictedHidden.Load() }

// evictor is a hand that goes round the segments, and takes the lightest records of one tier from
// each. A segment is a random sample of its database, so that comes close to
// taking the lightest of all. The ceiling keeps it fair between databases.
type evictor struct {
	mu     sync.Mutex
	cursor uint64
	// No key above the ceiling is taken. It holds for one lap, or until quota bytes
	// have gone.
	tier    tier
	ceiling class
	lapLeft uint64
	quota   int64
	freed   int64 // bytes, under this ceiling

	// jammedUntil is 0 unless hardly anything could be evicted at the last try.
	jammedUntil atomic.Int64

	victims                []victim
	evicted, evictedHidden atomic.Int64
}

type victim struct {
	order uint64 // by class, then by expiry
	at    ref
}

// evict makes room. Callers leave it to whoever has begun, unless they are adding
// keys faster than one can evict them.
func (s *Store) evict(now algorithms.Micros) {
	e := &s.evictor
	if e.isJammed(now) || int64(now) < s.restoringUntil.Load() && s.isWithinHeadroom() {
		return
	}
	if s.used.Load()-s.maxBytes.Load() > s.maxBytes.Load()/64 {
		e.mu.Lock()
	} else if !e.mu.TryLock() {
		return
	}
	defer e.mu.Unlock()
	walker, passed := s.Walk(now), uint64(0)
	// The first lap may be under a ceiling that frees nothing. After more than
	// two, others are filling the store, and it is their turn.
	for s.IsFull() && passed < 3*lapLength && !e.isJammed(now) {
		t := s.tierToEvict(now)
		if t == firm {
			e.jammedUntil.Store(int64(now + jamTime))
			return
		}
		e.jammedUntil.Store(0)
		if e.lapLeft == 0 || e.quota <= 0 || e.tier == seniors && t != seniors {
			e.survey(walker.census(t), s.maxBytes.Load())
		}
		from := e.cursor
		e.cursor = walker.stepThroughAll(from, e.visit)
		distance := (e.cursor + lapLength - from) % lapLength
		e.lapLeft, passed = e.lapLeft-min(e.lapLeft, distance), passed+distance
	}
}

// tierToEvict returns firm if there is hardly anything else. Of old ids and juniors, the larger gives way.
func (s *Store) tierToEvict(now algorithms.Micros) tier {
	switch o := s.occupancyAt(now); {
	case 64*(o[juniors]+o[seniors]+o[ids]) < o[firm]:
		return firm
	case o[ids] > o[juniors] && o[ids] >= min(o[seniors], s.maxBytes.Load()/256):
		return ids
	case o[juniors] >= min(o[seniors], s.maxBytes.Load()/64):
		return juniors
	}
	return seniors
}

func (e *evictor) isJammed(now algorithms.Micros) bool { return int64(now) < e.jammedUntil.Load() }

// survey sets the lowest ceiling that an eighth of a tier's bytes are under, or half of
// those in keys that are not of MaxWeight.
//
// It reaches MaxWeight only when such keys all but fill the tier, and a lap has
// found little else to free. Then a few of them go together. Otherwise each new key
// would be evicted before its second call, and no new client ever be limited.
func (e *evictor) survey(c *census, maxBytes int64) {
	total, light := c.upTo(lastClass), c.upTo(firstHeavyClass-1)
	if c.tier == ids {
		light = total
	}
	isStarved := e.ceiling < firstHeavyClass && e.lapLeft == 0 && e.freed < maxBytes/64
	enough := min(total/8, light/2)
	e.tier, e.ceiling, e.quota, e.lapLeft, e.freed = c.tier, 0, total, lapLength, 0
	if light == 0 || 64*light < total && isStarved {
		e.ceiling, e.quota, enough = firstHeavyClass, 1+total/32, total/32
	}
	for c.upTo(e.ceiling) < enough {
		e.ceiling++
	}
}

// visit frees what is dead in a segment, or else evicts from it.
func (e *evictor) visit(stripe *stripe, seg *segment) uint64 {
	end, before := seg.end(), seg.bytes
	if seg.nextSweep <= stripe.now {
		seg.expire(stripe.now)
	}
	if !seg.hasSlack() {
		count := &e.evicted
		if seg.holdsIDs {
			count = &e.evictedHidden
		}
		for _, v := range e.lightest(seg, stripe.now) {
			seg.remove(v.at, stripe.now)
			count.Add(1)
		}
	}
	if seg.live < seg.records {
		table := &stripe.tables[seg.db]
		table.refill(seg.drain(), stripe.now)
		e.freed, e.quota = e.freed+int64(before-seg.bytes), e.quota-int64(before-seg.bytes)
		table.sweep(seg, stripe.now)
		stripe.layout++
	}
	return end
}

// lightest returns half of the segment's keys that are not above the ceiling, but
// no more than a quarter of all.
func (e *evictor) lightest(seg *segment, now algorithms.Micros) []victim {
	if seg.tiers[e.tier] == 0 {
		return nil
	}
	e.victims = e.victims[:0]
	for at, r := range seg.all() {
		if c := seg.classIn(e.tier, at, r, now); c <= e.ceiling {
			e.victims = append(e.victims, victim{uint64(c)<<timeBits | uint64(r.expires()), at})
		}
	}
	slices.SortFunc(e.victims, func(a, b victim) int { return cmp.Compare(a.order, b.order) })
	return e.victims[:min(int(seg.live+3)/4, (len(e.victims)+1)/2)]
}
