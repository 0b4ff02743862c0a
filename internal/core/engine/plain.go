package engine

import (
	"slices"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/top"
)

// DecidePlain is the short way to do as Decide does, for the usual requests of a caller
// that is in no transaction. It returns how many it has answered, and leaves to Decide the
// first that would have to wait, or get an error.
func (e *Engine) DecidePlain(c *Caller, requests []limiter.Plain) int {
	if !c.User.May(access.Write) {
		return 0
	}
	for i := 0; c.User.Prefixes != nil && i < len(requests); i++ {
		if !c.User.MayUse(requests[i].Key) {
			requests = requests[:i]
		}
	}
	w, _ := e.workers.Get().(*worker)
	defer e.release(w)
	began := e.beginTiming(c)

	keys := slices.Grow(w.keys, len(requests))[:len(requests)]
	w.keys = keys
	for i := range requests {
		e.Store.SetKey(&keys[i], c.DB, requests[i].Key)
		e.Store.PrefetchIndex(&keys[i])
	}
	n := w.limiter.DecidePlain(requests, keys, c.Now)

	for i := range requests[:n] {
		req := &requests[i]
		verdict := Verdict(1-req.Granted) & 1
		c.Tally.Decisions[req.Rule.Algorithm][verdict]++
		if weight := e.drawWeight(c, verdict); weight > 0 {
			e.activity.heaviest[verdict].Add(top.Scope{DB: c.DB}, req.Key, weight, top.Call{Rule: *req.Rule, Time: c.Now})
		}
	}
	e.endTiming(c, began, n)
	return n
}
