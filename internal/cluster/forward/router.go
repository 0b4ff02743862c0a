// Package forward takes commands to the node that owns their keys.
//
// Between nodes a command travels as its words and comes back as RESP, in every release,
// so that a cluster can be upgraded while it serves.
package forward

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/slot"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/shards"
)

// NoSlot is the slot of a command without keys.
const NoSlot = -1

// ErrTryAgain says that a handover outlasted the wait for it.
var ErrTryAgain = fault.New(fault.TryAgain, "the key's partition is changing hands, and the command has not run")

// DownError says that no node can run a command for now. It has not run.
type DownError struct{ Cause error }

func (e DownError) Error() string { return "The cluster is down: " + e.Cause.Error() }

// Kind is for package fault.
func (DownError) Kind() fault.Kind { return fault.Down }

func (e DownError) Unwrap() error { return e.Cause }

var errUnreachable = errors.New("cannot reach the node")

// Router finds and reaches owners. It is safe for concurrent use.
type Router struct {
	Node *cluster.Node
	// ScriptTimeLimit is the owners', who may take that long.
	ScriptTimeLimit time.Duration
	// Interrupted ends a wait if it returns an error.
	Interrupted func() error
	// ClientMemory pays for large replies while they wait here.
	ClientMemory *budget.Pool

	lanes sync.Map // of *lane, by member
}

// Locate returns where a slot's commands go now. NoSlot is local.
func (r *Router) Locate(slot int) (*cluster.Route, error) {
	if slot == NoSlot {
		return &cluster.Route{IsLocal: true}, nil
	}
	route := r.Node.Routes().OfSlot(slot)
	if err := r.Node.Readiness(); err != nil {
		return nil, err
	}
	if route.Err != nil && !errors.Is(route.Err, cluster.ErrMoving) {
		return nil, DownError{route.Err}
	}
	return route, route.Err
}

// RetryBudget keeps a pipeline from waiting out the same hold-up once for each of its
// calls. The zero value is ready.
type RetryBudget struct{ spentUntil time.Time }

// Retry makes attempts until a node takes one. It waits out a handover rather than give
// ErrTryAgain, on which clients spend all their retries within moments.
func (r *Router) Retry(p *RetryBudget, attempt func() error) error {
	began := time.Now()
	for tries := 0; ; tries++ {
		switch err := attempt(); {
		case errors.Is(err, cluster.ErrMoving), errors.Is(err, shards.ErrNotServed):
		case errors.Is(err, cluster.ErrNoQuorum), errors.Is(err, cluster.ErrUnformed):
			if !r.Node.MaySoonBeReady() {
				return DownError{err}
			}
		default:
			return err
		}
		wasSpent := began.Before(p.spentUntil)
		if wasSpent && tries > 0 {
			return ErrTryAgain
		}
		if time.Since(began) > 2*r.Node.Lease {
			p.spentUntil = time.Now().Add(r.Node.Lease / 2)
			return ErrTryAgain
		}
		if err := r.Interrupted(); err != nil {
			return err
		}
		r.Node.Park()
	}
}

// Resend is Retry for a call that is safe to run twice, so it also waits out its owner's
// failure. Failure is how an earlier attempt ended, if there was one.
func (r *Router) Resend(p *RetryBudget, failure error, attempt func() error) error {
	err := r.Retry(p, func() error {
		err := attempt()
		if !IsOwnerLost(err) {
			return err
		}
		if !fault.Is[UncertainError](failure) {
			failure = err
		}
		return shards.ErrNotServed
	})
	// Unlike an UncertainError, these would tell the caller that the call has not run.
	if failure != nil && (errors.Is(err, ErrTryAgain) || fault.Is[DownError](err) || errors.Is(err, engine.ErrShutdown)) {
		return failure
	}
	return err
}

// IsOwnerLost reports whether an error is one that a failover may mend.
func IsOwnerLost(err error) bool {
	return fault.Is[UncertainError](err) || errors.Is(err, errUnreachable)
}

// Route implements engine.Router.
func (r *Router) Route(c *engine.Caller, name []byte, mayRunTwice bool, do func(engine.Owner) error) error {
	s, isFirst := slot.Of(name), true
	attempt := func() error {
		if !isFirst && c.IsCancelled() {
			return engine.ErrCancelled
		}
		isFirst = false
		route, err := r.Locate(s)
		switch {
		case err != nil:
			return err
		case route.IsLocal:
			return do(nil)
		}
		return do(owner{r, route.Owner, s})
	}
	if mayRunTwice {
		return r.Resend(new(RetryBudget), nil, attempt)
	}
	return r.Retry(new(RetryBudget), attempt)
}

// Borrow returns a link to a member, which the caller must release. A member that cannot
// be reached is a DownError at once: to wait for a failover would hold up the
// connection's calls for other nodes' keys.
func (r *Router) Borrow(member string) (*cluster.Link, error) {
	link, err := r.Node.Borrow(member)
	if err != nil {
		return nil, unreachable(member, err)
	}
	return link, nil
}

func unreachable(member string, cause error) error {
	return DownError{fmt.Errorf("%w %s, which has this key: %w", errUnreachable, member, cause)}
}
