package forward

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/txn"
)

// owner implements engine.Owner, by putting typed calls into the words that nodes exchange.
type owner struct {
	router *Router
	member string
	slot   int
}

func (o owner) call(c *engine.Caller, line ...string) (redcon.RESP, error) {
	words := make([][]byte, len(line))
	for i, word := range line {
		words[i] = []byte(word)
	}
	var b Batch
	defer b.Release()
	b.Begin(o.member, &Header{Slot: o.slot, Client: c.Name, User: c.User})
	b.Add(nil, words, false)
	if err := b.Send(o.router, nil); err != nil {
		return redcon.RESP{}, err
	}
	encoded, _, err := b.Next()
	if err != nil {
		return redcon.RESP{}, err
	}
	_, reply := redcon.ReadNextRESP(bytes.Clone(encoded))
	if reply.Type == redcon.Error {
		return reply, o.refusal(reply.String())
	}
	return reply, nil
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

func withAnonymity(s engine.Subject, line ...string) []string {
	if s.IsAnonymous {
		return append(line, "ANONYMOUS")
	}
	return line
}

func (o owner) Check(c *engine.Caller, req *engine.Request, result *engine.Result) error {
	line := []string{"RL.CHECK", string(req.Subject.Name), string(req.Subject.Policy)}
	reply, err := o.call(c, append(line, grammar.SpellCheck(req.Cost, &req.Options, req.Subject.IsAnonymous)...)...)
	if err != nil {
		return err
	}
	n := items(reply)
	if len(n) < 6 {
		return errors.New("the key's owner answered with no decision")
	}
	result.Result = limiter.Result{
		Decision: algorithms.Decision{Granted: n[0].Int(), Limit: n[1].Int(), Remaining: n[2].Int(), WaitMs: n[3].Int(), ResetMs: n[4].Int()},
		Layers:   result.Layers[:0], Position: int(n[5].Int()), Cause: int(n[5].Int()), Time: c.Now,
	}
	result.Outcome = policy.Allowed
	if result.Granted == 0 {
		result.Outcome = policy.Denied
	}
	return nil
}

func (o owner) Inspect(c *engine.Caller, s engine.Subject) (engine.Standing, error) {
	reply, err := o.call(c, withAnonymity(s, "RL.INSPECT", string(s.Name), string(s.Policy))...)
	fields := reply.Map()
	standing := engine.Standing{BanMs: fields["ban_ms"].Int()}
	for _, limit := range items(fields["limits"]) {
		l := limit.Map()
		standing.Limits = append(standing.Limits, engine.LimitStanding{
			Name: l["name"].String(), Rule: l["rule"].String(), Limit: l["limit"].Int(), Remaining: l["remaining"].Int(), ResetMs: l["reset_ms"].Int(),
		})
	}
	return standing, err
}

func (o owner) Reset(c *engine.Caller, s engine.Subject) (bool, error) {
	reply, err := o.call(c, "RL.RESET", string(s.Name), string(s.Policy))
	return reply.Int() == 1, err
}

func (o owner) Delete(c *engine.Caller, key []byte) (bool, error) {
	reply, err := o.call(c, "DEL", string(key))
	return reply.Int() == 1, err
}

func (o owner) Describe(c *engine.Caller, key []byte) (engine.KeyInfo, error) {
	reply, err := o.call(c, "TYPE", string(key))
	info := engine.KeyInfo{Type: reply.String()}
	if err != nil {
		return info, err
	}
	if info.Type != txn.TypeLimiter {
		reply, err = o.call(c, "PTTL", string(key))
		info.LifeMs = reply.Int()
		return info, err
	}
	reply, err = o.call(c, "RL.INFO", string(key))
	fields := items(reply)
	if len(fields) < 4 { // it has gone meanwhile
		return engine.KeyInfo{Type: txn.TypeNone}, err
	}
	info.Algorithm, info.LifeMs = fields[1].String(), fields[3].Int()
	for pair := range slices.Chunk(fields[4:len(fields)&^1], 2) {
		field := algorithms.Field{Name: pair[0].String(), Whole: pair[1].Int()}
		if pair[1].Type == redcon.Bulk {
			field = algorithms.Field{Name: field.Name, Decimal: pair[1].String()}
		}
		info.State = append(info.State, field)
	}
	return info, nil
}
