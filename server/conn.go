package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"runtime/debug"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/compat"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/top"
	"github.com/rlserver/rlserver/internal/txn"
)

// Reasons to close a connection.
var (
	errQuit     = errors.New("the client sent QUIT")
	errStalled  = errors.New("the client stalled in the middle of a command")
	errShutdown = errors.New("the server is shutting down")
	errKilled   = errors.New("the client was killed")
	errGone     = errors.New("the client hung up while its reply was held")
)

// conn is one client. Its goroutine reads, runs every whole command that has
// arrived, and writes their replies at once.
type conn struct {
	server *Server
	socket socket
	in     input
	framer resp.Framer
	group  group
	out    resp.Writer

	id     int64
	opened time.Time
	// The two ends, as CLIENT LIST shows them.
	remoteName, localName string
	session

	// now is server time, read once for a batch of quick commands. It lies
	// between each command's arrival and its reply, which is all that a client
	// can tell.
	now algorithms.Micros
	// holdUntil, unless 0, is when the reply just written may be sent.
	holdUntil algorithms.Micros
	// closing, unless nil, is why no further command may run.
	closing error

	// Of the command that is still arriving: when it last made headway, and how
	// much of it there was then.
	headway     time.Time
	headwaySize int

	// lastCommand is the last that ran, and likelyCommand the last that was framed.
	lastCommand, likelyCommand *command
	likelySpelling             []byte

	request limiter.Request
	tally   tally
	sampler top.Sampler
	// untimed is how many quick commands may run before one is timed.
	untimed int
	// monitored is lines for MONITOR, since the last write.
	monitored []byte
	card      card

	// For transactions, scripts and messages. The pointers are nil until needed.
	view          *txn.View
	inTransaction bool
	// pinnedPolicies keeps a reload from changing the keys that a transaction needs.
	pinnedPolicies *policy.Set
	multi          *multi
	watches        txn.Watches
	scriptOut      resp.Writer
	subscriber     *compat.Subscriber
	monitor        *monitor

	// In a cluster. Commands from another node have no router: they go no further.
	router *router
	// transactionSlot is where all of a transaction's keys must be. It begins as slotHint.
	transactionSlot, slotHint int
}

// session is what a client has set for its connection.
type session struct {
	user                      *access.User // nil until it has logged in
	db                        int
	name, libName, libVersion string
	tracking                  bool
}

func newConn(s *Server, netConn net.Conn, id int64) *conn {
	c := &conn{
		server:   s,
		socket:   socket{conn: netConn, timeouts: &s.timeouts, budget: &s.readAhead},
		id:       id,
		opened:   time.Now(),
		session:  session{user: s.guest()},
		now:      s.now(),
		slotHint: noSlot,
		sampler:  top.NewSampler(),
	}
	if s.cluster != nil {
		c.router = &router{redirects: s.config.Cluster.Redirect}
	}
	c.remoteName, c.localName = nameAddresses(netConn)
	c.updateCard()
	return c
}

// newCaller returns a connection without a socket, for commands that come some other way.
func (s *Server) newCaller(name string) *conn {
	return &conn{server: s, id: rand.Int64(), remoteName: name, opened: time.Now(), slotHint: noSlot, sampler: top.NewSampler()}
}

// serve runs the connection to its end. The context ends at shutdown.
func (c *conn) serve(ctx context.Context) {
	defer c.socket.close()
	defer c.survivePanic()
	defer c.endMulti()
	defer c.endSubscriptions()
	defer c.endMonitor()
	if c.closing = c.socket.handshake(ctx); c.closing == nil && c.server.isProtectedFrom(c.address()) {
		c.out.Error("DENIED " + errProtected.Error())
		c.flush()
		c.closing = errProtected
	}
	for c.closing == nil {
		if c.closing = c.receive(); c.closing == nil {
			c.runBatch(ctx)
		}
	}
	c.logClose()
	c.socket.linger()
}

// survivePanic confines a bug to the connection that met it.
func (c *conn) survivePanic() {
	if cause := recover(); cause != nil {
		c.logPanic(fmt.Sprint(cause))
	}
}

func (c *conn) logPanic(cause string) {
	c.server.config.Logger.Error("a command met a panic; please report it", "panic", cause, "stack", string(debug.Stack()))
}

func (c *conn) logClose() {
	client, reason := slog.String("client", c.remoteName), slog.String("reason", c.closing.Error())
	var protocolErr resp.ProtocolError
	switch {
	case errors.Is(c.closing, resp.ErrHTTP):
		c.server.warnings.warn("dropped an HTTP request: this port speaks RESP", client)
	case errors.Is(c.closing, errProtected):
		c.server.warnings.warn("refused a client that is not local: set a password, or --protected-mode no", client)
	case errors.Is(c.closing, errHandshake) && !errors.Is(c.closing, io.EOF):
		c.server.warnings.warn("refused a client", client, reason)
	case errors.Is(c.closing, errStalled), errors.Is(c.closing, errNotReading), errors.Is(c.closing, compat.ErrInboxFull), errors.As(c.closing, &protocolErr):
		c.server.warnings.warn("cut off a client", client, reason)
	default:
		c.server.config.Logger.Debug("connection closed", client, reason)
	}
}
