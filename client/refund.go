package client

import (
	"cmp"
	"context"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

const sweepsPerTTL = 4

// sweep ends the leases that have outlived their TTL, until the context ends.
func (l *Leaser) sweep(ctx context.Context) {
	for sleep(ctx, l.options.TTL/sweepsPerTTL) == nil {
		// The tokens of a refund that fails refill in time, like spent ones.
		_ = l.refundOlderThan(l.options.TTL)
	}
}

// refundOlderThan ends the leases that were last renewed at least age ago, and returns
// the first error.
func (l *Leaser) refundOlderThan(age time.Duration) (err error) {
	cutoff := time.Since(l.start) - age
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, held := range l.leases {
		if held.renewedAt > cutoff || held.transfer != nil {
			continue
		}
		if held.tokens > 0 {
			err = cmp.Or(err, l.refund(key, held))
		}
		delete(l.leases, key)
	}
	return err
}

// refund is called with the lock held, and lets go of it while the server is asked.
func (l *Leaser) refund(key string, held *lease) error {
	// The age is 0 because these tokens were never acted on, however long they were held.
	r := &request{Charge: l.charge(key, held.tokens), mode: algorithms.Refund}
	held.tokens = 0
	held.beginTransfer()
	l.mu.Unlock()
	_, err := l.client.ask(context.Background(), r)
	l.mu.Lock()
	held.endTransfer(nil)
	return err
}
