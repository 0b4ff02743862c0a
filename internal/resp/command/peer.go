package command

import (
	"errors"
	"slices"

	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/cluster/forward"
	"github.com/rlserver/rlserver/internal/core/engine"
)

// maxForwardedReplies is about where a node stops running a batch, and leaves the rest
// to be sent again.
const maxForwardedReplies = 1 << 20

// peer runs the batches that another node sends over one link.
type peer struct {
	session         *Session
	header          forward.Header
	replies, shared []byte
	durable         durableReplies
	// unsent pays for large replies until they have gone.
	unsent budget.Loan
}

// NewPeer returns what runs the commands that arrive over one link.
func (service *Service) NewPeer() cluster.Session {
	return &peer{session: service.newSession("", nil), unsent: budget.Loan{Pool: service.ClientMemory}}
}

// Close implements cluster.Session.
func (p *peer) Close() {
	p.Sent()
	p.session.endMulti()
}

// Sent implements cluster.Session.
func (p *peer) Sent() { p.unsent.Repay() }

// Run implements cluster.Session.
func (p *peer) Run(request []byte) ([]byte, error) { return p.run(request, true) }

// RunShared implements cluster.Session.
func (p *peer) RunShared(requests []byte) ([]byte, error) {
	r := codec.NewReader(requests)
	for p.shared = p.shared[:0]; r.More(); {
		replies, err := p.run(r.Text(), false)
		if err != nil {
			return nil, err
		}
		p.shared = codec.AppendText(p.shared, replies)
	}
	return p.shared, r.Err()
}

func (p *peer) run(request []byte, mayWait bool) (replies []byte, err error) {
	s, r := p.session, codec.NewReader(request)
	defer s.survivePanic(&err)
	p.header.Read(&r)
	s.caller.Name, s.caller.User, s.isRESP3, s.slotHint = p.header.Client, p.header.User, p.header.IsRESP3, p.header.Slot
	s.caller.IsUncounted, s.namesKinds = p.header.IsUncounted, p.header.AsksForKinds
	if !p.header.KeepsWatches {
		s.endMulti()
	}

	s.begin(mayWait)
	s.calls, s.words, p.replies = s.calls[:0], s.words[:0], p.replies[:0]
	for r.More() {
		first := len(s.words)
		s.words = forward.ReadCall(&r, s.words)
		if r.Err() == nil {
			s.calls = append(s.calls, call{})
			s.service.table.resolve(&s.calls[len(s.calls)-1], s.words[first:])
		}
	}
	switch {
	case r.Err() != nil:
	case forward.IsPeerRequest(s.words) && !p.header.IsExec:
		p.replies = forward.AnswerPeerRequest(p.replies, s.service.Engine, &s.caller, s.words)
	case p.header.IsExec:
		p.runTransaction()
	default:
		p.runCalls()
	}
	if mended := p.durable.await(s.service.Engine, p.replies, func(buf, reply []byte) []byte { return forward.AppendReply(buf, reply, 0) }); mended != nil {
		p.replies = mended
	}
	s.caller.Tally.Commands = 0 // the node that they came to has counted them
	s.report()
	s.end(len(request))
	replies = p.replies
	p.unsent.Assume(len(replies))
	if cap(replies) > keptOutputSize {
		p.replies = nil
	}
	return replies, r.Err()
}

func (p *peer) runCalls() {
	s := p.session
	for ran := 0; ran < len(s.calls) && len(p.replies) < maxForwardedReplies; {
		n := 0
		if s.mayBatch() {
			n = s.decideAhead(s.calls[ran:min(ran+groupSize, len(s.calls))])
		}
		for i := range n {
			s.writeResult(s.calls[ran+i].cmd.decider, &s.results[i])
			p.takeReply()
		}
		if n == 0 && !p.runCall(ran) {
			return
		}
		ran += max(n, 1)
	}
}

func (p *peer) runTransaction() {
	s := p.session
	s.multi = &multi{calls: s.calls, isFailed: slices.ContainsFunc(s.calls, func(next call) bool { return next.err != nil })}
	s.calls = append(s.calls, call{cmd: s.service.table.byName.find([]byte("exec"))})
	hadWatches := s.watches.Len() > 0
	if !p.runCall(len(s.calls)-1) && hadWatches {
		s.out.NullArray() // they are gone now, so it must not be tried again
		p.takeReply()
	}
}

// runCall reports false if the call's keys are not served here, or it would wait and must not.
func (p *peer) runCall(i int) bool {
	err := p.session.dispatch(i)
	if engine.IsUndecided(err) || errors.Is(err, engine.ErrShutdown) {
		p.session.out.Truncate(0)
		return false
	}
	p.takeReply()
	return true
}

// takeReply moves the session's one reply to those for the other node, which does any holding.
func (p *peer) takeReply() {
	s, start := p.session, len(p.replies)
	p.replies = forward.AppendReply(p.replies, s.out.Bytes(), max(0, s.held.until-s.caller.Now))
	if len(s.durable.commits) > 0 {
		p.durable.add(s.durable.commits[0], start, len(p.replies))
		s.durable.truncate(0)
	}
	s.held = heldReply{}
	s.out.Truncate(0)
}
