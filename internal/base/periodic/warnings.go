package periodic

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const warningInterval = 10 * time.Second

// Warn logs a message, which must be a constant.
type Warn func(message string, attrs ...slog.Attr)

// Warnings returns a Warn that logs each message at most once in ten seconds, so that clients cannot flood the log.
func Warnings(logger *slog.Logger) Warn {
	var mu sync.Mutex
	last := map[string]time.Time{}
	isDue := func(message string) bool {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(last[message]) < warningInterval {
			return false
		}
		last[message] = time.Now()
		return true
	}
	return func(message string, attrs ...slog.Attr) {
		if isDue(message) {
			logger.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
		}
	}
}
