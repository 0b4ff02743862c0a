package shards

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
)

const evictingBytes = 2 << 20

// spread puts keys in a database, over all stripes, and returns a count of those
// of them that are left.
func spread(t *testing.T, s *Store, db int, prefix string, n int, weight Weight) (left func() int) {
	each := func(do func(*Tx, *Key)) {
		var locks LockSet
		for i := range n {
			key := s.Key(db, fmt.Append(nil, prefix, i))
			locks.Reset()
			locks.Add(&key)
			tx := s.Lock(&locks, 0)
			do(tx, &key)
			tx.Unlock()
			if s.IsFull() {
				require.FailNow(t, "the store is over its bound")
			}
		}
	}
	each(func(tx *Tx, key *Key) { tx.Put(key, &Entry{Kind: 1, Expires: 1000, Weight: weight}) })
	return func() (left int) {
		each(func(tx *Tx, key *Key) {
			if tx.Get(key, new(Entry)) {
				left++
			}
		})
		return left
	}
}

func TestAFloodEvictsOnlyItself(t *testing.T) {
	s := New(Options{MaxBytes: evictingBytes, Evicts: true})
	heavy, middling, elsewhere := spread(t, s, 0, "heavy", 10_000, MaxWeight), spread(t, s, 0, "middling", 5000, 5), spread(t, s, 3, "few", 50, 3)
	flood := spread(t, s, 0, "flood", 200_000, 2)
	assert.Equal(t, []int{10_000, 5000, 50}, []int{heavy(), middling(), elsewhere()})
	assert.EqualValues(t, 200_000-flood(), s.Evictions())
	assert.Greater(t, s.Bytes(), int64(evictingBytes*9/10), "it evicts no more than it must")
}

func TestTheHeaviestKeysStayWhileAnyOtherCanGo(t *testing.T) {
	s := New(Options{MaxBytes: evictingBytes, Evicts: true})
	heavy := spread(t, s, 0, "heavy", 38_000, MaxWeight)
	require.Greater(t, s.Bytes(), int64(evictingBytes*9/10))
	spread(t, s, 0, "flood", 30_000, MaxWeight-1)
	assert.Equal(t, 38_000, heavy())
}

func TestPinnedKeysStayAndInTheEndKeepOthersOut(t *testing.T) {
	c := &crowded{Store: New(Options{MaxBytes: evictingBytes, Evicts: true})}
	pinned := spread(t, c.Store, 0, "pinned", 20_000, Pinned)
	spread(t, c.Store, 0, "flood", 100_000, MaxWeight)
	require.Equal(t, 20_000, pinned())
	require.False(t, c.RefusesKeys())

	added := 0
	for ; !c.RefusesKeys(); added++ {
		require.Less(t, added, 100_000)
		c.put(fmt.Sprint("more", added), Entry{Kind: 1, Expires: 1000, Weight: Pinned})
	}
	assert.InDelta(t, 20_000+added, c.Walk(0).Count(0), 1000, "hardly anything else is left")
	assert.Less(t, c.Bytes(), int64(evictingBytes*33/32))

	c.now = 1000
	c.sweep()
	assert.False(t, c.RefusesKeys())
}

func TestTheBoundHoldsWhenEveryKeyIsHeavy(t *testing.T) {
	s := New(Options{MaxBytes: evictingBytes, Evicts: true})
	assert.Greater(t, spread(t, s, 0, "heavy", 150_000, MaxWeight)(), 30_000)
}

func TestANewKeyCanStillGainWeightWhenHeavyOnesFillTheStore(t *testing.T) {
	s := New(Options{MaxBytes: evictingBytes, Evicts: true})
	for i := 0; s.Bytes() < evictingBytes*255/256; i++ {
		spread(t, s, 0, fmt.Sprint("h", i, ":"), 10, MaxWeight)
	}
	spread(t, s, 0, "flood", 10_000, 2)
	newcomers := spread(t, s, 0, "newcomer", 100, 4)
	spread(t, s, 0, "more", 10_000, 2)
	assert.Equal(t, 100, newcomers())
}

func TestAmongEqualsThoseThatExpireSoonestGoFirst(t *testing.T) {
	c := &crowded{Store: New(Options{MaxBytes: 200 << 10, Evicts: true})}
	c.fill("lasting", 1000, Never)
	c.fill("brief", 20_000, 10)
	assert.Equal(t, 1000, c.Walk(10).Count(0))
}

func TestAnObjectLargerThanTheStoreIsEvicted(t *testing.T) {
	c := &crowded{Store: New(Options{MaxBytes: evictingBytes, Evicts: true})}
	entry := Entry{Kind: 1, Expires: Never, Weight: MaxWeight}
	entry.State.Object = &blob{size: 2 * evictingBytes}
	c.put("huge", entry)
	assert.Zero(t, c.Bytes())
}

func TestLargeKeysGoBeforeManySmallOnesThatAreAtTheirLimit(t *testing.T) {
	for _, weight := range []Weight{MaxWeight - 1, MaxWeight} {
		s := New(Options{MaxBytes: 16 << 20, Evicts: true})
		exhausted := spread(t, s, 0, "exhausted", 20_000, MaxWeight)
		for i := range 400 {
			locks, keys := keysOf(s, fmt.Sprint("large", i))
			tx := s.Lock(locks, 0)
			tx.Put(keys[0], &Entry{Kind: 1, Expires: Never, Weight: weight, State: algorithms.State{Object: &blob{size: 200 << 10}}})
			tx.Unlock()
		}
		assert.Equal(t, 20_000, exhausted(), "weight %d", weight)
		assert.False(t, s.IsFull())
	}
}
