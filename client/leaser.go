package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

const (
	defaultLeaseTTL  = time.Second
	defaultLeaseKeys = 10_000
)

// LeaseOptions configures a [Leaser]. Batch is required.
type LeaseOptions struct {
	// Batch is the most tokens held for a key, from 1 to the bucket's capacity.
	Batch int64
	// TTL is about how long unused tokens are kept. The default is a second.
	TTL time.Duration
	// MaxKeys is the most keys with a lease. Calls on others go to the server one by
	// one. The default is 10,000.
	MaxKeys int
}

// Leaser takes a token bucket's tokens from the server in batches, hands them out in
// this process, and refunds those it has not used. It is safe for concurrent use.
//
// The price is a bounded error. With n leasers on a key, in any span of time:
//
//   - They allow at most n × Batch more than the bucket alone could.
//   - A call can be denied while they hold up to n × Batch tokens unused. A leaser that
//     finds the bucket dry also denies until a batch could have refilled, or for TTL if
//     that is less, and at least until one token has.
//
// It is the wrong tool for keys that see less than a batch in a TTL, and for limits that
// must be exact.
type Leaser struct {
	client  *Client
	limit   Limit
	options LeaseOptions
	// pause is how long to leave a dry bucket alone. Asking for each token as it drips
	// in would load the server most just when a key is over its limit.
	pause time.Duration
	start time.Time

	stop    context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	leases   map[string]*lease
	isClosed bool
}

// NewLeaser returns a leaser for a [TokenBucket]. It must be closed.
func (c *Client) NewLeaser(limit Limit, o LeaseOptions) (*Leaser, error) {
	o.TTL, o.MaxKeys = cmp.Or(o.TTL, defaultLeaseTTL), cmp.Or(o.MaxKeys, defaultLeaseKeys)
	switch err := limit.check(); {
	case err != nil:
		return nil, err
	case limit.rule.Algorithm != algorithms.Token:
		return nil, errors.New("rlserver: only a token bucket can be leased")
	case o.Batch < 1 || o.Batch > limit.rule.Limit.Floor():
		return nil, fmt.Errorf("rlserver: invalid batch %d: expected from 1 to the capacity, %s", o.Batch, limit.size)
	case o.TTL < time.Millisecond || o.MaxKeys < 0:
		return nil, errors.New("rlserver: LeaseOptions.TTL must be at least 1 ms, and MaxKeys not negative")
	}
	batchRefill := time.Duration(float64(o.Batch) / limit.perSecond * float64(time.Second))
	ctx, stop := context.WithCancel(c.conn.life)
	l := &Leaser{
		client: c, limit: limit, options: o, pause: min(batchRefill, o.TTL),
		start: time.Now(), stop: stop, leases: map[string]*lease{},
	}
	l.workers.Go(func() { l.sweep(ctx) })
	return l, nil
}

// Allow spends a whole cost from a key's lease, which it first renews if need be. A
// cost above Batch goes to the server. [Decision.Remaining] and [Decision.Reset] are
// estimates from the last renewal.
//
// During an outage it uses up what it holds, and then the client's fallback decides.
func (l *Leaser) Allow(ctx context.Context, key string, cost int64) (Decision, error) {
	for {
		d, pending, ok := l.tryLease(key, cost)
		switch {
		case !ok:
			return l.client.Allow(ctx, l.charge(key, cost))
		case pending == nil:
			return d, nil
		}
		select {
		case <-pending.done:
		case <-ctx.Done():
			return Decision{}, ctx.Err()
		}
		if isOutage(pending.err) {
			return l.client.fallBack(ctx, &request{Charge: l.charge(key, cost)}, pending.err).Decision, nil
		} else if pending.err != nil {
			return Decision{}, pending.err
		}
	}
}

// Close refunds the unused tokens. Later calls go to the server one by one.
func (l *Leaser) Close() error {
	l.mu.Lock()
	l.isClosed = true
	l.mu.Unlock()
	l.stop()
	l.workers.Wait()
	return l.refundOlderThan(0)
}

// tryLease returns a decision, or else a transfer to wait for. It reports false if the
// call is not one for a lease.
func (l *Leaser) tryLease(key string, cost int64) (d Decision, pending *transfer, ok bool) {
	if cost < 1 || cost > l.options.Batch || len(key) > maxKeyBytes {
		return d, nil, false
	}
	now := time.Since(l.start)
	l.mu.Lock()
	defer l.mu.Unlock()

	held := l.leases[key]
	if held != nil {
		if d, ok := held.decide(cost, l.limit.rule.Limit.Floor(), now); ok {
			return d, nil, true
		}
	}
	switch {
	case l.isClosed, l.client.conn.breaker.err() != nil, held == nil && len(l.leases) >= l.options.MaxKeys:
		return d, nil, false
	case held == nil:
		held = &lease{}
		l.leases[strings.Clone(key)] = held // the key may be a slice of something far larger
	}
	if held.transfer == nil {
		l.beginRenewal(key, held)
	}
	return d, held.transfer, true
}

// beginRenewal tops a lease up to a batch. That happens in the background, so that a
// caller who gives up does not take the batch with it.
func (l *Leaser) beginRenewal(key string, held *lease) {
	requested := l.options.Batch - held.tokens
	held.beginTransfer()
	l.workers.Go(func() {
		o, err := l.client.ask(context.Background(), &request{Charge: l.charge(key, requested), mode: algorithms.UpTo})
		now := time.Since(l.start)
		l.mu.Lock()
		defer l.mu.Unlock()
		if err == nil {
			held.tokens += o.taken
			held.remaining, held.renewedAt, held.resetAt = o.Remaining, now, now+o.Reset
			if o.taken < requested {
				held.askAt = now + max(o.Wait, l.pause)
			}
		}
		held.endTransfer(err)
	})
}

func (l *Leaser) charge(key string, cost int64) Charge { return l.limit.For(key).Cost(float64(cost)) }
