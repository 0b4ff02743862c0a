package web

import (
	"net/http"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

func (s *site) check(c *call) (err error) {
	request := c.beginCheck()
	request.Subject = c.subject()
	request.Subject.IsAnonymous, err = grammar.Check(&request.Call, &request.Options, c.parameters.options)
	if err != nil {
		return err
	}
	if cost, isGiven := c.parameters.find("cost"); isGiven {
		request.Cost, err = algorithms.ParseAmount(cost)
		if err != nil {
			return limiter.Invalid("cost", cost, err)
		}
	}
	s.decide(c, http.StatusTooManyRequests)
	return nil
}

// beginCheck returns the call's request, with nothing left of the last.
func (c *call) beginCheck() *engine.Request {
	request := &c.requests[0]
	request.Reset()
	request.IsCheck, request.Call = true, grammar.Call{Units: request.Units[:0], Pers: request.Pers[:0]}
	return request
}

// decide makes the call's check, and answers with its decision.
func (s *site) decide(c *call, denialStatus int) {
	request, result := &c.requests[0], &c.results[0]
	request.ForHeaders = true
	line := func() []string {
		return endpoint.CommandLine("RL.CHECK", request.Subject, grammar.FormatCheck(&request.Call, &request.Options, false)...)
	}
	decide := func(caller *engine.Caller) (*engine.Result, error) {
		caller.Arrived = caller.Now
		defer s.Engine.ObserveLatency(caller, engine.HTTP, 1)
		if request.NeedsTicket() {
			return result, s.block(c, caller)
		}
		return result, s.Engine.DecideOne(caller, &c.requests, &c.results)
	}
	if _, ok := endpoint.Ask(&c.Exchange, line, decide); !ok {
		return
	}
	c.Begin(http.StatusOK, "application/json")
	limit := result.ForHeaders()
	for _, name := range limit.Names() {
		c.text = limit.AppendValue(c.text[:0], name)
		c.Response.Header.SetCanonical([]byte(name), c.text)
	}
	if result.Granted == 0 {
		c.SetStatusCode(denialStatus)
	}
	c.text = appendDecision(c.text[:0], &result.Decision)
	c.SetBody(c.text)
}

func (s *site) block(c *call, caller *engine.Caller) error {
	request, result := &c.requests[0], &c.results[0]
	ask := func(ticket []byte, left algorithms.Micros) (isWaiting bool, err error) {
		request.SetTicket(ticket, left)
		err = s.Engine.DecideOne(caller, &c.requests, &c.results)
		return result.Granted == 0 && result.WaitMs != algorithms.Never, err
	}
	return s.Engine.Block(caller, request, engine.Blocked{Ask: ask, Watch: connectionOf(c.RequestCtx).watchForHangUp})
}

// appendDecision writes the JSON itself, since encoding/json would take longer than the decision did.
func appendDecision(buf []byte, d *algorithms.Decision) []byte {
	buf = strconv.AppendBool(append(buf, `{"allowed":`...), d.Granted > 0)
	buf = strconv.AppendInt(append(buf, `,"limit":`...), d.Limit, 10)
	buf = strconv.AppendInt(append(buf, `,"remaining":`...), d.Remaining, 10)
	buf = strconv.AppendInt(append(buf, `,"wait_ms":`...), d.WaitMs, 10)
	buf = strconv.AppendInt(append(buf, `,"reset_ms":`...), d.ResetMs, 10)
	if d.Granted == 0 && d.WaitMs == algorithms.Never {
		buf = append(buf, `,"error":"the cost exceeds the limit"`...)
	}
	return append(buf, "}\n"...)
}
