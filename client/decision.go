package client

import (
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rlserver/rlserver/algorithms"
)

// Never is the [Decision.Wait] of a cost that exceeds the limit.
const Never time.Duration = -1

// Decision is the answer to a charge.
type Decision struct {
	Allowed bool
	// Fallback reports that the server did not decide, because of an outage. The
	// numbers are then those of the share under [FailLocal]. Under the other
	// fallbacks they are 0, but for the Wait of a denial.
	Fallback bool
	// Limit is the limit or capacity, rounded down.
	Limit int64
	// Remaining is the whole units that are left after this call.
	Remaining int64
	// Wait is, on a denial, how long until the same call would pass, or [Never].
	// Otherwise it is how long to hold before acting, which is 0 except from a leaky
	// bucket or [Client.Reserve].
	Wait time.Duration
	// Reset is how long until the whole limit is free again.
	Reset time.Duration
	// Layer is the position, from 1, of the limit that the numbers describe, among
	// those of [All] or of a policy. It is 0 if none decided, as for a subject who is
	// exempt, banned or paused, or a call that only a line holds back.
	Layer int
}

// outcome is a decision, with the number of units that an UPTO took.
type outcome struct {
	Decision
	taken int64
}

func newOutcome(d algorithms.Decision, layer int) outcome {
	return outcome{taken: d.Granted, Decision: Decision{
		Allowed: d.Granted > 0, Limit: d.Limit, Remaining: d.Remaining,
		Wait: fromMillis(d.WaitMs), Reset: fromMillis(d.ResetMs), Layer: layer,
	}}
}

// readOutcome reads five integers, and the layer if there is a sixth.
func readOutcome(reply *redis.Cmd) (outcome, error) {
	n, err := reply.Int64Slice()
	if err != nil || len(n) < 5 {
		return outcome{}, fmt.Errorf("rlserver: the reply %v is no decision", reply.Val())
	}
	layer := 1
	if len(n) > 5 {
		layer = int(n[5])
	}
	return newOutcome(algorithms.Decision{Granted: n[0], Limit: n[1], Remaining: n[2], WaitMs: n[3], ResetMs: n[4]}, layer), nil
}

// readVerbose reads the reply to VERBOSE, with its headers.
func readVerbose(reply *redis.Cmd) (outcome, map[string]string, error) {
	all, _ := reply.Val().(map[any]any)
	given, ok := all["headers"].(map[any]any)
	if !ok {
		return outcome{}, nil, fmt.Errorf("rlserver: the reply %v is no decision", reply.Val())
	}
	headers := make(map[string]string, len(given))
	for name, value := range given {
		headers[fmt.Sprint(name)] = fmt.Sprint(value)
	}
	f := fields(all)
	return newOutcome(algorithms.Decision{
		Granted: f.number("allowed"), Limit: f.number("limit"), Remaining: f.number("remaining"),
		WaitMs: f.number("wait_ms"), ResetMs: f.number("reset_ms"),
	}, int(f.number("position"))), headers, nil
}
