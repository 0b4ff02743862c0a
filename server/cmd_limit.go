package server

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/top"
)

const groupLimit = "ratelimit"

func limitCommands() []*command {
	const (
		windowOptions = " [PEEK] [AT ms] [FORCE|REFUND age|UPTO]"
		bucketOptions = " [PEEK] [AT ms] [MAXWAIT duration [BLOCK]|FORCE|REFUND age|UPTO]"
		bucket        = "key capacity rate [cost]" + bucketOptions
		window        = "key limit window [cost]"
		layer         = "key (TOKEN|LEAKY|SWC|LOG|FIXED) limit rate-or-window [cost] [FROMFIRST]"
	)
	const decides = flagWrite | flagFast | flagDecides

	return inGroup(groupLimit, []*command{
		{
			name: "rl.token", arity: -4, flags: decides, keys: firstArgument, run: decideOne(algorithms.Token),
			summary: "Token bucket: allows a burst of capacity, then the rate.",
			usage:   bucket, example: "RL.TOKEN user:1 20 100/m",
		},
		{
			name: "rl.leaky", arity: -4, flags: decides, keys: firstArgument, run: decideOne(algorithms.Leaky),
			summary: "Leaky bucket: tells each call how long to hold, so that calls leave evenly spaced.",
			usage:   bucket, example: "RL.LEAKY outbound 100 5",
		},
		{
			name: "rl.swc", arity: -4, flags: decides, keys: firstArgument, run: decideOne(algorithms.SWC),
			summary: "Sliding window counter: about limit calls in any window, in constant memory.",
			usage:   window + windowOptions, example: "RL.SWC api:1 1000 1h",
		},
		{
			name: "rl.log", arity: -4, flags: decides, keys: firstArgument, run: decideOne(algorithms.Log),
			summary: "Sliding window log: never more than limit calls in any window.",
			usage:   window + windowOptions, example: "RL.LOG login:1 5 15m",
		},
		{
			name: "rl.fixed", arity: -4, flags: decides, keys: firstArgument, run: decideOne(algorithms.Fixed),
			summary: "Fixed window: limit calls in each window, or each calendar day, week, month or year.",
			usage:   window + " [FROMFIRST]" + windowOptions, example: "RL.FIXED plan:1 10000 month@Europe/Berlin",
		},
		{
			name: "rl.all", arity: -5, flags: decides, keys: keySpec{first: 1, last: 1, find: layerKeys}, run: (*conn).decideAll,
			summary: "Several limits, all or nothing. A sixth integer is the position of the one that binds.",
			usage:   layer + " [AND " + layer + " ...]" + bucketOptions,
			example: "RL.ALL {u1}:burst TOKEN 20 10/s AND {u1}:hour SWC 1000 1h",
		},
		{
			name: "rl.acquire", arity: -5, flags: decides, keys: firstArgument, run: (*conn).acquire,
			summary: "Takes or renews one of limit places, until it is released or the lease ends.",
			usage:   "key limit lease holder [AT ms]",
			example: "RL.ACQUIRE exports:1 3 30s job-42",
		},
		{
			name: "rl.release", arity: -3, flags: decides, keys: firstArgument, run: (*conn).release,
			summary: "Gives up a place. Replies 1 if it was held, else 0.",
			usage:   "key holder [AT ms]", example: "RL.RELEASE exports:1 job-42",
		},
		{
			name: "cl.throttle", arity: -5, maxArgs: 6, flags: decides, keys: firstArgument, run: (*conn).throttle,
			summary: "The token bucket of redis-cell, with its reply: here 0 means allowed.",
			usage:   "key max_burst count period [quantity]",
			example: "CL.THROTTLE user:2 15 30 60",
		},
		{
			name: "rl.info", arity: 2, flags: flagReadOnly | flagView, keys: firstArgument, run: (*conn).limitInfo,
			summary: "Shows a key's algorithm, time to live and stored state.",
			usage:   "key", example: "RL.INFO user:1",
		},
		{
			name: "rl.help", arity: 1, run: (*conn).limitHelp,
			summary: "Lists the limiter's commands.", example: "RL.HELP",
		},
	})
}

func (c *conn) runRequest() (*limiter.Result, error) {
	if !c.user.IsUnrestricted() {
		if err := c.authorizeRequest(); err != nil {
			return nil, err
		}
	}
	return c.runRequestIn(c.db)
}

func (c *conn) runRequestIn(db int) (*limiter.Result, error) {
	if c.inTransaction {
		return limiter.DecideIn(c.view, &c.request)
	}
	r, err := c.server.limiter.Decide(db, &c.request, c.now)
	if err == nil {
		c.now = max(c.now, r.Time) // it may have waited for a script
	}
	return r, err
}

// decide answers c.request, unless parsing it gave an error.
func (c *conn) decide(parseErr error) (*limiter.Result, error) {
	if parseErr != nil {
		return nil, parseErr
	}
	r, err := c.runRequest()
	if err != nil {
		return r, err
	}
	o := outcomeOf(r.Granted)
	c.tally.decisions[r.Algorithm][o]++
	if weight := c.drawWeight(o); weight > 0 {
		c.server.activity.heaviest[o].Add(top.Scope{DB: c.db}, c.request.KeyOf(r.Layer), weight)
	}
	if r.Granted > 0 && r.WaitMs > 0 && c.request.Blocks() && !c.inTransaction {
		c.holdUntil, r.WaitMs = r.Time+algorithms.Micros(r.WaitMs)*algorithms.Millisecond, 0
	}
	return r, nil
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
	if err := request.ParseLayers(args); err != nil {
		return nil, err
	}
	return slices.Collect(request.Keys()), nil
}

func (c *conn) acquire(args [][]byte) error { return c.replyDecision(c.request.ParseAcquire(args)) }

// release is no verdict on a caller, so it is not counted as allowed or denied.
func (c *conn) release(args [][]byte) error {
	if err := c.request.ParseRelease(args); err != nil {
		return err
	}
	r, err := c.runRequest()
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
	entry := c.view.Get(args[0])
	algorithm := limiter.AlgorithmOf(&entry)
	if entry.Kind == 0 {
		c.out.Null()
		return nil
	} else if algorithm == 0 {
		return resp.ErrWrongType
	}
	fields := entry.State.Describe(algorithm)
	c.out.Map(2 + len(fields))
	c.out.Pair("algorithm", algorithm.String())
	c.out.IntPair("ttl_ms", c.view.LifeMs(args[0]))
	for _, field := range fields {
		if field.Decimal != "" {
			c.out.Pair(field.Name, field.Decimal)
		} else {
			c.out.IntPair(field.Name, field.Whole)
		}
	}
	return nil
}

func (c *conn) limitHelp([][]byte) error {
	commands := slices.DeleteFunc(slices.Clone(c.server.commands.all), func(cmd *command) bool { return cmd.group != groupLimit })
	writeHelp(&c.out, commands,
		"A decision is five integers: allowed (1 or 0), limit, remaining, wait_ms, reset_ms.",
		"A rate is per second (1.5) or count/duration (100/m). A duration is seconds, or has a unit: ms, s, m, h, d.")
	return nil
}
