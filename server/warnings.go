package server

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const warningInterval = 10 * time.Second

// warnings logs what clients can cause at will, each message at most once in
// warningInterval, so that they cannot flood the log.
type warnings struct {
	logger *slog.Logger
	mu     sync.Mutex
	last   map[string]time.Time
}

// warn logs a message, which must be a constant.
func (w *warnings) warn(message string, attrs ...slog.Attr) {
	if w.isDue(message) {
		w.logger.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
	}
}

func (w *warnings) isDue(message string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.last[message]) < warningInterval {
		return false
	}
	if w.last == nil {
		w.last = map[string]time.Time{}
	}
	w.last[message] = time.Now()
	return true
}
