package script

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/redis/lua"
)

// variables is a library's state. Calls share it until one tries to change it. From then
// on, each transaction that calls the library has it alone.
type variables struct {
	// callbacks is an array with one for each function. The variables are their upvalues.
	callbacks  *lua.Kept
	lock       sync.RWMutex
	isStateful atomic.Bool
}

// Transaction holds the variables that its functions may have changed. It must end
// with Commit or RollBack, and can then be used again.
type Transaction struct {
	held []*variables
	// turn is the engine's lock on holding several, if it has that.
	turn *sync.Mutex
}

// Commit makes the changes final.
func (t *Transaction) Commit() {
	for _, v := range t.held {
		if v.callbacks.Commit() {
			v.isStateful.Store(true)
		}
	}
	t.release()
}

// RollBack undoes any changes that have not been committed.
func (t *Transaction) RollBack() {
	for _, v := range t.held {
		v.callbacks.RollBack()
	}
	t.release()
}

func (t *Transaction) release() {
	for _, v := range t.held {
		v.lock.Unlock()
	}
	if t.turn != nil {
		t.turn.Unlock()
	}
	clear(t.held)
	t.held, t.turn = t.held[:0], nil
}

// runFunction is runJob with the library's variables locked. A short run does not wait for them.
func (e *Engine) runFunction(job *Job, out *resp.Writer) error {
	v := &job.Script.library.variables
	if job.IsLastAttempt || v.isStateful.Load() {
		if !e.hold(job, v) {
			return ErrNotShort
		}
		return e.runJob(&e.functionRunners, job, out)
	}
	if !job.IsShort {
		v.lock.RLock()
	} else if !v.lock.TryRLock() {
		return ErrNotShort
	}
	defer v.lock.RUnlock()
	err := e.runJob(&e.functionRunners, job, out)
	if errors.Is(err, lua.ErrNotWritable) {
		v.isStateful.Store(true)
		return ErrNotShort
	}
	return err
}

// hold gives the variables to the job's transaction.
func (e *Engine) hold(job *Job, v *variables) bool {
	t := job.Transaction
	if t.holds(v) {
		return true
	}
	if job.SharedTime != nil && t.turn == nil {
		t.turn = &e.holdingSeveral
		t.turn.Lock()
	}
	if !job.IsShort {
		v.lock.Lock()
	} else if !v.lock.TryLock() {
		return false
	}
	t.held = append(t.held, v)
	return true
}

func (t *Transaction) holds(v *variables) bool { return slices.Contains(t.held, v) }

// settleVariables keeps what a run has changed, unless the run has failed or that does.
func (r *runner) settleVariables(failure error) error {
	if failure == nil {
		failure = r.Protect(func() { r.KeepChanges(r.Script.library.callbacks) })
	}
	if failure != nil {
		r.UndoChanges()
	}
	return failure
}
