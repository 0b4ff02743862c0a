package shards

import (
	"math/rand/v2"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
)

// Once a store that evicts is half full, it is crowded, and notes who adds to it. Each may hold only a multiple
// of the room that is still free, so that some always is, for the others. Whoever is past that gives way: its
// new keys are juniors, and it may add nothing firm.

// Filler is who adds to a crowded store.
type Filler struct {
	// Policy is empty for a call that names none, whose Subject is its first key.
	User, Policy string
	Subject      []byte
}

// Shortage is why there is no room for something, unless it is 0.
type Shortage uint8

// The store is full, or too full for any new subject, or else one of the others has had its share.
const (
	OfAll Shortage = iota + 1
	OfNewSubjects
	OfSubject
	OfPolicy
	OfUser
)

// ErrOutOfMemory refuses what a full store has no room for. The words are Redis's, which clients match on.
var ErrOutOfMemory = fault.New(fault.Full, "command not allowed when used memory > 'maxmemory'.")

var shortageErrors = [...]error{
	OfAll:         ErrOutOfMemory,
	OfNewSubjects: fault.New(fault.Full, "memory is short, and what is left of --maxmemory for ids and durable state is kept for established subjects"),
	OfSubject:     fault.New(fault.Full, "memory is short, and this subject or key has had its share of --maxmemory for ids and durable state"),
	OfPolicy:      fault.New(fault.Full, "memory is short, and calls like this one, by this user, have had their share of --maxmemory for ids and durable state"),
	OfUser:        fault.New(fault.Full, "memory is short, and this user has had its share of --maxmemory for ids and durable state"),
}

// shares are the most that each may hold, in multiples of the free room. A user's is above any
// policy's, so that one policy leaves some to the same user's others.
type shares struct{ subject, policy, user float64 }

var (
	seniorShares      = shares{1. / 64, 1. / 8, 1. / 4}
	newSubjectShares  = shares{1, 2, 11}
	establishedShares = shares{1, 7, 19}
)

// IsCrowded reports whether those who add to the store must say who they are: see Tx.ChargeTo.
func (s *Store) IsCrowded() bool { return s.WouldBeCrowded(0) }

// WouldBeCrowded is IsCrowded with so many bytes more.
func (s *Store) WouldBeCrowded(bytes int) bool {
	return s.used.Load()+int64(bytes) > s.maxBytes.Load()/2 && s.options.Evicts
}

// secureBound leaves a sixteenth to the juniors, or each would be evicted before its second call.
func (s *Store) secureBound() int64 { return s.maxBytes.Load() / 16 * 15 }

func (s *Store) freeRoom(o *occupancy) int64 { return s.secureBound() - o.secure() }

// hasRoomForSeniors reports whether they take under half of what firm records leave.
func (s *Store) hasRoomForSeniors(now algorithms.Micros) bool {
	if !s.IsCrowded() {
		return true
	}
	o := s.occupancyAt(now)
	return o[seniors] <= s.freeRoom(&o)
}

// FindShortage returns why a filler may add no ids and nothing pinned, if it may not. It takes their bytes, unless
// those are few. An established subject is one that has something in the store.
func (s *Store) FindShortage(f *Filler, bytes int, isEstablished bool, now algorithms.Micros) Shortage {
	o, maxBytes := s.occupancyAt(now), s.maxBytes.Load()
	o[firm] += int64(bytes)
	c := claim{bytes: int64(bytes), free: s.freeRoom(&o), most: s.crowding(&o)}
	switch {
	case isEstablished: // which goes on even in a store that was loaded nearly full
		c.shares, c.free = establishedShares, max(c.free, maxBytes/512)
	case c.free < maxBytes/128:
		return OfNewSubjects
	default:
		c.shares = newSubjectShares
	}
	return s.holdings.judge(f, c, now)
}

// crowding is the most that anyone can be said to hold: what is secure past half of the store.
func (s *Store) crowding(o *occupancy) int64 { return o.secure() - s.maxBytes.Load()/2 }

// Refuse returns the error for a shortage, and counts that against the filler unless it is nil.
func (s *Store) Refuse(f *Filler, why Shortage, now algorithms.Micros) error {
	s.refusals.Add(1)
	if f != nil {
		s.holdings.noteGivingWay(f, why, true, now)
	}
	return shortageErrors[why]
}

// Refusals counts the calls of Refuse.
func (s *Store) Refusals() int64 { return s.refusals.Load() }

// ChargeTo says who the transaction's writes are for. The filler must last until Unlock.
func (tx *Tx) ChargeTo(f *Filler) { tx.filler = f }

// admitsSenior reports whether a senior may add so many bytes. Whoever adds them, seniors may take so many times the free room.
func (tx *Tx) admitsSenior(bytes int, timesFree int64) bool {
	s := tx.store
	o := s.occupancyAt(tx.now)
	o[seniors] += int64(bytes)
	free := s.freeRoom(&o)
	if o[seniors] <= timesFree*free {
		return true
	}
	why := s.holdings.judge(tx.filler, claim{seniorShares, int64(bytes), free, s.crowding(&o)}, tx.now)
	if why != 0 && s.used.Load() > s.secureBound() {
		s.holdings.noteGivingWay(tx.filler, why, false, tx.now)
	}
	return why == 0
}

// rankFor returns the rank that a key is to have, given its live record or nil. A senior that grows is
// judged again, but has room to grow in that a flood of new keys cannot take.
func (tx *Tx) rankFor(key *Key, live record, entry *Entry) rank {
	weight := rank(entry.Weight)
	if weight == pinnedRank || key.home().isOfIDs() {
		return weight
	}
	isSenior := live == nil && !tx.loadsJunior || live != nil && live.rank() >= seniorMark
	if isSenior && tx.filler != nil {
		size := 0
		if entry.State.Object != nil {
			size = entry.State.Object.Size()
		}
		if live == nil {
			isSenior = tx.admitsSenior(len(key.Name)+size, 1)
		} else if growth := size - live.room() - key.segment.objects.get(key.at).size; growth > 0 || growth > -mapEntrySize && live.hasObject() {
			isSenior = tx.admitsSenior(max(0, growth), 2)
		}
	}
	if isSenior {
		return weight | seniorMark
	}
	return weight
}

// chargeLongerLife comes before a write to a key that has been located. Holdings fade as if no record's life grew, so
// that is charged too. Most writes in a crowded store are such, so only a sample of the small ones is.
func (tx *Tx) chargeLongerLife(key *Key, expires algorithms.Micros) {
	const sampled, small = 16, 1 << 10
	if !key.isFound {
		return
	}
	r := key.segment.record(key.at)
	if r.expires() >= expires || r.kind() == 0 {
		return
	}
	held := key.segment.stakeOf(key.at, r)
	if held.tier == juniors || held.bytes < small && rand.IntN(sampled) != 0 {
		return
	}
	if held.bytes < small {
		held.bytes *= sampled
	}
	part := float64(expires-max(r.expires(), tx.now)) / float64(expires-tx.now)
	tx.store.holdings.add(tx.filler, int(part*float64(held.bytes)), expires-tx.now, tx.now)
}

// charge notes what a write has added.
func (tx *Tx) charge(old, updated stake, expires algorithms.Micros) {
	gain, life := updated.bytes, expires-tx.now
	if old.tier == updated.tier {
		gain -= old.bytes
	}
	if gain <= 0 || updated.tier == juniors {
		return
	}
	if updated.tier == ids {
		tx.store.youngIDs.add(expires, gain)
		life = IDLife - oldIDLife
	}
	if tx.filler != nil {
		tx.store.holdings.add(tx.filler, gain, life, tx.now)
	}
}
