package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

const (
	// maxIdleLinks bounds those kept for each peer. One is closed after linkIdleTime.
	maxIdleLinks = 256
	linkIdleTime = 30 * time.Second
	// After a failed dial, others fail at once for redialPause.
	redialPause = 50 * time.Millisecond
)

var errClosed = errors.New("the node is stopping")

// Link is a connection to another node, which one caller has to itself until
// Release. So a slow script holds up nobody else's commands.
type Link struct {
	wire
	pool      *pool
	addr      string
	idleSince time.Time
	// isUnusable says that it must not be used again.
	isUnusable bool
}

// pool keeps links to other nodes.
type pool struct {
	security Security
	self     *nodeInfo
	locate   func(addr string) target

	mu       sync.Mutex
	peers    map[string]*peer
	isClosed bool
}

type peer struct {
	idle []*Link
	// busy has the links that are lent, and whether each may be kept afterwards.
	busy     map[*Link]bool
	dialErr  error
	failedAt time.Time
}

func newPool(security Security, self *nodeInfo, locate func(addr string) target) *pool {
	return &pool{security: security, self: self, locate: locate, peers: map[string]*peer{}}
}

func (p *pool) peer(addr string) *peer {
	if p.peers[addr] == nil {
		p.peers[addr] = &peer{busy: map[*Link]bool{}}
	}
	return p.peers[addr]
}

// borrow returns an idle link, or dials within the timeout.
func (p *pool) borrow(ctx context.Context, addr string, timeout time.Duration) (*Link, error) {
	if link, err := p.takeIdle(addr); link != nil || err != nil {
		return link, err
	}
	to := p.locate(addr)
	conn, err := p.reach(ctx, to, purposeCalls, timeout)

	p.mu.Lock()
	defer p.mu.Unlock()
	peer := p.peer(addr)
	switch {
	case err != nil && ctx.Err() == nil:
		peer.dialErr, peer.failedAt = err, time.Now()
	case err != nil:
	case p.isClosed:
		err = errors.Join(errClosed, conn.Close())
	default:
		link := &Link{wire: newWire(conn), pool: p, addr: addr}
		peer.busy[link] = to.callee != "" // or it could later be taken for a link to the member of that name
		return link, nil
	}
	return nil, err
}

func (p *pool) takeIdle(addr string) (link *Link, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch peer := p.peer(addr); {
	case p.isClosed:
		err = errClosed
	case len(peer.idle) > 0:
		link, peer.idle = peer.idle[len(peer.idle)-1], peer.idle[:len(peer.idle)-1]
		peer.busy[link] = true
	case time.Since(peer.failedAt) < redialPause:
		err = peer.dialErr
	}
	return link, err
}

// Release gives the link back.
func (l *Link) Release() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	peer := l.pool.peer(l.addr)
	mayKeep := peer.busy[l]
	delete(peer.busy, l)
	if !mayKeep || l.isUnusable || len(peer.idle) >= maxIdleLinks {
		l.close()
		return
	}
	l.DropReply()
	l.idleSince, peer.idle = time.Now(), append(peer.idle, l)
}

// DropReply lets go of the memory of what Receive returned, if that is large.
func (l *Link) DropReply() {
	if cap(l.in) > keptBufferSize {
		l.in = nil
	}
}

func (l *Link) close() { abort(l.conn) }

// abort closes a connection without waiting, as TLS may to say goodbye.
func abort(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}

// forget makes sure that no link to a process which has ended is used again. If
// that will never answer, it also breaks off the calls under way.
func (p *pool) forget(addr string, abortsCalls bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.peer(addr).forget(abortsCalls)
}

func (p *peer) forget(abortsCalls bool) {
	for _, link := range p.idle {
		link.close()
	}
	for link := range p.busy {
		p.busy[link] = false
		if abortsCalls {
			link.close()
		}
	}
	p.idle, p.failedAt = nil, time.Time{}
}

func (p *pool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, peer := range p.peers {
		for len(peer.idle) > 0 && time.Since(peer.idle[0].idleSince) > linkIdleTime {
			peer.idle[0].close()
			peer.idle = peer.idle[1:]
		}
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isClosed = true
	for _, peer := range p.peers {
		peer.forget(true)
	}
}

// send begins a call. If it fails, the other node has not acted on it.
func (l *Link) send(k kind, body []byte, deadline time.Time) error {
	l.isUnusable = true // until the reply has been read
	if err := l.conn.SetDeadline(deadline); err != nil {
		return err
	}
	return l.write(k, body)
}

// Receive returns the reply to a call, which lasts until the link is used again or
// released.
func (l *Link) Receive() ([]byte, error) {
	k, body, err := l.read()
	if err != nil {
		if !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, net.ErrClosed) {
			l.pool.forget(l.addr, false) // the process has probably gone, and its other links with it
		}
		return nil, err
	}
	l.isUnusable = k == kindPart
	if k == kindError {
		return nil, remoteError(string(body))
	}
	return body, nil
}

// call sends one request, and returns a copy of its reply.
func (p *pool) call(ctx context.Context, addr string, k kind, body []byte, timeout time.Duration) ([]byte, error) {
	deadline := time.Now().Add(timeout)
	link, err := p.borrow(ctx, addr, timeout)
	if err != nil {
		return nil, err
	}
	defer link.Release()
	stop := context.AfterFunc(ctx, link.close)
	err = link.send(k, body, deadline)
	if err == nil {
		body, err = link.Receive()
	}
	if !stop() {
		link.isUnusable = true // the context has ended, and closes it
	}
	if err != nil {
		return nil, err
	}
	return bytes.Clone(body), nil
}

// remoteError makes the refusals that callers act on recognisable again.
func remoteError(text string) error {
	for _, known := range []error{ErrNotMember, errStaleRun, errAddressInUse, errLastMember, errOldRelease, errLibrariesChanged, shards.ErrNotUpgraded, changelog.ErrOutpaced, changelog.ErrCleared, shards.ErrNotServed, shards.ErrFull, codec.ErrMalformed} {
		if text == known.Error() {
			return known
		}
	}
	return errors.New(text)
}
