package compat

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/internal/testing/property"
	"github.com/rlserver/rlserver/shards"
)

var collectionKinds = []shards.Kind{txn.KindHash, txn.KindSortedSet, txn.KindList, txn.KindSet}

// change adds element n to a collection, or removes something from it.
func change(object algorithms.Object, adds bool, n int, j *algorithms.Journal) {
	name := []byte(strconv.Itoa(n % 50))
	switch c := object.(type) {
	case *hash:
		switch {
		case n > 90 && c.has(name):
			c.expire(name, map[bool]algorithms.Micros{true: algorithms.Micros(n), false: shards.Never}[adds], 0, j)
		case adds:
			c.set(name, []byte(strings.Repeat("v", n*3)), j)
		default:
			c.remove(name, j)
		}
	case *sortedSet:
		if adds {
			c.set(name, float64(n)/3, j)
		} else {
			c.remove(name, j)
		}
	case *memberSet:
		if adds {
			c.include(name, j)
		} else {
			c.remove(name, j)
		}
	case *list:
		switch {
		case n%7 == 0 && c.len() > 0:
			c.replaceAt(n%c.len(), "replaced", j)
		case n%7 == 1:
			c.removeEqual(n%2 == 0, "", uint64(n%3+1), j)
		case adds:
			c.addAll(n%2 == 0, byteStrings(strconv.Itoa(n), ""), j)
		default:
			c.takeSome(n%2 == 0, min(n%5, c.len()), j)
		}
	}
}

// changeSome makes a few changes, and may undo the last of them.
func changeSome(t *rapid.T, object algorithms.Object, most int) {
	var j algorithms.Journal
	for range rapid.IntRange(0, most).Draw(t, "changes") {
		change(object, rapid.IntRange(0, 2).Draw(t, "removes") < 2, rapid.IntRange(0, 99).Draw(t, "element"), &j)
	}
	j.UndoTo(j.Len() - rapid.IntRange(0, j.Len()/2).Draw(t, "undone"))
}

func contents(object algorithms.Object) (all []string) {
	switch c := object.(type) {
	case *hash:
		for name, value := range c.all() {
			all = append(all, fmt.Sprintf("%s=%s until %d", name, value, c.expiryOf(name)))
		}
		slices.Sort(all)
	case *sortedSet:
		for m := range c.between(c.cutAt(0), cut{isEnd: true}, false) {
			all = append(all, fmt.Sprint(m, c.memberAt(find(&c.dictionary, m.name))))
		}
	case *memberSet:
		for _, e := range c.elements {
			all = append(all, e.name)
		}
		slices.Sort(all)
	case *list:
		all = slices.Collect(c.elements.Iter())
	}
	return all
}

// record is what the change log holds of an object.
type record struct {
	data    []byte
	isPatch bool
}

func collect(object algorithms.Object) (r record) {
	r.data, r.isPatch = object.AppendChanges(nil)
	if !r.isPatch {
		r.data = object.AppendWhole(nil, nil)
	}
	object.TrackChanges()
	return r
}

func (r record) applyTo(t require.TestingT, kind shards.Kind, object algorithms.Object) algorithms.Object {
	if !r.isPatch {
		object = NewObject(kind)
	}
	require.NoError(t, object.Apply(r.data))
	clear(r.data) // as a reader reuses its buffer
	return object
}

func forEachCollection(t *testing.T, check func(*rapid.T, shards.Kind)) {
	for _, kind := range collectionKinds {
		t.Run(txn.TypeName(kind), func(t *testing.T) { property.Check(t, func(t *rapid.T) { check(t, kind) }) })
	}
}

func TestRecordsKeepACopyEqual(t *testing.T) {
	forEachCollection(t, func(t *rapid.T, kind shards.Kind) {
		original, replica := NewObject(kind), NewObject(kind)
		for _, most := range []int{40, 4, 4, 4, 40, 4} {
			changeSome(t, original, most)
			replica = collect(original).applyTo(t, kind, replica)
			require.Equal(t, contents(original), contents(replica))
		}
	})
}

func TestASnapshotOfAChangingObjectIsMadeWholeByTheLog(t *testing.T) {
	forEachCollection(t, func(t *rapid.T, kind shards.Kind) {
		original := NewObject(kind)
		changeSome(t, original, 60)
		original.TrackChanges()

		var parts, log []record
		goOn := func() {
			changeSome(t, original, 3)
			log = append(log, collect(original))
		}
		goOn() // the log begins before the snapshot
		last := original.AppendWhole(nil, &codec.Cutter{Size: rapid.IntRange(1, 40).Draw(t, "part size"), Cut: func(part []byte) ([]byte, bool) {
			parts = append(parts, record{part, true})
			goOn()
			return nil, true
		}})
		goOn()

		restored := NewObject(kind)
		for _, r := range slices.Concat(parts, []record{{last, true}}, log) {
			restored = r.applyTo(t, kind, restored)
		}
		require.Equal(t, contents(original), contents(restored))
	})
}

func TestASmallChangeMakesASmallRecord(t *testing.T) {
	for _, kind := range collectionKinds {
		object := NewObject(kind)
		for n := range 100 {
			change(object, true, n, nil)
		}
		whole := collect(object)
		change(object, true, 1, nil)
		patch := collect(object)
		assert.True(t, patch.isPatch, kind)
		assert.Less(t, len(patch.data), len(whole.data)/10, kind)
		assert.ErrorIs(t, NewObject(kind).Apply(whole.data[:len(whole.data)-1]), codec.ErrMalformed, kind)
	}
}

func TestALongStringSurvivesItsWholeAndItsChanges(t *testing.T) {
	text := strings.Repeat("long", 5)
	original := stringEntry([]byte(text), shards.Never).State.Object
	restored := record{data: original.AppendWhole(nil, nil)}.applyTo(t, txn.KindString, nil)
	assert.Equal(t, &longString{[]byte(text)}, collect(original).applyTo(t, txn.KindString, restored))
}

func TestSizeFallsAsACollectionEmpties(t *testing.T) {
	for add, remove := range map[string]string{"hset a # x": "hdel a #", "zadd a 1 #": "zrem a #", "rpush a #": "lpop a"} {
		d := newDatabase()
		for i := range 2000 {
			d.do(strings.Replace(add, "#", strconv.Itoa(i), 1))
		}
		full := d.Get([]byte("a")).State.Object.Size()
		for i := range 1990 {
			d.do(strings.Replace(remove, "#", strconv.Itoa(i), 1))
		}
		assert.Less(t, d.Get([]byte("a")).State.Object.Size(), full/10, add)
	}
}
