package changelog

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

func newLog() *Log { return New(shards.New(shards.Options{}), func() algorithms.Micros { return 0 }) }

func keyName(i int) []byte { return fmt.Append(nil, strings.Repeat("k", 1000), i) }

// write sets keys to a value in one commit. A value of 0 deletes them.
func write(store *shards.Store, value uint64, which ...int) {
	var locks shards.LockSet
	keys := make([]shards.Key, len(which))
	for i, n := range which {
		keys[i] = store.Key(0, keyName(n))
		locks.Add(&keys[i])
	}
	tx := store.Lock(&locks, 0)
	defer tx.Unlock()
	for i := range keys {
		tx.Put(&keys[i], &shards.Entry{Kind: 1, Expires: min(1, algorithms.Micros(value)) * shards.Never, State: algorithms.State{Words: [2]uint64{value}}})
	}
}

func read(store *shards.Store, i int) uint64 {
	var locks shards.LockSet
	var entry shards.Entry
	key := store.Key(0, keyName(i))
	locks.Add(&key)
	tx := store.Lock(&locks, 0)
	defer tx.Unlock()
	tx.Get(&key, &entry)
	return entry.State.Words[0]
}

func TestACopyHasWholeCommitsThoughKeysChangeMeanwhile(t *testing.T) {
	const pairs = 10_000
	l, copied, random := newLog(), shards.New(shards.Options{}), rand.New(rand.NewPCG(1, 0))
	for i := range pairs {
		write(l.store, 1, i, pairs+i)
	}
	require.NoError(t, l.Copy(0, shards.Stripes, func(records []byte, written algorithms.Micros) error {
		err := copied.Apply(records, written, 0)
		for range 10 {
			i := random.IntN(pairs)
			write(l.store, random.Uint64N(5), i, pairs+i)
			if random.IntN(30) == 0 {
				l.Cut()
			}
		}
		return err
	}))
	values := map[uint64]int{}
	for i := range pairs {
		require.Equal(t, read(copied, i), read(copied, pairs+i))
		values[read(copied, i)]++
	}
	assert.Len(t, values, 5)

	write(l.store, 1, 0)
	var after shards.Changes
	l.store.Cut(&after)
	assert.Empty(t, after.Records, "nothing is tracked once it is done")
}

func TestACopyFailsIfItFallsBehindOrTheKeysAreFlushed(t *testing.T) {
	for want, meanwhile := range map[error]func(*Log){
		ErrCleared: func(l *Log) {
			var all shards.LockSet
			all.AddAll()
			tx := l.store.Lock(&all, 0)
			tx.Clear(0)
			tx.Unlock()
		},
		ErrOutpaced: func(l *Log) {
			for range MaxBacklog/1000 + 1000 {
				write(l.store, 1, 0)
				l.Cut()
			}
		},
	} {
		l := newLog()
		write(l.store, 1, 0)
		assert.ErrorIs(t, l.Copy(0, shards.Stripes, func([]byte, algorithms.Micros) error {
			meanwhile(l)
			return nil
		}), want)
	}
}

func TestOneFlushServesAllWhoWait(t *testing.T) {
	p, done := NewProgress(), make(chan error)
	for number := range uint64(3) {
		go func() { done <- p.Await(t.Context(), 1+number) }()
	}
	<-p.Wanted()
	p.Advance(3)
	for range 3 {
		assert.NoError(t, <-done)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	assert.NoError(t, p.Await(ended, 3))
	assert.Error(t, p.Await(ended, 4))
}
