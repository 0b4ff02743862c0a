package command

import (
	"fmt"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
)

func subjectCommands() []*command {
	// They claim their keys, as whoever reads a subject's hidden records in a view must.
	const changes, looks = flagWrite | flagView | flagHeavy, flagReadOnly | flagView | flagHeavy
	return inGroup(groupLimit, []*command{
		{
			name: "rl.inspect", arity: -3, flags: looks, keys: firstArgument, subjectOf: inspection.subjectOf, run: inspectSubject,
			summary: "Shows what a subject has left of each of a policy's limits, any ban, and its assignments and grants.",
			usage:   "subject policy [PER name value ...] [PLAN name] [ANONYMOUS]", example: "RL.INSPECT user:1 api",
		},
		{
			name: "rl.reset", arity: -3, flags: changes | flagChecks, keys: firstArgument, subjectOf: resetting.subjectOf, run: resetSubject,
			summary: "Clears what a subject has spent under a policy, and any ban, but not its bill. Replies 1 if there was anything, else 0.",
			usage:   "subject policy [PER name value ...] [ANONYMOUS]", example: "RL.RESET user:1 api",
		},
		{
			name: "rl.assign", arity: -4, flags: changes, keys: firstArgument, subjectOf: verb(grammar.Assign).subjectOf, run: verb(grammar.Assign).run,
			summary: "Gives one subject a plan, a billing day, or rules of its own.",
			usage:   "subject policy [PLAN name] [CYCLE day] [LIMIT name rule ...] [PER name value] [FOR duration] [NOTE text] [ANONYMOUS]",
			example: "RL.ASSIGN acme llm PLAN pro",
		},
		{
			name: "rl.unassign", arity: -3, flags: changes, keys: firstArgument, subjectOf: verb(grammar.Unassign).subjectOf, run: verb(grammar.Unassign).run,
			summary: "Ends the assignments that are named, or all. Replies 1 if there was anything, else 0.",
			usage:   "subject policy [PLAN] [CYCLE] [LIMIT name ...] [GRANTS] [GRANT id] [PER name value] [ANONYMOUS]", example: "RL.UNASSIGN acme llm PLAN",
		},
		{
			name: "rl.grant", arity: -5, flags: changes, keys: firstArgument, subjectOf: verb(grammar.Grant).subjectOf, run: verb(grammar.Grant).run,
			summary: "Raises one subject's fixed limit until its window ends, or with FOR gives it credit.",
			usage:   "subject policy limit amount [FOR duration] [PER name value] [ID id] [NOTE text] [ANONYMOUS]", example: "RL.GRANT acme llm monthly 50000",
		},
		{
			name: "rl.report", arity: -5, flags: flagWrite | flagChecks | flagNoMulti | flagNoScript, keys: firstArgument, subjectOf: subjectOfReport, run: takeReport,
			summary: "Passes on what the API that a subject calls has said: to pause, or how much is left of a limit.",
			usage:   "subject policy [PAUSE duration] [LEFT limit amount ...] [PER name value ...] [PLAN name] [ANONYMOUS]", example: "RL.REPORT acme llm PAUSE 2s",
		},
		{
			name: "rl.usage", arity: -4, flags: flagReveals | flagNoMulti | flagNoScript, run: listUsage,
			summary: "Lists what each subject has used of a durable calendar limit, a page at a time.",
			usage:   "policy limit cursor [PREVIOUS] [FROM date] [TO date] [BY unit] [SUBJECT name] [COUNT n] [WITHCOLUMNS]", example: "RL.USAGE llm monthly 0",
		},
		{
			name: "rl.purge", arity: 3, flags: flagWrite | flagDangerous | flagNoMulti | flagNoScript, run: purgeSubjects,
			summary: "Deletes all that is stored about a policy's subjects that match a pattern, their usage too. Replies with how many those were.",
			usage:   "policy pattern", example: "RL.PURGE llm test:*",
		},
	})
}

// lookSyntax reads the options that follow a subject and a policy.
type lookSyntax func(call *grammar.Call, args [][]byte) (isAnonymous bool, err error)

var inspection, resetting lookSyntax = grammar.Look, grammar.Reset

func (read lookSyntax) parse(args [][]byte) (l engine.SubjectQuery, err error) {
	l.Subject = subjectIn(args)
	l.Subject.IsAnonymous, err = read(&l.Call, args[2:])
	return l, err
}

func (read lookSyntax) subjectOf(args [][]byte) engine.SubjectQuery {
	l, _ := read.parse(args) // the command itself reports a mistake
	return l
}

func resetSubject(s *Session, args [][]byte) error {
	look, err := resetting.parse(args)
	if err != nil {
		return err
	}
	changed, err := s.service.Engine.Reset(&s.caller, look)
	s.out.Bool(changed.HadAny)
	return err
}

func parseReport(args [][]byte) (sr engine.SubjectReport, err error) {
	sr.Subject = subjectIn(args)
	sr.Report, sr.Subject.IsAnonymous, err = grammar.ReadReport(args[2:])
	return sr, err
}

func subjectOfReport(args [][]byte) engine.SubjectQuery {
	sr, _ := parseReport(args) // the command itself reports a mistake
	return engine.SubjectQuery{Subject: sr.Subject, Call: sr.Report.Call}
}

func takeReport(s *Session, args [][]byte) error {
	sr, err := parseReport(args)
	if err != nil {
		return err
	}
	return s.okUnless(s.service.Engine.TakeReport(&s.caller, sr))
}

func inspectSubject(s *Session, args [][]byte) error {
	p, err := s.service.Engine.PoliciesFor(&s.caller).Find(args[1])
	if err != nil {
		return err
	}
	look, err := inspection.parse(args)
	if err != nil {
		return fmt.Errorf("syntax error: %w", err)
	}
	standing, err := s.service.Engine.Inspect(&s.caller, look)
	if err == nil {
		writeSubjectStatus(&s.out, standing, !p.IsSimple() || !standing.IsPlain())
	}
	return err
}

// writeSubjectStatus has a short form, which is all that there is to say of most subjects.
func writeSubjectStatus(out *resp.Writer, s *account.SubjectStatus, isFull bool) {
	out.Map(3 + 3*countTrue(isFull) + 3*countTrue(s.Line != nil))
	out.IntPair("exempt", int64(countTrue(s.IsExempt)))
	out.IntPair("ban_ms", s.BanMs)
	out.String("limits")
	out.Array(len(s.Limits))
	for _, limit := range s.Limits {
		out.Map(5 + 6*countTrue(isFull))
		out.Pair("name", limit.Name)
		out.Pair("rule", limit.Rule)
		out.IntPair("limit", limit.Limit)
		out.IntPair("remaining", limit.Remaining)
		out.IntPair("reset_ms", limit.ResetMs)
		if isFull {
			out.IntPair("used", limit.Used)
			out.IntPair("wait_ms", limit.WaitMs)
			out.IntPair("granted", limit.Granted)
			out.Pair("source", limit.Source)
			out.Pair("unit", limit.Unit)
			out.Pair("per", limit.Per)
		}
	}
	if isFull {
		writeTerms(out, s)
	}
	if s.Line != nil {
		out.IntPair("waiting", int64(s.Line.Waiting))
		out.IntPair("longest_ms", s.Line.LongestMs)
		out.IntPair("paused_ms", s.Line.PausedMs)
	}
}

func writeTerms(out *resp.Writer, s *account.SubjectStatus) {
	originFields := func(o account.Origin) int { return 5 + countTrue(o.Per != "") }
	writeOrigin := func(o account.Origin) {
		if o.Per != "" {
			out.Pair("per", o.Per)
		}
		out.Pair("by", o.By)
		out.IntPair("at_ms", o.MadeAt)
		out.IntPair("until_ms", o.Until)
		out.Pair("note", o.Note)
		out.IntPair("ignored", int64(countTrue(o.IsIgnored)))
	}
	out.Pair("plan", s.Plan)
	out.String("assignments")
	out.Array(len(s.Assignments))
	for _, a := range s.Assignments {
		out.Map(3 + originFields(a.Origin))
		out.Pair("kind", a.Kind)
		out.Pair("limit", a.Limit)
		out.Pair("value", a.Value)
		writeOrigin(a.Origin)
	}
	out.String("grants")
	out.Array(len(s.Grants))
	for _, g := range s.Grants {
		out.Map(3 + countTrue(g.IsCredit) + originFields(g.Origin))
		out.Pair("limit", g.Limit)
		out.IntPair("amount", g.Amount)
		out.Pair("id", g.ID)
		if g.IsCredit {
			out.IntPair("used", g.Used)
		}
		writeOrigin(g.Origin)
	}
}

// verb is the command that makes one kind of change.
type verb grammar.Verb

func (v verb) parse(args [][]byte) (sc engine.SubjectChange, err error) {
	sc.Subject = subjectIn(args)
	sc.Change, sc.Subject.IsAnonymous, err = grammar.ReadChange(grammar.Verb(v), args[2:])
	return sc, err
}

func (v verb) subjectOf(args [][]byte) engine.SubjectQuery {
	sc, _ := v.parse(args) // the command itself reports a mistake
	return engine.SubjectQuery{Subject: sc.Subject, Call: sc.Change.Call()}
}

func (v verb) run(s *Session, args [][]byte) error {
	sc, err := v.parse(args)
	if err != nil {
		return err
	}
	changed, err := s.service.Engine.Change(&s.caller, sc)
	if err != nil {
		return err
	}
	start, limit := s.out.Len(), &changed.Limit
	switch sc.Change.Verb {
	case grammar.Assign:
		s.out.OK()
	case grammar.Unassign:
		s.out.Bool(changed.HadAny)
	default:
		s.out.Ints(1, limit.Limit, limit.Remaining, 0, limit.ResetMs)
	}
	if changed.Commit != nil {
		s.durable.add(*changed.Commit, start, s.out.Len())
	}
	return nil
}
