package shards

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
)

type micros = algorithms.Micros

// blob is an object of which only the size is kept.
type blob struct {
	algorithms.Object
	size int
}

func (b *blob) Size() int { return b.size }

// crowded is a store whose keys all go to one stripe, so that a few thousand are
// enough to split and merge its segments.
type crowded struct {
	*Store
	now micros
}

func (c *crowded) with(name string, do func(*Tx, *Key)) {
	key := c.Key(0, []byte(name))
	key.stripe = 7
	var locks LockSet
	locks.Add(&key)
	tx := c.Lock(&locks, c.now)
	defer tx.Unlock()
	do(tx, &key)
}

func (c *crowded) put(name string, entry Entry) {
	c.with(name, func(tx *Tx, key *Key) { tx.Put(key, &entry) })
}

func (c *crowded) fill(prefix string, n int, expires micros) {
	for i := range n {
		c.put(fmt.Sprint(prefix, i), Entry{Kind: 1, Expires: expires})
	}
}

func (c *crowded) sweep() {
	for cursor := c.Walk(c.now).Sweep(0); cursor != 0; {
		cursor = c.Walk(c.now).Sweep(cursor)
	}
}

// testStart is about when the longest-lived narrow record can date from narrowEpoch.
const testStart = narrowEpoch + 1<<32*algorithms.Millisecond - 100_000

func randomEntry(random *rand.Rand, now micros) Entry {
	entry := Entry{
		State:    algorithms.State{Time: micros(random.Int64N(0b1111 << pinAt)), Words: [2]uint64{random.Uint64(), random.Uint64()}},
		Expires:  now + micros(random.IntN(60_000)),
		Kind:     Kind(1 + random.IntN(14)),
		Replayed: random.IntN(2) == 0,
	}
	if random.IntN(2) == 0 { // on either side of what a narrow record holds
		edge := func(bits int) uint64 {
			return 1<<bits - 1 + uint64(random.IntN(12)/11) - uint64(random.IntN(2))*random.Uint64N(1<<bits)
		}
		entry.State.Time, entry.State.Words[0] = now-micros(edge(32))*algorithms.Millisecond, edge(26)
		if random.IntN(2) == 0 {
			entry.State.Time, entry.Expires = now, now+micros(random.IntN(60))*algorithms.Millisecond
		} else {
			entry.Expires = now + micros(random.IntN(2))*algorithms.Millisecond
		}
		entry.Kind, entry.Weight, entry.Replayed = Kind(1+random.IntN(8)), Weight(random.IntN(int(MaxWeight)+1)), random.IntN(16) == 0
	}
	if random.IntN(16) == 0 {
		entry.Weight = Pinned
	}
	if random.IntN(8) == 0 {
		entry.Incarnation, entry.Note = random.Uint32(), strings.Repeat("n", random.IntN(2)*random.IntN(MaxNoteSize+1))
	}
	if random.IntN(8) == 0 {
		entry.State.Object = &blob{size: random.IntN(1000)}
	}
	return entry
}

func TestTheStoreBehavesAsAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c, model := &crowded{Store: New(Options{}), now: testStart}, map[string]Entry{}
	lengths := []int{0, 0, 0, 11, 12, 40, longKey - 6, longKey - 5, 4000}

	for step := range 300_000 {
		c.now++
		n := random.IntN([]int{20_000, 300}[step/75_000%2])
		name := fmt.Sprintf("%05d", n) + strings.Repeat("x", lengths[n%len(lengths)])
		if n == 0 {
			name = ""
		}
		want, live := model[name]
		live = live && want.Expires > c.now
		if !live {
			want = Entry{}
		}
		c.with(name, func(tx *Tx, key *Key) {
			var got Entry
			if ok := tx.Get(key, &got); ok != live || got != want {
				require.Fail(t, "wrong entry", "step %d: got %v, want %v", step, got, want)
			}
			if random.IntN(8) == 0 {
				require.Equal(t, live, tx.Delete(key))
				delete(model, name)
			} else {
				entry := randomEntry(random, c.now)
				tx.Put(key, &entry)
				model[name] = entry
			}
		})
		if step%5000 == 0 {
			count := 0
			for _, entry := range model {
				if entry.Expires > c.now {
					count++
				}
			}
			require.Equal(t, count, c.Walk(c.now).Count(0), "before a sweep")
			c.sweep()
			require.Equal(t, count, c.Walk(c.now).Usage().Keys[0], "after a sweep")
		}
	}
	c.now += 60_000
	c.sweep()
	assert.Equal(t, Usage{}, c.Walk(c.now).Usage())
}

func TestAScanFindsEachLastingKeyOnceWhileTheTableGrowsAndShrinks(t *testing.T) {
	c := &crowded{Store: New(Options{})}
	c.fill("lasting", 3000, Never)

	seen, largest := map[string]int{}, 0
	for cursor, round := uint64(0), 0; round == 0 || cursor != 0; round++ {
		found := 0
		cursor = c.Walk(c.now).Scan(0, cursor, 100, func(name []byte, _ Kind) { seen[string(name)]++; found++ })
		largest = max(largest, found)
		require.Less(t, cursor, uint64(1<<53))
		switch round % 10 {
		case 0:
			c.fill("passing", 20_000, c.now+1)
		case 5:
			c.now++
			c.sweep()
		}
	}
	for i := range 3000 {
		require.Equal(t, 1, seen[fmt.Sprint("lasting", i)])
	}
	assert.Less(t, largest, 200, "a step should stay near its count")
}

func TestAScanInSmallStepsFindsEachKeyOnce(t *testing.T) {
	const keys = 20_000
	c := &crowded{Store: New(Options{})}
	c.fill("key", keys, Never)
	for _, count := range []int{1, 10, keys} {
		seen, calls := map[string]bool{}, 0
		for cursor, steps := uint64(0), 0; steps == 0 || cursor != 0; steps++ {
			cursor = c.Walk(c.now).Scan(0, cursor, count, func(name []byte, _ Kind) { seen[string(name)] = true; calls++ })
		}
		assert.Len(t, seen, keys)
		assert.Equal(t, keys, calls)
	}
}

func TestSweepingGivesBackTheSpaceOfAFlood(t *testing.T) {
	c := &crowded{Store: New(Options{})}
	c.fill("lasting", 100, Never)
	before, bytesBefore := c.Walk(c.now).Usage(), c.Bytes()
	c.fill("flood", 100_000, 10)
	require.Greater(t, c.Bytes(), 100*bytesBefore)

	c.now = 10
	c.sweep()
	assert.Equal(t, before, c.Walk(c.now).Usage())
	assert.Equal(t, bytesBefore, c.Bytes())
	assert.Len(t, c.stripes[7].tables[0].directory, 1)
}

func TestNewKeysReuseTheSpaceOfExpiredOnesWithoutASweep(t *testing.T) {
	c := &crowded{Store: New(Options{})}
	for round := range 200 {
		c.fill(fmt.Sprint(round, ":"), 500, c.now+1)
		c.now++
	}
	assert.Len(t, c.stripes[7].tables[0].directory, 1)
}

func TestAStripesTimeNeverRunsBackward(t *testing.T) {
	c := &crowded{Store: New(Options{}), now: 100}
	c.sweep()
	c.now = 90
	c.with("late", func(tx *Tx, _ *Key) { assert.EqualValues(t, 100, tx.Now()) })
}

func TestAKeyFindsItsRecordAfterItHasMoved(t *testing.T) {
	c := &crowded{Store: New(Options{})}
	var kept *Key
	c.fill("before", 500, 1)
	c.with("k", func(tx *Tx, key *Key) {
		tx.Put(key, &Entry{Kind: 2, Expires: Never})
		kept = key
	})
	for _, step := range []struct {
		move func()
		want Kind
	}{
		{func() { c.now++; c.sweep() }, 2},
		{func() { c.fill("after", 5000, 9) }, 2},
		{func() { c.with("", func(tx *Tx, _ *Key) { tx.Clear(0) }) }, 0},
	} {
		step.move()
		c.with("k", func(tx *Tx, fresh *Key) {
			var got Entry
			tx.Get(kept, &got)
			tx.Get(fresh, new(Entry))
			assert.Equal(t, step.want, got.Kind)
			assert.Equal(t, fresh.isFound, kept.isFound)
			if fresh.isFound {
				assert.Equal(t, fresh.at, kept.at)
				assert.Same(t, fresh.segment, kept.segment)
			}
		})
	}
}

func TestAKeyIsCopied(t *testing.T) {
	s := New(Options{})
	var locks LockSet
	locks.AddAll()
	tx := s.Lock(&locks, 0)
	defer tx.Unlock()
	for _, text := range []string{"short", strings.Repeat("long", 100)} {
		name := []byte(text)
		tx.Put(new(s.Key(0, name)), &Entry{Kind: 1, Expires: 1})
		clear(name)
		assert.True(t, tx.Get(new(s.Key(0, []byte(text))), new(Entry)))
	}
}

func TestKeysSpreadOverAllStripes(t *testing.T) {
	s := New(Options{})
	var counts [Stripes]int
	for i := range 1000 * Stripes {
		counts[s.Key(0, fmt.Append(nil, "user:", i)).stripe]++
	}
	for _, count := range counts {
		assert.InDelta(t, 1000, count, 300)
	}
}

func TestAStripeFillsWholeCacheLines(t *testing.T) {
	if unsafe.Sizeof(uintptr(0)) != 8 {
		t.Skip("the padding is for 64-bit machines")
	}
	assert.Zero(t, unsafe.Sizeof(stripe{})%64)
}
