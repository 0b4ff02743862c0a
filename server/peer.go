package server

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/codec"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/shards"
)

// maxForwardedReplies is about where a node stops running a batch, and leaves the rest
// to be sent again.
const maxForwardedReplies = 1 << 20

// peerSession runs the batches that come over one link.
type peerSession struct {
	*conn
	replies []byte
}

func (s *Server) newPeerSession() *peerSession { return &peerSession{conn: s.newCaller("")} }

func (p *peerSession) Close() { p.endMulti() }

// Run implements cluster.Session.
func (p *peerSession) Run(request []byte) (replies []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			p.logPanic(fmt.Sprint(cause))
			err = errors.New("the command met a bug")
		}
	}()
	r := codec.NewReader(request)
	isExec := p.readSession(&r)
	g := &p.group
	for g.calls, g.words = g.calls[:0], g.words[:0]; r.More(); {
		start := len(g.words)
		for n := max(1, r.Number()); n > 0 && r.Err() == nil; n-- {
			g.words = append(g.words, r.Text())
		}
		var next call
		if r.Err() == nil {
			next.cmd, next.args, next.err = p.resolve(g.words[start:])
			g.calls = append(g.calls, next)
		}
	}
	if r.Err() != nil {
		return nil, r.Err()
	}

	if p.replies, p.now = p.replies[:0], p.server.now(); isExec {
		p.runTransaction(g.calls)
	} else {
		p.prefetchGroup()
		for i := 0; i < len(g.calls) && len(p.replies) < maxForwardedReplies; i++ {
			if !p.runCall(&g.calls[i]) {
				break
			}
		}
	}
	p.tally.commands = 0 // the node that they came to has counted them
	p.report()
	if replies = p.replies; len(request)+len(replies) > 4*batchSize {
		p.replies, p.out = nil, resp.Writer{}
		p.forgetInput()
	}
	return replies, nil
}

func (p *peerSession) readSession(r *codec.Reader) (isExec bool) {
	isExec, keepsWatches := r.Flag(), r.Flag()
	if p.out.RESP3, p.slotHint = r.Flag(), int(r.Number())+noSlot; !keepsWatches {
		p.endMulti()
	}
	if name := r.Text(); string(name) != p.remoteName {
		p.remoteName = string(name)
	}
	name, permissions := r.Text(), access.Permission(r.Byte())
	var prefixes []string
	for n := r.Number(); n > 0 && r.More(); n-- {
		prefixes = append(prefixes, string(r.Text()))
	}
	if u := p.user; u == nil || !bytes.Equal(name, []byte(u.Name)) || u.Permissions != permissions || !slices.Equal(u.Prefixes, prefixes) {
		p.user = &access.User{Name: string(name), Permissions: permissions, Prefixes: prefixes}
	}
	return isExec
}

func (p *peerSession) runTransaction(calls []call) {
	p.multi = &multi{calls: calls, isFailed: slices.ContainsFunc(calls, func(next call) bool { return next.err != nil })}
	hadWatches := p.watches.Len() > 0
	if !p.runCall(&call{cmd: p.server.commands.byName["exec"]}) && hadWatches {
		p.out.Truncate(0)
		p.out.NullArray() // they are gone now, so it must not be tried again
		p.addReply()
	}
}

// runCall reports false if the call's keys are not served here.
func (p *peerSession) runCall(next *call) bool {
	p.out.Truncate(0)
	if err := p.dispatch(next); err != nil && (errors.Is(err, shards.ErrNotServed) || errors.Is(err, errShutdown)) {
		return false
	}
	p.addReply()
	return true
}

func (p *peerSession) addReply() {
	p.replies = codec.AppendText(codec.AppendNumber(p.replies, max(0, p.holdUntil-p.now)), p.out.Bytes())
	p.holdUntil = 0
}
