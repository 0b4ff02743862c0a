package client

import (
	"context"
	"fmt"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

// The server's bounds.
const (
	maxHolders     = 1_000_000
	maxHolderBytes = 256
)

// Acquire gives a holder one of a key's limit places, until [Client.Release] or for
// ttl, so that a crash frees it. Acquiring again keeps the place and restarts ttl.
func (c *Client) Acquire(ctx context.Context, key, holder string, limit int64, ttl time.Duration) (Decision, error) {
	o, err := c.decide(ctx, &request{Charge: leaseCharge(key, holder, limit, ttl), holder: holder})
	return o.Decision, err
}

// Release frees a holder's place, and reports whether it had one.
func (c *Client) Release(ctx context.Context, key, holder string) (bool, error) {
	// Releasing depends on neither the limit nor the ttl.
	r := &request{Charge: leaseCharge(key, holder, 1, time.Second), holder: holder, mode: algorithms.Release}
	if err := r.check(); err != nil {
		return false, err
	}
	// A place may be given during an outage and released after it, or the reverse.
	heldLocally := c.local != nil && c.local.decide(r).Allowed
	reply, err := c.conn.do(ctx, r.command()...)
	switch {
	case err == nil:
		return heldLocally || reply.Val() == int64(1), nil
	case heldLocally && isOutage(err):
		return true, nil
	}
	return false, err
}

func leaseCharge(key, holder string, limit int64, ttl time.Duration) Charge {
	l := newWindow(algorithms.Lease, limit, ttl)
	switch {
	case limit > maxHolders:
		l.err = fmt.Errorf("rlserver: invalid limit %d: expected at most %d holders", limit, maxHolders)
	case len(holder) > maxHolderBytes:
		l.err = fmt.Errorf("rlserver: a holder's name may have at most %d bytes", maxHolderBytes)
	}
	return l.For(key)
}
