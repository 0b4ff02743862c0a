package transport

import (
	"runtime"
	"time"
)

const (
	// A goroutine's input buffer starts at idleBufferSize, grows to BatchSize under
	// pipelining, and is given up after Tuning.Idle without input.
	idleBufferSize = 1 << 10
	// BatchSize is the most that is read at once, but for a single larger command.
	BatchSize = 64 << 10

	// SharedReadAhead is the most input that all connections may have waiting while their replies cannot be sent,
	// beyond a little for each.
	SharedReadAhead = 64 << 20
)

// Tuning is what tests change.
type Tuning struct {
	// Loops is how many event loops to run, where the system has them.
	Loops int
	// QuickBatches is how many batches in a row must need no wait before a connection joins
	// a loop. To move costs about as much as a batch. A new connection needs a quarter as many.
	QuickBatches int
	// Idle is how long a connection is silent before it gives up its buffer and its goroutine.
	Idle time.Duration

	// Stall cuts off a client that takes this long to finish a command or send
	// BatchSize more of it, or to take any of its replies.
	Stall time.Duration
	// WritePatience is how long a write may block before input is read ahead.
	WritePatience time.Duration
	// At shutdown a connection closes once it has been Quiet for this long, or
	// at the next pause between batches after Drain, and by force after Abort.
	Quiet, Drain, Abort time.Duration
	// Linger is how long a client has to hang up after we have ended our side.
	Linger time.Duration
}

// DefaultTuning has a loop for each core that the program may use.
func DefaultTuning() Tuning {
	return Tuning{
		Loops:         min(runtime.GOMAXPROCS(0), runtime.NumCPU()),
		QuickBatches:  16,
		Idle:          2 * time.Second,
		Stall:         10 * time.Second,
		WritePatience: 200 * time.Millisecond,
		Quiet:         50 * time.Millisecond,
		Drain:         time.Second,
		Abort:         3 * time.Second,
		Linger:        time.Second,
	}
}
