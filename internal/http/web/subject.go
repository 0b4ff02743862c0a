package web

import (
	"strings"

	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

// outcome is the answer to a change, or to a reset.
type outcome struct {
	Changed bool `json:"changed"`
	// Limit is the one that a grant has raised.
	Limit account.LimitStatus `json:"limit,omitzero"`
	// ID is that grant's, given or made.
	ID string `json:"id,omitempty"`
}

func outcomeOf(changed engine.Changed, err error) (outcome, error) {
	return outcome{changed.HadAny, changed.Limit, changed.GrantID}, err
}

// line is how a call to a command about a subject shows in MONITOR.
func (c *call) line(command string) func() []string {
	return c.withOptions(endpoint.CommandLine(command, c.subject())...)
}

func (c *call) withOptions(line ...string) func() []string {
	for _, word := range c.parameters.options {
		line = append(line, string(word))
	}
	return endpoint.Line(line...)
}

func (s *site) inspect(c *call) (err error) {
	look := engine.SubjectQuery{Subject: c.subject()}
	look.Subject.IsAnonymous, err = grammar.Look(&look.Call, c.parameters.options)
	if err != nil {
		return err
	}
	endpoint.Answer(&c.Exchange, c.line("RL.INSPECT"), func(caller *engine.Caller) (*account.SubjectStatus, error) {
		return s.Engine.Inspect(caller, look)
	})
	return nil
}

func (s *site) resetSubject(c *call) (err error) {
	look := engine.SubjectQuery{Subject: c.subject()}
	look.Subject.IsAnonymous, err = grammar.Reset(&look.Call, c.parameters.options)
	if err != nil {
		return err
	}
	endpoint.Answer(&c.Exchange, c.line("RL.RESET"), func(caller *engine.Caller) (outcome, error) {
		return outcomeOf(s.Engine.Reset(caller, look))
	})
	return nil
}

func (s *site) report(c *call) (err error) {
	sr := engine.SubjectReport{Subject: c.subject()}
	sr.Report, sr.Subject.IsAnonymous, err = grammar.ReadReport(c.parameters.options)
	if err != nil {
		return err
	}
	endpoint.Answer(&c.Exchange, c.line("RL.REPORT"), func(caller *engine.Caller) (struct{}, error) {
		return struct{}{}, s.Engine.TakeReport(caller, sr)
	})
	return nil
}

func (s *site) assign(c *call) error { return s.change(c, grammar.Assign) }

const errAllFalse policy.CallError = "nothing is named: leave out plan, cycle and grants to end every assignment"

func (s *site) unassign(c *call) error { return s.change(c, grammar.Unassign) }

func (s *site) grant(c *call) error {
	c.parameters.options = append([][]byte{c.parameters.get("limit"), c.parameters.get("amount")}, c.parameters.options...)
	return s.change(c, grammar.Grant)
}

func (s *site) change(c *call, verb grammar.Verb) (err error) {
	sc := engine.SubjectChange{Subject: c.subject()}
	sc.Change, sc.Subject.IsAnonymous, err = grammar.ReadChange(verb, c.parameters.options)
	if err != nil {
		return err
	}
	hasFlag := c.parameters.has("plan") || c.parameters.has("cycle") || c.parameters.has("grants")
	if verb == grammar.Unassign && hasFlag && !sc.Change.NamesAnything() { // "plan": false must not end the plan
		return errAllFalse
	}
	endpoint.Answer(&c.Exchange, c.line("RL."+strings.ToUpper(sc.Change.Name())), func(caller *engine.Caller) (outcome, error) {
		return outcomeOf(s.Engine.Change(caller, sc))
	})
	return nil
}

func (s *site) purge(c *call) error {
	pattern := c.parameters.get("pattern")
	line := endpoint.Line("RL.PURGE", string(c.Name), string(pattern))
	endpoint.Answer(&c.Exchange, line, func(caller *engine.Caller) (map[string]int, error) {
		subjects, err := s.Engine.Purge(caller, c.Name, pattern)
		return map[string]int{"subjects": subjects}, err
	})
	return nil
}
