package web

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

const refusal = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\nContent-Type: application/json\r\nContent-Length: 42\r\n\r\n" +
	`{"error":"max number of clients reached"}` + "\n"

const (
	// drainTime is what requests under way get at shutdown.
	drainTime = time.Second
	// deadlineSlack is how early a deadline may come. To move one for each request takes longer than a decision.
	deadlineSlack = 500 * time.Millisecond
)

// serveConnections gives each connection a goroutine, if there is a place for it. It returns when all have ended.
func serveConnections(ctx context.Context, l net.Listener, places *budget.Pool, serve func(net.Conn) error) error {
	var open sync.WaitGroup
	defer open.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	open.Go(func() {
		<-ctx.Done()
		_ = l.Close()
	})
	for {
		conn, err := l.Accept()
		switch {
		case err != nil && ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("serve HTTP on %s: %w", l.Addr(), err)
		case err != nil: // such as a lack of files, which passes
			periodic.Sleep(ctx, 10*time.Millisecond)
		case !places.Take(1):
			sayAndClose(conn, refusal)
		default:
			open.Go(func() {
				defer places.Return(1)
				c := newConnection(conn)
				defer context.AfterFunc(ctx, c.drain)()
				_ = serve(c)
			})
		}
	}
}

func sayAndClose(conn net.Conn, reply string) {
	if _, isSecure := conn.(*tls.Conn); !isSecure { // a reply is not worth a handshake
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = io.WriteString(conn, reply)
	}
	_ = conn.Close()
}

// connection has a small buffer of its own, since fasthttp waits for a request by reading one byte.
type connection struct {
	net.Conn
	in     *bufio.Reader
	client endpoint.Client
	// call is that of the request which is being answered.
	call           *call
	hasUnreadInput bool

	// wanted is the deadline for reads. Those in force are readBy and writeBy.
	wanted, readBy, writeBy time.Time
	isDraining              atomic.Bool
}

func newConnection(conn net.Conn) *connection {
	return &connection{Conn: conn, in: bufio.NewReaderSize(conn, 2<<10), client: endpoint.NewClient(conn.RemoteAddr())}
}

func (c *connection) SetReadDeadline(t time.Time) error {
	c.wanted = t
	return nil
}

func (c *connection) Read(p []byte) (int, error) {
	if c.in.Buffered() > 0 {
		return c.in.Read(p)
	}
	if c.wanted.Sub(c.readBy).Abs() > deadlineSlack {
		c.readBy = c.wanted
		_ = c.Conn.SetReadDeadline(c.wanted)
	}
	if c.isDraining.Load() {
		return 0, net.ErrClosed
	}
	n, err := c.in.Read(p)
	if err == nil {
		return n, nil
	}
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		sayAndClose(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nThis port needs https://.\n")
	}
	return n, err
}

// Write bounds the time of each write, not of a whole reply, since an export may take long.
func (c *connection) Write(p []byte) (int, error) {
	if time.Until(c.writeBy) < writeTimeout-deadlineSlack {
		c.writeBy = time.Now().Add(writeTimeout)
		_ = c.SetWriteDeadline(c.writeBy)
	}
	return c.Conn.Write(p)
}

// Close first lets a client finish sending what was refused, or the reset would take the reply with it.
func (c *connection) Close() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.hasUnreadInput && half.CloseWrite() == nil {
		_ = c.Conn.SetReadDeadline(time.Now().Add(drainTime / 2))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}

// reset closes the connection so that the client cannot take that for the end of a body.
func (c *connection) reset() {
	raw := c.Conn
	if secure, ok := raw.(*tls.Conn); ok {
		raw = secure.NetConn()
	}
	if tcp, ok := raw.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = raw.Close()
}

// watchForHangUp calls gone if the client leaves before stop is called. One that sends more cannot be watched.
func (c *connection) watchForHangUp(gone func()) (stop func()) {
	_ = c.Conn.SetReadDeadline(time.Time{})
	var watching sync.WaitGroup
	watching.Go(func() {
		if _, err := c.in.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			gone()
		}
	})
	return func() {
		c.readBy = time.Unix(1, 0)
		_ = c.Conn.SetReadDeadline(c.readBy)
		watching.Wait()
	}
}

// drain ends the connection after the request that is being answered, if there is one.
func (c *connection) drain() {
	c.isDraining.Store(true)
	_ = c.Conn.SetReadDeadline(time.Now())
	time.AfterFunc(drainTime, func() { _ = c.Conn.Close() })
}
