package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/changelog"
	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/usertext"
)

var errNoSubject = errors.New("the subject is missing: add ?subject=…, or put it in the body")

// check answers POST /v1/check/{policy}.
func (s site) check(w http.ResponseWriter, r *http.Request) {
	user := s.admit(w, r, access.Read|access.Check)
	if user == nil {
		return
	}
	parameters, status, err := readParameters(w, r)
	if err != nil {
		writeError(w, status, err)
		return
	}
	request, err := checkOf(r.PathValue("policy"), parameters)
	if err != nil {
		writeError(w, http.StatusBadRequest, err)
		return
	}
	s.decide(w, user, request, http.StatusTooManyRequests)
}

func newCheck(policy, subject string) engine.Request {
	return engine.Request{IsCheck: true, Subject: engine.Subject{Policy: []byte(policy), Name: []byte(subject)}, Cost: algorithms.Units(1)}
}

// The parameters that are options of RL.CHECK: those that are true or false, and those
// that have its value.
var (
	flagParameters  = []string{"peek", "force", "atleast", "durable"}
	valueParameters = []string{"refund", "id", "keep", "settle"}
	allParameters   = slices.Concat([]string{"subject", "cost"}, flagParameters, valueParameters)
)

// checkOf is strict, since a misspelt cost would otherwise be charged as 1.
func checkOf(policy string, parameters url.Values) (request engine.Request, err error) {
	for name, values := range parameters {
		if !slices.Contains(allParameters, name) {
			return request, fmt.Errorf("unknown parameter %s: expected one of %s", usertext.Quote([]byte(name)), strings.Join(allParameters, ", "))
		}
		if len(values) > 1 {
			return request, fmt.Errorf("%s is given twice", name)
		}
	}
	if parameters.Get("subject") == "" {
		return request, errNoSubject
	}
	request = newCheck(policy, parameters.Get("subject"))
	if parameters.Has("cost") {
		cost := []byte(parameters.Get("cost"))
		request.Cost, err = algorithms.ParseAmount(cost)
		if err != nil {
			return request, limiter.Invalid("cost", cost, err)
		}
	}
	options, err := optionsIn(parameters)
	if err == nil {
		_, _, err = grammar.Check(&request.Options, options)
	}
	return request, err
}

func optionsIn(parameters url.Values) (words [][]byte, err error) {
	for _, name := range flagParameters {
		isSet, err := strconv.ParseBool(parameters.Get(name))
		if err != nil && parameters.Has(name) {
			return nil, fmt.Errorf("%s must be true or false", name)
		}
		if isSet {
			words = append(words, []byte(name))
		}
	}
	for _, name := range valueParameters {
		if parameters.Has(name) {
			words = append(words, []byte(name), []byte(parameters.Get(name)))
		}
	}
	return words, nil
}

// decision is the body of an answer.
type decision struct {
	Allowed   bool   `json:"allowed"`
	Limit     int64  `json:"limit"`
	Remaining int64  `json:"remaining"`
	WaitMs    int64  `json:"wait_ms"`
	ResetMs   int64  `json:"reset_ms"`
	Error     string `json:"error,omitempty"`
}

// decide makes a check, and answers with its decision.
func (s site) decide(w http.ResponseWriter, user *access.User, request engine.Request, denialStatus int) {
	subject := request.Subject
	line := append([]string{"RL.CHECK", string(subject.Name), string(subject.Policy)}, grammar.SpellCheck(request.Cost, &request.Options, subject.IsAnonymous)...)
	result, ok := ask(s, w, user, engine.PolicyDB, line, func(c *engine.Caller) (*engine.Result, error) {
		results := make([]engine.Result, 1)
		s.Engine.Decide(c, []engine.Request{request}, results)
		result := &results[0]
		if result.Err != nil || !result.IsDurable {
			return result, result.Err
		}
		commits := []changelog.Commit{result.Commit}
		s.Engine.AwaitCommits(commits)
		return result, commits[0].Err
	})
	if !ok {
		return
	}
	d := decision{Allowed: result.Granted > 0, Limit: result.Limit, Remaining: result.Remaining, WaitMs: result.WaitMs, ResetMs: result.ResetMs}
	// Not Header.Set, which would spell them "Ratelimit".
	set := func(name string, n int64) { w.Header()[name] = []string{strconv.FormatInt(n, 10)} }
	seconds := func(ms int64) int64 { return (ms + 999) / 1000 }
	set("RateLimit-Limit", d.Limit)
	set("RateLimit-Remaining", d.Remaining)
	set("RateLimit-Reset", seconds(d.ResetMs))
	switch {
	case d.Allowed:
		writeJSON(w, http.StatusOK, d)
		return
	case d.WaitMs == algorithms.Never:
		d.Error = "the cost exceeds the limit"
	default:
		set("Retry-After", seconds(d.WaitMs))
	}
	writeJSON(w, denialStatus, d)
}
