package forward

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
)

// owner implements engine.Owner, by putting typed calls into the words that nodes exchange.
type owner struct {
	router *Router
	member string
	slot   int
}

// call returns the reply to one call.
func (o owner) call(c *engine.Caller, words [][]byte) ([]byte, error) {
	var b Batch
	defer b.Release()
	b.Begin(o.member, o.header(c))
	b.Add(nil, words, false)
	if err := b.Send(o.router, nil); err != nil {
		return nil, err
	}
	reply, _, err := b.Next()
	return bytes.Clone(reply), err
}

// refusal gives an error its type again, by its code. The asker has made the same checks
// as the owner, so any other is no fault of the request.
func (o owner) refusal(reply string) error {
	switch code, cause, _ := strings.Cut(reply, " "); {
	case code == "NOPERM":
		return engine.PermissionError(cause)
	case code == "OOM":
		return limiter.ErrOutOfMemory
	case code == "NOID":
		return limiter.ErrUnknownID
	case cause == limiter.ErrReusedID.Error(): // which has no code of its own
		return limiter.ErrReusedID
	default:
		return fmt.Errorf("the node %s answered: %s", o.member, cause)
	}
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
	for _, word := range grammar.SpellCheck(&req.Call, &req.Options, req.Subject.IsAnonymous) {
		words = append(words, []byte(word))
	}
	if req.ForHeaders {
		words = append(words, []byte("HEADERS"))
	}
	encoded, err := o.call(c, words)
	if err != nil {
		return err
	}
	return o.readDecision(c, encoded, result)
}

// readDecision takes five integers, and a position if there are several limits.
func (o owner) readDecision(c *engine.Caller, encoded []byte, result *engine.Result) error {
	_, reply := redcon.ReadNextRESP(encoded)
	if reply.Type == redcon.Error {
		return o.refusal(reply.String())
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
		Layers:   result.Layers[:0], Position: position, Cause: position, Time: c.Now,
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
