// Package endpoint has what the API and the dashboard share: login, calls to the engine, and JSON replies.
package endpoint

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/ledger"
)

// Backend is the server, as a handler needs it.
type Backend struct {
	Engine *engine.Engine
	Gate   *access.Gate
	// Record is told of each call to the engine, as the command that does the same.
	Record func(c *engine.Caller, began algorithms.Micros, words ...string)
	// Availability returns why the engine takes no call, if that is so.
	Availability func() error
	// Serving ends when shutdown begins, and with it any wait to log in.
	Serving context.Context
}

// Ask has a user call the engine. If that fails, it answers the request. The line is how
// the call shows in MONITOR.
func Ask[T any](b *Backend, w http.ResponseWriter, user *access.User, db int, line []string, call func(*engine.Caller) (T, error)) (answer T, ok bool) {
	if err := b.Availability(); err != nil {
		WriteError(w, http.StatusServiceUnavailable, err)
		return answer, false
	}
	began, caller := b.Engine.Now(), NewCaller(user, db)
	caller.Now = began
	answer, err := call(&caller)
	b.Record(&caller, began, line...)
	if notFinal, ok := errors.AsType[ledger.NotFinalError](err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(int(notFinal.Wait().Seconds())))
	}
	if err != nil {
		WriteError(w, fault.KindOf(err).HTTPStatus(), err)
	}
	return answer, err == nil
}

// NewCaller returns a caller whose calls go to the node that owns the key.
func NewCaller(user *access.User, db int) engine.Caller {
	c := engine.NewBriefCaller("http", user)
	c.DB, c.Forwards = db, true
	return c
}

// CommandLine returns how a command about a subject shows in MONITOR.
func CommandLine(command string, subject engine.Subject, words ...string) []string {
	line := append([]string{command, string(subject.Name), string(subject.Policy)}, words...)
	if subject.IsAnonymous {
		return append(line, "ANONYMOUS")
	}
	return line
}
