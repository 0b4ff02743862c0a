package compat

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// An expired field is absent at once, but is dropped later, a few at a time, so that no command pays
// for a backlog. Each new expiry drops more than it can add, so a busy hash does not grow.
const dropsPerCommand, dropsPerExpiry = 16, 2

// fieldExpiries says when the fields of a hash expire, for those that do.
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

// expiries is nil unless a field has had one.
func (h *hash) expiries() *fieldExpiries {
	if h.large == nil {
		return nil
	}
	return h.large.expiries
}

// advanceTo begins a command.
func (h *hash) advanceTo(now algorithms.Micros, j *algorithms.Journal) {
	if e := h.expiries(); e != nil {
		e.now = now
		h.dropExpired(dropsPerCommand, j)
	}
}

// dropExpired changes nothing that a client can see. So a read may do it without saving the
// hash, which would disturb those who watch it.
func (h *hash) dropExpired(most int, j *algorithms.Journal) {
	for e := h.expiries(); e != nil && most > 0 && e.at(0) <= e.now; most-- {
		h.remove([]byte(e.byTime.cutAt(0).before.name), j)
	}
}

// expire gives a field that is there an expiry, which may be shards.Never. One that has passed removes it.
func (h *hash) expire(name []byte, expires, now algorithms.Micros, j *algorithms.Journal) {
	if expires <= now {
		h.remove(name, j)
		return
	}
	h.storeExpiry(name, expires, j)
	if e := h.expiries(); e != nil {
		e.now = now
		h.dropExpired(dropsPerExpiry, j)
	}
}

func (h *hash) storeExpiry(name []byte, expires algorithms.Micros, j *algorithms.Journal) {
	if expires == h.expiries().of(name) {
		return
	}
	if h.large == nil {
		h.unpack(j)
	}
	l := h.large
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

// lastExpiry is when the hash will have no field left.
func (h *hash) lastExpiry() algorithms.Micros {
	if h.expiries() == nil {
		return shards.Never
	}
	return h.expiries().at(len(h.large.elements) - 1)
}

// NextExpiry implements txn.Perishable.
func (h *hash) NextExpiry(after algorithms.Micros) algorithms.Micros {
	e := h.expiries()
	if e == nil {
		return shards.Never
	}
	return e.at(e.countUpTo(after))
}
