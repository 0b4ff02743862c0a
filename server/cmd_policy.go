package server

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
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
	v, err := p.Check(&c.request, subject, func() (limiter.Result, error) { return c.runRequestIn(policyDB) })
	if err != nil {
		return err
	}
	if c.tally.add(v.Algorithm, v.Granted); c.inTransaction {
		verdict := v
		c.view.OnCommit(func() { p.Count(&verdict) })
	} else {
		p.Count(&v)
	}
	c.out.Ints(v.Granted, v.Limit, v.Remaining, v.WaitMs, v.ResetMs, int64(v.Position))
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
