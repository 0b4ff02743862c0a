package line

import "github.com/rlserver/rlserver/algorithms"

// hold keeps the lanes that wait for one of their own limits out of the others' way. It
// takes every lane under that limit, or small calls would use up what a large one waits for.
type hold struct {
	all   *holds
	limit string
	until algorithms.Micros
	// priority is that of the call which was denied. A better one may still try.
	priority int
	lanes    []*lane
	heapIndex
}

func (h *hold) before(other *hold) bool { return h.until < other.until }

type holds struct {
	byLimit map[string]*hold
	ends    heapOf[*hold]
}

// over returns one that keeps back a call, or nil.
func (all *holds) over(priority int, ownLimits []string) *hold {
	for _, limit := range ownLimits {
		if h := all.byLimit[limit]; h != nil && h.priority <= priority {
			return h
		}
	}
	return nil
}

// on is for a limit that has just denied a call which no hold kept back.
func (all *holds) on(limit string, priority int, until algorithms.Micros) *hold {
	if h := all.byLimit[limit]; h != nil {
		h.priority, h.until = priority, min(h.until, until)
		all.ends.fix(h)
		return h
	}
	if all.byLimit == nil {
		all.byLimit = map[string]*hold{}
	}
	h := &hold{all: all, limit: limit, until: until, priority: priority}
	all.byLimit[limit] = h
	all.ends.add(h)
	return h
}

func (h *hold) take(l *lane) {
	l.share.ready.remove(l)
	l.share.restamp()
	l.hold = h
	h.lanes = append(h.lanes, l)
}

// release takes nil too.
func (all *holds) release(h *hold) {
	if h == nil {
		return
	}
	delete(all.byLimit, h.limit)
	all.ends.remove(h)
	for _, l := range h.lanes {
		l.makeReady()
	}
}

func (all *holds) releaseUpTo(t algorithms.Micros) {
	for len(all.ends) > 0 && all.ends[0].until <= t {
		all.release(all.ends[0])
	}
}
