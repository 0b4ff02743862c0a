package client

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// longestQueue is the most that the server keeps a place for. Each time that it is asked, that begins again.
const longestQueue = time.Hour

// place is how a charge stands in line. Zero values are left to the server.
type place struct {
	priority *int
	share    string
	weight   int
}

// Priority has the charge go before those with a higher number, from 0 to 9. The default is 5.
func (c Charge) Priority(n int) Charge {
	c.priority = &n
	return c
}

// Share says whose the charge is in [Client.Queue]. The shares of one priority get parts of the
// limits in proportion to their weights, which are from 1 to 1,000.
func (c Charge) Share(name string, weight int) Charge {
	c.share, c.weight = name, weight
	return c
}

// Queue waits in line until an estimate fits all of its limits, and returns it as a hold to settle.
// If the context ends first, it leaves the line, and nothing is charged.
//
// Any number of calls wait on one connection. During an outage, [Options.OnOutage] decides each time
// that the call asks again.
func (c *Client) Queue(ctx context.Context, estimate Charge) (*Hold, error) {
	h := &Hold{client: c, charge: estimate.withID()}
	woken, stop := c.turns.await(*h.charge.id)
	defer stop()
	// An answer that is not waited for could be a charge that nobody knows of.
	patient := context.WithoutCancel(ctx)
	for hasAsked := false; ; hasAsked = true {
		if ctx.Err() != nil {
			if hasAsked {
				_ = h.Cancel(patient) // or else the server cancels the turn that is not collected
			}
			return nil, ctx.Err()
		}
		h.forgotten = estimate.forgottenAt()
		o, err := c.decide(patient, &request{Charge: h.charge, queue: max(time.Millisecond, min(longestQueue, timeLeft(ctx))), channel: c.turns.channel()})
		switch {
		case err != nil:
			return nil, err
		case o.Wait == Never:
			return nil, ErrExceedsLimit
		case o.Allowed && sleep(ctx, o.Wait) == nil:
			h.Decision, h.Wait = o.Decision, 0
			return h, nil
		}
		select {
		case <-woken:
		case <-time.After(o.Wait):
		case <-ctx.Done():
		}
	}
}

func (r *request) appendPlace(args []any) []any {
	if r.priority != nil {
		args = append(args, "PRIORITY", *r.priority)
	}
	if r.queue == 0 {
		return args
	}
	args = append(args, "QUEUE", formatDuration(r.queue))
	if r.share != "" {
		args = append(args, "SHARE", r.share, "WEIGHT", r.weight)
	}
	if r.channel != "" {
		args = append(args, "NOTIFY", r.channel)
	}
	return args
}

// Report is what the API that you call has said of your limits.
type Report struct {
	// Pause is from a Retry-After. Nothing passes for so long.
	Pause time.Duration
	// Left is from headers such as x-ratelimit-remaining-tokens, by the name of the policy's limit.
	Left map[string]float64
}

// Report tightens a policy's limits for the charge's subject and its per values.
func (c *Client) Report(ctx context.Context, subject Charge, r Report) error {
	if err := subject.check(); err != nil {
		return err
	}
	if !subject.isPolicy() {
		return errors.New("rlserver: Report needs a policy")
	}
	args := append(subject.about("RL.REPORT"), "PAUSE", formatDuration(max(0, r.Pause)))
	for _, name := range slices.Sorted(maps.Keys(r.Left)) {
		args = append(args, "LEFT", name, formatNumber(max(0, r.Left[name])))
	}
	_, err := c.conn.do(ctx, details{pers: subject.pers, plan: subject.plan, isAnonymous: subject.isAnonymous}.appendTo(args)...)
	return err
}
