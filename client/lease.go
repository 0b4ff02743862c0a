package client

import "time"

// lease is the tokens that a Leaser holds for one key. Its times count from the
// Leaser's start, and the Leaser's lock guards it.
type lease struct {
	tokens int64
	// remaining and resetAt describe the server's bucket as of renewedAt.
	remaining          int64
	renewedAt, resetAt time.Duration
	// askAt is when a bucket that ran dry is worth asking again.
	askAt time.Duration
	// transfer is the renewal or refund in flight. The error bound rests on there
	// being only one, so that no more than a batch is ever out of the bucket.
	transfer *transfer
}

// transfer is tokens on their way from or to the server.
type transfer struct {
	done chan struct{}
	err  error // of a renewal, once done
}

// decide reports false if the server must be asked first.
func (l *lease) decide(cost, limit int64, now time.Duration) (d Decision, ok bool) {
	switch {
	case cost <= l.tokens:
		l.tokens -= cost
		d.Allowed = true
	case now < l.askAt:
		d.Wait = l.askAt - now
	default:
		return d, false
	}
	d.Limit, d.Remaining, d.Reset, d.Layer = limit, min(limit, l.remaining+l.tokens), max(0, l.resetAt-now), 1
	return d, true
}

func (l *lease) beginTransfer() { l.transfer = &transfer{done: make(chan struct{})} }

func (l *lease) endTransfer(err error) {
	l.transfer.err = err
	close(l.transfer.done)
	l.transfer = nil
}
