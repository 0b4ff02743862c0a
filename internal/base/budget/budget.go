// Package budget shares out something of which a server has only so much, such as memory
// for replies, or open files.
package budget

import (
	"math"
	"sync/atomic"
)

// Pool is an amount to share. A nil Pool has no bound. It is safe for concurrent use.
type Pool struct {
	size int64
	used atomic.Int64
	// whole, unless nil, is the pool that this is a part of.
	whole *Pool
}

// New returns a pool of which nothing is taken.
func New(size int64) *Pool { return &Pool{size: size} }

// Part returns a pool of at most size, which draws on this one.
func (p *Pool) Part(size int64) *Pool { return &Pool{size: size, whole: p} }

// Take takes n, unless less is left. It never waits.
func (p *Pool) Take(n int) bool {
	if p == nil {
		return true
	}
	for {
		used := p.used.Load()
		if used+int64(n) > p.size {
			return false
		}
		if p.used.CompareAndSwap(used, used+int64(n)) {
			break
		}
	}
	if !p.whole.Take(n) {
		p.used.Add(-int64(n))
		return false
	}
	return true
}

// Return gives back what was taken.
func (p *Pool) Return(n int) {
	if p != nil {
		p.whole.Return(n)
		p.used.Add(-int64(n))
	}
}

// Size returns how much there is to take.
func (p *Pool) Size() int64 {
	if p == nil {
		return math.MaxInt64
	}
	return p.size
}

// Used returns how much is taken.
func (p *Pool) Used() int64 { return p.used.Load() }
