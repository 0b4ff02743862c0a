package web

import (
	"net/http"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/limitheaders"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

func (s site) check(c apiCall) (err error) {
	request := engine.Request{IsCheck: true, Subject: c.subject()}
	request.Subject.IsAnonymous, err = grammar.Check(&request.Call, &request.Options, c.options)
	if err != nil {
		return err
	}
	if c.parameters.Has("cost") {
		cost := []byte(c.parameters.Get("cost"))
		request.Cost, err = algorithms.ParseAmount(cost)
		if err != nil {
			return limiter.Invalid("cost", cost, err)
		}
	}
	s.decide(c.w, c.user, request, http.StatusTooManyRequests)
	return nil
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
	request.ForHeaders = true
	line := endpoint.CommandLine("RL.CHECK", request.Subject, grammar.FormatCheck(&request.Call, &request.Options, false)...)
	result, ok := endpoint.Ask(s.Backend, w, user, engine.PolicyDB, line, func(c *engine.Caller) (*engine.Result, error) { return s.Engine.DecideOne(c, request) })
	if !ok {
		return
	}
	d := decision{Allowed: result.Granted > 0, Limit: result.Limit, Remaining: result.Remaining, WaitMs: result.WaitMs, ResetMs: result.ResetMs}
	limitheaders.Limit{
		Name: result.LimitName(), Limit: d.Limit, Remaining: d.Remaining, WindowMs: result.WindowMs, ResetMs: d.ResetMs, RetryMs: max(0, d.WaitMs),
	}.Each(func(name, value string) { w.Header()[name] = []string{value} })
	if d.Allowed {
		endpoint.WriteJSON(w, http.StatusOK, d)
		return
	}
	if d.WaitMs == algorithms.Never {
		d.Error = "the cost exceeds the limit"
	}
	endpoint.WriteJSON(w, denialStatus, d)
}
