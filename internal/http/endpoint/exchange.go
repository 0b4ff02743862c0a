// Package endpoint has what the API and the dashboard share: routes, login, calls to the engine, and JSON replies.
package endpoint

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/frontend"
	"github.com/rlserver/rlserver/internal/core/ledger"
)

// Backend is the server, as a handler needs it.
type Backend struct {
	Engine *engine.Engine
	Gate   *access.Gate
	Record frontend.Record
	// Availability returns why the engine takes no call, if that is so.
	Availability func() error
	// Serving ends when shutdown begins, and with it any wait to log in.
	Serving context.Context
}

// Exchange is one request and its reply. Neither it nor the request's bytes last past the handler.
type Exchange struct {
	*fasthttp.RequestCtx
	Backend *Backend
	Client  *Client
	// Name is the last segment of the path, where the route has a placeholder.
	Name []byte
	// User is nil until the client has been admitted.
	User *access.User

	caller engine.Caller
}

// NewExchange returns one that can be used for any number of requests in turn.
func NewExchange(b *Backend) Exchange { return Exchange{Backend: b, caller: NewCaller(nil)} }

// NewCaller returns a caller whose calls go to the node that owns the key.
func NewCaller(user *access.User) engine.Caller {
	c := engine.NewCaller("http", user)
	c.Forwards = true
	return c
}

// Header returns the first value of one of the request's headers, whose name is in canonical form.
func (x *Exchange) Header(name string) []byte { return x.Request.Header.PeekCanonical([]byte(name)) }

// Query returns the first value of a parameter in the query.
func (x *Exchange) Query(name string) string { return string(x.QueryArgs().Peek(name)) }

// Ask has the user call the engine. If that fails, it answers the request. The line is how
// the call shows in MONITOR, and is asked for only if somebody watches.
func Ask[T any](x *Exchange, line func() []string, call func(*engine.Caller) (T, error)) (answer T, ok bool) {
	b := x.Backend
	if err := b.Availability(); err != nil {
		x.WriteError(http.StatusServiceUnavailable, err)
		return answer, false
	}
	began, caller := b.Engine.Now(), &x.caller
	caller.Name = x.Client.name
	caller.User, caller.DB, caller.Now, caller.WasForwarded = x.User, engine.PolicyDB, began, false
	answer, err := call(caller)
	if show := b.Record(caller, began); show != nil {
		show(line()...)
	}
	if err == nil {
		return answer, true
	}
	if notFinal, ok := errors.AsType[ledger.NotFinalError](err); ok {
		x.Response.Header.Set("Retry-After", strconv.Itoa(int(notFinal.Wait().Seconds())))
	}
	x.WriteError(fault.KindOf(err).HTTPStatus(), err)
	return answer, false
}

// Answer is Ask, and replies with the call's answer as JSON.
func Answer[T any](x *Exchange, line func() []string, call func(*engine.Caller) (T, error)) {
	if answer, ok := Ask(x, line, call); ok {
		WriteJSON(x, http.StatusOK, answer)
	}
}

// Line is a line for Ask whose words are at hand.
func Line(words ...string) func() []string { return func() []string { return words } }

// CommandLine returns how a command about a subject shows in MONITOR.
func CommandLine(command string, subject engine.Subject, words ...string) []string {
	line := append([]string{command, string(subject.Name), string(subject.Policy)}, words...)
	if subject.IsAnonymous {
		return append(line, "ANONYMOUS")
	}
	return line
}
