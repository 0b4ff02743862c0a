// Package transport moves bytes between sockets and a Handler. It knows no command.
//
// A connection is served in one of two ways, and moves between them as it needs to. A
// goroutine of its own can do anything: TLS, timeouts, a client that reads slowly, a
// handler that waits. An event loop does only the usual thing, but at the least cost: one
// read, whole commands that need no wait, one write. Whatever else happens on a loop, the
// connection leaves it for a goroutine, so it delays nobody.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/periodic"
)

// Handler is the protocol of one connection. Its methods are never called at the same time.
type Handler interface {
	// Handle runs the whole commands at the start of in, sends their replies with Conn.Send,
	// and returns how many bytes they took. It is given the rest again, with what follows.
	// An error closes the connection.
	//
	// isQuick says that nothing in it needs to wait. Unless it mayWait, it stops before the
	// first command that does.
	Handle(in []byte, mayWait bool) (used int, isQuick bool, err error)
	// HasOutput reports whether Handle has something to send although no command has come.
	// Whoever makes that so must call Conn.Wake.
	HasOutput() bool
	// Close is called once the connection has closed.
	Close(reason error)
}

// Options are a server's settings.
type Options struct {
	// Open returns a new connection's handler, or nil to send it Refusal and close it.
	Open    func(*Conn) Handler
	Refusal string
	// MaxInput is the most that a handler may leave unused.
	MaxInput int
	// Memory pays for large commands as they arrive, and for input that waits behind unread replies.
	Memory *budget.Pool
	Tuning
	Warn periodic.Warn
}

// Server serves the connections of any number of listeners. It is used once.
type Server struct {
	Options
	loops []*loop
	// readAhead is the part of Memory that is for input which waits.
	readAhead *budget.Pool
	// drainEnd is nil until shutdown begins.
	drainEnd atomic.Pointer[time.Time]

	mu      sync.Mutex
	conns   map[*Conn]struct{}
	running sync.WaitGroup // counts conns
}

// Start starts the event loops. Drain must be called to end them.
func Start(options Options) *Server {
	s := &Server{Options: options, conns: map[*Conn]struct{}{}, readAhead: options.Memory.Part(SharedReadAhead)}
	for range options.Loops {
		l, err := startLoop()
		if err != nil {
			if !errors.Is(err, errors.ErrUnsupported) {
				s.Warn("cannot start an event loop, which costs some speed", slog.String("error", err.Error()))
			}
			break
		}
		s.loops = append(s.loops, l)
	}
	return s
}

// Accept serves a listener's connections until it is closed. The context ends at shutdown.
func (s *Server) Accept(ctx context.Context, l net.Listener) error {
	const retryPause = 20 * time.Millisecond
	for {
		netConn, err := l.Accept()
		switch {
		case err == nil:
			s.admit(ctx, netConn)
		case ctx.Err() != nil || errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept on %s: %w", l.Addr(), err)
		default: // most likely out of file descriptors, which passes
			s.Warn("cannot accept a connection", slog.String("error", err.Error()))
			time.Sleep(retryPause)
		}
	}
}

func (s *Server) admit(ctx context.Context, netConn net.Conn) {
	c := newConn(s, netConn)
	c.handler = s.Open(c)
	if c.handler == nil {
		if _, isSecure := netConn.(*tls.Conn); !isSecure { // a reply is not worth a handshake
			_ = netConn.SetWriteDeadline(time.Now().Add(s.Quiet))
			_, _ = netConn.Write([]byte(s.Refusal))
		}
		c.Abort()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = struct{}{}
	s.running.Add(1)
	go func() { c.serve(c.socket.handshake(ctx)) }()
}

func (s *Server) forget(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	s.running.Done()
}

func (s *Server) list() []*Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// ReadAhead returns how much of SharedReadAhead is in use.
func (s *Server) ReadAhead() int64 { return s.readAhead.Used() }

// Drain tells the connections to finish, and waits for them. It must come after every
// Accept has returned. If they outlast the time for that, it calls abort and cuts them off.
func (s *Server) Drain(abort func()) {
	s.drainEnd.Store(new(time.Now().Add(s.Tuning.Drain)))
	for _, c := range s.list() {
		c.Wake()
	}
	overdue := time.AfterFunc(s.Abort, func() {
		abort()
		for _, c := range s.list() {
			c.Abort()
		}
	})
	defer overdue.Stop()
	s.running.Wait()
	for _, l := range s.loops {
		l.stop()
	}
}
