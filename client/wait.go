package client

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

// maxReservation is how far ahead Wait books a turn. It bounds the debt that callers
// who give up can leave in a bucket.
const maxReservation = 10 * time.Second

var errWaitTooLong = fmt.Errorf("rlserver: the wait would pass the deadline: %w", context.DeadlineExceeded)

// Wait spends the charge, and returns when the caller may act. If that cannot be before
// the context's deadline, it fails early with [context.DeadlineExceeded].
//
// On one bucket it books a turn up to 10 s ahead, so those callers are served in order,
// and one that is cancelled meanwhile stays charged. Otherwise it sleeps and asks again.
func (c *Client) Wait(ctx context.Context, charge Charge) (Decision, error) {
	for {
		r := &request{Charge: charge}
		if charge.algorithm().IsBucket() {
			r.mode, r.delay = algorithms.Reserve, min(maxReservation, timeLeft(ctx))
		}
		o, err := c.decide(ctx, r)
		switch {
		case err != nil:
			return Decision{}, err
		case o.Wait == Never:
			return o.Decision, ErrExceedsLimit
		case !o.Allowed && untilTurn(r, o.Decision) >= timeLeft(ctx):
			return o.Decision, errWaitTooLong
		}
		if err := sleep(ctx, o.Wait); err != nil {
			return Decision{}, err
		}
		if o.Allowed {
			o.Wait = 0
			return o.Decision, nil
		}
		if !charge.at.IsZero() {
			charge.at = charge.at.Add(o.Wait) // or the answer would never change
		}
	}
}

// untilTurn returns the least time before a denied request could be acted on.
func untilTurn(r *request, d Decision) time.Duration {
	if r.algorithm() == algorithms.Token && !d.Fallback {
		return d.Wait + r.delay // the wait is only until the turn can be booked
	}
	return d.Wait
}

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return max(0, time.Until(deadline))
	}
	return math.MaxInt64
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
