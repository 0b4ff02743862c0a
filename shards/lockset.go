package shards

import "math/bits"

// LockSet names the keys that a transaction needs. The zero value is empty.
type LockSet struct {
	keys    []keyID
	stripes [Stripes / 64]uint64
	// usedWords has a bit for each word of stripes that is not 0. Testing the
	// words in turn would cost a mispredicted branch on most calls.
	usedWords         uint
	all, hasUnclaimed bool
	// sparesFollowers leaves out of all the stripes that are Following when it is locked.
	sparesFollowers bool

	// claims are the marks held, by Claim or because Lock had to queue.
	claims []*mark
	queued bool
}

// Reset empties the set, and keeps its memory.
func (l *LockSet) Reset() {
	l.keys, l.stripes, l.usedWords = l.keys[:0], [len(l.stripes)]uint64{}, 0
	l.all, l.hasUnclaimed, l.sparesFollowers = false, false, false
}

// Add puts a key in the set.
func (l *LockSet) Add(key *Key) {
	l.keys = append(l.keys, key.id())
	l.addStripeOf(key)
}

// AddUnclaimed is Add for a key that nobody claims. It may come after Claim.
func (l *LockSet) AddUnclaimed(key *Key) {
	l.hasUnclaimed = true
	l.addStripeOf(key)
}

func (l *LockSet) isOneKey() bool { return len(l.keys) == 1 && !l.hasUnclaimed }

func (l *LockSet) addStripeOf(key *Key) {
	l.stripes[key.stripe/64] |= 1 << (key.stripe % 64)
	l.usedWords |= 1 << (key.stripe / 64)
}

// AddAll puts every key in the set.
func (l *LockSet) AddAll() {
	l.all = true
	for i := range l.stripes {
		l.stripes[i] = ^uint64(0)
		l.usedWords |= 1 << i
	}
}

// AddOwn is AddAll, less the stripes that are Following, which so go on taking records.
// The transaction finds their keys absent and not served, and cannot change them.
func (l *LockSet) AddOwn() {
	l.AddAll()
	l.sparesFollowers = true
}

func (l *LockSet) passesOver(stripe uint8) bool { return l.sparesFollowers && !l.hasStripe(stripe) }

// HasAll reports whether AddAll or AddOwn was called.
func (l *LockSet) HasAll() bool { return l.all }

func (l *LockSet) hasStripe(i uint8) bool { return l.stripes[i/64]&(1<<(i%64)) != 0 }

// each visits the stripes in ascending order, which is what rules out deadlock.
func (l *LockSet) each(visit func(stripe uint8)) {
	for used := l.usedWords; used != 0; used &= used - 1 {
		i := bits.TrailingZeros(used)
		for word := l.stripes[i]; word != 0; word &= word - 1 {
			visit(uint8(i*64 + bits.TrailingZeros64(word)))
		}
	}
}
