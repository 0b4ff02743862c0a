package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/rlserver/rlserver/internal/base/budget"
)

var (
	errNotReading = errors.New("the client is not reading its replies")
	errHandshake  = errors.New("the TLS handshake failed")
)

// chunkOverhead is what a chunk of backlog costs beyond its bytes.
const chunkOverhead = 32

// stream is what a goroutine needs of a network connection.
type stream interface {
	io.ReadWriteCloser
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// socket is a stream with deadlines, which it sets lazily: most
// reads and writes find a good enough one already in place.
//
// Only interrupt and abort may be called from other goroutines.
type socket struct {
	stream stream
	tuning *Tuning

	readDeadline, writeDeadline time.Time

	// backlog is input that was read ahead.
	backlog     net.Buffers
	backlogSize int
	backlogLoan budget.Loan
}

func newSocket(s *Server, stream stream) socket {
	return socket{stream: stream, tuning: &s.Tuning, backlogLoan: budget.Loan{Pool: s.readAhead}}
}

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

// read returns by the deadline, unless that is zero. It may return 0 and nil at
// any time, and the caller must then check for shutdown and messages before it calls again.
// As it does so after each change of deadline, no interrupt is ever missed.
func (s *socket) read(p []byte, deadline time.Time) (int, error) {
	if len(s.backlog) > 0 {
		chunks := len(s.backlog)
		n, _ := s.backlog.Read(p)
		s.growBacklog(-n - chunkOverhead*(chunks-len(s.backlog)))
		return n, nil
	}
	if !deadline.IsZero() && (s.readDeadline.IsZero() || deadline.Before(s.readDeadline)) {
		return 0, s.setReadDeadline(deadline)
	}
	n, err := s.stream.Read(p)
	if err != nil && isTimeout(err) {
		return n, s.setReadDeadline(deadline)
	}
	return n, err
}

func (s *socket) growBacklog(by int) {
	s.backlogSize += by
	s.backlogLoan.Resize(s.backlogSize) // which readAhead has seen to if it is more
}

func (s *socket) setReadDeadline(t time.Time) error {
	s.readDeadline = t
	return s.stream.SetReadDeadline(t)
}

// interrupt makes the read under way, or the next one, return.
func (s *socket) interrupt() { _ = s.stream.SetReadDeadline(time.Unix(1, 0)) }

// abort makes every read and write fail.
func (s *socket) abort() {
	if secure, ok := s.stream.(*tls.Conn); ok { // whose own Close may wait to say goodbye
		_ = secure.NetConn().Close()
	} else {
		_ = s.stream.Close()
	}
}

// handshake does nothing on a connection without TLS.
func (s *socket) handshake(ctx context.Context) error {
	secure, ok := s.stream.(*tls.Conn)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.tuning.Stall)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("%w: %w", errHandshake, err)
	}
	return nil
}

// write sends all of p, or fails once the client has taken none for too long.
func (s *socket) write(p []byte) error {
	if _, ok := s.stream.(*tls.Conn); ok {
		return s.writeSecurely(p)
	}
	n, err := s.writeBriefly(p)
	if err == nil || !isTimeout(err) {
		return err
	}
	for progress := time.Now(); isTimeout(err); {
		if time.Since(progress) >= s.tuning.Stall {
			return errNotReading
		}
		// Many clients send a whole pipeline before they read any reply. If we did
		// not read meanwhile, each side would wait for the other.
		stop := s.readAhead(true, func() {})
		p = p[n:]
		n, err = s.writeBriefly(p)
		stop()
		if n > 0 {
			progress = time.Now()
		}
	}
	return err
}

// writeSecurely is write for TLS, which does not survive a write that times out.
func (s *socket) writeSecurely(p []byte) error {
	reading := make(chan func(), 1)
	impatience := time.AfterFunc(s.tuning.WritePatience, func() { reading <- s.readAhead(true, func() {}) })
	defer func() {
		if !impatience.Stop() {
			(<-reading)()
		}
	}()
	for chunk := range slices.Chunk(p, BatchSize) {
		_ = s.stream.SetWriteDeadline(time.Now().Add(s.tuning.Stall)) // if this fails, so will the write
		_, err := s.stream.Write(chunk)
		if isTimeout(err) {
			return errNotReading
		}
		if err != nil {
			return err
		}
	}
	return s.stream.SetWriteDeadline(time.Time{}) // a read may have to write, to change keys
}

func (s *socket) writeBriefly(p []byte) (int, error) {
	if patience := s.tuning.WritePatience; time.Until(s.writeDeadline) < patience/2 {
		s.writeDeadline = time.Now().Add(patience)
		if err := s.stream.SetWriteDeadline(s.writeDeadline); err != nil {
			return 0, err
		}
	}
	return s.stream.Write(p)
}

// readAhead moves input to the backlog until stop is called, or the socket has
// its own share and can borrow no more, if it mayBorrow. If the client hangs up,
// it calls gone.
func (s *socket) readAhead(mayBorrow bool, gone func()) (stop func()) {
	_ = s.setReadDeadline(time.Time{}) // if this fails, so will the read
	done := make(chan struct{})
	go func() {
		defer close(done)
		buf := make([]byte, idleBufferSize)
		defer s.growBacklog(0)
		for {
			if size := s.backlogSize + len(buf) + chunkOverhead; size > s.backlogLoan.Size() && (!mayBorrow || !s.backlogLoan.Cover(size)) {
				return
			}
			n, err := s.stream.Read(buf)
			if n > 0 {
				s.backlog = append(s.backlog, bytes.Clone(buf[:n]))
				s.growBacklog(n + chunkOverhead)
			}
			if err != nil {
				if !isTimeout(err) {
					gone()
				}
				return
			}
			if n == len(buf) && n < BatchSize {
				buf = make([]byte, 2*n)
			}
		}
	}()
	return func() {
		s.interrupt()
		<-done
	}
}

// linger ends our side, then discards input until the client hangs up. Input
// that met a closed socket would reset the connection, which can destroy replies
// that the client has not read yet.
func (s *socket) linger() {
	if tcp, ok := s.stream.(interface{ CloseWrite() error }); !ok || tcp.CloseWrite() != nil {
		return
	}
	discard := make([]byte, 4<<10)
	for end := time.Now().Add(s.tuning.Linger); time.Now().Before(end); {
		if _, err := s.read(discard, end); err != nil {
			return
		}
	}
}

func (s *socket) close() {
	s.abort()
	s.growBacklog(-s.backlogSize)
	s.backlog = nil
}
