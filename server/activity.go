package server

import (
	"slices"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/top"
	"github.com/rlserver/rlserver/internal/web"
)

// historyLength is the seconds that the dashboard's chart covers.
const historyLength = 60 * top.Minutes

// activity is the last minutes' decisions: how many each second, and whose.
type activity struct {
	// heaviest counts what a shadow policy would have denied as denied.
	heaviest [outcomes]top.Sketch

	mu      sync.Mutex
	history [historyLength]web.Counts // oldest first
	total   web.Counts
}

// drawWeight returns what a decision counts for in the sketch: mostly 0, on a busy server.
func (c *conn) drawWeight(o outcome) int64 {
	if c.server.config.NoTop {
		return 0
	}
	return c.server.activity.heaviest[o].Draw(&c.sampler)
}

// recordActivity runs until serving ends.
func (s *Server) recordActivity() {
	for ticker := time.NewTicker(time.Second); ; {
		select {
		case <-s.serving.Done():
			return
		case <-ticker.C:
			s.activity.tick(s.stats.total())
		}
	}
}

func (a *activity) tick(t tally) {
	for o := range a.heaviest {
		a.heaviest[o].Tick()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	last := a.total
	a.total = web.Counts{Allowed: t.count(allowed) - t.wouldDeny, Denied: t.count(denied), WouldDeny: t.wouldDeny}
	copy(a.history[:], a.history[1:])
	a.history[historyLength-1] = web.Counts{Allowed: a.total.Allowed - last.Allowed, Denied: a.total.Denied - last.Denied, WouldDeny: a.total.WouldDeny - last.WouldDeny}
}

func (a *activity) recent() []web.Counts {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.history[:])
}
