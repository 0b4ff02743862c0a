// Package replay runs a log of requests through a policy, at the log's own times, and
// reports whom it would have denied. Every decision is made by the server's own code.
package replay

import (
	"errors"
	"fmt"
	"io"

	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

// Options say how to read a log, and what to report.
type Options struct {
	Log requestlog.Options
	// Compare also runs each limit's numbers through every algorithm.
	Compare bool
	// Top is how many of the most denied subjects to name.
	Top int
	// MaxMemory, unless 0, bounds the bytes that are kept about subjects.
	MaxMemory int64
}

// replay is the state of one run.
type replay struct {
	Options
	policy   *policy.Policy
	enforcer *enforcer
	queue    *reorderQueue
	subjects *subjects
	timeline timeline
	budget   budget

	first                 FirstRequest
	decided, exempt, bans int64
	unknownPlans          unknownPlans

	matchesCost    func(method, target string) bool
	hasMatchedCost bool
}

// Run replays a log. A shadow policy is taken as if it were enforced.
func Run(log io.Reader, p *policy.Policy, options Options) (*Report, error) {
	return runWithWindow(log, p, options, reorderWindow)
}

func runWithWindow(log io.Reader, p *policy.Policy, options Options, window int) (*Report, error) {
	if err := checkNames(p, options.Log); err != nil {
		return nil, err
	}
	options.Log.AddressHeader, options.Log.HasSecrets = p.AddressHeader, p.IsSecret
	reader, err := requestlog.NewReader(log, options.Log)
	if err != nil {
		return nil, err
	}
	r := &replay{Options: options, policy: p, enforcer: newEnforcer(p), subjects: newSubjects(p, options.Compare), budget: budget{max: options.MaxMemory}}
	r.matchesCost = p.RouteMatcher()
	r.queue = &reorderQueue{window: window, release: r.decide}
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if err := r.add(&record); err != nil {
			return nil, err
		}
	}
	if err := r.queue.flush(); err != nil {
		return nil, err
	}
	return r.report(reader.Summary()), nil
}

func (r *replay) add(record *requestlog.Request) error {
	if r.queue.isTooLate(record.Time) {
		return r.queue.skip(record.Line, record.Time)
	}
	if !record.IsAnonymous && r.policy.SubjectHeader != "" {
		record.Subject = string(r.policy.AppendSubject(nil, []byte(record.Subject)))
	}
	q := request{line: record.Line, time: record.Time, subject: r.subjects.find(record.Subject, record.IsAnonymous), cost: record.Cost}
	if err := r.budget.check(r.subjects, r.enforcer); err != nil {
		return err
	}
	if !record.HasCost {
		q.cost = r.policy.CostOf(record.Method, record.Path)
		r.hasMatchedCost = r.hasMatchedCost || r.matchesCost(record.Method, record.Path)
	}
	if r.first.Line == 0 {
		r.first = newFirstRequest(r.policy, record, q.cost)
	}
	if record.Units != nil || record.Pers != nil {
		q.named = &grammar.Call{Units: record.Units, Pers: record.Pers}
	}
	if record.Plan != "" {
		q.plan = r.policy.Plan([]byte(record.Plan))
		if q.plan == nil {
			r.unknownPlans.add(record.Plan)
		}
	}
	return r.queue.add(q)
}

// decide takes the requests in the order of their times.
func (r *replay) decide(q *request) error {
	verdict, err := r.enforcer.check(q)
	if err == nil {
		err = r.count(q, verdict)
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", q.line, err)
	}
	r.budget.sweepIfDue(r.subjects, r.enforcer, q.time)
	return r.budget.check(r.subjects, r.enforcer)
}

func (r *replay) count(q *request, verdict *engine.Result) error {
	var counted Point
	switch {
	case verdict.Outcome == policy.Allowed:
		counted.Allowed = 1
	case verdict.Cause == 0:
		counted.Denied, counted.DeniedByBan = 1, 1
	default:
		counted.Denied = 1
		if r.policy.FirstBan() > 0 {
			r.bans++
		}
	}
	r.timeline.add(q.time, counted)
	r.decided++
	if q.subject.choice.IsExempt {
		r.exempt++
	}
	return r.subjects.record(q, counted, verdict.Cause)
}
