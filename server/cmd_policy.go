package server

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/top"
	"github.com/rlserver/rlserver/internal/usertext"
	"github.com/rlserver/rlserver/shards"
)

// policyDB holds policies' state whatever database is selected, or SELECT would
// give a subject a fresh limit.
const policyDB = 0

func policyCommands() []*command {
	return inGroup(groupLimit, []*command{
		{
			name: "rl.check", arity: -3, flags: flagWrite | flagFast | flagDecides | flagChecks, keys: firstArgument, stateKeys: subjectKeys, run: (*conn).check,
			summary: "Spends from a named policy's limits, all or nothing, with the reply of RL.ALL.",
			usage:   "subject policy [cost] [PEEK|FORCE|REFUND age] [AT ms] [ANONYMOUS]", example: "RL.CHECK user:1 api",
		},
		{
			name: "rl.reset", arity: 3, flags: flagWrite | flagView, keys: firstArgument, stateKeys: subjectKeys, run: (*conn).resetSubject,
			summary: "Clears what a subject has spent under a policy, and any ban. Replies 1 if there was anything, else 0.",
			usage:   "subject policy", example: "RL.RESET user:1 api",
		},
		{
			name: "rl.inspect", arity: -3, maxArgs: 4, flags: flagReadOnly | flagView, keys: firstArgument, stateKeys: subjectKeys, run: (*conn).inspectSubject,
			summary: "Shows what a subject has left of each of a policy's limits, and any ban.",
			usage:   "subject policy [ANONYMOUS]", example: "RL.INSPECT user:1 api",
		},
		{
			name: "rl.policies", arity: -1, maxArgs: 2, flags: flagReveals, run: (*conn).listPolicies,
			summary: "Names the policies, or describes one.", usage: "[policy]", example: "RL.POLICIES",
		},
	})
}

func (c *conn) policies() *policy.Set {
	if c.inTransaction {
		return c.pinnedPolicies
	}
	return c.server.policies.Load()
}

func subjectKeys(c *conn, args [][]byte) [][]byte {
	if p, err := c.policies().Find(args[1]); err == nil && len(args[0]) <= limiter.MaxKeySize {
		return p.Keys(args[0])
	}
	return nil
}

func (c *conn) check(args [][]byte) error {
	subject := args[0]
	if err := c.request.ParseCheck(args[2:]); err != nil {
		return err
	} else if err := c.authorizeCheck(subject); err != nil {
		return err
	}
	p, err := c.policies().Find(args[1])
	if err != nil {
		return err
	}
	v, err := p.Check(&c.request, subject, func() (*limiter.Result, error) { return c.runRequestIn(policyDB) })
	if err != nil {
		return err
	}
	c.countVerdict(p, subject, &v)
	c.out.Ints(v.Granted, v.Limit, v.Remaining, v.WaitMs, v.ResetMs, int64(v.Position))
	return nil
}

func (c *conn) countVerdict(p *policy.Policy, subject []byte, v *policy.Verdict) {
	o := outcomeOf(v.Granted)
	if c.tally.decisions[v.Algorithm][o]++; v.Outcome == policy.WouldDeny {
		c.tally.wouldDeny++
		o = denied
	}
	if weight := c.drawWeight(o); weight > 0 {
		c.server.activity.heaviest[o].Add(top.Scope{Policy: p.Name, IsAnonymous: c.request.IsAnonymous()}, subject, weight)
	}
	if !c.inTransaction {
		p.Count(v)
		return
	}
	verdict := *v
	c.view.OnCommit(func() { p.Count(&verdict) })
}

func (c *conn) inspectSubject(args [][]byte) error {
	isAnonymous := len(args) == 3
	p, err := c.policies().Find(args[1])
	if err != nil {
		return err
	} else if isAnonymous && !usertext.Is(args[2], "ANONYMOUS") {
		return resp.ErrSyntax
	}
	standing, err := p.Inspect(&c.request, args[0], isAnonymous, func() (*limiter.Result, error) { return c.runRequestIn(policyDB) })
	if err != nil {
		return err
	}
	c.out.Map(3)
	c.out.IntPair("exempt", int64(countTrue(standing.Limits == nil)))
	c.out.IntPair("ban_ms", standing.BanMs)
	c.out.String("limits")
	c.out.Array(len(standing.Limits))
	for i, limit := range standing.Limits {
		c.out.Map(5)
		c.out.Pair("name", limit.Name)
		c.out.Pair("rule", limit.Text)
		c.out.IntPair("limit", standing.Looks[i].Limit)
		c.out.IntPair("remaining", standing.Looks[i].Remaining)
		c.out.IntPair("reset_ms", standing.Looks[i].ResetMs)
	}
	return nil
}

func (c *conn) resetSubject(args [][]byte) error {
	_, err := c.policies().Find(args[1])
	hadAny := false
	for _, key := range subjectKeys(c, args) {
		if c.view.Get(key).Kind != 0 {
			c.view.Put(key, shards.Entry{})
			hadAny = true
		}
	}
	c.out.Bool(hadAny)
	return err
}

func (c *conn) listPolicies(args [][]byte) error {
	if len(args) == 0 {
		all := c.policies().All()
		c.out.Array(len(all))
		for _, p := range all {
			c.out.String(p.Name)
		}
		return nil
	}
	p, err := c.policies().Find(args[0])
	if err != nil {
		return err
	}
	c.out.Map(3)
	c.out.String("limits")
	c.out.Map(len(p.Limits))
	for _, limit := range p.Limits {
		c.out.Pair(limit.Name, limit.Text)
	}
	c.out.IntPair("ban_ms", int64(p.Ban/algorithms.Millisecond))
	c.out.IntPair("shadow", int64(countTrue(p.Shadow)))
	return nil
}
