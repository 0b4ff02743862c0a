package client

import (
	"cmp"
	"context"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limitheaders"
)

// headersKey is in the context that Middleware gives. Its value is where to leave the headerFacts of a call.
type headersKey struct{}

// headerFacts are what HTTP's headers need beyond a decision.
type headerFacts struct {
	decision Decision
	policy   string
	windowMs int64
}

// askServer finds out the window of a limit that only the server knows, if that is wanted.
func (c *Client) askServer(ctx context.Context, r *request, wantsWindow bool) (outcome, headerFacts, error) {
	var options []any
	if wantsWindow && r.only() == nil {
		options = append(options, "HEADERS")
	}
	reply, err := c.send(ctx, r, options...)
	if err != nil {
		return outcome{}, headerFacts{}, err
	}
	o, err := readOutcome(reply)
	found := headerFacts{decision: o.Decision, policy: r.layers[0].limit.policy}
	if !wantsWindow {
		return o, found, err
	}
	if n, _ := reply.Int64Slice(); len(n) > 6 {
		found.windowMs = n[6]
	} else if l := r.only(); l != nil {
		found.windowMs = limitheaders.WindowMs(&l.limit.rule, algorithms.Micros(cmp.Or(r.at, time.Now()).UnixMicro()))
	}
	return o, found, err
}
