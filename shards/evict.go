package shards

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
)

// Weight is how much a key matters, from 0 to MaxWeight. Light keys are evicted first.
type Weight uint8

// MaxWeight is for keys that must stay while any other can go.
const MaxWeight Weight = 15

// Pinned in place of a weight keeps a key from ever being evicted. Only Put sets it.
const Pinned = MaxWeight + 1

// jamTime is how long the finding stands that there is nothing to evict.
const jamTime = 100 * algorithms.Millisecond

// Bytes returns the memory that counts against MaxBytes.
func (s *Store) Bytes() int64 { return s.used.Load() }

// IsFull reports whether the keys take more than MaxBytes.
func (s *Store) IsFull() bool { return s.used.Load() > s.options.MaxBytes }

// RefusesKeys reports whether callers must add no key: the store is full and
// does not evict, or has hardly any key that is not Pinned.
func (s *Store) RefusesKeys() bool {
	return s.IsFull() && (!s.options.Evicts || s.evictor.jammedUntil.Load() != 0)
}

// RefusesGrowth reports whether callers must not grow an object either. The keys
// that are there get a tenth of MaxBytes to grow into.
func (s *Store) RefusesGrowth() bool {
	return s.RefusesKeys() && s.used.Load()-s.options.MaxBytes > s.options.MaxBytes/10
}

// Evictions counts the keys that have been evicted.
func (s *Store) Evictions() int64 { return s.evictor.evicted.Load() }

// HiddenEvictions counts the hidden records that have been. Those with a Family count as keys.
func (s *Store) HiddenEvictions() int64 { return s.evictor.evictedHidden.Load() }

// evictor is a hand that goes round the segments, and takes the lightest keys of
// each. A segment is a random sample of its database, so that comes close to
// taking the lightest of all. The ceiling keeps it fair between databases.
type evictor struct {
	mu     sync.Mutex
	cursor uint64
	// No key above the ceiling is taken. It holds for one lap, or until quota bytes
	// have gone.
	ceiling class
	lapLeft uint64
	quota   int64
	freed   int64 // bytes, under this ceiling

	// jammedUntil is 0 unless the last census found hardly anything that is not pinned.
	jammedUntil atomic.Int64

	victims                []victim
	evicted, evictedHidden atomic.Int64
}

type victim struct {
	rank uint64 // by class, then by expiry
	at   ref
}

// evict makes room. Callers leave it to whoever has begun, unless they are adding
// keys faster than one can evict them.
func (s *Store) evict(now algorithms.Micros) {
	e := &s.evictor
	if e.isJammed(now) {
		return
	}
	if s.used.Load()-s.options.MaxBytes > s.options.MaxBytes/64 {
		e.mu.Lock()
	} else if !e.mu.TryLock() {
		return
	}
	defer e.mu.Unlock()
	walker, passed := s.Walk(now), uint64(0)
	// The first lap may be under a ceiling that frees nothing. After more than
	// two, others are filling the store, and it is their turn.
	for s.IsFull() && passed < 3*lapLength && !e.isJammed(now) {
		if e.lapLeft == 0 || e.quota <= 0 {
			c := walker.census()
			if 64*c.upTo(lastClass) < c[pinnedClass] {
				e.jammedUntil.Store(int64(now + jamTime))
				return
			}
			e.jammedUntil.Store(0)
			e.survey(c, s.options.MaxBytes)
		}
		from := e.cursor
		e.cursor = walker.stepThroughAll(from, e.visit)
		distance := (e.cursor + lapLength - from) % lapLength
		e.lapLeft, passed = e.lapLeft-min(e.lapLeft, distance), passed+distance
	}
}

func (e *evictor) isJammed(now algorithms.Micros) bool { return int64(now) < e.jammedUntil.Load() }

// survey sets the lowest ceiling that an eighth of the bytes are under, or half of
// those in keys that are not of MaxWeight.
//
// It reaches MaxWeight only when such keys all but fill the store, and a lap has
// found little else to free. Then a few of them go together. Otherwise each new key
// would be evicted before its second call, and no new client ever be limited.
func (e *evictor) survey(c census, maxBytes int64) {
	total, light := c.upTo(lastClass), c.upTo(firstHeavyClass-1)
	isStarved := e.ceiling < firstHeavyClass && e.lapLeft == 0 && e.freed < maxBytes/64
	enough := min(total/8, light/2)
	e.ceiling, e.quota, e.lapLeft, e.freed = 0, total, lapLength, 0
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
		if seg.isHidden() && seg.db != families {
			count = &e.evictedHidden
		}
		for _, v := range e.lightest(seg) {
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
func (e *evictor) lightest(seg *segment) []victim {
	if !slices.ContainsFunc(seg.weights[:min(e.ceiling, firstHeavyClass)+1], func(keys uint16) bool { return keys > 0 }) {
		return nil
	}
	e.victims = e.victims[:0]
	for at, r := range seg.all() {
		if r.kind() == 0 || class(r.weight()) > e.ceiling {
			continue
		}
		if c := classOf(r.weight(), seg.outside(at, r)); c <= e.ceiling {
			e.victims = append(e.victims, victim{uint64(c)<<timeBits | uint64(r.expires()), at})
		}
	}
	slices.SortFunc(e.victims, func(a, b victim) int { return cmp.Compare(a.rank, b.rank) })
	return e.victims[:min(int(seg.live+3)/4, (len(e.victims)+1)/2)]
}
