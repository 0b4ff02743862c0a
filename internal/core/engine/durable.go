package engine

import (
	"context"
	"time"

	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/storage/changelog"
)

// CommitTimeout is how long the answer to a durable request may be held.
const CommitTimeout = 5 * time.Second

// ErrNoDirectory refuses a durable request.
var ErrNoDirectory = fault.New(fault.Invalid, "DURABLE needs a server that saves its state, and so does a durable limit: start it with --dir")

// UnsafeError says that a request has been decided, but a crash might undo that.
type UnsafeError struct{ Cause error }

func (e UnsafeError) Error() string {
	return "the call could not be made durable, and may have been charged; it can be sent again with its id: " + e.Cause.Error()
}

// Kind is for package fault.
func (UnsafeError) Kind() fault.Kind { return fault.Uncertain }

// AwaitCommits returns when the answers with these commits may be given. One whose Err it
// sets must give way to that error. A single wait serves any number of them.
func (e *Engine) AwaitCommits(commits []changelog.Commit) {
	ctx := e.commitDeadline()
	e.AwaitSafe(ctx, commits)
	for i := range commits {
		if c := &commits[i]; c.Err != nil {
			c.Err = UnsafeError{c.Err}
			e.unsafeCommits.Add(1)
		}
	}
}

// AwaitCommit is AwaitCommits for one.
func (e *Engine) AwaitCommit(commit changelog.Commit) error {
	commits := []changelog.Commit{commit}
	e.AwaitCommits(commits)
	return commits[0].Err
}

// sharedDeadline serves all waits that begin at about one time. A timer for each would
// cost a twentieth of a durable call.
type sharedDeadline struct {
	context.Context
	cancel context.CancelFunc
	began  time.Time
}

func (e *Engine) commitDeadline() context.Context {
	const sharedFor = 20 * time.Millisecond
	d := e.deadline.Load()
	if d == nil || time.Since(d.began) > sharedFor {
		d = &sharedDeadline{began: time.Now()}
		d.Context, d.cancel = context.WithTimeout(context.Background(), CommitTimeout)
		e.deadline.Store(d)
	}
	return d
}

// UnsafeCommits counts the errors that AwaitCommits has given.
func (e *Engine) UnsafeCommits() int64 { return e.unsafeCommits.Load() }
