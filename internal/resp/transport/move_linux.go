package transport

import (
	"bytes"
	"cmp"
	"errors"
	"net"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// joinLoop moves a connection, which is locked, to the loop that has the fewest.
//
// The runtime would go on polling a socket that it knows of, so the loop gets a copy of
// the descriptor, and the original is closed.
func (c *Conn) joinLoop() bool {
	fd, err := duplicate(c.socket.stream)
	if err != nil {
		c.quickBatches = 0
		return false
	}
	l := slices.MinFunc(c.server.loops, func(a, b *loop) int { return cmp.Compare(a.members.Load(), b.members.Load()) })
	l.mu.Lock() // until the connection is ready for its first event
	defer l.mu.Unlock()
	if err := l.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN); err != nil {
		_ = unix.Close(fd)
		c.quickBatches = 0
		return false
	}
	_ = c.socket.stream.Close()
	c.loop, c.fd, c.socket = l, fd, socket{}
	l.conns[int32(fd)] = c
	l.members.Add(1)
	return true
}

// duplicate refuses a stream that may do more than read and write its descriptor, as TLS does.
func duplicate(s stream) (fd int, err error) {
	var raw syscall.RawConn
	switch s := s.(type) {
	case *net.TCPConn:
		raw, err = s.SyscallConn()
	case *net.UnixConn:
		raw, err = s.SyscallConn()
	case socketFile:
		raw, err = s.SyscallConn()
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return 0, err
	}
	closed := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, cmp.Or(closed, err)
}

// nudge makes the loop let go of a connection.
func (l *loop) nudge(fd int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.nudged = append(l.nudged, int32(fd))
	l.ring()
}

func (l *loop) releaseNudged() {
	l.mu.Lock()
	var conns []*Conn
	slices.Sort(l.nudged)
	for _, fd := range slices.Compact(l.nudged) {
		if c := l.conns[fd]; c != nil { // or it has left by itself
			conns = append(conns, c)
		}
	}
	l.nudged = l.nudged[:0]
	l.mu.Unlock()
	for _, c := range conns {
		l.release(c, nil, nil)
	}
}

// release moves a connection to a goroutine, with the input that is left. If err is not
// nil, that is to close it.
func (l *loop) release(c *Conn, unused []byte, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l.mu.Lock()
	delete(l.conns, int32(c.fd))
	l.mu.Unlock()
	l.members.Add(-1)
	_ = l.control(unix.EPOLL_CTL_DEL, c.fd, 0)

	c.socket = newSocket(c.server, socketFile{os.NewFile(uintptr(c.fd), c.remote)})
	c.loop, c.in = nil, input{buf: bytes.Clone(unused), end: len(unused)}
	c.quickBatches = -1 // the batch that it left for does not count
	if c.isAborted.Load() {
		c.socket.abort()
		err = net.ErrClosed
	}
	go c.serve(err)
}

// socketFile is a socket that the runtime polls again. Unlike net.FileConn it needs no new
// descriptor, so leaving a loop cannot fail.
type socketFile struct{ *os.File }

func (f socketFile) CloseWrite() (err error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = unix.Shutdown(int(fd), unix.SHUT_WR) })
	return cmp.Or(closed, err)
}
