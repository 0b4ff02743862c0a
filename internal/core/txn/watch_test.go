package txn

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/shards"
)

func (w *world) watch(watches *Watches, names ...[]byte) error {
	v := w.view()
	defer v.Close()
	for _, name := range names {
		v.Declare(0, name)
	}
	v.Claim()
	return watches.Add(v, names)
}

func (w *world) hasChanged(watches *Watches, holdsAll bool) bool {
	v := w.view()
	defer v.Close()
	v.DB = 3 // a watch keeps its own database
	watches.Declare(v)
	if holdsAll {
		v.DeclareAll()
	}
	v.Claim()
	return watches.Changed(v)
}

func TestWhatSetsOffAWatch(t *testing.T) {
	write := func(v *View) { v.Put(key, numbered(1, shards.Never)) }
	for name, c := range map[string]struct {
		change              func(*world, *View)
		ifPresent, ifAbsent bool
	}{
		"a read":         {func(_ *world, v *View) { v.Get(key) }, false, false},
		"the same value": {func(_ *world, v *View) { write(v) }, true, true},
		"expiry":         {func(w *world, _ *View) { w.now += 1000 }, true, false},
		"a flush":        {func(_ *world, v *View) { v.Flush(0, 1) }, true, false},
		"another key":    {func(_ *world, v *View) { v.Put([]byte("other"), numbered(1, shards.Never)) }, false, false},
		"another database": {func(_ *world, v *View) {
			v.DB = 1
			write(v)
		}, false, false},
		"a write rolled back": {func(_ *world, v *View) {
			write(v)
			v.RollBack(Savepoint{})
		}, false, false},
		"a write and a flush": {func(_ *world, v *View) {
			write(v)
			v.Flush(0, 1)
		}, true, true},
	} {
		for isPresent, want := range map[bool]bool{true: c.ifPresent, false: c.ifAbsent} {
			w := newWorld(shards.Options{})
			if isPresent {
				require.NoError(t, w.put("k", numbered(1, w.now+1000)))
			}
			var watches Watches
			require.NoError(t, w.watch(&watches, key))

			v := w.view()
			v.DeclareAll()
			v.Lock()
			c.change(w, v)
			require.NoError(t, v.Commit())
			v.Close()

			require.NoError(t, w.watch(&watches, key)) // watching again forgets nothing
			assert.Equal(t, want, w.hasChanged(&watches, false), "%s, present: %v", name, isPresent)
			assert.Equal(t, want, w.hasChanged(&watches, true), "%s, present: %v", name, isPresent)

			watches.Clear(w.store)
			require.NoError(t, w.watch(&watches, key))
			assert.False(t, w.hasChanged(&watches, false), "%s, after Clear", name)
		}
	}
}

func TestAWatchPastABoundAddsNothing(t *testing.T) {
	w := newWorld(shards.Options{})
	var watches Watches
	require.NoError(t, w.watch(&watches, make([]byte, limiter.MaxKeySize)))
	assert.ErrorIs(t, w.watch(&watches, key, make([]byte, limiter.MaxKeySize+1)), limiter.ErrKeySize)

	names := make([][]byte, maxWatches)
	for i := range names {
		names[i] = []byte(strconv.Itoa(i))
	}
	assert.ErrorIs(t, w.watch(&watches, names...), errTooManyWatches)
	assert.Equal(t, 1, watches.Len())
	assert.NoError(t, w.watch(&watches, names[1:]...))
}
