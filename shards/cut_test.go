package shards

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/slot"
)

func (s *Store) cutInto(t *testing.T, to *Store) int {
	var c Changes
	s.Cut(&c)
	require.False(t, c.IsIncomplete)
	require.NoError(t, to.Apply(c.Records, 0, 0))
	return len(c.Records)
}

func keysOf(s *Store, names ...string) (*LockSet, []*Key) {
	locks, keys := new(LockSet), []*Key{}
	for _, name := range names {
		key := s.Key(0, []byte(name))
		locks.Add(&key)
		keys = append(keys, &key)
	}
	return locks, keys
}

func addTo(tx *Tx, key *Key, n int) {
	var entry Entry
	tx.Get(key, &entry)
	entry.Kind, entry.Expires, entry.State.Words[1] = 1, Never, entry.State.Words[1]+uint64(n)
	tx.Put(key, &entry)
}

// Transactions come between any two stripes of a cut, by each way of locking.
func TestACutHasTheStoreAsItWasWhenTheCutBegan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	s, copied := newTracked(Options{}).Store, newTracked(Options{}).Store
	change := func() {
		locks, keys := keysOf(s, fmt.Sprint(random.IntN(500)), fmt.Sprint(500+random.IntN(500)))
		var tx *Tx
		switch random.IntN(3) {
		case 1:
			tx = s.TryLock(locks, testStart)
		case 2:
			locks, keys = keysOf(s, string(keys[0].Name))
			fallthrough
		default:
			tx = s.Lock(locks, testStart)
		}
		defer tx.Unlock()
		for _, key := range keys {
			addTo(tx, key, 1)
		}
	}
	for range 20 {
		want := contents(t, s, testStart)
		var c Changes
		s.beginCut(&c)
		for i := range Stripes {
			change()
			s.cutStripe(&c, i)
		}
		require.NoError(t, copied.Apply(c.Records, 0, 0))
		require.Equal(t, want, contents(t, copied, testStart))
	}
}

func TestCutsBesideConcurrentTransfersAlwaysAddUp(t *testing.T) {
	s, relay, copied := newTracked(Options{}).Store, newTracked(Options{}).Store, newTracked(Options{}).Store
	var isDone atomic.Bool
	var workers sync.WaitGroup
	defer workers.Wait()
	defer isDone.Store(true)
	for seed := range uint64(3) {
		workers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 0)); !isDone.Load(); {
				locks, keys := keysOf(s, fmt.Sprint(random.IntN(100)), fmt.Sprint(100+random.IntN(100)))
				if random.IntN(1000) == 0 {
					locks.AddAll()
				}
				tx := s.Lock(locks, 0)
				addTo(tx, keys[0], 1)
				addTo(tx, keys[1], -1)
				tx.Unlock()
			}
		})
	}
	workers.Go(func() { // as a replica, whose own cuts must not split what it is given
		for c := new(Changes); !isDone.Load(); {
			s.Cut(c)
			assert.NoError(t, relay.Apply(c.Records, 0, 0))
		}
	})
	for cuts := 0; cuts < 30; {
		if relay.cutInto(t, copied) == 0 {
			continue
		}
		cuts++
		var sum uint64
		for d := range decodeAll(t, dumpAll(copied, 0)) {
			sum += d.entry.State.Words[1]
		}
		require.Zero(t, sum)
	}
}

var roomyLog = algorithms.Rule{Algorithm: algorithms.Log, Limit: algorithms.Units(1e9), Window: algorithms.Hour}

func spendFromLog(entry *Entry, times int) {
	entry.Kind, entry.Expires = Kind(algorithms.Log), Never
	for range times {
		algorithms.Decide(&entry.State, &roomyLog, &algorithms.Call{Now: entry.State.Time + 1, Cost: algorithms.Units(2)}, new(algorithms.Decision))
	}
}

func TestACutHasAClaimedObjectAsItWasLastStored(t *testing.T) {
	for _, size := range []int{3, 3000} {
		s, copied := newTracked(Options{}).Store, newTracked(Options{}).Store
		locks, keys := keysOf(s, "k")
		var entry Entry
		claimAndSpend := func(times int) {
			s.Claim(locks)
			tx := s.Lock(locks, 0)
			tx.Get(keys[0], &entry)
			tx.Unlock()
			spendFromLog(&entry, times)
		}
		commit := func() {
			tx := s.Lock(locks, 0)
			tx.Put(keys[0], &entry)
			tx.Unlock()
			s.Release(locks)
		}
		claimAndSpend(size)
		commit()
		for range 3 {
			claimAndSpend(1)
			commit()
			want := contents(t, s, 0)
			claimAndSpend(1)
			s.cutInto(t, copied)
			require.Equal(t, want, contents(t, copied, 0), "%d entries", size)
			commit()
		}
		s.cutInto(t, copied)
		assert.Equal(t, contents(t, s, 0), contents(t, copied, 0))
	}
}

func TestARefundFromALongLogIsAShortRecord(t *testing.T) {
	s, replica, copied := newTracked(Options{}).Store, newTracked(Options{}).Store, newTracked(Options{}).Store
	var entry Entry
	spendFromLog(&entry, 20_000)
	for round := range 4 {
		locks, keys := keysOf(s, "k")
		tx := s.Lock(locks, 0)
		tx.Put(keys[0], &entry)
		tx.Unlock()
		sizes := []int{s.cutInto(t, replica), replica.cutInto(t, copied)}
		require.Equal(t, contents(t, s, 0), contents(t, copied, 0))
		for _, size := range sizes {
			assert.Equal(t, round > 0, size < 200, "%d bytes", size)
		}
		refund := algorithms.Call{Now: entry.State.Time, Cost: algorithms.Units(3), Mode: algorithms.Refund, Age: 19_000}
		algorithms.Decide(&entry.State, &roomyLog, &refund, new(algorithms.Decision))
		spendFromLog(&entry, 1)
	}
}

func partitionOf(name []byte) uint8 { return uint8(slot.Of(name) / (slot.Count / Stripes)) }

func TestATransactionOnAllOwnKeysLetsFollowersTakeRecords(t *testing.T) {
	primary, s := newTracked(Options{}), newTracked(Options{StripeOf: partitionOf}).Store
	primary.put("followed", Entry{Kind: 1, Expires: Never})
	s.SetRole(int(partitionOf([]byte("own"))), Serving)
	s.ExtendLease(Never)
	locks, keys := keysOf(s, "own", "followed")
	locks.AddOwn()
	tx := s.Lock(locks, 0)
	primary.cutInto(t, s)
	assert.False(t, tx.Get(keys[1], new(Entry)))
	tx.Put(keys[1], &Entry{})
	assert.Equal(t, []uint64{2, 0}, []uint64{tx.Tenure(keys[0]), tx.Tenure(keys[1])})
	assert.Zero(t, tx.Walk().Count(0))
	tx.Unlock()
	assert.Len(t, contents(t, s, 0), 1)
}

func TestAClearedStripeFallsAfterACutThatHasBegun(t *testing.T) {
	store := New(Options{StripeOf: func([]byte) uint8 { return 7 }})
	store.TrackChanges()
	var changes Changes
	store.beginCut(&changes)
	store.ClearStripe(7)
	for i := range Stripes {
		store.cutStripe(&changes, i)
	}
	assert.False(t, changes.Clears(7))
	store.Cut(&changes)
	assert.True(t, changes.Clears(7))
}

func TestANodesRecordsOpenOnAServerOfItsOwn(t *testing.T) {
	node, single := newTracked(Options{StripeOf: partitionOf}).Store, newTracked(Options{}).Store
	locks, keys := keysOf(node, "dropped", "kept")
	tx := node.Lock(locks, 0)
	addTo(tx, keys[0], 1)
	addTo(tx, keys[1], 1)
	tx.Unlock()
	node.cutInto(t, single)
	node.ClearStripe(int(keys[0].stripe))
	node.cutInto(t, single)
	assert.Equal(t, contents(t, node, 0), contents(t, single, 0))
	assert.Len(t, contents(t, single, 0), 1)
}
