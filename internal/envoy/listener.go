package envoy

import (
	"net"
	"sync"

	"github.com/rlserver/rlserver/internal/base/budget"
)

// guardedListener closes each connection that its pool has no room for.
type guardedListener struct {
	net.Listener
	clients *budget.Pool
}

func (l guardedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.clients.Take(1) {
			return &admittedConn{conn, sync.OnceFunc(func() { l.clients.Return(1) })}, nil
		}
		_ = conn.Close()
	}
}

type admittedConn struct {
	net.Conn
	release func()
}

func (c *admittedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
