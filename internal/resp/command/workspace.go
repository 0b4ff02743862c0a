package command

import (
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/internal/redis/script"
	"github.com/rlserver/rlserver/shards"
)

const (
	// A workspace that has grown past these gives that memory up.
	keptOutputSize = budget.OwnBytes
	keptWords      = 4 * groupWords
	// maxPinnedInput is the largest buffer that a workspace may be left pointing into.
	maxPinnedInput = 64 << 10
)

// workspace is the memory that commands run in. Nothing that one session leaves in it
// bears on the next.
type workspace struct {
	// calls are framed and waiting to run, and words are all of theirs.
	calls []call
	words [][]byte
	// flags has those of any of the calls.
	flags    commandFlags
	schedule schedule
	// upcoming is the keys that are being prefetched.
	upcoming []shards.Key

	requests []engine.Request
	results  []engine.Result

	counter callCounter
	// began is when the batch did.
	began algorithms.Micros

	out     resp.Writer
	held    heldReply
	durable durableReplies
	// monitored is lines for MONITOR, since the last write.
	monitored []byte

	view *txn.View // nil until it is needed
	// deadline is when the EXEC or heavy command under way must end, and otherwise zero. scriptTime is how
	// long the scripts of the transaction under way have run.
	deadline   time.Time
	scriptTime time.Duration
	// variables has those of the libraries that the transaction under way may change.
	variables script.Transaction
	// shortRunWork is the size of a short run's keys, summed over its calls.
	shortRunWork int
	// isShortRun says that the transaction under way holds locks, not claims. scriptCall is a script's latest command.
	isShortRun bool
	scriptCall call
}

// noClientMemory is the pool of a session that must not wait, as a large reply would make it.
var noClientMemory = budget.New(0)

// begin borrows a workspace, and reads the clock once for a batch of quick commands.
func (s *Session) begin(mayWait bool) {
	s.workspace, _ = s.service.workspaces.Get().(*workspace)
	s.caller.MustNotWait, s.out.Loan.Pool = !mayWait, noClientMemory
	if mayWait {
		s.out.Loan.Pool = s.service.ClientMemory
	}
	s.out.RESP3, s.caller.Now = s.isRESP3, s.service.Engine.Now()
	s.began = s.caller.Now
}

// end gives the workspace back, unless its old calls would keep a large input buffer alive.
// After a panic it is not called, so the workspace is dropped then too.
func (s *Session) end(inputSize int) {
	w := s.workspace
	s.workspace = nil
	w.out.Reset()
	if inputSize > maxPinnedInput {
		return
	}
	if cap(w.words) > keptWords || cap(w.calls) > keptWords {
		w.calls, w.words = nil, nil
	}
	s.service.workspaces.Put(w)
}
