package limiter

import "github.com/rlserver/rlserver/algorithms"

// BanRule returns the rule of a ban: a denial that tried to spend then denies the
// calls after it for so long. It is a window that lets in one denial, at a cost of 1.
func BanRule(length algorithms.Micros) algorithms.Rule {
	return algorithms.Rule{Algorithm: algorithms.Fixed, Limit: algorithms.Units(1), Window: length, FromFirst: true}
}

// evaluateWithBan is evaluateLimits for a request whose last layer is a ban.
// A call that accounts for what was let in before goes through it.
func (e *evaluation) evaluateWithBan() error {
	r, result := e.request, e.result
	limits, banCall := len(r.Layers)-1, algorithms.Call{Peek: true}
	ban := e.decideLayer(limits, r.Layers[limits].Cost, &banCall)
	isBanned, settles := ban.Granted == 0, r.alwaysPasses()
	if isBanned && !settles {
		e.decideEach(limits, true)
		e.bind(limits)
	} else if err := e.evaluateLimits(limits); err != nil {
		return err
	}

	switch {
	case isBanned:
		result.Cause = 0
	case result.Granted > 0 || r.Peek || e.room == roomForNothing:
		return nil
	default:
		banCall.Peek = false
		e.decideLayer(limits, r.Layers[limits].Cost, &banCall)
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
