package script

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/internal/redis/lua"
)

var errKilled error = lua.LimitError{Cause: errors.New("it was killed by SCRIPT KILL or FUNCTION KILL")}

// Running is a run that is under way.
type Running struct {
	Script     *Script
	User       string
	Keys, Args [][]byte
	IsReadOnly bool
	Started    time.Time
}

// runList has the runs that have lasted until a poll, so that the quick ones never take its lock.
type runList struct {
	mu   sync.Mutex
	runs []*listedRun // the oldest first
}

type listedRun struct {
	Running
	isKilled atomic.Bool
}

func (l *runList) add(r *run) *listedRun {
	listed := &listedRun{Running: Running{r.Script, r.User, r.Keys, r.Args, r.IsReadOnly, r.started}}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs = append(l.runs, listed)
	return listed
}

func (l *runList) remove(listed *listedRun) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs = slices.DeleteFunc(l.runs, func(other *listedRun) bool { return other == listed })
}

// withOldest calls use, during which the run cannot end. It reports whether any matched.
func (l *runList) withOldest(matches func(*Running) bool, use func(*listedRun)) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.runs, func(r *listedRun) bool { return !r.isKilled.Load() && matches(&r.Running) })
	if i >= 0 {
		use(l.runs[i])
	}
	return i >= 0
}

// KillOldest stops the oldest run that matches, and reports whether there was one.
func (e *Engine) KillOldest(matches func(*Running) bool) bool {
	return e.running.withOldest(matches, func(r *listedRun) { r.isKilled.Store(true) })
}

// Oldest returns a copy of the oldest run that matches, or nil.
func (e *Engine) Oldest(matches func(*Running) bool) (found *Running) {
	e.running.withOldest(matches, func(r *listedRun) {
		found = new(r.Running)
		found.Keys, found.Args = cloneWords(r.Keys), cloneWords(r.Args) // they lie in their client's buffer
	})
	return found
}

func cloneWords(words [][]byte) (clones [][]byte) {
	for _, word := range words {
		clones = append(clones, bytes.Clone(word))
	}
	return clones
}
