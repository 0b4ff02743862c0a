package compat

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// A large hash's expired field is absent at once, but is dropped later, a few at a time, so that no
// command pays for a backlog. Each new expiry drops more than it can add, so a busy hash does not grow.
const dropsPerCommand, dropsPerExpiry = 16, 2

// fieldExpiries says when the fields of a large hash expire, for those that do.
type fieldExpiries struct {
	// byTime scores each name with its expiry, which a float64 holds exactly.
	byTime sortedSet
	// now is the time of the command that has the hash in hand.
	now algorithms.Micros
}

// of returns shards.Never for a field with no expiry.
func (e *fieldExpiries) of(name []byte) algorithms.Micros {
	if e != nil {
		if score, ok := e.byTime.get(name); ok {
			return algorithms.Micros(score)
		}
	}
	return shards.Never
}

func (e *fieldExpiries) hasPassed(name []byte) bool { return e != nil && e.of(name) <= e.now }

// at returns the expiry that has so many before it, or shards.Never if there is none.
func (e *fieldExpiries) at(rank int) algorithms.Micros {
	if rank >= e.byTime.len() {
		return shards.Never
	}
	return algorithms.Micros(e.byTime.cutAt(rank).before.score)
}

func (e *fieldExpiries) countUpTo(t algorithms.Micros) int {
	if e == nil || e.at(0) > t {
		return 0
	}
	return e.byTime.rank(cut{before: member{score: float64(t + 1)}})
}

func (e *fieldExpiries) countPassed() int {
	if e == nil {
		return 0
	}
	return e.countUpTo(e.now)
}

func (e *fieldExpiries) remove(name []byte, j *algorithms.Journal) {
	if e != nil {
		e.byTime.remove(name, j)
	}
}

func (e *fieldExpiries) size() int {
	if e == nil {
		return 0
	}
	return 8 + e.byTime.Size()
}

// dropExpired changes nothing that a client can see. So a read may do it without saving the
// hash, which would disturb those who watch it.
func (l *largeHash) dropExpired(most int, now algorithms.Micros, j *algorithms.Journal) {
	if l.expiries == nil {
		return
	}
	for l.expiries.now = now; most > 0 && l.expiries.at(0) <= now; most-- {
		l.delete([]byte(l.expiries.byTime.cutAt(0).before.name), j)
	}
}

func (l *largeHash) setExpiry(name []byte, expires algorithms.Micros, j *algorithms.Journal) {
	if expires == l.expiries.of(name) {
		return
	}
	if l.expiries == nil {
		l.expiries = new(fieldExpiries)
	}
	l.changed.Note(string(name), len(l.elements))
	if expires == shards.Never {
		l.expiries.remove(name, j)
	} else {
		l.expiries.byTime.set(name, float64(expires), j)
	}
}

// dropExpired begins a command. A packed hash drops all that have expired, since it is small.
func (h *hash) dropExpired(most int, now algorithms.Micros, j *algorithms.Journal) {
	if h.large != nil {
		h.large.dropExpired(most, now, j)
	} else if h.mayExpire {
		h.packed.dropExpired(now, j)
	}
}

// expiryOf returns shards.Never for a field that has none, or is absent.
func (h *hash) expiryOf(name []byte) algorithms.Micros {
	switch {
	case h.large != nil && !h.large.expiries.hasPassed(name):
		return h.large.expiries.of(name)
	case h.mayExpire:
		f, _ := h.packed.find(name)
		return f.expires
	}
	return shards.Never
}

// expire gives a field that is there an expiry, which may be shards.Never. One that has passed removes it.
func (h *hash) expire(name []byte, expires, now algorithms.Micros, j *algorithms.Journal) {
	switch {
	case expires <= now:
		h.remove(name, j)
	case h.large != nil:
		h.large.setExpiry(name, expires, j)
		h.large.dropExpired(dropsPerExpiry, now, j)
	default:
		value, _ := h.get(name)
		h.put(field{name, value, expires}, j)
	}
}

// lastExpiry is when the hash will have no field left.
func (h *hash) lastExpiry() (last algorithms.Micros) {
	switch {
	case h.large != nil && h.large.expiries != nil:
		return h.large.expiries.at(h.large.len() - 1)
	case !h.mayExpire:
		return shards.Never
	}
	for f := range h.packed.all() {
		last = max(last, f.expires)
	}
	return last
}

// NextExpiry implements txn.Perishable.
func (h *hash) NextExpiry(after algorithms.Micros) algorithms.Micros {
	if h.large != nil && h.large.expiries != nil {
		return h.large.expiries.at(h.large.expiries.countUpTo(after))
	}
	next := shards.Never
	for f := range h.packed.all() {
		if f.expires > after {
			next = min(next, f.expires)
		}
	}
	return next
}
