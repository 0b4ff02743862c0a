package replay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

const (
	// reorderWindow is how many lines from its place a request may be. It is in lines
	// and not in time, so that it bounds memory and one wild time spoils nothing.
	reorderWindow = 100_000
	// maxLateRun is how many lines in a row may come too late. More are no stragglers.
	maxLateRun = 1000
)

// reorderQueue puts requests in the order of their times. It collects two windows of
// them, sorts those, and releases the earlier.
type reorderQueue struct {
	window  int
	release func(*request) error

	waiting  []request
	released algorithms.Micros // the latest time so far
	late     requestlog.Skipped
	lateRun  int
}

func (q *reorderQueue) isTooLate(t algorithms.Micros) bool { return t < q.released }

// skip counts a request that is too late.
func (q *reorderQueue) skip(line int64, t algorithms.Micros) error {
	q.lateRun++
	if q.lateRun == maxLateRun {
		return fmt.Errorf("by line %d the log has gone back in time: if it is newest first, reverse it with tac; if it is several files, join them oldest first", line)
	}
	behind := time.Duration(q.released-t) * time.Microsecond
	q.late.Add(line, fmt.Errorf("it is %s before what was already replayed", behind))
	return nil
}

func (q *reorderQueue) add(r request) error {
	q.lateRun = 0
	q.waiting = append(q.waiting, r)
	if len(q.waiting) < 2*q.window {
		return nil
	}
	return q.releaseFirst(q.window)
}

func (q *reorderQueue) flush() error { return q.releaseFirst(len(q.waiting)) }

func (q *reorderQueue) releaseFirst(n int) error {
	// A stable sort keeps the log's order within one moment, and is quick on what is nearly sorted.
	slices.SortStableFunc(q.waiting, func(a, b request) int { return cmp.Compare(a.time, b.time) })
	for i := range q.waiting[:n] {
		q.released = q.waiting[i].time
		if err := q.release(&q.waiting[i]); err != nil {
			return err
		}
	}
	q.waiting = slices.Delete(q.waiting, 0, n)
	return nil
}
