package command

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
)

func policyCommands() []*command {
	return inGroup(groupLimit, []*command{
		{
			name: "rl.check", arity: -3, flags: flagWrite | flagFast | flagQuick | flagChecks, keys: firstArgument, subjectOf: subjectOfCheck, decider: &decider{parseCheck, replyWithPosition},
			summary: "Spends from a named policy's limits, all or nothing, with the reply of RL.ALL.",
			usage:   "subject policy [cost] [UNIT name amount ...] [PER name value ...] [PLAN name] [PEEK|FORCE|REFUND age|ATLEAST] [AT ms] [ANONYMOUS]" + quotaOptions + " [HEADERS]",
			example: "RL.CHECK user:1 api",
		},
		{
			name: "rl.policies", arity: -1, maxArgs: 2, flags: flagReveals, run: listPolicies,
			summary: "Names the policies, or describes one.", usage: "[policy]", example: "RL.POLICIES",
		},
	})
}

func subjectIn(args [][]byte) engine.Subject { return engine.Subject{Name: args[0], Policy: args[1]} }

func parseCheck(req *engine.Request, args [][]byte) (err error) {
	req.Reset()
	req.IsCheck, req.Subject.Name, req.Subject.Policy = true, args[0], args[1]
	req.Subject.IsAnonymous, err = grammar.Check(&req.Call, &req.Options, args[2:])
	return err
}

func subjectOfCheck(args [][]byte) engine.SubjectQuery {
	l := engine.SubjectQuery{Subject: subjectIn(args)}
	l.Subject.IsAnonymous, _ = grammar.Check(&l.Call, new(limiter.Options), args[2:]) // the command itself reports a mistake
	return l
}

func listPolicies(s *Session, args [][]byte) error {
	policies := s.service.Engine.PoliciesFor(&s.caller)
	if len(args) == 0 {
		all := policies.All()
		s.out.Array(len(all))
		for _, p := range all {
			s.out.String(p.Name)
		}
		return nil
	}
	p, err := policies.Find(args[0])
	if err == nil {
		writePolicy(&s.out, p)
	}
	return err
}

// writePolicy leaves out the fields that the policy has no use for.
func writePolicy(out *resp.Writer, p *policy.Policy) {
	writeRules := func(limits []policy.Limit) {
		out.Map(len(limits))
		for _, limit := range limits {
			out.Pair(limit.Name, limit.Text)
		}
	}
	out.Map(3 + countTrue(len(p.Bans) > 1) + 2*countTrue(!p.IsSimple()))
	out.String("limits")
	writeRules(p.Limits)
	out.IntPair("ban_ms", int64(p.FirstBan()/algorithms.Millisecond))
	out.IntPair("shadow", int64(countTrue(p.Shadow)))
	if len(p.Bans) > 1 {
		out.String("bans_ms")
		out.Array(len(p.Bans))
		for _, length := range p.Bans {
			out.Int(int64(length / algorithms.Millisecond))
		}
	}
	if p.IsSimple() {
		return
	}
	out.String("fields")
	out.Map(len(p.Limits))
	for _, limit := range p.Limits {
		out.String(limit.Name)
		out.Map(3)
		out.Pair("unit", limit.Unit)
		out.Pair("per", limit.Per)
		out.IntPair("durable", int64(countTrue(limit.IsDurable)))
	}
	out.String("plans")
	out.Map(len(p.Plans()))
	for _, plan := range p.Plans() {
		out.String(plan.Name)
		writeRules(plan.Limits())
	}
}
