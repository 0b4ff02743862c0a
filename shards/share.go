package shards

import (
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

// The store is full, or else one of these has had its share.
const (
	OfAll Shortage = iota + 1
	OfSubject
	OfPolicy
	OfUser
)

// ErrOutOfMemory refuses what a full store has no room for. The words are Redis's, which clients match on.
var ErrOutOfMemory = fault.New(fault.Full, "command not allowed when used memory > 'maxmemory'.")

var shortageErrors = [...]error{
	OfAll:     ErrOutOfMemory,
	OfSubject: fault.New(fault.Full, "memory is short, and this subject or key has had its share of --maxmemory for ids and durable state"),
	OfPolicy:  fault.New(fault.Full, "memory is short, and calls like this one, by this user, have had their share of --maxmemory for ids and durable state"),
	OfUser:    fault.New(fault.Full, "memory is short, and this user has had its share of --maxmemory for ids and durable state"),
}

// shares are the most that each may hold, in multiples of the free room. A user's is above its
// policy's, so that one policy leaves some to the same user's others.
type shares struct{ subject, policy, user float64 }

var (
	seniorShares      = shares{1. / 64, 1. / 8, 1. / 4}
	newSubjectShares  = shares{1, 3, 7}
	establishedShares = shares{1, 15, 31}
)

// IsCrowded reports whether those who add to the store must say who they are: see Tx.ChargeTo.
func (s *Store) IsCrowded() bool { return s.used.Load() > s.maxBytes.Load()/2 && s.options.Evicts }

// freeRoom leaves a sixteenth to the juniors, or each would be evicted before its second call.
func (s *Store) freeRoom(o *occupancy) int64 { return s.maxBytes.Load()/16*15 - o.secure() }

// hasRoomForSeniors reports whether they take under half of what firm records leave.
func (s *Store) hasRoomForSeniors(now algorithms.Micros) bool {
	if !s.IsCrowded() {
		return true
	}
	o := s.occupancyAt(now)
	return o[seniors] <= s.freeRoom(&o)
}

// FindShortage returns why a filler may add no id and nothing pinned, if it may not. An established
// subject is one that has something in the store.
func (s *Store) FindShortage(f *Filler, isEstablished bool, now algorithms.Micros) Shortage {
	o, maxBytes := s.occupancyAt(now), s.maxBytes.Load()
	switch free := s.freeRoom(&o); {
	case isEstablished: // which goes on even in a store that was loaded nearly full
		return s.holdings.compare(f, establishedShares, max(free, maxBytes/512), s.crowding(&o), now)
	case free < maxBytes/64:
		return OfAll
	default:
		return s.holdings.compare(f, newSubjectShares, free, s.crowding(&o), now)
	}
}

// crowding is the most that anyone can be said to hold: what is secure past half of the store.
func (s *Store) crowding(o *occupancy) int64 { return o.secure() - s.maxBytes.Load()/2 }

// Refuse returns the error for a shortage, and counts that against the filler unless it is nil.
func (s *Store) Refuse(f *Filler, why Shortage, now algorithms.Micros) error {
	if f != nil {
		s.holdings.noteGivingWay(f, why, true, now)
	}
	return shortageErrors[why]
}

// ChargeTo says who the transaction's writes are for. The filler must last until Unlock.
func (tx *Tx) ChargeTo(f *Filler) { tx.filler = f }

// makesSenior reports whether a new key is to be one.
func (tx *Tx) makesSenior() bool {
	s := tx.store
	if tx.filler == nil {
		return !tx.loadsJunior
	}
	o := s.occupancyAt(tx.now)
	free := s.freeRoom(&o)
	if o[seniors] <= free {
		return true
	}
	why := s.holdings.compare(tx.filler, seniorShares, free, s.crowding(&o), tx.now)
	if why != 0 && s.used.Load() > s.maxBytes.Load()/16*15 {
		s.holdings.noteGivingWay(tx.filler, why, false, tx.now)
	}
	return why == 0
}

// rankFor returns the rank that a key is to have, given its live record or nil. It keeps its
// seniority unless it is large and growing, since a few such keys could fill the store.
func (tx *Tx) rankFor(key *Key, live record, entry *Entry) rank {
	const large = 4 << 10
	weight := rank(entry.Weight)
	if weight == pinnedRank || key.home().isOfIDs() {
		return weight
	}
	isSenior := live != nil && live.rank() >= seniorMark
	if object := entry.State.Object; isSenior && tx.filler != nil && object != nil && object.Size() >= large {
		isSenior = object.Size() <= key.segment.outside(key.at, live) || tx.makesSenior()
	}
	if isSenior || live == nil && tx.makesSenior() {
		return weight | seniorMark
	}
	return weight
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
