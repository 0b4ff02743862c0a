package transport

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/resp"
)

// Reasons to close a connection.
var (
	errStalled  = errors.New("the client stalled in the middle of a command")
	errDraining = errors.New("the server is shutting down")
)

// errJoined ends a goroutine whose connection has gone to a loop.
var errJoined = errors.New("the connection has joined a loop")

// Conn is one client's connection. Wake and Abort are for any goroutine, and the other
// methods for its handler.
type Conn struct {
	server        *Server
	handler       Handler
	remote, local string
	usesTLS       bool

	// mu guards a move between a goroutine and a loop, against Wake and Abort.
	mu sync.Mutex
	// On a loop, the connection has only a file descriptor, and its socket has no stream.
	loop   *loop
	fd     int
	socket socket
	// wasWoken keeps it off a loop until it has looked why, and isAborted for good.
	wasWoken  bool
	isAborted atomic.Bool

	// unsent is replies that a loop could not write, for the goroutine that takes over.
	unsent []byte
	in     input
	// inLoan pays for a buffer that is larger than a batch.
	inLoan budget.Loan
	// quickBatches counts those in a row that a loop could have run.
	quickBatches int
	// Of the command that is still arriving: when it last made headway, and how
	// much of it there was then.
	headway     time.Time
	headwaySize int
}

func newConn(s *Server, netConn net.Conn) *Conn {
	c := &Conn{server: s, socket: newSocket(s, netConn), quickBatches: s.QuickBatches * 3 / 4}
	c.inLoan = budget.Loan{Pool: s.Memory, Own: BatchSize}
	_, c.usesTLS = netConn.(*tls.Conn)
	if unix, ok := netConn.LocalAddr().(*net.UnixAddr); ok {
		c.remote, c.local = unix.Name+":0", unix.Name+":0"
	} else {
		c.remote, c.local = netConn.RemoteAddr().String(), netConn.LocalAddr().String()
	}
	return c
}

// Addresses returns the connection's two ends. Both are "path:0" for a Unix socket.
func (c *Conn) Addresses() (remote, local string) { return c.remote, c.local }

// UsesTLS reports whether the client does.
func (c *Conn) UsesTLS() bool { return c.usesTLS }

// Send writes replies. On a loop it never waits: it keeps a copy of what does not fit.
func (c *Conn) Send(replies []byte) error {
	if c.loop != nil {
		c.sendOnLoop(replies)
		return nil
	}
	return c.socket.write(replies)
}

// WatchForHangUp calls gone, from another goroutine, if the client leaves before stop is
// called. It is for a handler that may wait.
func (c *Conn) WatchForHangUp(gone func()) (stop func()) { return c.socket.readAhead(false, gone) }

// Wake has the connection ask its handler whether it HasOutput.
func (c *Conn) Wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wasWoken = true
	if c.loop != nil {
		c.loop.nudge(c.fd)
	} else {
		c.socket.interrupt()
	}
}

// Abort cuts the connection off.
func (c *Conn) Abort() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isAborted.Store(true)
	if c.loop != nil {
		c.loop.nudge(c.fd)
	} else {
		c.socket.abort()
	}
}

// serve is the connection's goroutine, until it closes or joins a loop. If err is not nil,
// it is closing already.
func (c *Conn) serve(err error) {
	if len(c.unsent) > 0 {
		err = errors.Join(err, c.socket.write(c.unsent))
		c.unsent = nil
	}
	if err == nil && len(c.in.pending()) > 0 {
		err = c.handle()
	}
	for err == nil {
		err = c.receive()
		if err == nil {
			err = c.handle()
		}
	}
	if !errors.Is(err, errJoined) {
		c.close(err)
	}
}

func (c *Conn) handle() error {
	used, isQuick, err := c.handler.Handle(c.in.pending(), true)
	if used > 0 {
		c.in.consume(used)
		c.headway = time.Time{}
	}
	c.quickBatches++
	if !isQuick || len(c.in.pending()) > 0 {
		c.quickBatches = 0
	}
	return err
}

// join moves the connection to a loop, if it can go, and then no longer touches it.
func (c *Conn) join() bool {
	if len(c.server.loops) == 0 || len(c.in.pending()) > 0 || len(c.socket.backlog) > 0 {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wasWoken || c.isAborted.Load() {
		return false
	}
	c.dropInput()
	return c.joinLoop()
}

func (c *Conn) dropInput() {
	c.in = input{}
	c.inLoan.Repay()
}

func (c *Conn) close(reason error) {
	client, cause := slog.String("client", c.remote), slog.String("reason", reason.Error())
	switch {
	case errors.Is(reason, errHandshake) && !errors.Is(reason, io.EOF):
		c.server.Warn("refused a client", client, cause)
	case errors.Is(reason, errStalled), errors.Is(reason, errNotReading), errors.Is(reason, resp.ErrClientMemory):
		c.server.Warn("cut off a client", client, cause)
	}
	c.dropInput()
	c.socket.linger()
	c.socket.close()
	c.handler.Close(reason)
	c.server.forget(c)
}
