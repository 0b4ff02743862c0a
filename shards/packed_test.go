package shards

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
)

// Keys go from absent to packed, to larger records, to trees, to plain entries and back, while segments split and merge.
func TestPackedObjectsSurviveEveryMove(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c, copied, model := newTracked(Options{}), newTracked(Options{}).Store, map[string]string{}
	c.now = testStart
	describe := func(e *Entry) string {
		if e.State.Object == nil {
			return fmt.Sprint(e.Kind, e.Incarnation, e.Note)
		}
		return fmt.Sprintf("%d %d %s %d %x", e.Kind, e.Incarnation, e.Note, e.State.Time, e.State.Object.AppendWhole(nil, nil))
	}
	for step := range 60_000 {
		n := random.IntN([]int{4000, 200}[step/20_000%2])
		name := fmt.Sprint(n, strings.Repeat("x", []int{0, 11, longKey - 5, 300}[n%4]))
		c.with(name, func(tx *Tx, key *Key) {
			var entry Entry
			if tx.Get(key, &entry) || model[name] != "" {
				require.Equal(t, model[name], describe(&entry))
			}
			switch choice := random.IntN(40); choice {
			case 0:
				entry = Entry{}
			case 1:
				entry = Entry{Kind: 1, Expires: Never}
			case 2:
				if entry.Kind != 0 {
					entry.Incarnation, entry.Note = random.Uint32N(3), strings.Repeat("n", random.IntN(2)*random.IntN(MaxNoteSize+1))
				}
			default:
				entry.State.Time = max(entry.State.Time, testStart)
				spendFromLog(&entry, 1+choice%3)
			}
			tx.Put(key, &entry)
			model[name] = describe(&entry)
			if entry.Kind == 0 {
				delete(model, name)
			}
		})
		if step%5000 == 0 {
			c.sweep()
			c.cutInto(t, copied)
			require.Equal(t, contents(t, c.Store, c.now), contents(t, copied, c.now))
			require.Equal(t, recount(c.Store), c.Bytes())
		}
	}
}

func TestAShortLogStaysInItsRecordAfterARestart(t *testing.T) {
	const keys = 5000
	c, loaded := newTracked(Options{}), newTracked(Options{}).Store
	for i := range keys {
		var entry Entry
		spendFromLog(&entry, 5)
		c.put(fmt.Sprintf("key:%012d", i), entry)
	}
	assert.Less(t, c.Bytes(), int64(128*keys))

	require.NoError(t, loaded.Apply(dumpAll(c.Store, 0), 0, 0))
	locks, key := keysOf(loaded, "key:000000000007")
	tx := loaded.Lock(locks, 0)
	defer tx.Unlock()
	var entry Entry
	tx.Get(key[0], &entry)
	assert.IsType(t, new(algorithms.Packed), entry.State.Object)
}

func TestASubjectsKeysAndRecordsShareAStripe(t *testing.T) {
	s := New(Options{})
	for _, tag := range []string{"000", "aZ9", "zzz"} {
		key, other := s.Key(0, []byte("rl:{"+tag+"}api:a:ann")), s.Key(0, []byte("rl:{"+tag+"}api:b:ann"))
		id, terms := s.HiddenKey(0, []byte("{"+tag+"}0123456789abcdef")), s.HiddenKey(0, EndName(FirstFamily.BeginName(nil, []byte(tag))))
		want := int(partitionOf(key.Name))
		assert.Equal(t, []int{want, want, want, want}, []int{key.Stripe(), other.Stripe(), id.Stripe(), terms.Stripe()})
	}
}

func TestOtherKeysWithThatPrefixSpreadOverTheStripes(t *testing.T) {
	s, used := New(Options{}), map[int]bool{}
	for i := range 10_000 {
		key := s.Key(0, fmt.Appendf(nil, "rl:{user:%d}", i))
		used[key.Stripe()] = true
	}
	assert.Len(t, used, Stripes)
}
