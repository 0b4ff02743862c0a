package replay

import (
	"context"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

// enforcer is an engine with a store of its own, whose clock is the log.
type enforcer struct {
	store  *shards.Store
	engine *engine.Engine
	caller engine.Caller

	// Reused from one check to the next.
	requests [1]engine.Request
	results  [1]engine.Result
}

func newEnforcer(p *policy.Policy) *enforcer {
	e := &enforcer{store: shards.New(shards.Options{}), caller: engine.NewCaller("replay", access.Anyone)}
	e.store.RaiseFormat(shards.LatestFormat)
	// Nothing outlives a replay, so a durable limit has nothing to wait for.
	atOnce := func(context.Context, []changelog.Commit) {}
	e.engine = engine.New(engine.Options{
		Store: e.store, NoTop: true, AwaitSafe: atOnce, Policies: new(atomic.Pointer[policy.Set]), Now: func() algorithms.Micros { return e.caller.Now },
	})
	e.engine.Policies.Store(policy.SetOf(p))
	e.requests[0].IsCheck, e.requests[0].Subject.Policy = true, []byte(p.Name)
	return e
}

// check returns a result that lasts until the next.
func (e *enforcer) check(q *request) (*engine.Result, error) {
	check, subject := &e.requests[0], &e.requests[0].Subject
	subject.Name, subject.IsAnonymous = append(subject.Name[:0], q.subject.name...), q.subject.isAnonymous
	check.Call, e.caller.Now = q.call(), q.time
	e.engine.Decide(&e.caller, e.requests[:], e.results[:])
	return &e.results[0], e.results[0].Err
}

// sweep frees the keys that have expired.
func (e *enforcer) sweep(now algorithms.Micros) {
	for cursor := e.store.Walk(now).Sweep(0); cursor != 0; {
		cursor = e.store.Walk(now).Sweep(cursor)
	}
}
