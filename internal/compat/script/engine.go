// Package script runs Lua as Redis does, in a sandbox.
//
// It uses gopher-lua's parser, compiler and virtual machine, but none of its
// libraries: they differ from Lua 5.1 in silent ways, and cannot be stopped. What
// the compiler and machine get wrong is corrected by rewriting the syntax tree.
//
// The first script to run lowers gopher-lua's global MaxArrayIndex, for the whole
// process and for good. Importing the package, making an engine and compiling leave
// it alone. Other users of gopher-lua in the process must not be running at that
// moment, and a table that they made earlier loses its items from index 32,768 on.
package script

import (
	"log/slog"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/resp"
)

// Host is the server, as one run of a script sees it.
type Host interface {
	// Call runs a command and returns its reply in RESP2, which may be an error
	// reply and lasts until the next call. Returning an error stops the script.
	// A slow command should call poll, and give up if that fails.
	Call(line [][]byte, mayWrite bool, poll func() error) (reply []byte, wrote bool, stop error)
	// Interrupted stops the script if it returns an error.
	Interrupted() error
	// TimeSpent returns how much of the time limit earlier scripts have used. Those of
	// one transaction share it.
	TimeSpent() time.Duration
}

// Engine compiles, keeps and runs scripts. It is safe for concurrent use.
type Engine struct {
	cache
	timeLimit time.Duration
	logger    *slog.Logger
	machines  sync.Pool
}

// NewEngine returns an engine that stops a script after timeLimit.
func NewEngine(timeLimit time.Duration, logger *slog.Logger) *Engine {
	return &Engine{timeLimit: timeLimit, logger: logger}
}

// Run runs a script and writes its reply, which is an error if the script raised
// one. As in Redis, what such a script wrote stands.
//
// Run itself returns an error if the script was stopped, by the host or a limit.
// The caller must then take back its writes, and what there is of its reply.
func (e *Engine) Run(s *Script, host Host, keys, args [][]byte, out *resp.Writer) error {
	m, ok := e.machines.Get().(*machine)
	if !ok {
		m = newMachine(e)
	}
	err := m.execute(s, host, keys, args, out)
	// After a heavy run, the machine's stacks may be large and pin much garbage.
	if !m.isHeavy {
		m.run = run{}
		e.machines.Put(m)
	}
	return err
}
