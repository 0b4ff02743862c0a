package command

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/txn"
)

const (
	groupLimit   = "ratelimit"
	quotaOptions = " [ID id [KEEP duration]|SETTLE id] [DURABLE]" + lineOptions
	lineOptions  = " [PRIORITY n] [QUEUE duration [BLOCK|NOTIFY channel] [SHARE name] [WEIGHT n]] [VERBOSE]"
)

func limitCommands() []*command {
	const (
		windowOptions = " [PEEK] [AT ms] [FORCE|REFUND age|UPTO|ATLEAST]" + quotaOptions
		bucketOptions = " [PEEK] [AT ms] [MAXWAIT duration [BLOCK]|FORCE|REFUND age|UPTO|ATLEAST]" + quotaOptions
		bucket        = "key capacity rate [cost]" + bucketOptions
		window        = "key limit window [cost]"
		layer         = "key (TOKEN|LEAKY|SWC|LOG|FIXED) limit rate-or-window [cost] [FROMFIRST]"
	)
	const decides = flagWrite | flagFast | flagQuick

	return inGroup(groupLimit, []*command{
		{
			name: "rl.token", arity: -4, flags: decides, keys: firstArgument, decider: oneLimit(algorithms.Token),
			summary: "Token bucket: allows a burst of capacity, then the rate.",
			usage:   bucket, example: "RL.TOKEN user:1 20 100/m",
		},
		{
			name: "rl.leaky", arity: -4, flags: decides, keys: firstArgument, decider: oneLimit(algorithms.Leaky),
			summary: "Leaky bucket: tells each call how long to hold, so that calls leave evenly spaced.",
			usage:   bucket, example: "RL.LEAKY outbound 100 5",
		},
		{
			name: "rl.swc", arity: -4, flags: decides, keys: firstArgument, decider: oneLimit(algorithms.SWC),
			summary: "Sliding window counter: about limit calls in any window, in constant memory.",
			usage:   window + windowOptions, example: "RL.SWC api:1 1000 1h",
		},
		{
			name: "rl.log", arity: -4, flags: decides, keys: firstArgument, decider: oneLimit(algorithms.Log),
			summary: "Sliding window log: never more than limit calls in any window.",
			usage:   window + windowOptions, example: "RL.LOG login:1 5 15m",
		},
		{
			name: "rl.fixed", arity: -4, flags: decides, keys: firstArgument, decider: oneLimit(algorithms.Fixed),
			summary: "Fixed window: limit calls in each window, or each calendar day, week, month or year.",
			usage:   window + " [FROMFIRST]" + windowOptions, example: "RL.FIXED plan:1 10000 month@Europe/Berlin",
		},
		{
			name: "rl.all", arity: -5, flags: decides, keys: keySpec{first: 1, last: 1, find: layerKeys}, decider: &decider{parseAll, replyWithPosition},
			summary: "Several limits, all or nothing. A sixth integer is the position of the one that binds.",
			usage:   layer + " [AND " + layer + " ...]" + bucketOptions + " [HEADERS]",
			example: "RL.ALL {u1}:burst TOKEN 20 10/s AND {u1}:hour SWC 1000 1h",
		},
		{
			name: "rl.acquire", arity: -5, flags: decides, keys: firstArgument, decider: &decider{parseAcquire, replyDecision},
			summary: "Takes or renews one of limit places, until it is released or the lease ends.",
			usage:   "key limit lease holder [AT ms]" + lineOptions,
			example: "RL.ACQUIRE exports:1 3 30s job-42",
		},
		{
			name: "rl.release", arity: -3, flags: decides, keys: firstArgument, decider: &decider{parseRelease, replyRelease},
			summary: "Gives up a place. Replies 1 if it was held, else 0.",
			usage:   "key holder [AT ms]", example: "RL.RELEASE exports:1 job-42",
		},
		{
			name: "cl.throttle", arity: -5, maxArgs: 6, flags: decides, keys: firstArgument, decider: &decider{parseThrottle, replyThrottle},
			summary: "The token bucket of redis-cell, with its reply: here 0 means allowed.",
			usage:   "key max_burst count period [quantity]",
			example: "CL.THROTTLE user:2 15 30 60",
		},
		{
			name: "rl.info", arity: 2, flags: flagReadOnly | flagView, keys: firstArgument, run: limitInfo,
			summary: "Shows a key's algorithm, time to live and stored state.",
			usage:   "key", example: "RL.INFO user:1",
		},
		{
			name: "rl.help", arity: 1, run: limitHelp,
			summary: "Lists the limiter's commands.", example: "RL.HELP",
		},
	})
}

func parseAll(req *engine.Request, args [][]byte) error {
	return grammar.Layers(&req.Request, args)
}

func layerKeys(args [][]byte) (keys [][]byte, err error) {
	var request limiter.Request
	if err := grammar.Layers(&request, args); err != nil {
		return nil, err
	}
	for _, layer := range request.Layers {
		keys = append(keys, layer.Key.Name)
	}
	return keys, nil
}

func parseAcquire(req *engine.Request, args [][]byte) error {
	return grammar.Acquire(&req.Request, args)
}

func parseRelease(req *engine.Request, args [][]byte) error {
	return grammar.Release(&req.Request, args)
}

func replyRelease(out *resp.Writer, r *engine.Result) { out.Int(r.Granted) }

func parseThrottle(req *engine.Request, args [][]byte) error {
	return grammar.Throttle(&req.Request, args)
}

func replyThrottle(out *resp.Writer, r *engine.Result) {
	seconds := func(ms int64) int64 { return (ms + 999) / 1000 }
	retryAfter := int64(-1)
	if r.WaitMs > 0 {
		retryAfter = seconds(r.WaitMs)
	}
	out.Ints(1-r.Granted, r.Limit, r.Remaining, retryAfter, seconds(r.ResetMs))
}

func limitInfo(s *Session, args [][]byte) error {
	info, err := s.service.Engine.Describe(&s.caller, engine.KeyQuery{Key: args[0]})
	switch {
	case err != nil:
		return err
	case info.Type == txn.TypeNone:
		s.out.Null()
		return nil
	case info.Type != txn.TypeLimiter:
		return resp.ErrWrongType
	}
	s.out.Map(2 + len(info.State))
	s.out.Pair("algorithm", info.Algorithm)
	s.out.IntPair("ttl_ms", info.LifeMs)
	for _, field := range info.State {
		if field.Decimal != "" {
			s.out.Pair(field.Name, field.Decimal)
		} else {
			s.out.IntPair(field.Name, field.Whole)
		}
	}
	return nil
}

func limitHelp(s *Session, _ [][]byte) error {
	commands := slices.DeleteFunc(slices.Clone(s.service.table.all), func(cmd *command) bool { return cmd.group != groupLimit })
	writeHelp(&s.out, commands,
		"A decision is five integers: allowed (1 or 0), limit, remaining, wait_ms, reset_ms.",
		"A rate is per second (1.5) or count/duration (100/m). A duration is seconds, or has a unit: ms, s, m, h, d.")
	return nil
}
