package client

import (
	"errors"
	"strconv"
	"time"

	"github.com/rlserver/rlserver/algorithms"
)

// request is a charge and what to do with it. The server and the fallback both decide from it.
type request struct {
	Charge
	mode          algorithms.Mode
	peek, settles bool
	// delay is the longest wait of a reservation, or the age of a refund.
	delay  time.Duration
	holder string
	// queue, unless 0, is how long it waits in line, and channel what is told of its turn.
	queue   time.Duration
	channel string
}

func (r *request) check() (err error) {
	if err := r.Charge.check(); err != nil {
		return err
	}
	if !r.at.IsZero() {
		if _, err := parse("time", strconv.FormatInt(r.at.UnixMilli(), 10), algorithms.ParseTime); err != nil {
			return err
		}
	}
	if r.settles && r.id == nil {
		return errors.New("rlserver: Settle needs the id of the charge that it corrects")
	}
	switch r.mode {
	case algorithms.Reserve:
		if !r.algorithm().IsBucket() {
			return errors.New("rlserver: Reserve needs a single token or leaky bucket")
		}
		_, err = parse("wait", formatDuration(r.delay), algorithms.ParseDelay)
	case algorithms.Refund:
		_, err = parse("age", formatDuration(r.delay), algorithms.ParseDelay)
	case algorithms.UpTo:
		if l := r.only(); l == nil || l.cost < 1 || l.cost != float64(int64(l.cost)) {
			return errors.New("rlserver: TakeUpTo needs a single limit that is no policy, and a whole cost of at least 1")
		}
	}
	return err
}

func (r *request) alwaysPasses() bool {
	return r.mode == algorithms.Force || r.mode == algorithms.Refund || r.isFree()
}

// needsID reports whether the request would do more if it were sent twice.
func (r *request) needsID() bool {
	return !r.peek && !r.isFree() && r.mode != algorithms.AtLeast && r.algorithm() != algorithms.Lease
}

// command spells the request for the server.
func (r *request) command() []any {
	first := r.layers[0]
	switch {
	case r.mode == algorithms.Release:
		return []any{"RL.RELEASE", first.key, r.holder}
	case r.algorithm() == algorithms.Lease:
		return []any{"RL.ACQUIRE", first.key, first.limit.size, first.limit.pace, r.holder}
	case r.isPolicy():
		return r.appendOptions(r.appendTo([]any{"RL.CHECK", first.key, first.limit.policy, formatNumber(first.cost)}))
	case len(r.layers) == 1:
		return r.appendOptions(first.appendNumbers([]any{"RL." + r.algorithm().String(), first.key}))
	}
	args := []any{"RL.ALL"}
	for i, l := range r.layers {
		if i > 0 {
			args = append(args, "AND")
		}
		args = l.appendNumbers(append(args, l.key, l.limit.rule.Algorithm.String()))
	}
	return r.appendOptions(args)
}

func (l layer) appendNumbers(args []any) []any {
	args = append(args, l.limit.size, l.limit.pace, formatNumber(l.cost))
	if l.limit.rule.FromFirst {
		args = append(args, "FROMFIRST")
	}
	return args
}

func (r *request) appendOptions(args []any) []any {
	switch r.mode {
	case algorithms.Reserve:
		args = append(args, "MAXWAIT", formatDuration(r.delay))
	case algorithms.Force:
		args = append(args, "FORCE")
	case algorithms.Refund:
		args = append(args, "REFUND", formatDuration(r.delay))
	case algorithms.UpTo:
		args = append(args, "UPTO")
	case algorithms.AtLeast:
		args = append(args, "ATLEAST")
	}
	switch {
	case r.peek:
		args = append(args, "PEEK")
	case r.settles:
		args = append(args, "SETTLE", *r.id)
	case r.id != nil && r.keep != 0:
		args = append(args, "ID", *r.id, "KEEP", formatDuration(r.keep))
	case r.id != nil:
		args = append(args, "ID", *r.id)
	}
	if r.isDurable && !r.peek {
		args = append(args, "DURABLE")
	}
	if !r.at.IsZero() {
		args = append(args, "AT", r.at.UnixMilli())
	}
	return r.appendPlace(args)
}
