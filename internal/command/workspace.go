package command

import (
	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/txn"
)

// A workspace that has grown past these gives that memory up.
const (
	keptOutputSize = 4 * flushSize
	keptWords      = 4096
)

// workspace is the memory that commands run in. Between batches it holds nothing of any
// session's.
type workspace struct {
	// calls are framed and waiting to run, and words are all of theirs.
	calls []call
	words [][]byte
	names nameCache
	plan  plan

	plain    plainCalls
	parser   grammar.Parser
	requests []engine.Request
	results  []engine.Result

	out, scriptOut resp.Writer
	held           heldReply
	// monitored is lines for MONITOR, since the last write.
	monitored []byte
	view      *txn.View // nil until it is needed
}

// begin borrows a workspace, and reads the clock once for a batch of quick commands.
func (s *Session) begin() {
	s.workspace, _ = s.service.workspaces.Get().(*workspace)
	s.out.RESP3, s.caller.Now = s.isRESP3, s.service.Engine.Now()
}

// end gives the workspace back. After a panic it is not called, and the workspace is dropped.
func (s *Session) end() {
	w := s.workspace
	s.workspace = nil
	w.out.Reset(keptOutputSize)
	w.scriptOut.Reset(flushSize)
	if cap(w.words) > keptWords || cap(w.calls) > keptWords {
		w.calls, w.words = nil, nil
	}
	s.service.workspaces.Put(w)
}
