package command

import (
	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/redis/script"
)

// decider is how a limiter's command becomes a request to the engine, and the result a reply.
type decider struct {
	parse func(req *engine.Request, args [][]byte) error
	reply func(out *resp.Writer, result *engine.Result)
}

// heldReply is the last reply written, if it must not be sent yet.
type heldReply struct {
	start int
	until algorithms.Micros // 0 if there is none
}

// decideBatch runs the calls from the one at index first on as one batch, as far as they
// are decisions that need nothing of dispatch, and returns how many it has answered.
func (s *Session) decideBatch(first int) int {
	if !s.mayBatch() {
		return 0
	}
	calls := s.calls[first:]
	if s.router != nil {
		calls = calls[:s.router.localCalls(first)]
	}
	n := s.decideAhead(calls)
	s.unobserved += n
	for i := range n {
		s.counter.count(calls[i].cmd)
		if s.results[i].Err != nil {
			s.counter.countFailure(calls[i].cmd)
		}
		s.writeResult(calls[i].cmd.decider, &s.results[i])
	}
	return n
}

// mayBatch reports whether a decision is all there is to a limiter's command, or whether
// it may also have to be queued, refused, shown or timed.
func (s *Session) mayBatch() bool {
	return s.caller.User != nil && s.multi == nil && s.subscriber == nil && !s.service.monitors.areWatching() && !s.service.slowlog.timesAll()
}

// decideAhead leaves the results of the first calls in s.results, and returns how many.
func (s *Session) decideAhead(calls []call) int {
	n := s.parseRequests(calls)
	if n == 0 {
		return 0
	}
	began := s.caller.Now
	n = s.service.Engine.Decide(&s.caller, s.requests[:n], s.results[:n])
	if engine.IsUndecided(s.results[n-1].Err) {
		n--
	}
	if n > 0 {
		s.caller.Tally.Commands += int64(n)
		s.lastCommand = calls[n-1].cmd
	}
	for i := 0; began != s.caller.Now && i < n; i++ { // one of them has waited for a script
		if result := &s.results[i]; result.Err == nil && result.Time > began {
			s.noteIfSlow(&calls[i], began, result.Time)
			began = result.Time
		}
	}
	return n
}

// parseRequests stops before a call that is no decision, or has a mistake for dispatch to report.
func (s *Session) parseRequests(calls []call) int {
	requests, user := s.requestsFor(len(calls)), s.caller.User
	for i := range calls {
		c := &calls[i]
		if c.err != nil || c.cmd.decider == nil || !user.May(c.cmd.needs) || c.cmd.decider.read(&requests[i], c.args) != nil || requests[i].NeedsTicket() {
			return i
		}
	}
	return len(calls)
}

// requestsFor returns so many, and makes as many results.
func (s *Session) requestsFor(n int) []engine.Request {
	if more := n - len(s.requests); more > 0 {
		s.requests, s.results = append(s.requests, make([]engine.Request, more)...), append(s.results, make([]engine.Result, more)...)
	}
	return s.requests[:n]
}

func (d *decider) read(req *engine.Request, args [][]byte) error {
	req.IsCheck = false
	return d.parse(req, args)
}

func (s *Session) writeResult(d *decider, result *engine.Result) {
	if result.Err != nil {
		s.writeError(result.Err)
		return
	}
	s.held = heldReply{s.out.Len(), result.HoldUntil}
	if result.IsVerbose {
		replyVerbose(&s.out, result)
	} else {
		d.reply(&s.out, result)
	}
	if result.IsDurable {
		s.durable.add(result.Commit, s.held.start, s.out.Len())
	}
}

// run is the handler of a decision that is made on its own: a batch of one.
func (d *decider) run(s *Session, args [][]byte) error {
	if err := d.read(&s.requestsFor(1)[0], args); err != nil {
		return err
	}
	// A receipt may lie under other locks, and a durable reply waits for the disk.
	if req := &s.requests[0]; s.isShortRun && (req.ID != nil || req.Durable) {
		return script.ErrNotShort
	}
	s.service.Engine.Decide(&s.caller, s.requests[:1], s.results[:1])
	if err := s.results[0].Err; err != nil {
		return err
	}
	s.writeResult(d, &s.results[0])
	return nil
}

func oneLimit(algorithm algorithms.Algorithm) *decider {
	parse := func(req *engine.Request, args [][]byte) error {
		return grammar.Limit(&req.Request, algorithm, args)
	}
	return &decider{parse, replyDecision}
}

// replyDecision writes the five integers.
func replyDecision(out *resp.Writer, r *engine.Result) {
	out.Ints(r.Granted, r.Limit, r.Remaining, r.WaitMs, r.ResetMs)
}

func replyWithPosition(out *resp.Writer, r *engine.Result) {
	if r.IsForHeaders {
		out.Ints(r.Granted, r.Limit, r.Remaining, r.WaitMs, r.ResetMs, int64(r.Position), r.WindowMs)
		return
	}
	out.Ints(r.Granted, r.Limit, r.Remaining, r.WaitMs, r.ResetMs, int64(r.Position))
}

func replyVerbose(out *resp.Writer, r *engine.Result) {
	binding := r.ForHeaders()
	out.Map(9)
	out.IntPair("allowed", r.Granted)
	out.IntPair("limit", r.Limit)
	out.IntPair("remaining", r.Remaining)
	out.IntPair("wait_ms", r.WaitMs)
	out.IntPair("reset_ms", r.ResetMs)
	out.Pair("name", binding.Name)
	out.IntPair("position", int64(r.Position))
	out.String("limits")
	out.Array(len(r.Limits))
	for _, use := range r.Limits {
		out.Map(4)
		out.Pair("name", use.Name)
		out.IntPair("limit", use.Limit)
		out.IntPair("remaining", use.Remaining)
		out.IntPair("reset_ms", use.ResetMs)
	}
	out.String("headers")
	out.Map(len(binding.Names()))
	var value [128]byte
	for _, name := range binding.Names() {
		out.Pair(string(name), string(binding.AppendValue(value[:0], name)))
	}
}
