package forward

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tidwall/redcon"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// owner implements engine.Owner, by putting typed calls into the words that nodes exchange.
type owner struct {
	router *Router
	member string
	slot   int
}

// call returns the reply to a call. Unless isAlone, it may go in one frame with other callers'.
func (o owner) call(c *engine.Caller, words [][]byte, isAlone bool) ([]byte, error) {
	b := new(Batch)
	b.Begin(o.member, o.slot, &Header{Slot: o.slot, Client: c.Name, User: c.User, IsUncounted: c.IsUncounted, AsksForKinds: o.router.mayAskForKinds()})
	b.Add(nil, words, true)
	err := b.Send(o.router, isAlone)
	if !b.awaitCarrierUnless(c.Cancelled) {
		return nil, engine.ErrCancelled
	}
	var reply []byte
	if err == nil {
		reply, _, err = b.Next()
	}
	reply = bytes.Clone(reply)
	b.Release()
	if !isAlone && errors.Is(err, shards.ErrNotServed) { // perhaps it had to wait, which a shared frame does not
		return o.call(c, words, true)
	}
	return reply, err
}

// refusal decodes the owner's error.
func (o owner) refusal(encoded string) error {
	err := fault.Decode(encoded)
	if fault.KindOf(err) == fault.Failed {
		return fmt.Errorf("the node %s answered: %w", o.member, err)
	}
	return err
}

func items(array redcon.RESP) (all []redcon.RESP) {
	array.ForEach(func(item redcon.RESP) bool {
		all = append(all, item)
		return true
	})
	return all
}

func (o owner) Check(c *engine.Caller, req *engine.Request, result *engine.Result) error {
	words := [][]byte{[]byte("RL.CHECK"), req.Subject.Name, req.Subject.Policy}
	for _, word := range grammar.FormatCheck(&req.Call, &req.Options, req.Subject.IsAnonymous) {
		words = append(words, []byte(word))
	}
	if req.ForHeaders {
		words = append(words, []byte("HEADERS"))
	}
	encoded, err := o.call(c, words, req.Durable)
	if err != nil {
		return err
	}
	return o.readDecision(c, encoded, result)
}

func (o owner) DecideFixed(c *engine.Caller, req *engine.Request, result *engine.Result) error {
	words := [][]byte{[]byte("RL.FIXED"), req.Layers[0].Key.Name}
	for _, word := range grammar.FormatFixed(&req.Request) {
		words = append(words, []byte(word))
	}
	encoded, err := o.call(c, words, req.Durable)
	if err == nil {
		err = o.readDecision(c, encoded, result)
	}
	result.Algorithm = algorithms.Fixed
	return err
}

// readDecision takes five integers, and a position if there are several limits.
func (o owner) readDecision(c *engine.Caller, encoded []byte, result *engine.Result) error {
	_, reply := redcon.ReadNextRESP(encoded)
	if reply.Type == redcon.Error {
		return o.refusal(fromPreviousReply(reply.String()))
	}
	n := items(reply)
	if len(n) < 5 {
		return errors.New("the key's owner answered with no decision")
	}
	position := 1
	if len(n) > 5 {
		position = int(n[5].Int())
	}
	result.Result = limiter.Result{
		Decision: algorithms.Decision{Granted: n[0].Int(), Limit: n[1].Int(), Remaining: n[2].Int(), WaitMs: n[3].Int(), ResetMs: n[4].Int()},
		Position: position, Cause: position, Time: c.Now,
	}
	result.Outcome, result.IsForHeaders = policy.Allowed, len(n) > 6
	if result.IsForHeaders {
		result.WindowMs = n[6].Int()
	}
	if result.Granted == 0 {
		result.Outcome = policy.Denied
	}
	return nil
}
