package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// clients is the open connections.
type clients struct {
	mu     sync.Mutex
	conns  map[*conn]struct{}
	lastID int64
}

// accept serves a listener's connections until it is closed.
func (s *Server) accept(ctx context.Context, l net.Listener, conns *sync.WaitGroup) error {
	const retryPause = 20 * time.Millisecond
	for {
		netConn, err := l.Accept()
		switch {
		case err == nil:
			s.admit(ctx, netConn, conns)
		case ctx.Err() != nil || errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept on %s: %w", l.Addr(), err)
		default: // most likely out of file descriptors, which passes
			s.warnings.warn("cannot accept a connection", slog.String("error", err.Error()))
			time.Sleep(retryPause)
		}
	}
}

func (s *Server) admit(ctx context.Context, netConn net.Conn, conns *sync.WaitGroup) {
	c := s.register(netConn)
	if c == nil {
		s.stats.rejected.Add(1)
		s.warnings.warn("refused a connection: raise --maxclients", slog.Int("maxclients", s.config.MaxClients))
		if secure, ok := netConn.(*tls.Conn); ok { // a reply is not worth a handshake
			netConn = secure.NetConn()
		} else {
			_ = netConn.SetWriteDeadline(time.Now().Add(s.timeouts.quiet))
			_, _ = netConn.Write([]byte("-ERR max number of clients reached\r\n"))
		}
		_ = netConn.Close()
		return
	}
	conns.Go(func() {
		defer s.clients.remove(c)
		c.serve(ctx)
	})
}

// register returns nil if the server is full.
func (s *Server) register(netConn net.Conn) *conn {
	all := &s.clients
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.conns) >= s.config.MaxClients {
		return nil
	}
	all.lastID++
	c := newConn(s, netConn, all.lastID)
	all.conns[c] = struct{}{}
	return c
}

func (all *clients) remove(c *conn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.conns, c)
}

// count returns how many are open, and how many there have been.
func (all *clients) count() (open int, total int64) {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.conns), all.lastID
}

// list returns the open connections, oldest first.
func (all *clients) list() []*conn {
	all.mu.Lock()
	conns := slices.Collect(maps.Keys(all.conns))
	all.mu.Unlock()
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	return conns
}

// drain tells the connections to finish, and waits for them.
func (s *Server) drain(conns *sync.WaitGroup) {
	end := time.Now().Add(s.timeouts.drain)
	s.drainEnd.Store(&end)
	for _, c := range s.clients.list() {
		c.socket.interrupt()
	}
	abort := time.AfterFunc(s.timeouts.abort, func() {
		s.aborted.Store(true)
		for _, c := range s.clients.list() {
			c.socket.abort()
		}
	})
	defer abort.Stop()
	conns.Wait()
}
