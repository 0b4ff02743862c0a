// Package script runs Lua as Redis does: it keeps scripts and libraries of functions, gives them their
// arguments and the redis library, and turns what they return into replies.
package script

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/redis/lua"
)

// Server is what one run of a script sees of the server.
type Server interface {
	// Call runs a command and returns its reply in RESP2, which may be an error
	// reply and lasts until the next call. Returning an error stops the script.
	// A slow command should call poll, and give up if that fails.
	Call(line [][]byte, mayWrite bool, poll func() error) (reply []byte, wrote bool, stop error)
	// Interrupted stops the script if it returns an error.
	Interrupted() error
}

// Job is one run of a script.
type Job struct {
	Script     *Script
	Server     Server
	User       string
	Keys, Args [][]byte
	IsReadOnly bool
	// IsShort asks for ErrNotShort in place of anything that could wait or take long.
	IsShort bool
	// SharedTime, unless nil, is how long a transaction's scripts have run. This one's time is added.
	SharedTime *time.Duration
	// Transaction is needed by a function, whose changes to variables last only if it commits.
	Transaction *Transaction
	// IsLastAttempt says that the transaction may have done what cannot be undone, and so cannot be run again.
	IsLastAttempt bool
	// Memory pays for what a large run holds and has written.
	Memory *budget.Pool
}

// ErrNotShort ends a run that must be made again, and not as a short one.
var ErrNotShort = errors.New("the script needs more than a short run")

// Engine compiles, keeps and runs scripts. It is safe for concurrent use.
type Engine struct {
	cache
	registry
	running   runList
	timeLimit time.Duration
	logger    *slog.Logger
	// The runners of scripts and those of functions have different globals.
	scriptRunners, functionRunners sync.Pool
	// holdingSeveral is held by a transaction that may wait for one library while it has another. Two could deadlock.
	holdingSeveral sync.Mutex
}

// NewEngine returns an engine that gives each script timeLimit, or the steps that go with it.
func NewEngine(timeLimit time.Duration, logger *slog.Logger) *Engine {
	e := &Engine{timeLimit: timeLimit, logger: logger}
	e.inForce.Store(new(Libraries))
	e.scriptRunners.New = func() any { return newRunner(e, scriptEnvironment()) }
	e.functionRunners.New = func() any { return newRunner(e, functionEnvironment()) }
	return e
}

// Run runs a script and writes its reply, which is an error if the script raised
// one. As in Redis, what such a script wrote stands.
//
// Run itself returns an error if the script was stopped, by the server or a limit.
// The caller must then take back its writes, and what there is of its reply.
func (e *Engine) Run(job *Job, out *resp.Writer) error {
	if longRuns := &job.Script.longRuns; longRuns.Load() > 0 {
		if job.IsShort {
			return ErrNotShort
		}
		longRuns.Add(-1)
	}
	if job.Script.IsFunction() {
		return e.runFunction(job, out)
	}
	return e.runJob(&e.scriptRunners, job, out)
}

func (e *Engine) runJob(runners *sync.Pool, job *Job, out *resp.Writer) error {
	r, _ := runners.Get().(*runner)
	err := r.execute(job, out)
	if r.Reset() && cap(r.lineText) <= keptLineSize {
		runners.Put(r)
	}
	if err != nil && job.IsShort {
		job.Script.longRuns.Store(runsBetweenTries)
	}
	return err
}

const keptLineSize = 64 << 10

// A script that was too much for a short run will be so again, for a while.
const runsBetweenTries = 100

// runner is a machine with the redis library. Scripts can change nothing in it, so it is used again.
type runner struct {
	*lua.Machine
	engine   *Engine
	pollFunc func() error
	line     [][]byte // scratch for redis.call
	lineText []byte
	run
}

// run is the state of one script's run.
type run struct {
	Job
	started               time.Time // zero in a short run
	stopped               error     // by a poll within a command
	writes, written, logs int
	loan                  budget.Loan
	listed                *listedRun // nil until the first poll
	// loading is nil unless the run is of a library's top level.
	loading *registration
}

// scriptEnvironment has KEYS and ARGV, in that order.
var scriptEnvironment = sync.OnceValue(func() *lua.Environment {
	return lua.NewEnvironment("user_script", globalsWith(redisLibrary), "KEYS", "ARGV")
})

func globalsWith(redis lua.Library) map[string]lua.Value {
	os := lua.Library{"clock": method((*runner).clock)}
	table := redis.Table(redisConstants)
	return map[string]lua.Value{"redis": table, "server": table, "os": os.Table(nil)} // the second is Valkey's name
}

// method makes a library function of a runner's method.
func method(run func(*runner, lua.Call) int) lua.Function {
	return func(c lua.Call) int { return run(c.Host.(*runner), c) }
}

func newRunner(e *Engine, environment *lua.Environment) *runner {
	r := &runner{engine: e}
	r.Machine, r.pollFunc = environment.NewMachine(r), r.Poll
	return r
}

func (r *runner) execute(job *Job, out *resp.Writer) error {
	r.Job, r.loan.Pool = *job, job.Memory
	library := job.Script.library
	ownsVariables := library != nil && job.Transaction.holds(&library.variables)
	if ownsVariables {
		r.MayChange()
	}
	if !job.IsShort {
		r.started = time.Now()
	}
	err := r.Protect(func() { r.writeReply(out, r.evaluate(), 0) })
	if raised, ok := err.(*lua.Error); ok { //nolint:errorlint // it is never wrapped
		err = r.Protect(func() {
			out.Error(fmt.Sprintf("%s script: %s, on @%s:%d.", r.errorText(raised.Value), job.Script.Name, r.ChunkName, raised.Line))
		})
	}
	if ownsVariables {
		err = r.settleVariables(cmp.Or(err, out.Err()))
	}
	if bug, ok := errors.AsType[lua.BugError](err); ok {
		r.engine.logger.Error("a script met a bug in rlserver: please report it", "script", job.Script.Name, "panic", bug.Text, "stack", string(bug.Stack))
	}
	if job.SharedTime != nil {
		*job.SharedTime += time.Since(r.started)
	}
	if r.listed != nil {
		r.engine.running.remove(r.listed)
		if err != nil && r.listed.isKilled.Load() {
			err = errKilled // or the caller might run it again
		}
	}
	r.loan.Repay()
	r.run = run{}
	return err
}

func (r *runner) evaluate() lua.Value {
	if r.Script.IsFunction() {
		return r.callFunction()
	}
	r.SetVariable(0, r.Keys)
	r.SetVariable(1, r.Args)
	return r.Execute(r.Script.program)
}

// errorText returns the error reply for what a script raised.
func (r *runner) errorText(failure lua.Value) string {
	if failure.Kind() != lua.KindTable {
		return "ERR " + failure.String()
	}
	if text := r.Field(failure.Table(), lua.ErrorField); text.Kind() == lua.KindString {
		return text.Text()
	}
	return "ERR unknown error"
}
