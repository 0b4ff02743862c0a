package command

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/usertext"
)

func policyCommands() []*command {
	return inGroup(groupLimit, []*command{
		{
			name: "rl.check", arity: -3, flags: flagWrite | flagFast | flagQuick | flagChecks, keys: firstArgument, stateKeys: subjectKeys, decider: &decider{parseCheck, replyWithPosition},
			summary: "Spends from a named policy's limits, all or nothing, with the reply of RL.ALL.",
			usage:   "subject policy [cost] [PEEK|FORCE|REFUND age|ATLEAST] [AT ms] [ANONYMOUS]" + quotaOptions, example: "RL.CHECK user:1 api",
		},
		{
			name: "rl.reset", arity: 3, flags: flagWrite | flagView, keys: firstArgument, stateKeys: subjectKeys, run: resetSubject,
			summary: "Clears what a subject has spent under a policy, and any ban. Replies 1 if there was anything, else 0.",
			usage:   "subject policy", example: "RL.RESET user:1 api",
		},
		{
			name: "rl.inspect", arity: -3, maxArgs: 4, flags: flagReadOnly | flagView, keys: firstArgument, stateKeys: subjectKeys, run: inspectSubject,
			summary: "Shows what a subject has left of each of a policy's limits, and any ban.",
			usage:   "subject policy [ANONYMOUS]", example: "RL.INSPECT user:1 api",
		},
		{
			name: "rl.policies", arity: -1, maxArgs: 2, flags: flagReveals, run: listPolicies,
			summary: "Names the policies, or describes one.", usage: "[policy]", example: "RL.POLICIES",
		},
	})
}

func subjectIn(args [][]byte) engine.Subject { return engine.Subject{Name: args[0], Policy: args[1]} }

func subjectKeys(s *Session, args [][]byte) [][]byte {
	keys, _ := s.service.Engine.KeysOf(&s.caller, subjectIn(args)) // the command itself reports a mistake
	return keys
}

func parseCheck(_ *grammar.Parser, req *engine.Request, args [][]byte) (err error) {
	req.Reset()
	req.IsCheck, req.Subject.Name, req.Subject.Policy = true, args[0], args[1]
	req.Cost, req.Subject.IsAnonymous, err = grammar.Check(&req.Options, args[2:])
	return err
}

func inspectSubject(s *Session, args [][]byte) error {
	subject := subjectIn(args)
	subject.IsAnonymous = len(args) == 3
	if _, err := s.service.Engine.PoliciesFor(&s.caller).Find(subject.Policy); err != nil {
		return err
	}
	if subject.IsAnonymous && !usertext.Is(args[2], "ANONYMOUS") {
		return resp.ErrSyntax
	}
	standing, err := s.service.Engine.Inspect(&s.caller, subject)
	if err != nil {
		return err
	}
	s.out.Map(3)
	s.out.IntPair("exempt", int64(countTrue(standing.Limits == nil)))
	s.out.IntPair("ban_ms", standing.BanMs)
	s.out.String("limits")
	s.out.Array(len(standing.Limits))
	for _, limit := range standing.Limits {
		s.out.Map(5)
		s.out.Pair("name", limit.Name)
		s.out.Pair("rule", limit.Rule)
		s.out.IntPair("limit", limit.Limit)
		s.out.IntPair("remaining", limit.Remaining)
		s.out.IntPair("reset_ms", limit.ResetMs)
	}
	return nil
}

func resetSubject(s *Session, args [][]byte) error {
	hadAny, err := s.service.Engine.Reset(&s.caller, subjectIn(args))
	s.out.Bool(hadAny)
	return err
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
	if err != nil {
		return err
	}
	s.out.Map(3)
	s.out.String("limits")
	s.out.Map(len(p.Limits))
	for _, limit := range p.Limits {
		s.out.Pair(limit.Name, limit.Text)
	}
	s.out.IntPair("ban_ms", int64(p.Ban/algorithms.Millisecond))
	s.out.IntPair("shadow", int64(countTrue(p.Shadow)))
	return nil
}
