package client

import (
	"context"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

// Allow spends the charge if it fits. A denial spends nothing.
func (c *Client) Allow(ctx context.Context, charge Charge) (Decision, error) {
	o, err := c.decide(ctx, &request{Charge: charge})
	return o.Decision, err
}

// Peek reports whether the charge would be allowed, and spends nothing.
func (c *Client) Peek(ctx context.Context, charge Charge) (Decision, error) {
	o, err := c.decide(ctx, &request{Charge: charge, peek: true})
	return o.Decision, err
}

// Force spends the charge, into debt if need be. It is for a cost that is known only
// afterwards, such as bytes sent.
func (c *Client) Force(ctx context.Context, charge Charge) (Decision, error) {
	o, err := c.decide(ctx, &request{Charge: charge, mode: algorithms.Force})
	return o.Decision, err
}

// Refund gives back a charge that was allowed age ago, as far as it still counts.
func (c *Client) Refund(ctx context.Context, charge Charge, age time.Duration) (Decision, error) {
	o, err := c.decide(ctx, &request{Charge: charge, mode: algorithms.Refund, delay: age})
	return o.Decision, err
}

// Reserve spends a charge on one bucket if its turn comes within maxWait. The caller
// must then hold for [Decision.Wait] before acting.
func (c *Client) Reserve(ctx context.Context, charge Charge, maxWait time.Duration) (Decision, error) {
	o, err := c.decide(ctx, &request{Charge: charge, mode: algorithms.Reserve, delay: maxWait})
	return o.Decision, err
}

// TakeUpTo spends as many whole units as one limit has left, up to the charge's cost.
// If it takes none, the decision is a denial with the wait for one.
func (c *Client) TakeUpTo(ctx context.Context, charge Charge) (taken int64, d Decision, err error) {
	o, err := c.decide(ctx, &request{Charge: charge, mode: algorithms.UpTo})
	return o.taken, o.Decision, err
}

// Settle corrects the earlier charge with this one's id, to this one's costs. Costs of 0 cancel
// it. It fails with [ErrUnknownID] if the server has no such charge. [Client.Hold] is the
// easier way, where one process does both.
func (c *Client) Settle(ctx context.Context, charge Charge) (Decision, error) {
	return c.account(ctx, &request{Charge: charge, settles: true})
}

// AtLeast raises what has been spent to the charge's cost, if it is less. It loads usage
// from elsewhere, and is safe to call twice.
func (c *Client) AtLeast(ctx context.Context, charge Charge) (Decision, error) {
	return c.account(ctx, &request{Charge: charge, mode: algorithms.AtLeast})
}

// account is decide for a request whose point is to be recorded, which no fallback can do.
func (c *Client) account(ctx context.Context, r *request) (Decision, error) {
	if err := r.check(); err != nil {
		return Decision{}, err
	}
	o, err := c.ask(ctx, r)
	return o.Decision, err
}

// Reset forgets what the charge's keys have spent, and lifts a policy's ban. With [Charge.Per], it
// forgets only what that value has spent.
func (c *Client) Reset(ctx context.Context, charge Charge) error {
	if err := charge.check(); err != nil {
		return err
	}
	defer c.denials.forget()
	if c.local != nil {
		c.local.reset(charge)
	}
	args := []any{"DEL"}
	for _, l := range charge.layers {
		args = append(args, l.key)
	}
	if charge.isPolicy() {
		args = details{pers: charge.pers, isAnonymous: charge.isAnonymous}.appendTo(charge.about("RL.RESET"))
	}
	_, err := c.conn.do(ctx, args...)
	return err
}
