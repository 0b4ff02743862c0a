package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/core/top"
)

// HistoryLength is the seconds that History covers.
const HistoryLength = 60 * top.Minutes

// Counts are decisions. Those that a shadow policy would have denied are not among Allowed.
type Counts struct {
	Allowed   int64 `json:"allowed,omitempty"`
	Denied    int64 `json:"denied,omitempty"`
	WouldDeny int64 `json:"wouldDeny,omitempty"`
}

// Add adds others to them.
func (c *Counts) Add(other Counts) {
	c.Allowed, c.Denied, c.WouldDeny = c.Allowed+other.Allowed, c.Denied+other.Denied, c.WouldDeny+other.WouldDeny
}

// activity is the last minutes' decisions: how many each second, and whose.
type activity struct {
	heaviest [Shadowed + 1]top.Sketch

	mu      sync.Mutex
	history [HistoryLength]Counts // oldest first
	total   Counts
}

// Run moves the history and the sketches on each second. When the context ends, so does all waiting in line.
func (e *Engine) Run(ctx context.Context) {
	periodic.Every(ctx, time.Second, func() { e.activity.tick(e.Total()) })
	close(e.lines.stopped)
	e.NoteRoomInAll()
}

func (a *activity) tick(t Tally) {
	for v := range a.heaviest {
		a.heaviest[v].Tick()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	last := a.total
	a.total = Counts{Allowed: t.Count(Allowed) - t.WouldDeny, Denied: t.Count(Denied), WouldDeny: t.WouldDeny}
	copy(a.history[:], a.history[1:])
	a.history[HistoryLength-1] = Counts{Allowed: a.total.Allowed - last.Allowed, Denied: a.total.Denied - last.Denied, WouldDeny: a.total.WouldDeny - last.WouldDeny}
}

// History returns the decisions of each of the last seconds, oldest first.
func (e *Engine) History() []Counts {
	e.activity.mu.Lock()
	defer e.activity.mu.Unlock()
	return slices.Clone(e.activity.history[:])
}

// Heaviest returns what is known of the names with the most of a verdict, unmerged.
func (e *Engine) Heaviest(v Verdict) []top.Entry {
	return slices.DeleteFunc(e.activity.heaviest[v].Entries(), func(entry top.Entry) bool { // counted before its policy was secret
		p, err := e.Policies.Load().Find([]byte(entry.Policy))
		return err == nil && p.IsSecret && e.usesFingerprints() && !entry.IsAnonymous && !fingerprint.Is(entry.Name)
	})
}
