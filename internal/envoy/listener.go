package envoy

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/rlserver/rlserver/internal/base/budget"
)

var errNoMemory = errors.New("unfinished messages fill --max-reply-memory")

// guardedListener closes each connection that its pool has no room for.
type guardedListener struct {
	net.Listener
	clients, memory *budget.Pool
}

func (l guardedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.clients.Take(1) {
			return &connection{Conn: conn, clients: l.clients, loan: budget.Loan{Pool: l.memory}}, nil
		}
		_ = conn.Close()
	}
}

// connection pays for the unfinished messages that gRPC holds. It cannot see those, but they are
// no more than it has read, nor than the calls that await one may have.
type connection struct {
	net.Conn
	clients     *budget.Pool
	healthCalls atomic.Int32

	mu             sync.Mutex
	awaiting, held int
	loan           budget.Loan
	isClosed       bool
}

// localAddr is how a call finds its connection.
type localAddr struct {
	net.Addr
	connection *connection
}

func (c *connection) LocalAddr() net.Addr { return localAddr{c.Conn.LocalAddr(), c} }

func connectionOf(call context.Context) *connection {
	p, _ := peer.FromContext(call)
	addr, _ := p.LocalAddr.(localAddr)
	return addr.connection
}

func (c *connection) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.note(0, n) {
		return 0, errNoMemory
	}
	return n, err
}

// note takes a change in the calls that await a message, and bytes that have been read. It reports whether there is room.
func (c *connection) note(awaiting, read int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaiting += awaiting
	c.held = min(c.held, c.awaiting*(maxRequestSize+maxHeaderSize)) + read
	return c.isClosed || c.loan.Resize(c.held)
}

// await counts a call as awaiting a message, until end is called.
func (c *connection) await() (end func()) {
	c.note(1, 0)
	return func() { c.note(-1, 0) }
}

// receive closes the connection if a call's only message stalls.
func (c *connection) receive(wait func() error) error {
	defer c.await()()
	defer time.AfterFunc(messageTimeout, func() { _ = c.Close() }).Stop()
	return wait()
}

func (c *connection) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isClosed {
		c.isClosed = true
		c.clients.Return(1)
		c.loan.Repay()
	}
	return c.Conn.Close()
}
