package server

import (
	"log/slog"
	"slices"
	"time"

	"github.com/rlserver/rlserver/internal/base/metrics"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/cluster/survey"
	"github.com/rlserver/rlserver/shards"
)

// MaxMemory returns the bound on the bytes that keys take, or 0 if there is none. CONFIG SET can change it.
func (s *Server) MaxMemory() int64 { return s.store.Bound() }

// fillersGivingWay returns those who have lately been past their share of memory, with the largest first.
func (s *Server) fillersGivingWay() (fillers []survey.Filler) {
	for _, f := range slices.DeleteFunc(s.store.Fillers(s.now()), func(f shards.FillerReport) bool { return !f.IsGivingWay }) {
		fillers = append(fillers, survey.Filler{User: f.User, Policy: f.Policy, Subject: usertext.EscapeAll(f.Subject), Bytes: f.Bytes, Refusals: f.Refusals})
	}
	return fillers
}

func (s *Server) watchMemory() {
	periodic.Every(s.serving, time.Second, func() {
		if fillers := s.fillersGivingWay(); len(fillers) > 0 {
			f := fillers[0]
			s.warn("a caller is filling the memory, so its new keys are evicted first and its new ids and durable state may be refused",
				slog.String("user", f.User), slog.String("policy", f.Policy), slog.String("subject", f.Subject),
				slog.Int64("bytes", f.Bytes), slog.Int64("refusals", f.Refusals))
		}
	})
}

func (s *Server) collectFillers(m metrics.Scrape) {
	for _, f := range s.store.Fillers(s.now()) {
		who := []metrics.Label{label("user", f.User), label("policy", f.Policy)}
		m.Gauge("memory_filler_bytes", "About how much of the memory past half of the bound these calls hold.", float64(f.Bytes), who...)
		m.Counter("memory_refusals", "Calls that got OOM while memory was over half full.", f.Refusals, who...)
		m.Counter("memory_junior_keys", "New keys that a full memory made the first to be evicted.", f.Juniors, who...)
	}
}
