package persist

import (
	"cmp"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// stallAfter is the lag at which a disk that gives no error counts as failing.
const stallAfter = 5 * time.Second

var errStalled = errors.New("the disk has not taken a write or an fsync for 5 seconds")

// Status is how far the directory is behind the store.
type Status struct {
	// Err is nil while all is well.
	Err error
	// WriteLag is what a crash would lose now, and SyncLag what a power cut would.
	WriteLag, SyncLag time.Duration
	// Errors counts failed writes, fsyncs and snapshots.
	Errors int64
	// Bytes is the size of the files.
	Bytes int64
	// LastSave is when the newest snapshot was begun, or else the server.
	LastSave time.Time
	IsSaving bool
}

// Status never waits for the disk.
func (s *Storage) Status() Status {
	s.health.mu.Lock()
	defer s.health.mu.Unlock()
	status := s.health.status()
	status.Bytes = s.olderBytes.Load() + s.logBytes.Load()
	return status
}

type stage int

const (
	stageWrite stage = iota
	stageSync
	stageSnapshot
	stageCount
)

// health is the outcome of each stage's last try. It logs each turn for the worse
// or the better.
type health struct {
	logger   *slog.Logger
	isSaving atomic.Bool

	mu         sync.Mutex
	faults     [stageCount]error
	asOf       [stageCount]time.Time // a stage has dealt with all that came before this
	errors     int64
	wasFailing bool
	lastLogged time.Time
}

func (h *health) begin(logger *slog.Logger, disk Disk) {
	now := time.Now()
	h.logger, h.asOf = logger, [stageCount]time.Time{now, now, now}
	if info, err := disk.Stat(snapshotName); err == nil {
		h.asOf[stageSnapshot] = info.ModTime()
	}
}

func (h *health) note(s stage, asOf time.Time, err error) {
	h.mu.Lock()
	h.faults[s] = err
	if err == nil {
		h.asOf[s] = asOf
	} else {
		h.errors++
	}
	h.mu.Unlock()
	if err != nil {
		h.report()
	}
}

func (h *health) upToDate(s stage) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.asOf[s]
}

func (h *health) isFailing(s stage) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.faults[s] != nil
}

func (h *health) status() Status {
	status := Status{
		Err: cmp.Or(h.faults[:]...), Errors: h.errors, LastSave: h.asOf[stageSnapshot], IsSaving: h.isSaving.Load(),
		WriteLag: time.Since(h.asOf[stageWrite]), SyncLag: time.Since(h.asOf[stageSync]),
	}
	if status.Err == nil && status.SyncLag > stallAfter {
		status.Err = errStalled
	}
	return status
}

// report repeats a failure once a minute.
func (h *health) report() {
	h.mu.Lock()
	status, wasFailing := h.status(), h.wasFailing
	h.wasFailing = status.Err != nil
	isDue := h.wasFailing && (!wasFailing || time.Since(h.lastLogged) >= time.Minute)
	if isDue {
		h.lastLogged = time.Now()
	}
	h.mu.Unlock()

	if isDue {
		h.logger.Error("cannot save to disk; decisions go on from memory, and saving is retried", "error", status.Err.Error())
	} else if wasFailing && status.Err == nil {
		h.logger.Warn("saving to disk works again, and has caught up")
	}
}
