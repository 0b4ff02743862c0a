package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash/maphash"
	"net/netip"
	"sync/atomic"
	"time"
)

// An address gets guessBurst wrong guesses, and then one each guessInterval. Its
// logins queue for that, right ones too: to answer those at once would tell a
// guesser all there is to know. Until then a wrong one is refused at once, or a
// client with a short timeout would take it for an outage.
const (
	guessInterval = 100 * time.Millisecond
	guessBurst    = 10
	maxQueueTime  = 5 * time.Second
)

// Why a login fails.
var (
	ErrWrongPassword = errors.New("wrong user name or password")
	ErrThrottled     = errors.New("too many failed logins from this address: try again later")
)

// throttle slows guessing in fixed memory. Addresses that share a lane share its pace.
type throttle struct {
	seed  maphash.Seed
	lanes [1024]lane
}

type lane struct {
	turn chan struct{}
	// forgiven is when the wrong guesses so far cease to count. It is under turn.
	forgiven time.Time
	// lastWrong is no new guess when it comes again. So a client with an old
	// password does not hold up its neighbours.
	lastWrong atomic.Pointer[digest]
}

func newThrottle() *throttle {
	t := &throttle{seed: maphash.MakeSeed()}
	for i := range t.lanes {
		t.lanes[i].turn = make(chan struct{}, 1)
	}
	return t
}

// try runs check when it is the address's turn. The guess identifies what is tried.
func (t *throttle) try(ctx context.Context, from netip.Addr, guess []byte, check func() (bool, error)) error {
	l := &t.lanes[maphash.Comparable(t.seed, networkOf(from))%uint64(len(t.lanes))]
	if l.isLastWrong(guess) {
		return ErrWrongPassword
	}
	if err := acquire(ctx, l.turn); err != nil {
		return err
	}
	defer func() { <-l.turn }()
	if l.isLastWrong(guess) { // a pool's connections all come at once
		return ErrWrongPassword
	}
	sleepUntil(ctx, l.forgiven.Add(-(guessBurst-1)*guessInterval))
	if ctx.Err() != nil {
		return ErrThrottled
	}
	if isRight, err := check(); isRight || err != nil {
		return err
	}
	now := time.Now()
	l.forgiven = now.Add(max(0, l.forgiven.Sub(now)) + guessInterval)
	l.lastWrong.Store(new(sha256.Sum256(guess)))
	return ErrWrongPassword
}

func (l *lane) isLastWrong(guess []byte) bool {
	last := l.lastWrong.Load()
	return last != nil && *last == sha256.Sum256(guess)
}

func acquire(ctx context.Context, turn chan<- struct{}) error {
	select {
	case turn <- struct{}{}:
		return nil
	default: // only a wait is worth a timer
	}
	select {
	case turn <- struct{}{}:
		return nil
	case <-time.After(maxQueueTime):
	case <-ctx.Done():
	}
	return ErrThrottled
}

func sleepUntil(ctx context.Context, t time.Time) {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
