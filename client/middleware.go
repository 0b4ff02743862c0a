package client

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
)

// Middleware guards a handler with a decision for each request, and answers as the
// server's own HTTP interface does.
//
// A denial gets 429, a JSON body and Retry-After. An allowed request is held for its
// [Decision.Wait], and passed on. Both get RateLimit, RateLimit-Policy, RateLimit-Limit,
// RateLimit-Remaining and RateLimit-Reset, unless a fallback decided that knows no numbers.
// Give the client the request's context: it then finds out what the headers need.
//
// An error never lets a request through. A key that is too long gets 400, and an ended
// context 503. Any other error gets 500, and goes to the default [slog] logger.
func Middleware(decide func(*http.Request) (Decision, error)) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			last := new(atomic.Pointer[describedDecision])
			d, err := decide(r.WithContext(context.WithValue(r.Context(), headersKey{}, last)))
			if err == nil && d.Allowed {
				err = sleep(r.Context(), d.Wait)
			}
			if err != nil {
				writeError(w, r, err)
				return
			}
			setLimitHeaders(w.Header(), d, last.Load())
			if d.Allowed {
				next.ServeHTTP(w, r)
			} else {
				writeDenial(w, d)
			}
		})
	}
}

// setLimitHeaders takes those of the last call that the client made, unless the decision is another.
func setLimitHeaders(h http.Header, d Decision, last *describedDecision) {
	if last == nil || last.decision != d {
		last = &describedDecision{d, headersOf(d, 0)}
	}
	for name, value := range last.headers {
		h.Set(name, value)
	}
}

type denial struct {
	Allowed   bool   `json:"allowed"`
	Limit     int64  `json:"limit"`
	Remaining int64  `json:"remaining"`
	WaitMs    int64  `json:"wait_ms"`
	ResetMs   int64  `json:"reset_ms"`
	Error     string `json:"error,omitempty"`
}

func writeDenial(w http.ResponseWriter, d Decision) {
	body := denial{Limit: d.Limit, Remaining: d.Remaining, ResetMs: toMillis(d.Reset)}
	if d.Wait == Never {
		body.WaitMs, body.Error = -1, "the cost exceeds the limit"
	} else {
		body.WaitMs = toMillis(d.Wait)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusTooManyRequests)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has left
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, errKeyTooLong):
		status = http.StatusBadRequest
	case r.Context().Err() != nil:
		status = http.StatusServiceUnavailable
	default:
		slog.ErrorContext(r.Context(), "cannot check a rate limit", "error", err)
	}
	http.Error(w, http.StatusText(status), status)
}
