package server

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/shards"
)

const groupLimit = "ratelimit"

func limitCommands() []*command {
	var (
		cost      = value("cost", kindDouble).optional()
		fromFirst = keyword("FROMFIRST").optional()
		at        = value("ms", kindInteger).after("AT").optional()
		holder    = value("holder", kindString)

		modes   = []argument{keyword("FORCE"), value("age", kindString).after("REFUND"), keyword("UPTO")}
		maxWait = block("wait", value("duration", kindString), keyword("BLOCK").optional()).after("MAXWAIT")
		options = func(modes ...argument) []argument {
			return []argument{keyword("PEEK").optional(), at, oneOf("mode", modes...).optional()}
		}
		bucketOptions = options(append([]argument{maxWait}, modes...)...)

		bucket = slices.Concat([]argument{keyArgument, value("capacity", kindDouble), value("rate", kindString), cost}, bucketOptions)
		window = []argument{keyArgument, value("limit", kindDouble), value("window", kindString), cost}
		layer  = []argument{
			keyArgument,
			oneOf("algorithm", keyword("TOKEN"), keyword("LEAKY"), keyword("SWC"), keyword("LOG"), keyword("FIXED")),
			value("limit", kindDouble), value("rate-or-window", kindString), cost, fromFirst,
		}
	)
	const decides = flagWrite | flagFast

	return inGroup(groupLimit, []*command{
		{
			name: "rl.token", arity: -4, flags: decides, keys: firstArgument, run: decideOne(algorithms.Token),
			summary: "Token bucket: allows a burst of capacity, then the rate.",
			syntax:  bucket, example: "RL.TOKEN user:1 20 100/m",
		},
		{
			name: "rl.leaky", arity: -4, flags: decides, keys: firstArgument, run: decideOne(algorithms.Leaky),
			summary: "Leaky bucket: tells each call how long to hold, so that calls leave evenly spaced.",
			syntax:  bucket, example: "RL.LEAKY outbound 100 5",
		},
		{
			name: "rl.swc", arity: -4, flags: decides, keys: firstArgument, run: decideOne(algorithms.SWC),
			summary: "Sliding window counter: about limit calls in any window, in constant memory.",
			syntax:  slices.Concat(window, options(modes...)), example: "RL.SWC api:1 1000 1h",
		},
		{
			name: "rl.log", arity: -4, flags: decides, keys: firstArgument, run: decideOne(algorithms.Log),
			summary: "Sliding window log: never more than limit calls in any window.",
			syntax:  slices.Concat(window, options(modes...)), example: "RL.LOG login:1 5 15m",
		},
		{
			name: "rl.fixed", arity: -4, flags: decides, keys: firstArgument, run: decideOne(algorithms.Fixed),
			summary: "Fixed window: limit calls in each window, or each calendar day, week, month or year.",
			syntax:  slices.Concat(window, []argument{fromFirst}, options(modes...)), example: "RL.FIXED plan:1 10000 month@Europe/Berlin",
		},
		{
			name: "rl.all", arity: -5, flags: decides, keys: keySpec{first: 1, last: 1, find: layerKeys}, run: (*conn).decideAll,
			summary: "Several limits, all or nothing. A sixth integer is the position of the one that binds.",
			syntax:  slices.Concat(layer, []argument{block("layer", append([]argument{keyword("AND")}, layer...)...).optional().repeated()}, bucketOptions),
			example: "RL.ALL {u1}:burst TOKEN 20 10/s AND {u1}:hour SWC 1000 1h",
		},
		{
			name: "rl.acquire", arity: -5, flags: decides, keys: firstArgument, run: (*conn).acquire,
			summary: "Takes or renews one of limit places, until it is released or the lease ends.",
			syntax:  []argument{keyArgument, value("limit", kindInteger), value("lease", kindString), holder, at},
			example: "RL.ACQUIRE exports:1 3 30s job-42",
		},
		{
			name: "rl.release", arity: -3, flags: decides, keys: firstArgument, run: (*conn).release,
			summary: "Gives up a place. Replies 1 if it was held, else 0.",
			syntax:  []argument{keyArgument, holder, at}, example: "RL.RELEASE exports:1 job-42",
		},
		{
			name: "cl.throttle", arity: -5, maxArgs: 6, flags: decides, keys: firstArgument, run: (*conn).throttle,
			summary: "The token bucket of redis-cell, with its reply: here 0 means allowed.",
			syntax: []argument{
				keyArgument, value("max_burst", kindInteger), value("count", kindInteger), value("period", kindInteger),
				value("quantity", kindInteger).optional(),
			},
			example: "CL.THROTTLE user:2 15 30 60",
		},
		{
			name: "rl.info", arity: 2, flags: flagReadOnly | flagFast, keys: firstArgument, run: (*conn).limitInfo,
			summary: "Shows a key's algorithm, time to live and stored state.",
			syntax:  []argument{keyArgument}, example: "RL.INFO user:1",
		},
		{
			name: "rl.help", arity: 1, run: (*conn).limitHelp,
			summary: "Lists the limiter's commands.", example: "RL.HELP",
		},
	})
}

// decide answers c.request, unless parsing it gave an error.
func (c *conn) decide(parseErr error) (limiter.Result, error) {
	if parseErr != nil {
		return limiter.Result{}, parseErr
	}
	r, err := c.server.limiter.Decide(c.db, &c.request, c.now)
	switch {
	case err != nil:
	case r.Granted == 0:
		c.tally.denied++
	default:
		c.tally.allowed++
		if r.WaitMs > 0 && c.request.Blocks() {
			c.holdUntil, r.WaitMs = r.Time+algorithms.Micros(r.WaitMs)*algorithms.Millisecond, 0
		}
	}
	return r, err
}

// replyDecision answers c.request with the five integers.
func (c *conn) replyDecision(parseErr error) error {
	r, err := c.decide(parseErr)
	if err == nil {
		c.out.Ints(r.Granted, r.Limit, r.Remaining, r.WaitMs, r.ResetMs)
	}
	return err
}

func decideOne(algorithm algorithms.Algorithm) func(*conn, [][]byte) error {
	return func(c *conn, args [][]byte) error { return c.replyDecision(c.request.Parse(algorithm, args)) }
}

func (c *conn) decideAll(args [][]byte) error {
	r, err := c.decide(c.request.ParseLayers(args))
	if err == nil {
		c.out.Ints(r.Granted, r.Limit, r.Remaining, r.WaitMs, r.ResetMs, int64(r.Layer))
	}
	return err
}

func layerKeys(args [][]byte) ([][]byte, error) {
	var request limiter.Request
	err := request.ParseLayers(args)
	return request.Keys(), err
}

func (c *conn) acquire(args [][]byte) error { return c.replyDecision(c.request.ParseAcquire(args)) }

// release is no verdict on a caller, so it is not counted as allowed or denied.
func (c *conn) release(args [][]byte) error {
	if err := c.request.ParseRelease(args); err != nil {
		return err
	}
	r, err := c.server.limiter.Decide(c.db, &c.request, c.now)
	if err == nil {
		c.out.Int(r.Granted)
	}
	return err
}

func (c *conn) throttle(args [][]byte) error {
	r, err := c.decide(c.request.ParseThrottle(args))
	if err != nil {
		return err
	}
	seconds := func(ms int64) int64 { return (ms + 999) / 1000 }
	retryAfter := int64(-1)
	if r.WaitMs > 0 {
		retryAfter = seconds(r.WaitMs)
	}
	c.out.Ints(1-r.Granted, r.Limit, r.Remaining, retryAfter, seconds(r.ResetMs))
	return nil
}

func (c *conn) limitInfo(args [][]byte) error {
	return c.withEntry(args[0], c.describeEntry)
}

func (c *conn) describeEntry(entry *shards.Entry, now algorithms.Micros) {
	if entry == nil {
		c.out.Null()
		return
	}
	algorithm := limiter.AlgorithmOf(entry)
	fields := entry.State.Describe(algorithm)
	c.out.Map(2 + len(fields))
	c.out.Pair("algorithm", algorithm.String())
	c.out.IntPair("ttl_ms", lifeMs(entry, now))
	for _, field := range fields {
		if field.Decimal != "" {
			c.out.Pair(field.Name, field.Decimal)
		} else {
			c.out.IntPair(field.Name, field.Whole)
		}
	}
}

func (c *conn) limitHelp([][]byte) error {
	commands := slices.DeleteFunc(slices.Clone(c.server.commands.all), func(cmd *command) bool { return cmd.group != groupLimit })
	writeHelp(&c.out, commands,
		"A decision is five integers: allowed (1 or 0), limit, remaining, wait_ms, reset_ms.",
		"A rate is per second (1.5) or count/duration (100/m). A duration is seconds, or has a unit: ms, s, m, h, d.")
	return nil
}
