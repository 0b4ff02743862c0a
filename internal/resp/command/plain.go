package command

import (
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

// A plain call is "RL.TOKEN key capacity rate [cost] [ID id]", or the like for another
// algorithm, with a whole cost. Most calls are, and callers send the same few over and over,
// in any order, with only the key, the cost and the id changed.
//
// This file is the short way to answer them: it knows the other bytes again, and neither
// frames nor parses. A property test holds it to the general way, which it learns from.

// plainBatch is enough that the wait for the first records counts for little.
const plainBatch = 64

// plainCalls is a batch of them.
type plainCalls struct {
	requests [plainBatch]limiter.Plain
	shapeOf  [plainBatch]*shape
	ends     [plainBatch]int // in the input
	shapes   shapes
}

// answerPlainCalls answers those at an offset of the input, and returns where they end.
// It leaves one that has to wait, is another node's or gets an error to the general way.
func (s *Session) answerPlainCalls(in []byte, at int) int {
	if !s.mayBatch() || s.framer.IsMidCommand() {
		return at
	}
	p := &s.plain
	for n := plainBatch; n == plainBatch && at < len(in) && s.out.Len() < flushSize; {
		n = p.match(in, at)
		if n == 0 {
			s.learnShape(in[at:])
			break
		}
		n = s.service.Engine.DecidePlain(&s.caller, p.requests[:n])
		if n == 0 {
			break
		}
		for i, known := range p.shapeOf[:n] {
			s.counter.count(known.cmd)
			d := &p.requests[i].Decision
			if d.Granted == 1 && d.WaitMs == 0 {
				s.out.Allowed(&known.allowed, d.Remaining, d.ResetMs)
			} else {
				s.out.Ints(d.Granted, d.Limit, d.Remaining, d.WaitMs, d.ResetMs)
			}
		}
		s.caller.Tally.Commands += int64(n)
		at, s.lastCommand = p.ends[n-1], p.shapeOf[n-1].cmd
	}
	return at
}

// match fills in a request for each whole call of a known shape from an offset on, and
// returns how many.
func (p *plainCalls) match(in []byte, at int) (n int) {
	for ; n < plainBatch && at < len(in); n++ {
		call := p.shapes.windowOn(in[at:])
		keyStart, keyEnd := call.key()
		known := p.shapes.find(call, keyEnd)
		if known == nil {
			break
		}
		cost, end := int64(1), keyEnd+known.ruleSize
		if known.hasCost {
			cost, end = call.cost(end)
		}
		if keyStart == 0 || end == 0 || at+int(end) > len(in) {
			break
		}
		req := &p.requests[n]
		req.Key, req.Rule, req.Cost, req.ID = in[at+int(keyStart):at+int(keyEnd)], &known.rule, cost, nil
		at += int(end)
		if known.hasID {
			id, size := readID(in[at:])
			if size == 0 {
				break
			}
			req.ID, at = id, at+size
		}
		p.shapeOf[n], p.ends[n] = known, at
	}
	return n
}

// learnShape remembers the first call of the input, if the general way reads it as plain.
func (s *Session) learnShape(in []byte) {
	call := s.plain.shapes.windowOn(in)
	keyStart, keyEnd := call.key()
	if keyStart == 0 || call[0] != '*' || call[1] < '4' || call[1] > '7' {
		return
	}
	var size int
	s.words, size, _ = new(resp.Framer).Next(s.words[:0], in[:min(len(in), len(call))])
	if size == 0 || len(s.words) > 7 || len(s.words[0]) != call.nameSize() {
		return
	}
	cmd, args, err := s.names.resolve(s.service.table, s.words)
	if err != nil || !cmd.is(flagPlain) {
		return
	}
	ruleSize := len("\r\n") + resp.BulkSize(args[1]) + resp.BulkSize(args[2])
	known := shape{ruleSize: uint8(ruleSize), hasCost: len(args)%2 == 0, hasID: len(args) > 4, cmd: cmd}
	end := keyEnd + known.ruleSize
	if known.hasCost {
		_, end = call.cost(end)
	}
	if ruleSize > maxRuleSize || end == 0 || int(end) > size {
		return
	}
	if _, idSize := readID(in[end:size]); int(end)+idSize != size {
		return
	}
	s.parser.Begin()
	if s.parseRequest(0, cmd.decider, args) == nil && limiter.HasPlainWay(s.requests[0].Layers[0].Rule.Algorithm) {
		known.rule = *s.requests[0].Layers[0].Rule
		known.allowed = resp.NewAllowed(known.rule.Limit.Floor())
		s.plain.shapes.add(call, keyEnd, &known)
	}
}
