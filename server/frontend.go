package server

import (
	"context"

	"github.com/rlserver/rlserver/internal/base/metrics"
	"github.com/rlserver/rlserver/internal/core/frontend"
)

// noFrontEnd stands in where the configuration has none.
type noFrontEnd struct{}

func (noFrontEnd) Attach(frontend.Host)          {}
func (noFrontEnd) Reload() error                 { return nil }
func (noFrontEnd) Serve(context.Context) error   { return nil }
func (noFrontEnd) Routes() []frontend.Route      { return nil }
func (noFrontEnd) CollectMetrics(metrics.Scrape) {}

func (s *Server) attachFrontEnd() {
	s.config.FrontEnd.Attach(frontend.Host{
		Engine: s.engine, Gate: &s.gate, Record: s.commands.Record, Availability: s.availability, Readiness: s.readiness,
		Clients: s.newClientPool(), ClientMemory: s.commands.ClientMemory, Logger: s.config.Logger,
	})
}

// reloadFrontEnd has nothing to do before Serve has attached it.
func (s *Server) reloadFrontEnd() error {
	if s.commands == nil {
		return nil
	}
	return s.config.FrontEnd.Reload()
}
