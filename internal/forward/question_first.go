package forward

import (
	"slices"

	"github.com/tidwall/redcon"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/account"
	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/txn"
	"github.com/rlserver/rlserver/shards"
)

// askInCommands is Ask for a cluster that may have nodes of the first release. It can
// put only the questions that those have commands for.
func (o owner) askInCommands(c *engine.Caller, q *engine.Question) (a engine.Answer, err error) {
	var reply redcon.RESP
	switch {
	case q.Inspect != nil && len(q.Inspect.Call.Pers) == 0 && q.Inspect.Call.Plan == nil:
		a.Standing, err = o.inspect(c, q.Inspect.Subject)
	case q.Reset != nil && len(q.Reset.Call.Pers) == 0:
		reply, err = o.command(c, "RL.RESET", q.Reset.Subject.Name, q.Reset.Subject.Policy)
	case q.Delete != nil:
		reply, err = o.command(c, "DEL", q.Delete.Key)
	case q.Describe != nil:
		a.Key, err = o.describe(c, q.Describe.Key)
	default:
		err = shards.ErrNotUpgraded
	}
	a.Changed.HadAny = reply.Int() == 1
	return a, err
}

func (o owner) command(c *engine.Caller, name string, args ...[]byte) (redcon.RESP, error) {
	encoded, err := o.call(c, append([][]byte{[]byte(name)}, args...))
	_, reply := redcon.ReadNextRESP(encoded)
	if reply.Type == redcon.Error {
		return reply, o.refusal(reply.String())
	}
	return reply, err
}

func (o owner) inspect(c *engine.Caller, s engine.Subject) (*account.Standing, error) {
	args := [][]byte{s.Name, s.Policy}
	if s.IsAnonymous {
		args = append(args, []byte("ANONYMOUS"))
	}
	reply, err := o.command(c, "RL.INSPECT", args...)
	fields, standing := reply.Map(), account.NewStanding()
	standing.IsExempt, standing.BanMs = fields["exempt"].Int() == 1, fields["ban_ms"].Int()
	standing.IsStored = standing.BanMs > 0
	for _, limit := range items(fields["limits"]) {
		f := limit.Map()
		l := account.LimitStanding{Name: f["name"].String(), Rule: f["rule"].String(), Source: "policy", Limit: f["limit"].Int()}
		l.Used, l.Remaining, l.ResetMs = l.Limit-f["remaining"].Int(), f["remaining"].Int(), f["reset_ms"].Int()
		if l.Remaining == 0 {
			l.WaitMs = l.ResetMs // at the most
		}
		standing.Limits, standing.IsStored = append(standing.Limits, l), standing.IsStored || l.ResetMs > 0
	}
	return standing, err
}

func (o owner) describe(c *engine.Caller, key []byte) (engine.KeyInfo, error) {
	reply, err := o.command(c, "TYPE", key)
	info := engine.KeyInfo{Type: reply.String()}
	if err != nil {
		return info, err
	}
	if info.Type != txn.TypeLimiter {
		reply, err = o.command(c, "PTTL", key)
		info.LifeMs = reply.Int()
		return info, err
	}
	reply, err = o.command(c, "RL.INFO", key)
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
