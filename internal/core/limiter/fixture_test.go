package limiter_test

import (
	"bytes"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/shards"
)

// fixture is a limiter driven by lines of text, at a server time that tests set.
type fixture struct {
	t       require.TestingT
	store   *shards.Store
	limiter *limiter.Limiter
	request limiter.Request // the last
	now     int64           // Unix µs
}

func newFixture(t require.TestingT) *fixture {
	store := shards.New(shards.Options{})
	store.RaiseFormat(shards.LatestFormat)
	return &fixture{t: t, store: store, limiter: limiter.New(store)}
}

func words(line string) [][]byte { return bytes.Fields([]byte(line)) }

func (f *fixture) run(parse func(*limiter.Request, [][]byte) error, line string) (reply, int) {
	r := f.result(parse, line)
	return reply{r.Granted, r.Limit, r.Remaining, r.WaitMs, r.ResetMs}, r.Position
}

func (f *fixture) result(parse func(*limiter.Request, [][]byte) error, line string) limiter.Result {
	r, err := f.try(parse, line)
	require.NoError(f.t, err, line)
	return r
}

func (f *fixture) try(parse func(*limiter.Request, [][]byte) error, line string) (r limiter.Result, err error) {
	require.NoError(f.t, parse(&f.request, words(line)), line)
	f.limiter.Hash(&f.request, 0)
	err = f.limiter.Decide(&f.request, algorithms.Micros(f.now), true, &r)
	return r, err
}

func (f *fixture) decideLayers(line string) (reply, int) { return f.run(grammar.Layers, line) }

// decide takes "key ALGORITHM a b ...".
func (f *fixture) decide(line string) reply {
	r, _ := f.decideLayers(line)
	return r
}

func (f *fixture) acquire(line string) reply {
	r, _ := f.run(grammar.Acquire, line)
	return r
}

func (f *fixture) release(line string) int64 {
	r, _ := f.run(grammar.Release, line)
	return r.granted
}

func (f *fixture) exists(name string) bool {
	key := f.store.Key(0, []byte(name))
	var locks shards.LockSet
	locks.Add(&key)
	tx := f.store.Lock(&locks, algorithms.Micros(f.now))
	defer tx.Unlock()
	return tx.Get(&key, new(shards.Entry))
}

func (f *fixture) sweep() {
	for cursor := f.store.Walk(algorithms.Micros(f.now)).Sweep(0); cursor != 0; {
		cursor = f.store.Walk(algorithms.Micros(f.now)).Sweep(cursor)
	}
}
