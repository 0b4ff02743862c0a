package budget

import "cmp"

// OwnBytes is how large a buffer may be before it counts against a pool. So clients that
// hold all of the pool cannot deny anyone an ordinary reply.
const OwnBytes = 256 << 10

// Loan is what one buffer has of a pool of bytes. It is for one goroutine at a time.
type Loan struct {
	// Pool may be changed while nothing is borrowed.
	Pool *Pool
	// Own, unless 0, takes the place of OwnBytes.
	Own      int
	borrowed int
}

// Size returns how large the buffer may be.
func (l *Loan) Size() int { return cmp.Or(l.Own, OwnBytes) + l.borrowed }

// Cover borrows what a buffer of a size still needs, and reports whether it could.
func (l *Loan) Cover(size int) bool {
	more := size - l.Size()
	if more <= 0 {
		return true
	}
	if !l.Pool.Take(more) {
		return false
	}
	l.borrowed += more
	return true
}

// Resize is Cover for a buffer that may have shrunk, when it gives back what that no longer needs.
func (l *Loan) Resize(size int) bool {
	if spare := min(l.borrowed, l.Size()-size); spare > 0 {
		l.Pool.Return(spare)
		l.borrowed -= spare
	}
	return l.Cover(size)
}

// Assume is Cover for a buffer that is there already, so it may overdraw the pool.
func (l *Loan) Assume(size int) {
	if more := size - l.Size(); more > 0 {
		l.Pool.Return(-more)
		l.borrowed += more
	}
}

// Repay gives back all that was borrowed.
func (l *Loan) Repay() {
	if l.borrowed > 0 {
		l.Pool.Return(l.borrowed)
		l.borrowed = 0
	}
}
