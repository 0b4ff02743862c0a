package transport

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxEvents = 256
	// turnLength is how long a busy loop runs before other goroutines get a turn.
	turnLength = time.Millisecond
)

// loop serves many connections from one goroutine, with two system calls for each batch
// of commands. It has no timer, and none of its system calls can block.
//
// It waits for its epoll instance as any goroutine waits for a file. To wait in
// epoll_wait itself would keep a processor from the rest of the program.
type loop struct {
	epoll *os.File
	fd    int // of epoll
	// bell is an eventfd that wakes the loop.
	bell    int
	stopped chan struct{}

	members atomic.Int64
	mu      sync.Mutex
	conns   map[int32]*Conn // by file descriptor
	nudged  []int32

	events [maxEvents]unix.EpollEvent
	ready  [maxEvents]*Conn
	in     [BatchSize]byte
}

func startLoop() (_ *loop, err error) {
	l := &loop{stopped: make(chan struct{}), conns: map[int32]*Conn{}}
	l.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(l.fd, true) // which has the runtime poll it
	l.epoll = os.NewFile(uintptr(l.fd), "epoll")
	if err == nil {
		l.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	}
	if err != nil {
		return nil, errors.Join(err, l.epoll.Close())
	}
	raw, err := l.epoll.SyscallConn()
	err = errors.Join(err,
		l.epoll.SetReadDeadline(time.Time{}), // fails unless the runtime does poll it
		l.control(unix.EPOLL_CTL_ADD, l.bell, unix.EPOLLIN|unix.EPOLLET))
	if err != nil {
		return nil, errors.Join(err, l.epoll.Close(), unix.Close(l.bell))
	}
	go func() {
		defer close(l.stopped)
		_ = raw.Read(l.takeTurn) // until the file is closed
	}()
	return l, nil
}

// stop ends a loop that has no connections.
func (l *loop) stop() {
	_ = l.epoll.Close()
	<-l.stopped
	_ = unix.Close(l.bell)
}

func (l *loop) control(op, fd int, events uint32) error {
	return unix.EpollCtl(l.fd, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

func (l *loop) ring() { _, _ = unix.Write(l.bell, []byte{0: 1, 7: 0}) }

// takeTurn serves connections until none is ready, or the turn is over. It reports that
// it is not done, so that it is called again when one is.
func (l *loop) takeTurn(uintptr) (isDone bool) {
	for began := time.Now(); l.serveReady(); {
		if time.Since(began) > turnLength {
			// Unlike Gosched, a wait has the scheduler look at the other goroutines' sockets.
			l.ring()
			break
		}
	}
	return false
}

// serveReady serves each connection that is ready, once, and reports whether there were any.
func (l *loop) serveReady() bool {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(l.fd), uintptr(unsafe.Pointer(&l.events)), maxEvents, 0, 0, 0)
	if errno != 0 || n == 0 {
		return errno == unix.EINTR
	}
	l.mu.Lock()
	for i := range n {
		l.ready[i] = l.conns[l.events[i].Fd]
	}
	hasNudged := len(l.nudged) > 0
	l.mu.Unlock()
	for _, c := range l.ready[:n] {
		if c != nil { // or it is the bell
			l.serve(c)
		}
	}
	clear(l.ready[:n])
	if hasNudged {
		l.releaseNudged()
	}
	return true
}

// serve reads once, and has the handler answer. A connection with anything else to do,
// such as to close, goes to a goroutine, which finds that out for itself.
func (l *loop) serve(c *Conn) {
	n, errno := transfer(unix.SYS_RECVFROM, c.fd, l.in[:])
	if errno != 0 || n == 0 || c.isAborted.Load() {
		l.release(c, nil, nil)
		return
	}
	used, _, err := c.handler.Handle(l.in[:n], false)
	if used < n || err != nil || c.unsent != nil {
		l.release(c, l.in[used:n], err)
	}
}

func (c *Conn) sendOnLoop(replies []byte) {
	if c.unsent == nil {
		if n, errno := transfer(unix.SYS_SENDTO, c.fd, replies); errno == 0 {
			replies = replies[n:]
		}
	}
	c.unsent = append(c.unsent, replies...)
}

// transfer receives or sends without telling the scheduler, since the call cannot block.
func transfer(call uintptr, fd int, buf []byte) (int, unix.Errno) {
	const flags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(buf))), uintptr(len(buf)), flags, 0, 0)
	return int(n), errno
}
