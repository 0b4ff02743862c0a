package server

import (
	"context"
	"net"
	"slices"

	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/metrics"
	"github.com/rlserver/rlserver/internal/core/frontend"
	"github.com/rlserver/rlserver/internal/http/dashboard"
	"github.com/rlserver/rlserver/internal/http/endpoint"
	"github.com/rlserver/rlserver/internal/http/web"
)

// maxHealthClients bounds the connections to the health port, which are apart from all others.
const maxHealthClients = 8

// serveHTTP starts the HTTP side, if there is one, and returns the function that
// stops it and waits. If it fails, it calls fail.
func (s *Server) serveHTTP(fail context.CancelCauseFunc) (stop func()) {
	if s.config.HTTP == nil {
		return func() {}
	}
	s.config.Logger.Info("serving HTTP", "http", s.config.HTTP.Addr().String())
	backend := &endpoint.Backend{
		Engine: s.engine, Gate: &s.gate, Record: s.commands.Record, Availability: s.availability, Serving: s.serving,
	}
	board := dashboard.Dashboard{Backend: backend, Survey: s.survey, RESPPort: s.commands.Port, RESPHasTLS: s.config.FirstPortHasTLS}
	return startWeb(s.config.HTTP, fail, web.Options{
		Backend: backend, Readiness: s.readiness, CheckSettled: s.checkSettled,
		AddDashboard: board.AddRoutes,
		Metrics:      metrics.Collector(s.collectMetrics).Handler(), ConfinedMetrics: metrics.Collector(s.collectOwnMetrics).Handler(),
		Profiles: s.config.Profiles, Routes: s.config.FrontEnd.Routes(),
		TrustedProxies: s.config.TrustedProxies, Unaddressed: &s.unaddressed, Clients: s.newClientPool(), Logger: s.config.Logger,
	})
}

// newClientPool bounds a front end's connections: by themselves, and together with the others'.
func (s *Server) newClientPool() *budget.Pool {
	return s.commands.Connections.Part(int64(s.config.MaxClients))
}

// serveHealth is serveHTTP for the health port.
func (s *Server) serveHealth(fail context.CancelCauseFunc) (stop func()) {
	if s.config.HealthHTTP == nil {
		return func() {}
	}
	s.config.Logger.Info("serving health checks", "health", s.config.HealthHTTP.Addr().String())
	return startWeb(&evictingListener{Listener: s.config.HealthHTTP}, fail, web.Options{
		HealthOnly: true, Readiness: s.readiness, CheckSettled: s.checkSettled, Logger: s.config.Logger,
		Routes: slices.DeleteFunc(s.config.FrontEnd.Routes(), func(r frontend.Route) bool { return r.Needs != 0 }),
	})
}

// evictingListener keeps only its latest connections open. If it refused the newest instead, a few
// silent ones would fail every probe, and get the server restarted. Accept is for one goroutine.
type evictingListener struct {
	net.Listener
	latest [maxHealthClients]net.Conn
	next   int
}

func (l *evictingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if oldest := l.latest[l.next]; oldest != nil {
		_ = oldest.Close()
	}
	l.latest[l.next], l.next = conn, (l.next+1)%len(l.latest)
	return conn, nil
}

func startWeb(l net.Listener, fail context.CancelCauseFunc, options web.Options) (stop func()) {
	return serveInBackground(func(ctx context.Context) error { return web.Serve(ctx, l, options) }, fail)
}
