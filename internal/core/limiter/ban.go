package limiter

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// banMemory is how long after a ban's end it still makes the next one longer.
const banMemory = algorithms.Day

// Ban is what follows a denial that tried to spend: the calls after it are denied for a while.
// Its key is a fixed window that is over its limit of 1, and whose count is of the bans so far.
type Ban struct {
	// steps has a rule for each ban in turn. The last repeats.
	steps []algorithms.Rule
}

// NewBan takes the length of each step, of which there is at least one.
func NewBan(lengths ...algorithms.Micros) *Ban {
	b := new(Ban)
	for _, length := range lengths {
		b.steps = append(b.steps, algorithms.Rule{Algorithm: algorithms.Fixed, Limit: algorithms.Units(1), Window: length, FromFirst: true})
	}
	return b
}

// AddBan appends the last layer.
func (r *Request) AddBan(key []byte, b *Ban) {
	r.Add(key, &b.steps[0], algorithms.Units(1))
	r.Policy.Ban = b
}

// step returns the rule of the nth ban, counting from 1.
func (b *Ban) step(n int64) *algorithms.Rule { return &b.steps[min(max(n, 1), int64(len(b.steps)))-1] }

// countIn returns how many bans an entry remembers at a time.
func (b *Ban) countIn(entry *shards.Entry, now algorithms.Micros) int64 {
	if len(b.steps) == 1 {
		return 0
	}
	n := entry.State.Spent(algorithms.Fixed).Floor()
	if now >= entry.State.Time+b.step(n).Window+banMemory {
		return 0
	}
	return n
}

// startBan makes the layer's key hold the nth ban.
func (e *evaluation) startBan(layer *Layer, n int64) {
	ban := e.request.Policy.Ban
	layer.Rule, layer.Entry.State.Words = ban.step(n), [2]uint64{}
	e.decideLayer(layer, algorithms.Units(n), &algorithms.Call{Mode: algorithms.Force})
	if len(ban.steps) > 1 {
		layer.Entry.Expires += banMemory
	}
}

// evaluateWithBan decides a request whose last layer is a ban.
// A call that accounts for what was let in before goes through it.
func (e *evaluation) evaluateWithBan() error {
	r, result := e.request, e.result
	limits, ban := r.limits(), &r.Layers[len(r.Layers)-1]
	earlier := r.Policy.Ban.countIn(&ban.Entry, e.callTime())
	ban.Rule = r.Policy.Ban.step(earlier)
	e.decideLayer(ban, ban.Cost, &algorithms.Call{Peek: true})
	isBanned, settles := ban.Granted == 0, r.alwaysPasses()
	if isBanned && !settles {
		e.lookAt(limits)
		e.bind(limits)
	} else if err := e.evaluateLimits(limits); err != nil {
		return err
	}

	switch {
	case isBanned:
		result.Cause = 0
	case result.Granted > 0 || r.Peek || r.Joins() || r.standsBack() || e.room == roomForNothing:
		return nil
	default:
		e.startBan(ban, earlier+1)
	}
	answer := algorithms.Decision{Limit: result.Limit, WaitMs: result.WaitMs, ResetMs: max(result.ResetMs, ban.ResetMs)}
	if settles {
		answer.Granted = 1
	} else if answer.WaitMs != algorithms.Never {
		answer.WaitMs = max(answer.WaitMs, ban.ResetMs)
	}
	result.Decision, result.Position = answer, 0
	return nil
}
