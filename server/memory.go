package server

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rlserver/rlserver/internal/base/metrics"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/cluster/survey"
	"github.com/rlserver/rlserver/internal/storage/persist"
	"github.com/rlserver/rlserver/shards"
)

// DataMemory returns the most that keys and the loading of policies should take, or 0 if keys have no bound.
func (s *Server) DataMemory() int64 {
	const timesItsSize = 96
	if s.MaxMemory() == 0 {
		return 0
	}
	return s.MaxMemory() + timesItsSize*s.policyFile.size.Load()
}

// largestFillers returns those who hold most of the memory, with the largest first, if anyone has lately had to give way.
func (s *Server) largestFillers() (fillers []survey.Filler) {
	all := s.store.Fillers(s.now())
	if !slices.ContainsFunc(all, func(f shards.FillerReport) bool { return f.IsGivingWay }) {
		return nil
	}
	for i, f := range all {
		if (i == 0 || f.IsGivingWay) && f.Bytes > all[0].Bytes/8 {
			fillers = append(fillers, survey.Filler{User: f.User, Policy: f.Policy, Subject: usertext.EscapeAll(f.Subject), Bytes: f.Bytes, Refusals: f.Refusals})
		}
	}
	return fillers
}

func (s *Server) watchMemory() {
	const savedEvery = 10
	ticks := 0
	periodic.Every(s.serving, time.Second, func() {
		s.followMemoryLimit()
		s.warnOfFillers()
		ticks++
		if ticks%savedEvery == 0 {
			s.saveHoldings()
		}
	})
	s.warnOfFillers()
	s.saveHoldings()
}

func (s *Server) warnOfFillers() {
	if fillers := s.largestFillers(); len(fillers) > 0 {
		f := fillers[0]
		s.warn("a caller is filling the memory, so its new keys are evicted first and its new ids and durable state may be refused",
			slog.String("user", f.User), slog.String("policy", f.Policy), slog.String("subject", f.Subject),
			slog.Int64("bytes", f.Bytes), slog.Int64("refusals", f.Refusals))
	}
}

func (s *Server) holdingsPath() string { return filepath.Join(s.config.Dir, "holdings.json") }

// saveHoldings leaves no file unless the store is crowded.
func (s *Server) saveHoldings() {
	if s.config.Dir == "" {
		return
	}
	holdings := s.store.Holdings()
	if len(holdings) == 0 {
		_ = os.Remove(s.holdingsPath())
		return
	}
	if err := persist.ReplaceFile(s.holdingsPath(), func(f *os.File) error { return json.NewEncoder(f).Encode(holdings) }); err != nil {
		s.warn("cannot save who holds the memory", slog.String("error", err.Error()))
	}
}

func (s *Server) loadHoldings() {
	if s.config.Dir == "" {
		return
	}
	var holdings []shards.Holding
	text, err := os.ReadFile(s.holdingsPath())
	if err == nil {
		err = json.Unmarshal(text, &holdings)
	}
	if err == nil {
		s.store.LoadHoldings(holdings, s.now())
	} else if !errors.Is(err, fs.ErrNotExist) {
		s.warn("cannot load who holds the memory", slog.String("error", err.Error()))
	}
}

func (s *Server) collectFillers(m metrics.Scrape) {
	for _, f := range s.store.Fillers(s.now()) {
		who := []metrics.Label{label("user", f.User), label("policy", f.Policy)}
		m.Gauge("memory_filler_bytes", "About how much of the memory past half of the bound these calls hold.", float64(f.Bytes), who...)
		m.Counter("memory_filler_refusals", "How many of them have got OOM.", f.Refusals, who...)
		m.Counter("memory_filler_juniors", "How many of their new keys a full memory has made the first to be evicted.", f.Juniors, who...)
	}
}
