//go:build unix

package main

import (
	"log/slog"
	"runtime"
	"syscall"
)

// clientsThatFit lowers --maxclients to what the limit on open files allows, so
// that a client too many gets an error instead of silence.
func clientsThatFit(requested int, logger *slog.Logger) int {
	// For listeners, the log, the runtime and the first four event loops, and two for each further one.
	reserved := 32 + 2*max(0, runtime.GOMAXPROCS(0)-4)
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil || uint64(files.Cur) >= uint64(requested+reserved) { //nolint:unconvert // signed on FreeBSD
		return requested
	}
	fit := max(1, int(files.Cur)-reserved)
	logger.Warn("lowered --maxclients to fit the limit on open files; raise it with ulimit -n", "maxclients", fit, "files", files.Cur)
	return fit
}
