// Package frontend joins a server to a front end that package server must not import.
//
// Envoy's is one. Importing gRPC adds routes to http.DefaultServeMux, and a program that
// embeds a server must not get those.
package frontend

import (
	"context"
	"log/slog"

	"github.com/valyala/fasthttp"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/metrics"
	"github.com/rlserver/rlserver/internal/core/engine"
)

// FrontEnd is a further way in to a server's engine.
type FrontEnd interface {
	// Attach comes before any other call.
	Attach(Host)
	// Reload reads its files: at the start, and whenever the server reads its own.
	Reload() error
	// Serve returns when the context has ended, and the calls under way have.
	Serve(context.Context) error
	// Routes are added to the server's HTTP side.
	Routes() []Route
	CollectMetrics(metrics.Scrape)
}

// Host is what a server gives to a front end.
type Host struct {
	Engine *engine.Engine
	Gate   *access.Gate
	Record Record
	// Availability returns why the engine takes no call, and Readiness why the server
	// should get no traffic, if that is so.
	Availability, Readiness func() error
	// Clients bounds the connections, and ClientMemory what they make the server hold.
	Clients, ClientMemory *budget.Pool
	Logger                *slog.Logger
}

// Record is told of each call, for the counts. If MONITOR or SLOWLOG wants the call, it returns a function
// that takes the words of the command that does the same.
type Record func(c *engine.Caller, began algorithms.Micros) (show func(words ...string))

// Route is a handler for HTTP.
type Route struct {
	Pattern string
	// Needs is what the user must be allowed. If it is 0, anyone may ask, and the user is nil.
	Needs  access.Permission
	Handle func(*fasthttp.RequestCtx, *access.User)
	// MaxBodySize is for a route whose pattern has no method.
	MaxBodySize int
}
