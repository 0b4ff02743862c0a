package engine

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

const testPolicies = `
api:
  limits: {burst: token 5 1, hour: fixed 8 1h}
  plans: {pro: {hour: fixed 20 1h}}
shadow: {limits: {l: fixed 1 1h}, shadow: true}
billed: {limits: {m: {rule: fixed 10 month, durable: true}}}`

// testEngine has a clock that only the test moves, and one caller.
type testEngine struct {
	*Engine
	t      *testing.T
	now    algorithms.Micros
	caller Caller
}

func newTestEngine(t *testing.T) *testEngine {
	set, err := policy.Parse("policies", []byte(testPolicies))
	require.NoError(t, err)
	e := &testEngine{t: t, now: 1_800_000_000 * algorithms.Second, caller: NewCaller("test", access.Anyone)}
	e.Engine = New(Options{
		Store: shards.New(shards.Options{GroupOf: account.GroupOf}), Policies: new(atomic.Pointer[policy.Set]),
		Now: func() algorithms.Micros { return e.now },
	})
	e.Policies.Store(set)
	e.Store.RaiseFormat(shards.LatestFormat)
	return e
}

// request reads the arguments of RL.CHECK after "check", and otherwise those of RL.ALL.
func (e *testEngine) request(line string) (req Request) {
	var err error
	words := bytes.Fields([]byte(line))
	if string(words[0]) == "check" {
		req.IsCheck, req.Subject = true, Subject{Name: words[1], Policy: words[2]}
		req.Subject.IsAnonymous, err = grammar.Check(&req.Call, &req.Options, words[3:])
	} else {
		err = grammar.Layers(&req.Request, words)
	}
	require.NoError(e.t, err, line)
	return req
}

func (e *testEngine) decide(line string) string {
	e.caller.Now = e.now
	result, err := e.decideOne(line)
	result.Err = err
	return summary(result)
}

// summary is an error's kind, or whether the request is allowed and what remains.
func summary(r *Result) string {
	if r.Err != nil {
		return string(fault.KindOf(r.Err))
	}
	return fmt.Sprint(r.Granted, " ", r.Remaining)
}

func (e *testEngine) change(verb grammar.Verb, subject, policyName, terms string) (Changed, error) {
	change, _, err := grammar.ReadChange(verb, bytes.Fields([]byte(terms)))
	require.NoError(e.t, err, terms)
	return e.Change(&e.caller, SubjectChange{Subject{Name: []byte(subject), Policy: []byte(policyName)}, change})
}

func (e *testEngine) decideOne(line string) (*Result, error) {
	var results [1]Result
	return &results[0], e.DecideOne(&e.caller, &[1]Request{e.request(line)}, &results)
}
