package txn

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/testing/property"
	"github.com/rlserver/rlserver/shards"
)

// world is a store with a clock that moves only when told.
type world struct {
	store *shards.Store
	now   algorithms.Micros
}

func newWorld(options shards.Options) *world { return &world{shards.New(options), 1_000_000} }

// view returns one that has declared keys of database 0, but does not hold them yet.
func (w *world) view(names ...string) *View {
	v := NewView(w.store, func() algorithms.Micros { return w.now })
	for _, name := range names {
		v.Declare(0, []byte(name))
	}
	return v
}

func (w *world) put(name string, entry shards.Entry) error {
	v := w.view(name)
	defer v.Close()
	v.Lock()
	v.Put([]byte(name), entry)
	return v.Commit()
}

func (w *world) get(name string) shards.Entry {
	v := w.view(name)
	defer v.Close()
	v.Lock()
	return v.Get([]byte(name))
}

func numbered(n uint64, expires algorithms.Micros) shards.Entry {
	return shards.Entry{Kind: KindString, Expires: expires, State: algorithms.State{Words: [2]uint64{n}}}
}

// blob is an object that has only a size.
type blob struct {
	algorithms.Object
	size int
}

func (b *blob) Size() int { return b.size }

func holding(b *blob) shards.Entry {
	return shards.Entry{Kind: KindHash, Expires: shards.Never, State: algorithms.State{Object: b}}
}

var key = []byte("k")

// state is the model of all that a rollback restores.
type state struct {
	numbers map[slotName]uint64 // 0 for an absent key
	object  int                 // changed in place
	actions []int
}

func (s state) clone() state { return state{maps.Clone(s.numbers), s.object, slices.Clone(s.actions)} }

func TestOnlyWhatIsCommittedAndNotRolledBackStands(t *testing.T) {
	var ids []slotName // enough for a view to index them
	for i := range 2 * fewSlots {
		ids = append(ids, slotName{i % 2, strconv.Itoa(i / 2)})
	}
	property.Check(t, func(t *rapid.T) {
		v := newWorld(shards.Options{}).view()
		committed := state{numbers: map[slotName]uint64{}}
		var object int
		var ran []int
		for range 5 {
			held := rapid.SliceOfN(rapid.SampledFrom(ids), 1, 30).Draw(t, "keys")
			for _, id := range held {
				v.Declare(id.db, []byte(id.name))
			}
			if rapid.Bool().Draw(t, "holds all") {
				v.DeclareAll()
				held = ids
			}
			if rapid.Bool().Draw(t, "claims") {
				v.Claim()
			} else {
				v.Lock()
			}

			model := committed.clone()
			savepoints, saved := []Savepoint{v.Savepoint()}, []state{model.clone()}
			for range rapid.IntRange(0, 20).Draw(t, "steps") {
				switch rapid.SampledFrom([]string{"put", "put", "change", "savepoint", "roll back", "walk"}).Draw(t, "step") {
				case "put":
					id, n := rapid.SampledFrom(held).Draw(t, "key"), rapid.Uint64Range(0, 5).Draw(t, "number")
					entry := numbered(n, shards.Never)
					if n == 0 {
						entry.Expires = v.Now()
					}
					v.DB, model.numbers[id] = id.db, n
					v.Put([]byte(id.name), entry)
				case "change":
					object++
					v.Journal().Note(func() { object-- })
					n := object
					v.OnCommit(func() { ran = append(ran, n) })
					model.object, model.actions = n, append(model.actions, n)
				case "savepoint":
					savepoints, saved = append(savepoints, v.Savepoint()), append(saved, model.clone())
				case "roll back":
					i := rapid.IntRange(0, len(saved)-1).Draw(t, "savepoint")
					v.RollBack(savepoints[i])
					model, savepoints, saved = saved[i].clone(), savepoints[:i+1], saved[:i+1]
				case "walk": // which stores entries ahead of Commit
					if v.HoldsAll() {
						require.Equal(t, model.count(0), v.Walk().Count(0))
					}
				}
				model.requireIn(t, v, held)
			}

			if rapid.Bool().Draw(t, "commits") {
				require.NoError(t, v.Commit())
				committed = model
			}
			v.Close()
			require.Equal(t, committed.object, object)
			require.Equal(t, committed.actions, ran)
			v.DeclareAll()
			v.Lock()
			committed.requireIn(t, v, ids)
			v.Close()
		}
	})
}

func (s state) count(db int) (keys int) {
	for id, n := range s.numbers {
		if id.db == db && n != 0 {
			keys++
		}
	}
	return keys
}

func (s state) requireIn(t *rapid.T, v *View, ids []slotName) {
	for _, id := range ids {
		v.DB = id.db
		if got := v.Get([]byte(id.name)).State.Words[0]; got != s.numbers[id] {
			t.Fatalf("%v holds %d, not %d", id, got, s.numbers[id])
		}
	}
}

func TestAViewHoldsOnlyWhatItDeclared(t *testing.T) {
	v := newWorld(shards.Options{}).view("k")
	v.Lock()
	assert.True(t, v.Holds(key))
	assert.Panics(t, func() { v.Slot([]byte("other")) })
	v.DB = 1
	assert.False(t, v.Holds(key))
	v.Close()
	v.DB = 0
	assert.False(t, v.Holds(key))
}

func TestTimeStandsStillInAView(t *testing.T) {
	w := newWorld(shards.Options{})
	require.NoError(t, w.put("k", numbered(1, w.now+1001)))
	require.NoError(t, w.put("lasting", numbered(1, shards.Never)))
	v := w.view("k", "lasting", "absent")
	v.Claim()
	w.now += 1001
	assert.EqualValues(t, 2, v.LifeMs(key), "rounded up")
	assert.EqualValues(t, -1, v.LifeMs([]byte("lasting")))
	assert.EqualValues(t, -2, v.LifeMs([]byte("absent")))
	v.Close()

	w.now -= 1001 // as for a caller that read the clock, and then waited for the claim
	assert.Zero(t, w.get("k"))
}

func TestTryLockFailsOnlyOnAClaimedKey(t *testing.T) {
	w := newWorld(shards.Options{})
	claimant := w.view("k")
	claimant.Claim()
	claimant.Put(key, numbered(7, shards.Never))

	v := w.view("free", "k")
	require.False(t, v.TryLock())
	for i := range 2000 { // enough to meet the claimed key's stripe, and that of "free"
		other := w.view(strconv.Itoa(i), "free")
		require.True(t, other.TryLock(), i)
		other.Close()
	}

	require.NoError(t, claimant.Commit())
	claimant.Unlock()
	require.False(t, v.TryLock(), "the claim lasts until Close")
	claimant.Close()
	require.True(t, v.TryLock())
	assert.EqualValues(t, 7, v.Get(key).State.Words[0])
	v.Close()
}

func TestAFullStoreRefusesOnlyWhatAddsToIt(t *testing.T) {
	for name, c := range map[string]struct {
		change func(v *View, object *blob)
		want   error
	}{
		"a new key": {func(v *View, _ *blob) { v.Put([]byte("new"), numbered(1, shards.Never)) }, shards.ErrOutOfMemory},
		"growth":    {func(_ *View, object *blob) { object.size++ }, shards.ErrOutOfMemory},
		"shrinking": {func(_ *View, object *blob) { object.size-- }, nil},
		"a rename": {func(v *View, _ *blob) {
			v.Put([]byte("new"), v.Get(key))
			v.Put(key, shards.Entry{})
		}, nil},
		"a new key after a flush": {func(v *View, _ *blob) {
			v.Flush(1, 2)
			v.Put([]byte("new"), numbered(1, shards.Never))
		}, nil},
	} {
		w, object := newWorld(shards.Options{MaxBytes: 1 << 20}), &blob{size: 8 << 20}
		require.NoError(t, w.put("k", holding(object)))
		v, ran := w.view(), false
		v.DeclareAll()
		v.Lock()
		v.Slot(key)
		v.OnCommit(func() { ran = true })
		c.change(v, object)
		assert.ErrorIs(t, v.Commit(), c.want, name)
		assert.Equal(t, c.want == nil, ran, name)
		v.Close()
	}
}

func TestUseMakesAKeyHeavierButNeverTheHeaviest(t *testing.T) {
	w := newWorld(shards.Options{MaxBytes: 1 << 30, Evicts: true})
	var weights []shards.Weight
	for range 7 {
		require.NoError(t, w.put("k", numbered(1, shards.Never)))
		weights = append(weights, w.get("k").Weight)
	}
	assert.Equal(t, []shards.Weight{1, 3, 4, 5, 6, 6, 6}, weights)
}

func TestCommitFailsIfTheKeyWasNotServedThroughout(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*world)
		want      error
	}{
		"nothing":        {func(*world) {}, nil},
		"the lease ends": {func(w *world) { w.now += 1000 }, shards.ErrNotServed},
		"away and back": {func(w *world) {
			w.store.SetRole(0, shards.Following)
			w.store.SetRole(0, shards.Serving)
		}, shards.ErrNotServed},
	} {
		w := newWorld(shards.Options{StripeOf: func([]byte) uint8 { return 0 }})
		w.store.SetRole(0, shards.Serving)
		w.store.ExtendLease(w.now + 1000)
		v := w.view("k")
		v.Claim()
		v.Put(key, numbered(1, shards.Never))
		c.meanwhile(w)
		assert.ErrorIs(t, v.Commit(), c.want, name)
		v.Close()
		assert.Equal(t, c.want == nil, w.get("k").Kind != 0, name)
	}
}
