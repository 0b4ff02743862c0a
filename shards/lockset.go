package shards

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
)

// LockSet names the keys that a transaction needs. The zero value is empty.
type LockSet struct {
	tx   Tx
	keys []keyID
	// stripes are in ascending order, which is what rules out deadlock. members has a bit for each.
	stripes []uint8
	members [Stripes / 64]uint64
	all     bool
	// sparesFollowers leaves out of all the stripes that are Following when it is locked.
	sparesFollowers bool

	// claims are the marks held, by Claim or because Lock had to queue.
	queued bool
	claims []*mark

	// copies are of the packed objects that Get has given out.
	copies      []*algorithms.Packed
	copiesInUse int
}

// Reset empties the set, and keeps its memory.
func (l *LockSet) Reset() {
	l.keys = l.keys[:0]
	l.stripes = l.stripes[:0]
	clear(l.members[:])
	l.all, l.sparesFollowers, l.copiesInUse = false, false, 0
}

// Add puts a key in the set. Nobody claims a hidden record, so one of those may come after Claim.
func (l *LockSet) Add(key *Key) {
	if !key.IsHidden {
		l.keys = append(l.keys, key.id())
	}
	if !l.hasStripe(key.stripe) {
		l.addStripe(key.stripe)
	}
}

func (l *LockSet) addStripe(stripe uint8) {
	l.members[stripe/64] |= 1 << (stripe % 64)
	l.stripes = append(l.stripes, stripe)
	for s, i := l.stripes, len(l.stripes)-1; i > 0 && s[i-1] > stripe; i-- {
		s[i-1], s[i] = stripe, s[i-1]
	}
}

// AddAll puts every key in the set.
func (l *LockSet) AddAll() {
	l.all, l.stripes, l.members = true, slices.Grow(l.stripes[:0], Stripes), [len(l.members)]uint64{}
	for i := range Stripes {
		l.addStripe(uint8(i))
	}
}

// AddOwn is AddAll, less the stripes that are Following, which so go on taking records.
// The transaction finds their keys absent and not served, and cannot change them.
func (l *LockSet) AddOwn() {
	l.AddAll()
	l.sparesFollowers = true
}

// HasAll reports whether AddAll or AddOwn was called.
func (l *LockSet) HasAll() bool { return l.all }

func (l *LockSet) hasStripe(i uint8) bool { return l.members[i/64]&(1<<(i%64)) != 0 }

// holds reports false for a stripe that is spared. Any other must be in the set.
func (l *LockSet) holds(stripe uint8) bool {
	if l.hasStripe(stripe) {
		return true
	}
	if !l.sparesFollowers {
		panic("shards: the key's stripe is not locked")
	}
	return false
}
