// Package web is the HTTP server, with the API, forward auth, health, metrics and profiles.
package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/frontend"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

// The bounds on a request.
const (
	maxHeaderSize = 64 << 10
	maxBodySize   = 16 << 10
	headerTimeout = 5 * time.Second
	bodyTimeout   = 10 * time.Second
	writeTimeout  = 30 * time.Second
	idleTimeout   = 2 * time.Minute
)

// Options are what to serve.
type Options struct {
	*endpoint.Backend
	// Readiness returns why the server should get no traffic, if that is so.
	Readiness func() error
	// CheckSettled returns why a rolling restart should wait, if it should.
	CheckSettled func() error
	// HealthOnly serves the health routes and no others, and keeps no connection open.
	HealthOnly bool

	// AddDashboard adds the dashboard's routes.
	AddDashboard func(*endpoint.Routes)
	// ConfinedMetrics are for a user who is confined to some prefixes.
	Metrics, ConfinedMetrics http.Handler
	// Profiles may be nil.
	Profiles http.Handler
	// Routes are another front end's.
	Routes []frontend.Route
	// TrustedProxies are the hops that may speak for the one before them.
	TrustedProxies []netip.Prefix
	// Unaddressed counts the visitors for whom a proxy gave no usable address.
	Unaddressed *atomic.Int64
	// Clients bounds the connections.
	Clients *budget.Pool
	Logger  *slog.Logger
}

// Serve answers requests until the context ends, and closes the listener.
func Serve(ctx context.Context, l net.Listener, options Options) error {
	s := newSite(options)
	server := &fasthttp.Server{
		Handler: s.serve, ErrorHandler: s.refuse, HeaderReceived: s.boundBody,
		ReadBufferSize: maxHeaderSize, ReadTimeout: headerTimeout, IdleTimeout: idleTimeout,
		// An idle connection must not keep a buffer that large.
		ReduceMemoryUsage: true, Concurrency: math.MaxInt32, DisableKeepalive: options.HealthOnly,
		DisablePreParseMultipartForm: true, LazyRequestTime: true, NoDefaultServerHeader: true, SecureErrorLogMessage: true,
		// It reports what clients can cause at will.
		Logger: slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
	}
	return serveConnections(ctx, l, options.Clients, server.ServeConn)
}

type site struct {
	Options
	routes  endpoint.Routes
	proxies proxyGate
	calls   sync.Pool
}

// call is an exchange, with the memory that a check needs. It is used again.
type call struct {
	endpoint.Exchange
	// isBodyTooLarge says that the body was not read.
	isBodyTooLarge bool
	parameters     parameters
	proxied        proxied
	requests       [1]engine.Request
	results        [1]engine.Result
	text           []byte
}

func newSite(options Options) *site {
	s := &site{Options: options, proxies: proxyGate{seed: maphash.MakeSeed()}}
	s.calls.New = func() any { return &call{Exchange: endpoint.NewExchange(options.Backend)} }
	s.routes.Add("GET /healthz", func(x *endpoint.Exchange) { writeHealth(x, nil) })
	s.routes.Add("GET /readyz", func(x *endpoint.Exchange) { writeHealth(x, s.Readiness()) })
	s.routes.Add("GET /settledz", func(x *endpoint.Exchange) { writeHealth(x, s.CheckSettled()) })
	if !s.HealthOnly {
		s.addAPI()
		s.AddDashboard(&s.routes)
		s.addMetrics()
		s.addProfiles()
	}
	s.addFrontEnd()
	return s
}

func (s *site) serve(ctx *fasthttp.RequestCtx) { s.answer(ctx, false) }

func (s *site) answer(ctx *fasthttp.RequestCtx, isBodyTooLarge bool) {
	conn := connectionOf(ctx)
	c, _ := s.calls.Get().(*call)
	defer s.finish(c)
	conn.call = c
	c.RequestCtx, c.Client, c.User, c.isBodyTooLarge = ctx, &conn.client, nil, isBodyTooLarge
	if s.HealthOnly || !s.tryForwardAuth(c) {
		s.routes.Serve(&c.Exchange)
	}
}

// callOf returns the call that an exchange is part of.
func callOf(x *endpoint.Exchange) *call { return connectionOf(x.RequestCtx).call }

func connectionOf(ctx *fasthttp.RequestCtx) *connection {
	conn, _ := ctx.Conn().(*connection)
	return conn
}

// finish keeps a panic to its own request.
func (s *site) finish(c *call) {
	cause := recover()
	if cause == nil {
		s.calls.Put(c)
		return
	}
	s.Logger.Error("a panic in an HTTP handler", "panic", cause, "stack", string(debug.Stack()))
	c.Error("internal error", http.StatusInternalServerError)
	c.SetConnectionClose()
}

// boundBody comes between a request's headers and its body.
func (s *site) boundBody(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	config := fasthttp.RequestConfig{MaxRequestBodySize: maxBodySize}
	if length := header.ContentLength(); length > 0 || length == chunked {
		config.ReadTimeout = bodyTimeout
		path, _, _ := bytes.Cut(header.RequestURI(), []byte("?"))
		for _, route := range s.Routes {
			if route.Pattern == string(path) {
				config.MaxRequestBodySize = max(maxBodySize, route.MaxBodySize)
			}
		}
	}
	return config
}

// chunked is how fasthttp gives the length of such a body.
const chunked = -1

// refuse answers a request that could not be read. Its connection then closes.
func (s *site) refuse(ctx *fasthttp.RequestCtx, err error) {
	connectionOf(ctx).hasUnreadInput = true
	x := &endpoint.Exchange{RequestCtx: ctx}
	switch {
	case errors.Is(err, fasthttp.ErrBodyTooLarge): // which forward auth has no use for
		s.answer(ctx, true)
	case fault.Is[*fasthttp.ErrSmallBuffer](err):
		x.WriteError(http.StatusRequestHeaderFieldsTooLarge, fmt.Errorf("the headers are at most %d bytes", maxHeaderSize))
	case errors.Is(err, os.ErrDeadlineExceeded):
		x.WriteError(http.StatusRequestTimeout, errors.New("the request took too long to arrive"))
	default:
		x.WriteError(http.StatusBadRequest, fmt.Errorf("the request cannot be read: %w", err))
	}
}
