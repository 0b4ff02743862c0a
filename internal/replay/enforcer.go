package replay

import (
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/shards"
)

var anonymousOption = []byte("ANONYMOUS")

// enforcer is RL.CHECK on a store of its own, whose clock is the log.
type enforcer struct {
	policy  *policy.Policy
	store   *shards.Store
	limiter *limiter.Limiter

	// Reused from one check to the next.
	request       limiter.Request
	subject, cost []byte
}

func newEnforcer(p *policy.Policy) *enforcer {
	store := shards.New(shards.Options{})
	return &enforcer{policy: p, store: store, limiter: limiter.New(store)}
}

func (e *enforcer) check(q *request) (policy.Verdict, error) {
	e.subject, e.cost = append(e.subject[:0], q.subject.name...), appendAmount(e.cost[:0], q.cost)
	args := [][]byte{e.cost, anonymousOption}
	if !q.subject.isAnonymous {
		args = args[:1]
	}
	if err := e.request.ParseCheck(args); err != nil {
		return policy.Verdict{}, err
	}
	return e.policy.Check(&e.request, e.subject, func() (*limiter.Result, error) { return e.limiter.Decide(0, &e.request, q.time) })
}

// sweep frees the keys that have expired.
func (e *enforcer) sweep(now algorithms.Micros) {
	for cursor := e.store.Walk(now).Sweep(0); cursor != 0; {
		cursor = e.store.Walk(now).Sweep(cursor)
	}
}

// appendAmount saves the formatting of a fraction, which few costs have.
func appendAmount(text []byte, a algorithms.Amount) []byte {
	if a.IsWhole() {
		return strconv.AppendInt(text, a.Floor(), 10)
	}
	return append(text, a.String()...)
}
