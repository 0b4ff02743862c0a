// Package web is the HTTP server, with the API, forward auth, health, metrics and profiles.
package web

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/core/frontend"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

// The bounds on a request.
const (
	maxHeaderSize = 64 << 10
	maxBodySize   = 16 << 10
	headerTimeout = 5 * time.Second
	readTimeout   = 10 * time.Second
	writeTimeout  = 30 * time.Second
	idleTimeout   = 2 * time.Minute
	// drainTime is what requests under way get at shutdown.
	drainTime = time.Second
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
	AddDashboard func(*http.ServeMux)
	// ConfinedMetrics are for a user who is confined to some prefixes.
	Metrics, ConfinedMetrics http.Handler
	// Profiles may be nil.
	Profiles http.Handler
	// Routes are another front end's.
	Routes []frontend.Route
	// TrustedProxies are the addresses whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// Clients bounds the connections.
	Clients *budget.Pool
	Logger  *slog.Logger
}

// Serve answers requests until the context ends, and closes the listener.
func Serve(ctx context.Context, l net.Listener, options Options) error {
	clients := admission{clients: options.Clients}
	server := &http.Server{
		Handler:        site{options}.routes(),
		MaxHeaderBytes: maxHeaderSize, ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		ConnState: clients.track,
		// It reports what clients can cause at will, such as failed handshakes.
		ErrorLog: slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
	}
	server.SetKeepAlivesEnabled(!options.HealthOnly)
	failed := make(chan error, 1)
	var serving sync.WaitGroup
	serving.Go(func() { failed <- server.Serve(l) })
	defer serving.Wait()
	defer func() { _ = server.Close() }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP on %s: %w", l.Addr(), err)
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	_ = server.Shutdown(draining)
	return nil
}

type site struct{ Options }

func (s site) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeHealth(w, nil) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { writeHealth(w, s.Readiness()) })
	mux.HandleFunc("GET /settledz", func(w http.ResponseWriter, _ *http.Request) { writeHealth(w, s.CheckSettled()) })
	if s.HealthOnly {
		return mux
	}
	mux.HandleFunc("GET /metrics", s.serveMetrics)
	s.addAPI(mux)
	s.AddDashboard(mux)
	s.addFrontEnd(mux)
	if s.Profiles != nil {
		mux.Handle("GET /debug/pprof/", s.guard(access.Administer, s.Profiles))
	}
	return s.withForwardAuth(mux)
}

func writeHealth(w http.ResponseWriter, problem error) {
	if problem != nil {
		http.Error(w, problem.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (s site) serveMetrics(w http.ResponseWriter, r *http.Request) {
	switch user := s.Admit(w, r, access.Read); {
	case user == nil:
	case user.Prefixes != nil:
		s.ConfinedMetrics.ServeHTTP(w, r)
	default:
		s.Metrics.ServeHTTP(w, r)
	}
}

// guard lets only users with the permission reach a handler.
func (s site) guard(needed access.Permission, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Admit(w, r, needed) != nil {
			next.ServeHTTP(w, r)
		}
	})
}
