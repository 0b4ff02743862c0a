package web

import (
	"net/http"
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
	inspect := func(caller *engine.Caller) (*account.SubjectStatus, error) { return s.Engine.Inspect(caller, look) }
	if standing, ok := endpoint.Ask(&c.Exchange, engine.PolicyDB, c.line("RL.INSPECT"), inspect); ok {
		endpoint.WriteJSON(&c.Exchange, http.StatusOK, standing)
	}
	return nil
}

func (s *site) resetSubject(c *call) (err error) {
	look := engine.SubjectQuery{Subject: c.subject()}
	look.Subject.IsAnonymous, err = grammar.Reset(&look.Call, c.parameters.options)
	if err == nil {
		s.answerChange(c, "RL.RESET", func(caller *engine.Caller) (engine.Changed, error) { return s.Engine.Reset(caller, look) })
	}
	return err
}

func (s *site) report(c *call) (err error) {
	sr := engine.SubjectReport{Subject: c.subject()}
	sr.Report, sr.Subject.IsAnonymous, err = grammar.ReadReport(c.parameters.options)
	if err != nil {
		return err
	}
	report := func(caller *engine.Caller) (struct{}, error) { return struct{}{}, s.Engine.TakeReport(caller, sr) }
	if nothing, ok := endpoint.Ask(&c.Exchange, engine.PolicyDB, c.line("RL.REPORT"), report); ok {
		endpoint.WriteJSON(&c.Exchange, http.StatusOK, nothing)
	}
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
	switch has := c.parameters.has; {
	case err != nil:
		return err
	case verb == grammar.Unassign && !sc.Change.NamesAnything() && (has("plan") || has("cycle") || has("grants")): // "plan": false must not end the plan
		return errAllFalse
	}
	s.answerChange(c, "RL."+strings.ToUpper(sc.Change.Name()), func(caller *engine.Caller) (engine.Changed, error) { return s.Engine.Change(caller, sc) })
	return nil
}

func (s *site) answerChange(c *call, command string, change func(*engine.Caller) (engine.Changed, error)) {
	if changed, ok := endpoint.Ask(&c.Exchange, engine.PolicyDB, c.line(command), change); ok {
		endpoint.WriteJSON(&c.Exchange, http.StatusOK, outcome{changed.HadAny, changed.Limit, changed.GrantID})
	}
}

func (s *site) purge(c *call) error {
	name, pattern := c.Name, c.parameters.get("pattern")
	purge := func(caller *engine.Caller) (int, error) { return s.Engine.Purge(caller, name, pattern) }
	if subjects, ok := endpoint.Ask(&c.Exchange, engine.PolicyDB, endpoint.Line("RL.PURGE", string(name), string(pattern)), purge); ok {
		endpoint.WriteJSON(&c.Exchange, http.StatusOK, map[string]int{"subjects": subjects})
	}
	return nil
}
