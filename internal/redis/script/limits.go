package script

import (
	"errors"
	"fmt"
	"time"

	"github.com/rlserver/rlserver/internal/redis/lua"
)

// The bounds on scripts, beside those of package lua.
const (
	maxSourceSize    = 128 << 10
	maxCachedScripts = 10_000
	maxCacheSize     = 64 << 20
	maxEvictableSize = 4 << 20 // of those that came only by EVAL

	maxLibraries      = 256
	maxLibrarySources = 4 << 20
	maxFunctions      = 1000 // in one library
	// maxLoadSteps bounds a library's top level. A bound on time could pass on one node and fail on another.
	maxLoadSteps = 5_000_000

	maxWrites  = 100_000
	maxWritten = 64 << 20 // in the arguments of writes

	// stepTime is what a step counts for against the time limit.
	stepTime = 4 * time.Nanosecond
	// MostOvertime is how many times the limit a script may take to use its steps.
	MostOvertime = 4
	commandSteps = 100
)

// Why a script is stopped.
var (
	errWrites    error = lua.LimitError{Cause: errors.New("it made over 100000 writes, or wrote over 64 MiB")}
	errMemory    error = lua.LimitError{Cause: errors.New("it took more memory than is left of --max-reply-memory")}
	errLoadSteps error = lua.LimitError{Cause: errors.New("FUNCTION LOAD timeout")}
	errReplySize error = lua.LimitError{Cause: errors.New("its reply is over 64 MiB")}
)

// Poll returns why the script must stop, if it must.
func (r *runner) Poll() error {
	if r.stopped == nil {
		r.stopped = r.findLimitPassed()
	}
	return r.stopped
}

// findLimitPassed goes by steps as well as time, so that a busy machine stops no script
// that a quiet one would finish. A transaction goes by time alone, as the whole of it must.
func (r *runner) findLimitPassed() error {
	switch {
	case r.IsShort:
		return ErrNotShort
	case r.loading != nil && r.Steps() > maxLoadSteps:
		return errLoadSteps
	case r.loading != nil:
		return nil
	case r.listed == nil:
		r.listed = r.engine.running.add(&r.run)
	case r.listed.isKilled.Load():
		return errKilled
	}
	limit, elapsed, isShared := r.engine.timeLimit, time.Since(r.started), r.SharedTime != nil
	switch {
	case elapsed >= limit && (isShared || r.Steps() >= int64(limit/stepTime) || elapsed/MostOvertime >= limit):
		return lua.LimitError{Cause: fmt.Errorf("it ran for over %v", limit)}
	case !r.loan.Resize(r.Held() + r.written):
		return errMemory
	case isShared && elapsed+*r.SharedTime >= limit:
		return lua.LimitError{Cause: fmt.Errorf("it and the transaction's earlier scripts ran for over %v", limit)}
	}
	return r.Server.Interrupted()
}

// leaveShortRun comes before what a short run cannot do.
func (r *runner) leaveShortRun() {
	if r.IsShort {
		r.Stop(ErrNotShort)
	}
}

// clock is os.clock.
func (r *runner) clock(c lua.Call) int {
	r.leaveShortRun()
	r.Spend(commandSteps)
	return c.Return(lua.Number(time.Since(r.started).Seconds()))
}
