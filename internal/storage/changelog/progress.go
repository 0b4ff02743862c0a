package changelog

import (
	"context"
	"sync"

	"github.com/rlserver/rlserver/algorithms"
)

// Commit is one that has been made, and that somebody waits for.
type Commit struct {
	// Stripe is where its keys are, in a cluster. Time is a server time no later than it.
	Stripe int
	Time   algorithms.Micros
	// Err is set by the wait, unless the commit has been made safe.
	Err error
}

// Progress is how far a consumer has come: the number up to which it has made every commit
// safe. It is safe for concurrent use.
type Progress struct {
	wanted chan struct{}

	mu       sync.Mutex
	reached  uint64
	advanced chan struct{} // nil while nobody waits
}

// NewProgress returns a progress of none.
func NewProgress() *Progress { return &Progress{wanted: make(chan struct{}, 1)} }

// Advance is for the consumer.
func (p *Progress) Advance(number uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if number <= p.reached {
		return
	}
	p.reached = number
	if p.advanced != nil {
		close(p.advanced)
		p.advanced = nil
	}
}

// Wanted yields when someone has begun to wait. One flush that begins after that serves all
// who were waiting.
func (p *Progress) Wanted() <-chan struct{} { return p.wanted }

// Await asks for a flush now, and returns once a number has been reached.
func (p *Progress) Await(ctx context.Context, number uint64) error {
	advanced := p.nextAdvance(number)
	if advanced != nil {
		select {
		case p.wanted <- struct{}{}:
		default:
		}
	}
	for ; advanced != nil; advanced = p.nextAdvance(number) {
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// nextAdvance returns nil if a number has been reached.
func (p *Progress) nextAdvance(number uint64) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reached >= number {
		return nil
	}
	if p.advanced == nil {
		p.advanced = make(chan struct{})
	}
	return p.advanced
}
