package command

import (
	"encoding/binary"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/engine"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/resp"
)

// A plain call is "RL.TOKEN key capacity rate [cost]", or the like for another algorithm,
// with a whole cost and no option. Most calls are, and callers send the same few over and
// over, in any order, with only the key and the cost changed.
//
// This file is the short way to answer them: it knows the other bytes again, and neither
// frames nor parses. A property test holds it to the general way, which it learns from.

const (
	// plainBatch is as many as fit in the processor's first cache, with their records.
	plainBatch = 32

	shapeBits, shapeWays = 6, 4
	// headSize covers the count and the name: "*5\r\n$8\r\nRL.TOKEN".
	headSize = 16
	// The rule is from the key's end to the cost: "\r\n$2\r\n10\r\n$1\r\n1\r\n".
	minRuleSize, maxRuleSize = 16, 64

	crlf = '\r' | '\n'<<8
)

// shape is a plain call, less its key and its cost.
type shape struct {
	print    [4]uint64 // the head, and the start of the rule
	ruleSize int       // 0 if the shape is unused
	ruleText [maxRuleSize]byte
	rule     algorithms.Rule
	cmd      *command
}

// plainCalls is the shapes that a workspace knows, and a batch of calls that have them.
type plainCalls struct {
	shapes [1 << shapeBits]*[shapeWays]shape

	layers   [plainBatch]limiter.Layer
	requests [plainBatch]engine.Request
	results  [plainBatch]engine.Result
	shapeOf  [plainBatch]*shape
	ends     [plainBatch]int
}

func newPlainCalls() *plainCalls {
	p := new(plainCalls)
	for i := range p.requests {
		p.requests[i].Layers = p.layers[i : i+1]
	}
	return p
}

// answerPlainCalls answers those at an offset of the input, and returns where they end.
func (s *Session) answerPlainCalls(in []byte, at int) int {
	if !s.mayBatch() || !s.caller.User.May(access.Write) || s.framer.IsMidCommand() {
		return at
	}
	for n := plainBatch; n == plainBatch && s.out.Len() < flushSize; {
		n = s.plain.match(in, at)
		if n == 0 {
			s.learnShape(in[at:])
			break
		}
		n = s.decidePlain(n)
		if n > 0 {
			at = s.plain.ends[n-1]
		}
	}
	return at
}

// decidePlain answers the calls that have matched, and returns how many. It leaves one
// that has to wait, or is another node's, to the general way.
func (s *Session) decidePlain(n int) int {
	p, mustNotWait := s.plain, s.caller.MustNotWait
	s.caller.MustNotWait = true
	n = s.service.Engine.Decide(&s.caller, p.requests[:n], p.results[:n])
	s.caller.MustNotWait = mustNotWait
	if engine.IsUndecided(p.results[n-1].Err) {
		n--
	}
	for i := range p.results[:n] {
		if r := &p.results[i]; r.Err == nil {
			s.out.Decision(r.Granted, r.Limit, r.Remaining, r.WaitMs, r.ResetMs)
		} else {
			s.out.Error(errorReply(r.Err))
		}
	}
	if n > 0 {
		s.caller.Tally.Commands, s.lastCommand = s.caller.Tally.Commands+int64(n), p.shapeOf[n-1].cmd
	}
	return n
}

// match fills in a request for each whole call of a known shape from an offset on, and
// returns how many.
func (p *plainCalls) match(in []byte, at int) (n int) {
	for ; n < plainBatch; n++ {
		call := in[at:]
		key, keyEnd := keyOf(call)
		if keyEnd == 0 {
			break
		}
		rest := call[keyEnd:]
		known := p.find((*[headSize]byte)(call), rest)
		if known == nil {
			break
		}
		cost, size := int64(1), known.ruleSize
		if call[1] == '5' {
			cost, size = costAt(rest, size)
			if size == 0 {
				break
			}
		}
		at += keyEnd + size
		layer := &p.layers[n]
		layer.Key, layer.Rule, layer.Cost, p.shapeOf[n], p.ends[n] = key, &known.rule, algorithms.Units(cost), known, at
	}
	return n
}

// keyOf returns the key of what may be a plain call, if that has up to 99 bytes, and where
// it ends. There is then room for a rule after it. Otherwise the end is 0.
func keyOf(call []byte) (key []byte, end int) {
	if len(call) < headSize+minRuleSize || call[5]-'6' > 2 {
		return nil, 0
	}
	start := 8 + int(call[5]-'0')
	header := binary.LittleEndian.Uint64(call[start:]) // "\r\n$16\r\n"
	first, second := int(byte(header>>24)-'0'), int(byte(header>>32)-'0')
	switch {
	case header&0xffff_00_ffffff == crlf<<32|'$'<<16|crlf && first <= 9:
		start, end = start+6, start+6+first
	case header&0xffff_0000_ffffff == crlf<<40|'$'<<16|crlf && uint(first-1) < 9 && second <= 9:
		start, end = start+7, start+7+10*first+second
	}
	if end == 0 || end+minRuleSize > len(call) {
		return nil, 0
	}
	return call[start:end:end], end
}

// costAt reads an argument of up to nine digits, and returns where it ends, or else 0.
func costAt(rest []byte, at int) (cost int64, end int) {
	rest = rest[at:]
	if len(rest) < len("$1\r\n1\r\n") {
		return 0, 0
	}
	digits := int(rest[1] - '0')
	if binary.LittleEndian.Uint32(rest)&^0xff00 != crlf<<16|'$' || uint(digits-1) > 8 || len(rest) < digits+6 || binary.LittleEndian.Uint16(rest[4+digits:]) != crlf {
		return 0, 0
	}
	for _, b := range rest[4 : 4+digits] {
		if b-'0' > 9 {
			return 0, 0
		}
		cost = 10*cost + int64(b-'0')
	}
	return cost, at + digits + 6
}

func printOf(head *[headSize]byte, rest *[minRuleSize]byte) (a, b, c, d, set uint64) {
	const spread = 0x9e3779b97f4a7c15
	order := binary.LittleEndian
	a, b, c, d = order.Uint64(head[:]), order.Uint64(head[8:]), order.Uint64(rest[:]), order.Uint64(rest[8:])
	return a, b, c, d, ((b+c)*spread>>32 ^ (a + d)) * spread >> (64 - shapeBits)
}

func (p *plainCalls) find(head *[headSize]byte, rest []byte) *shape {
	a, b, c, d, set := printOf(head, (*[minRuleSize]byte)(rest))
	ways := p.shapes[set]
	for i := 0; ways != nil && i < shapeWays; i++ {
		s := &ways[i]
		if (s.print[0]^a)|(s.print[1]^b)|(s.print[2]^c)|(s.print[3]^d) == 0 && s.ruleSize != 0 && s.ruleSize <= len(rest) &&
			string(rest[minRuleSize:s.ruleSize]) == string(s.ruleText[minRuleSize:s.ruleSize]) {
			return s
		}
	}
	return nil
}

// learnShape remembers the first call of the input, if the general way reads it as plain.
func (s *Session) learnShape(in []byte) {
	const longestCall = 256
	_, keyEnd := keyOf(in)
	if keyEnd == 0 || in[0] != '*' || in[1] != '4' && in[1] != '5' || in[2] != '\r' || in[6] != '\r' {
		return
	}
	var size int
	s.words, size, _ = new(resp.Framer).Next(s.words[:0], in[:min(len(in), longestCall)])
	if size == 0 {
		return
	}
	cmd, args, err := s.names.resolve(s.service.table, s.words)
	if err != nil || !cmd.is(flagPlain) {
		return
	}
	ruleSize := len("\r\n") + resp.BulkSize(args[1]) + resp.BulkSize(args[2])
	if _, end := costAt(in[keyEnd:], ruleSize); ruleSize > maxRuleSize || len(args) == 4 && end == 0 {
		return
	}
	s.parser.Begin()
	if s.parseRequest(0, cmd.decider, args) == nil {
		s.plain.add((*[headSize]byte)(in), in[keyEnd:][:ruleSize], cmd, s.requests[0].Layers[0].Rule)
	}
}

// add pushes the oldest shape out of its set.
func (p *plainCalls) add(head *[headSize]byte, ruleText []byte, cmd *command, rule *algorithms.Rule) {
	a, b, c, d, set := printOf(head, (*[minRuleSize]byte)(ruleText))
	if p.shapes[set] == nil {
		p.shapes[set] = new([shapeWays]shape)
	}
	ways := p.shapes[set]
	copy(ways[1:], ways[:])
	ways[0] = shape{print: [4]uint64{a, b, c, d}, ruleSize: len(ruleText), rule: *rule, cmd: cmd}
	copy(ways[0].ruleText[:], ruleText)
}
