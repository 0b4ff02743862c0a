package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/clock"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/storage/persist"
)

const (
	// maxSetBack is how far the clock may be behind the trusted time, at a start.
	maxSetBack = time.Minute
	// maxLead is how far server time may be ahead of a wall clock that has been put right.
	maxLead = time.Hour

	clockCheckInterval = 2 * time.Second
	trustSaveInterval  = time.Minute
	pruneInterval      = 6 * time.Hour
	// firstPruneDelay lets a server that is often restarted get to it, and a node to its partitions first.
	firstPruneDelay = 10 * time.Minute
)

// trustedTime keeps a wrong clock from deleting or misdating what is billed.
type trustedTime struct {
	mu    sync.Mutex
	trust clock.Trust
	// uptime is the clock's, when that was last advanced.
	uptime time.Duration
}

func (s *Server) trustPath() string { return filepath.Join(s.config.Dir, "clock.json") }

func (s *Server) beginTrust(trust clock.Trust) {
	s.trusted.mu.Lock()
	defer s.trusted.mu.Unlock()
	s.trusted.trust, s.trusted.uptime = trust, s.clock.Uptime()
}

func (s *Server) trust() clock.Trust {
	t := &s.trusted
	t.mu.Lock()
	defer t.mu.Unlock()
	uptime := s.clock.Uptime()
	t.trust.Advance(s.clock.Now(), uptime-t.uptime)
	t.uptime = uptime
	return t.trust
}

func (s *Server) trustedNow() algorithms.Micros { return algorithms.Micros(s.trust().Sure.Time) }

func (s *Server) holdsDurableState() bool {
	usage := s.store.Walk(0).Usage()
	return usage.Pinned() > 0
}

func formatTime(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339) }

// checkClockAtStart comes once the directory is loaded, and before anything is written to it. One that has
// no trusted time yet goes by its last write.
func (s *Server) checkClockAtStart(lastWritten algorithms.Micros) error {
	now := s.clock.Now()
	trust := clock.TrustFrom(now)
	if lastWritten != 0 {
		trust = clock.TrustFrom(int64(lastWritten))
	}
	data, err := os.ReadFile(s.trustPath())
	if err == nil {
		err = json.Unmarshal(data, &trust)
	}
	switch {
	case s.config.TrustClock:
		trust = clock.TrustFrom(now)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot load %s, which can be deleted if the clock is right: %w", s.trustPath(), err)
	case now < trust.Likely.Time-maxSetBack.Microseconds() && s.holdsDurableState():
		return fmt.Errorf("the clock says %s, but %s was in use at %s, so charges would be booked on days that have been billed. Nothing was changed. "+
			"Set the clock, or if it is right now and was ahead then, run once with --trust-clock", formatTime(now), s.config.Dir, formatTime(trust.Likely.Time))
	}
	s.beginTrust(trust)
	return nil
}

// saveTrust may fail: an older time is still one that has surely come.
func (s *Server) saveTrust() error {
	return persist.ReplaceFile(s.trustPath(), func(f *os.File) error { return json.NewEncoder(f).Encode(s.trust()) })
}

// watchClock stops a server that took a wrong time from a clock which has since been put right. Its
// time cannot run backward, so only a restart mends that.
func (s *Server) watchClock(stop context.CancelCauseFunc) {
	periodic.Every(s.serving, s.tuning.clockCheck, func() {
		gap, now := s.clock.Gap(), s.clock.Now()
		wall := now + gap.Microseconds()
		isMisdating := gap < -maxLead && wall >= s.trust().Likely.Time && s.holdsDurableState()
		if isMisdating || s.cluster != nil && s.cluster.NeedsRestartFor(gap) {
			stop(fmt.Errorf("the clock has been set back to %s, and the server's own time, %s, cannot follow it: start the server again", formatTime(wall), formatTime(now)))
		}
	})
}

// pruneNowAndThen deletes the usage and the terms that have been kept for long enough.
func (s *Server) pruneNowAndThen() {
	for wait := firstPruneDelay; periodic.Sleep(s.serving, wait); wait = pruneInterval {
		if err := s.engine.Prune(s.serving); err != nil {
			s.config.Logger.Warn("cannot delete old usage", "error", err.Error())
		}
	}
}
