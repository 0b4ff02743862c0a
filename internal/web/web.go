// Package web is the server's HTTP side: policies' checks, the dashboard, health, metrics and profiles.
package web

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/policy"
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

// Backend is the server behind the routes.
type Backend interface {
	// Readiness returns why the server should get no traffic, if it should not.
	Readiness() error
	// Guest returns who a client is without a login: nil if it needs one, or an
	// error if it may not come in at all.
	Guest(from netip.Addr) (*access.User, error)
	LogIn(from netip.Addr, name, password string) (*access.User, error)
	Policies() *policy.Set
	// Call runs a command, and returns its reply in RESP2.
	Call(caller Caller, line ...string) []byte
	Overview(user *access.User) Overview
}

// Caller is who a command is from, and the database that it is for.
type Caller struct {
	User *access.User
	DB   int
}

// Options are what to serve.
type Options struct {
	Backend Backend
	Metrics prometheus.Gatherer
	Pprof   bool
	// TrustedProxies are the addresses whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// IsProtected says that the server is in protected mode.
	IsProtected bool
	MaxClients  int
	Logger      *slog.Logger
}

// Serve answers requests until the context ends, and closes the listener.
func Serve(ctx context.Context, l net.Listener, options Options) error {
	server := &http.Server{
		Handler:        site{options}.routes(),
		MaxHeaderBytes: maxHeaderSize, ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		ConnState: limitConnections(options.MaxClients),
		// It reports what clients can cause at will, such as failed handshakes.
		ErrorLog: slog.NewLogLogger(options.Logger.Handler(), slog.LevelDebug),
	}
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
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { writeHealth(w, s.Backend.Readiness()) })
	mux.Handle("GET /metrics", s.guard(access.Read, promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 8})))
	mux.Handle("POST /v1/check/{policy}", http.NewCrossOriginProtection().Handler(http.HandlerFunc(s.check)))
	mux.HandleFunc("/v1/auth/{policy}", s.forwardAuth)
	s.addDashboard(mux)
	if s.Pprof {
		// Not pprof.Cmdline, which would show --requirepass.
		mux.Handle("GET /debug/pprof/", s.guard(access.Administer, http.HandlerFunc(pprof.Index)))
		mux.Handle("GET /debug/pprof/profile", s.guard(access.Administer, http.HandlerFunc(pprof.Profile)))
		mux.Handle("GET /debug/pprof/trace", s.guard(access.Administer, http.HandlerFunc(pprof.Trace)))
	}
	return mux
}

func writeHealth(w http.ResponseWriter, problem error) {
	if problem != nil {
		http.Error(w, problem.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
