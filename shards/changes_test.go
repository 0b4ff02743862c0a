package shards

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
)

func newTracked(options Options) *crowded {
	options.NewObject = func(kind Kind) algorithms.Object { return algorithms.NewObject(algorithms.Algorithm(kind)) }
	c := &crowded{Store: New(options)}
	c.TrackChanges()
	return c
}

func (s *Store) cutAll(buf []byte) []byte {
	var c Changes
	s.Cut(&c)
	return append(buf, c.Records...)
}

// contents returns each live key's whole encoding, less the way it came to be saved.
func contents(t *testing.T, s *Store, now micros) map[string]string {
	all := map[string]string{}
	for d := range decodeAll(t, dumpAll(s, now)) {
		all[fmt.Sprint(d.db, string(d.name))] = fmt.Sprint(d.entry, string(d.object))
	}
	return all
}

func dumpAll(s *Store, now micros) []byte {
	return dumpWhile(s, func() micros { return now }, func() {})
}

// dumpWhile calls meanwhile between batches.
func dumpWhile(s *Store, now func() micros, meanwhile func()) (records []byte) {
	dump := Dump{Store: s, Now: now, Flush: func(buf []byte) ([]byte, error) {
		records = append(records, buf...)
		meanwhile()
		return buf[:0], nil
	}}
	_ = dump.Stripes(0, Stripes)
	return records
}

// recount adds up the memory that Store.Bytes keeps a running total of.
// recount returns -1 if the tiers' counts are wrong.
func recount(s *Store) (bytes int64) {
	var tiers [tierCount]int64
	for i := range s.stripes {
		for db := range s.stripes[i].tables {
			table := &s.stripes[i].tables[db]
			for seg := range table.segments() {
				bytes += int64(seg.pageBytes())
				if seg != table.directory[0] {
					bytes += segmentSize
				}
				for _, name := range seg.longKeys {
					bytes += int64(len(name) + len(name)/8 + mapEntrySize)
				}
				for at, r := range seg.all() {
					bytes += int64(seg.objects.get(at).size)
					tiers[seg.stakeOf(at, r).tier] += int64(seg.stakeOf(at, r).bytes)
				}
			}
		}
	}
	for t, n := range tiers {
		if n != s.tiers[t].Load() {
			return -1
		}
	}
	return bytes
}

func TestADumpAndTheChangesSinceRebuildTheStore(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := newTracked(Options{MaxBytes: 300 << 10, Evicts: seed%2 == 0})
		c.now = testStart
		var log []byte
		step := func() {
			c.now += micros(random.IntN(3))
			name := fmt.Sprint(strings.Repeat("k", 1+random.IntN(2)*130), random.IntN(4000))
			switch n := random.IntN(100_000); {
			case n < 3:
				var all LockSet
				all.AddAll()
				tx := c.Lock(&all, c.now)
				tx.Clear(0)
				tx.Unlock()
			case n < 100:
				c.sweep()
			case n < 200:
				log = c.cutAll(log)
			case n < 20_000:
				c.with(name, func(tx *Tx, key *Key) { tx.Delete(key) })
			case n < 40_000:
				entry := randomEntry(random, c.now)
				entry.State.Object = nil
				c.withHidden(random.IntN(1000), func(tx *Tx, key *Key) { tx.PutHidden(key, &entry, randomValue(random)) })
			default:
				entry := randomEntry(random, c.now)
				entry.State.Object, entry.Weight = nil, []Weight{0, 1, MaxWeight, Pinned}[random.IntN(4)]
				c.put(name, entry)
			}
		}
		steps := func() {
			for range 3000 {
				step()
			}
		}
		for range 15 {
			steps()
		}
		rotated := len(log)
		snapshot := dumpWhile(c.Store, func() micros { return c.now }, steps)
		log = c.cutAll(log)
		require.False(t, c.LostChanges())
		assert.Equal(t, recount(c.Store), c.Bytes())

		want := contents(t, c.Store, c.now)
		require.NotEmpty(t, want)
		for _, parts := range [][][]byte{{log}, {snapshot, log[rotated:]}} {
			rebuilt := New(Options{})
			for _, records := range parts {
				require.NoError(t, rebuilt.Apply(records, c.now, c.now))
			}
			assert.Equal(t, want, contents(t, rebuilt, c.now))
		}
	}
}

func TestAKeyIsCollectedOnceHoweverOftenItChanged(t *testing.T) {
	c := newTracked(Options{})
	c.put("k", Entry{Kind: 1, Expires: Never})
	once := c.cutAll(nil)
	for range 1000 {
		c.put("k", Entry{Kind: 1, Expires: Never})
	}
	assert.Equal(t, once, c.cutAll(nil))
	assert.Empty(t, c.cutAll(nil))
}

func TestDeletionsThatNobodyCollectsTakeBoundedMemory(t *testing.T) {
	c := newTracked(Options{})
	for round := range 100 {
		c.fill(fmt.Sprintf("%0400d:", round), 500, c.now+1)
		c.now++
	}
	assert.Less(t, len(c.stripes[7].encoded), 2*maxDropped)
	assert.True(t, c.LostChanges())
	assert.False(t, c.LostChanges())
}

func TestSegmentsThatNobodyCollectsAreLetGo(t *testing.T) {
	c := newTracked(Options{})
	for range 10 {
		c.fill("k", 3000, c.now+1)
		c.now++
		c.sweep()
	}
	assert.Empty(t, c.stripes[7].changed)
}

func TestADumpWaitsForAClaimantThatMayGiveAKeyLonger(t *testing.T) {
	s := newTracked(Options{}).Store
	var locks LockSet
	key := s.Key(0, []byte("k"))
	locks.Add(&key)
	entry := Entry{Kind: Kind(algorithms.Lease), State: algorithms.State{Object: algorithms.NewObject(algorithms.Lease)}}
	put := func(expires micros) {
		tx := s.Lock(&locks, 0)
		entry.Expires = expires
		tx.Put(&key, &entry)
		tx.Unlock()
	}
	s.Claim(&locks)
	put(10)
	time.AfterFunc(20*time.Millisecond, func() { put(Never); s.Release(&locks) })
	assert.Len(t, contents(t, s, 20), 1)
}

func FuzzApply(f *testing.F) {
	c := newTracked(Options{})
	c.put("plain", Entry{Kind: 1, Expires: Never})
	for _, a := range []algorithms.Algorithm{algorithms.Log, algorithms.Lease} {
		entry := Entry{Kind: Kind(a), Expires: Never}
		algorithms.Decide(&entry.State, &algorithms.Rule{Algorithm: a, Limit: algorithms.Units(5), Window: 9}, &algorithms.Call{Now: 1, Cost: algorithms.Units(1)}, new(algorithms.Decision))
		c.put(a.String(), entry)
	}
	f.Add(c.cutAll(nil))
	f.Fuzz(func(t *testing.T, records []byte) {
		s := newTracked(Options{}).Store
		_ = s.Apply(records, 0, 0)
		assert.Equal(t, recount(s), s.Bytes())
	})
}

func decodeAll(t *testing.T, records []byte) iter.Seq[*decoded] {
	return func(yield func(*decoded) bool) {
		var d decoded
		for r := codec.NewReader(records); r.More(); {
			require.NoError(t, d.read(&r))
			if !yield(&d) {
				return
			}
		}
	}
}
