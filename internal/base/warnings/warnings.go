// Package warnings logs what clients can cause at will, so that they cannot flood the log.
package warnings

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const interval = 10 * time.Second

// Func logs a message, which must be a constant.
type Func func(message string, attrs ...slog.Attr)

// To returns a Func that logs each message at most once in ten seconds.
func To(logger *slog.Logger) Func {
	var mu sync.Mutex
	last := map[string]time.Time{}
	isDue := func(message string) bool {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(last[message]) < interval {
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
