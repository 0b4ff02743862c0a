package dashboard

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/internal/http/endpoint"
	"github.com/rlserver/rlserver/shards"
)

// findings is all that is stored under a name.
type findings struct {
	Keys     []foundKey     `json:"keys"`
	Subjects []foundSubject `json:"subjects"`
	// MayBeCut says that the name is as long as those which a list has cut short, so that finding nothing proves nothing.
	MayBeCut bool `json:"mayBeCut"`
}

type foundKey struct {
	Label string `json:"label"`
	// Query names the key to /dashboard/delete.
	Query     string `json:"query"`
	DB        int    `json:"db"`
	Type      string `json:"type"`
	LifeMs    int64  `json:"lifeMs"`
	Algorithm string `json:"algorithm"`
	// Use is nil unless the key's rule is known.
	Use   *account.Use        `json:"use"`
	Limit int64               `json:"limit"`
	Call  *account.RecentCall `json:"call"`
	Line  *account.LineStatus `json:"line"`
}

type foundSubject struct {
	// ID names the parameter in which a later search takes this subject's Choices.
	ID     string `json:"id"`
	Label  string `json:"label"`
	Policy string `json:"policy"`
	// Query names the subject to the routes under /v1/.
	Query       string `json:"query"`
	IsAnonymous bool   `json:"isAnonymous"`
	IsShadow    bool   `json:"isShadow"`
	// Pers and CallPlan describe the calls that the standing is for. Choices is the same as a query,
	// which the page sends back so that a refresh stays with them.
	Pers     map[string]perValue `json:"pers"`
	CallPlan string              `json:"callPlan"`
	Choices  string              `json:"choices"`
	Plans    []string            `json:"plans"`
	// Metered names the limits that have use by day, and take credit.
	Metered  []string               `json:"metered"`
	Standing *account.SubjectStatus `json:"standing"`
}

type perValue struct {
	Label string `json:"label"`
	// Query names the value to /v1/reset.
	Query string `json:"query"`
}

// searcher looks for a name as it was typed, as the escapes in it may be meant, and without spaces around it.
type searcher struct {
	Dashboard
	caller *engine.Caller
	query  url.Values
	// cost is 0 unless the reader has given one.
	cost int64
	findings
}

// search looks in every database and under every policy, or else under the one that is named.
func (d Dashboard) search(x *endpoint.Exchange) {
	query, _ := url.ParseQuery(string(x.URI().QueryString()))
	line := endpoint.Line("RL.INSPECT", query.Get("name"), query.Get("policy"))
	endpoint.Answer(x, line, func(c *engine.Caller) (findings, error) {
		s := searcher{Dashboard: d, caller: c, query: query}
		s.cost, _ = strconv.ParseInt(query.Get("cost"), 10, 64)
		err := s.findSpellings(query.Get("name"))
		return s.findings, err
	})
}

func (s *searcher) findSpellings(typed string) error {
	// The first is the one that is offered a plan, if nothing is stored under any.
	names := slices.Compact([]string{strings.TrimSpace(typed), typed, unescape(typed)})
	names = slices.DeleteFunc(names, func(name string) bool {
		return !s.caller.User.MayUse([]byte(name)) && !fingerprint.Is([]byte(name))
	})
	if len(names) == 0 {
		return engine.ErrKeyDenied
	}
	s.MayBeCut = slices.ContainsFunc(names, mayBeCut)
	for _, name := range names {
		if err := s.find([]byte(name)); err != nil {
			return err
		}
	}
	return nil
}

func (s *searcher) find(name []byte) error {
	_, isAddress := access.ParseClients(string(name))
	for _, isAnonymous := range [...]bool{isAddress, !isAddress} {
		subject := engine.Subject{Policy: []byte(s.query.Get("policy")), Name: name, IsAnonymous: isAnonymous}
		subject.Identify()
		if err := s.findSubject(subject); err != nil {
			return err
		}
	}
	if s.query.Get("policy") != "" || !s.caller.User.MayUse(name) {
		return nil
	}
	databases := shards.Databases
	if s.Engine.Router != nil { // a cluster has only one
		databases = 1
	}
	for db := range databases {
		if err := s.findKey(name, db); err != nil {
			return err
		}
	}
	return nil
}

func (s *searcher) findKey(name []byte, db int) error {
	s.caller.DB = db
	defer func() { s.caller.DB = engine.PolicyDB }()
	info, err := s.Engine.Describe(s.caller, engine.KeyQuery{Key: name, WantsUse: true, Rule: s.query.Get("rule"), Cost: s.cost})
	isRefused := info.Use != nil && info.Use.WaitMs == algorithms.Never
	if err == nil && (info.Type != txn.TypeNone || isRefused) {
		query := url.Values{"name": {string(name)}, "db": {strconv.Itoa(db)}}
		s.Keys = append(s.Keys, foundKey{
			Label: labelOf(name), Query: query.Encode(), DB: db, Type: info.Type, LifeMs: info.LifeMs,
			Algorithm: info.Algorithm, Use: info.Use, Limit: info.Limit, Call: info.Call, Line: info.Line,
		})
	}
	return err
}

// findSubject also gives the first one that has nothing stored under a named policy, to assign a plan to.
func (s *searcher) findSubject(subject engine.Subject) error {
	found, err := s.Engine.Search(s.caller, subject)
	for _, f := range found {
		subject.Policy = []byte(f.Policy)
		p, err := s.Engine.Policies.Load().Find(subject.Policy)
		if err == nil && (f.Standing.IsTelling() || len(s.Subjects) == 0 && !s.MayBeCut) {
			err = s.addSubject(p, subject, f.Standing)
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (s *searcher) addSubject(p *policy.Policy, subject engine.Subject, standing *account.SubjectStatus) error {
	if standing.Fingerprint != "" {
		subject.Name = []byte(standing.Fingerprint)
	}
	label := labelOf(subject.Name)
	isShown := func(f foundSubject) bool {
		return f.Policy == p.Name && (f.Standing.IsExempt && standing.IsExempt || !p.SeparatesAddresses() && f.Label == label && f.Standing.IsTelling())
	}
	if slices.ContainsFunc(s.Subjects, isShown) {
		return nil
	}
	query := url.Values{"subject": {string(subject.Name)}, "anonymous": {strconv.FormatBool(subject.IsAnonymous)}}.Encode()
	f := foundSubject{
		ID: p.Name + "?" + query, Label: label, Policy: p.Name, Query: query,
		IsAnonymous: subject.IsAnonymous, IsShadow: p.Shadow, Standing: standing,
	}
	choices, err := url.ParseQuery(s.query.Get(f.ID))
	call := chosenCall(p, standing, choices)
	if err == nil && (len(call.Pers) > 0 || call.Plan != nil || s.cost != 0) {
		f.Standing, err = s.Engine.Inspect(s.caller, engine.SubjectQuery{Subject: subject, Call: call, IsDetailed: true, Cost: s.cost})
	}
	if err != nil {
		return err
	}
	f.describeCall(call, choices)
	for _, plan := range p.Plans() {
		f.Plans = append(f.Plans, plan.Name)
	}
	for i := range p.Limits {
		if p.Limits[i].IsMetered() {
			f.Metered = append(f.Metered, p.Limits[i].Name)
		}
	}
	s.Subjects = append(slices.DeleteFunc(s.Subjects, func(f foundSubject) bool { return !f.Standing.IsTelling() }), f)
	return nil
}

// chosenCall has the plan and the per values that are chosen. Otherwise it has the plan of the latest call,
// and the values of the latest denial.
func chosenCall(p *policy.Policy, standing *account.SubjectStatus, choices url.Values) (call grammar.Call) {
	plan := choices.Get("plan")
	if !choices.Has("plan") && standing.Call != nil {
		plan = standing.Call.Plan
	}
	if p.Plan([]byte(plan)) != nil {
		call.Plan = []byte(plan)
	}
	for _, name := range p.Pers {
		value := choices.Get(perParameter(name))
		if i := slices.IndexFunc(standing.Limits, func(l account.LimitStatus) bool { return l.Per == name }); i >= 0 {
			value = cmp.Or(value, standing.Limits[i].DeniedValue)
		}
		if value != "" && len(value) <= grammar.MaxPerSize {
			call.Pers = append(call.Pers, grammar.Per{Name: []byte(name), Value: []byte(value)})
		}
	}
	return call
}

func (f *foundSubject) describeCall(call grammar.Call, chosen url.Values) {
	f.Pers, f.CallPlan = map[string]perValue{}, string(call.Plan)
	var choices []string
	for _, per := range call.Pers {
		query := url.Values{perParameter(string(per.Name)): {string(per.Value)}}.Encode()
		f.Pers[string(per.Name)] = perValue{labelOf(per.Value), query}
		choices = append(choices, query)
	}
	if chosen.Has("plan") { // one that is not chosen follows the calls
		choices = append(choices, "plan="+url.QueryEscape(f.CallPlan))
	}
	f.Choices = strings.Join(choices, "&")
}

func perParameter(name string) string { return "per[" + name + "]" }
