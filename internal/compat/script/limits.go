package script

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// The bounds on scripts, beside the engine's time limit.
const (
	maxSourceSize    = 128 << 10
	maxFunctions     = 1000 // compiling takes 15 KB for each
	maxWords         = 5000 // distinct names and literals; compiling is quadratic in them
	maxSyntaxDepth   = 1000
	maxCachedScripts = 10_000
	maxCacheSize     = 64 << 20
	maxEvictableSize = 4 << 20 // of those that came only by EVAL

	maxStringSize = 4 << 20
	maxCallDepth  = 2000
	maxStackSlots = 256 << 10
	maxPcallDepth = 32
	maxNesting    = 1000 // of a reply, of JSON, or of a pattern's backtracking
	maxResults    = 8000 // of unpack or string.byte, as in Redis
	maxWrites     = 100_000
	maxWritten    = 64 << 20 // in the arguments of writes
	maxHeapGrowth = 256 << 20
)

// Why a script is stopped.
var (
	errStringSize = errors.New("it made a string of over 4 MiB")
	errStack      = errors.New("stack overflow, past 2000 nested calls or 32 nested pcalls")
	errNesting    = errors.New("its reply or a pattern is nested over 1000 deep")
	errWrites     = errors.New("it made over 100000 writes, or wrote over 64 MiB")
	errMemory     = errors.New("it took over 256 MiB of memory")
	errReplySize  = errors.New("its reply is over 64 MiB")
)

// boundDenseArrays keeps t[60000000] = 1 from taking a gigabyte: gopher-lua keeps
// every index below this global in a dense array, and has no setting for one
// machine. Longer arrays still work: see length.
var boundDenseArrays = sync.OnceFunc(func() { lua.MaxArrayIndex = 1 << 15 })

// stopError is the reply to a script that passed a limit.
func stopError(cause error) error {
	return fmt.Errorf("the script was stopped and its writes undone: %w", cause)
}

const (
	// checkInterval is the steps between looks at the clock. A step is one
	// instruction, or about as much work inside a library function.
	checkInterval = 64
	bytesPerStep  = 64
	// heavyAfter is when a run's memory begins to be watched.
	heavyAfter = 2 * time.Millisecond
)

// spend counts steps, and stops the script if it is past a limit.
func (m *machine) spend(steps int) {
	m.steps += steps
	if m.steps >= checkInterval {
		m.check()
	}
}

func (m *machine) check() {
	if err := m.poll(); err != nil {
		m.stop(err)
	}
}

// poll returns why the script must stop, if it must.
func (m *machine) poll() error {
	m.steps = 0
	if m.stopped == nil {
		m.stopped = m.findLimitPassed()
	}
	return m.stopped
}

func (m *machine) findLimitPassed() error {
	elapsed := time.Since(m.started)
	switch {
	case elapsed >= m.engine.timeLimit:
		return stopError(fmt.Errorf("it ran for over %v", m.engine.timeLimit))
	case elapsed+m.host.TimeSpent() >= m.engine.timeLimit:
		return stopError(fmt.Errorf("it and the transaction's earlier scripts ran for over %v", m.engine.timeLimit))
	case elapsed < m.nextHeapCheck:
		return nil
	case m.heapAtStart == 0:
		m.isHeavy, m.heapAtStart = true, heapBytes()
	case heapBytes()-m.heapAtStart > maxHeapGrowth:
		// Most of it may be garbage, such as from building a string piece by piece.
		runtime.GC()
		if heapBytes()-m.heapAtStart > maxHeapGrowth {
			return stopError(errMemory)
		}
	}
	m.nextHeapCheck = elapsed + heavyAfter
	return m.host.Interrupted()
}

// heapBytes is the whole process's, since Go cannot tell who allocated what.
func heapBytes() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// reserve is called before making a string of this size.
func (m *machine) reserve(size int) {
	if size > maxStringSize {
		m.stop(stopError(errStringSize))
	}
	m.spend(size / bytesPerStep)
}

// A machine is its threads' context.Context, because gopher-lua calls Done before
// every instruction. That is the one hook it has, and costs less than a timer.

func (m *machine) Done() <-chan struct{} {
	m.spend(1)
	return nil
}

func (*machine) Deadline() (time.Time, bool) { return time.Time{}, false }

func (*machine) Err() error { return nil }

func (*machine) Value(any) any { return nil }
