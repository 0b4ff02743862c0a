package web

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/usertext"
)

var errNoSubject = errors.New("the subject is missing: add ?subject=…")

// check answers POST /v1/check/{policy}.
func (s site) check(w http.ResponseWriter, r *http.Request) {
	user := s.admit(w, r, access.Read|access.Check)
	if user == nil {
		return
	}
	line, err := checkCommand(w, r)
	if _, isLarge := errors.AsType[*http.MaxBytesError](err); isLarge {
		writeError(w, http.StatusRequestEntityTooLarge, fmt.Errorf("a body is at most %d bytes", maxBodySize))
	} else if err != nil {
		writeError(w, http.StatusBadRequest, err)
	} else {
		s.decide(w, user, http.StatusTooManyRequests, line...)
	}
}

// checkCommand is strict, since a misspelt cost would otherwise be charged as 1.
func checkCommand(w http.ResponseWriter, r *http.Request) ([]string, error) {
	if r.ContentLength > maxBodySize { // without waiting for any of it
		return nil, &http.MaxBytesError{Limit: maxBodySize}
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBodySize)
	if err := r.ParseForm(); err != nil {
		return nil, err
	}
	for name, values := range r.Form {
		if name != "subject" && name != "cost" && name != "peek" {
			return nil, fmt.Errorf("unknown parameter %s: expected subject, cost or peek", usertext.Quote([]byte(name)))
		} else if len(values) > 1 {
			return nil, fmt.Errorf("%s is given twice", name)
		}
	}
	if r.Form.Get("subject") == "" {
		return nil, errNoSubject
	}
	line := []string{"RL.CHECK", r.Form.Get("subject"), r.PathValue("policy")}
	if cost := r.Form.Get("cost"); r.Form.Has("cost") {
		// Checked here, or "FORCE" would be taken for the option.
		if _, err := algorithms.ParseAmount([]byte(cost)); err != nil {
			return nil, fmt.Errorf("invalid cost %s: %w", usertext.Quote([]byte(cost)), err)
		}
		line = append(line, cost)
	}
	if peeks, err := strconv.ParseBool(r.Form.Get("peek")); peeks {
		line = append(line, "PEEK")
	} else if err != nil && r.Form.Has("peek") {
		return nil, errors.New("peek must be true or false")
	}
	return line, nil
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

func decisionOf(reply redcon.RESP) decision {
	n := items(reply)
	return decision{Allowed: n[0].Int() == 1, Limit: n[1].Int(), Remaining: n[2].Int(), WaitMs: n[3].Int(), ResetMs: n[4].Int()}
}

// decide runs RL.CHECK, and answers with its decision.
func (s site) decide(w http.ResponseWriter, user *access.User, denialStatus int, line ...string) {
	reply, ok := s.call(w, Caller{User: user}, line...)
	if !ok {
		return
	}
	d := decisionOf(reply)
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
