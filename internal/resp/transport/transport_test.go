package transport

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echo repeats lines. Some are orders: "wait" needs the gate open, and so does
// "hog", which keeps a loop meanwhile; "big" is answered with
// more than a socket holds, and "quit" closes the connection.
type echo struct {
	conn    *Conn
	gate    <-chan struct{}
	hasNews atomic.Bool
	// onLoop counts the batches that a loop has run, and waiting those at the gate.
	onLoop, waiting *atomic.Int64
}

const bigSize = 16 << 20

func (e *echo) Handle(in []byte, mayWait bool) (used int, isQuick bool, err error) {
	var out []byte
	if !mayWait {
		e.onLoop.Add(1)
	} else if e.hasNews.Swap(false) {
		out = append(out, "news\n"...)
	}
	isQuick = true
	for line := range bytes.Lines(in) {
		if line[len(line)-1] != '\n' || err != nil {
			break
		}
		isQuick = isQuick && string(line) != "wait\n"
		if !isQuick && !mayWait {
			break
		}
		switch string(line) {
		case "wait\n", "hog\n":
			e.waiting.Add(1)
			<-e.gate
		case "big\n":
			out = append(out, bytes.Repeat([]byte("x"), bigSize)...)
		case "quit\n":
			err = errors.New("quit")
		}
		out, used = append(out, line...), used+len(line)
	}
	return used, isQuick, errors.Join(err, e.conn.Send(out))
}

func (e *echo) HasOutput() bool { return e.hasNews.Load() }

func (*echo) Close(error) {}

type fixture struct {
	*Server
	t               *testing.T
	addr            net.Addr
	handlers        chan *echo
	onLoop, waiting atomic.Int64
	openGate, drain func()
}

// inBothWays runs a test with one loop, which all its connections share, and with none.
func inBothWays(t *testing.T, test func(*testing.T, *fixture)) {
	for _, way := range []struct {
		name, network, address string
		loops                  int
	}{{"loop", "tcp", "127.0.0.1:0", 1}, {"loop on a Unix socket", "unix", "", 1}, {"goroutines", "tcp", "127.0.0.1:0", 0}} {
		t.Run(way.name, func(t *testing.T) {
			if way.loops > 0 && runtime.GOOS != "linux" {
				t.Skip("only Linux has loops")
			}
			if way.network == "unix" {
				dir, err := os.MkdirTemp("", "") //nolint:usetesting // whose paths are too long for a socket
				require.NoError(t, err)
				t.Cleanup(func() { _ = os.RemoveAll(dir) })
				way.address = filepath.Join(dir, "socket")
			}
			listener, err := new(net.ListenConfig).Listen(t.Context(), way.network, way.address)
			require.NoError(t, err)
			test(t, start(t, listener, way.loops))
		})
	}
}

func start(t *testing.T, listener net.Listener, loops int) *fixture {
	f, gate := &fixture{t: t, addr: listener.Addr(), handlers: make(chan *echo, 100)}, make(chan struct{})
	tuning := DefaultTuning()
	tuning.Loops, tuning.QuickBatches, tuning.Stall, tuning.Abort, tuning.Linger = loops, 1, time.Hour, time.Hour, time.Millisecond
	f.Server = Start(Options{MaxInput: 1 << 20, Tuning: tuning, Warn: func(string, ...slog.Attr) {}, Open: func(c *Conn) Handler {
		e := &echo{conn: c, gate: gate, onLoop: &f.onLoop, waiting: &f.waiting}
		f.handlers <- e
		return e
	}})
	require.Len(t, f.loops, loops)
	var accepting sync.WaitGroup
	accepting.Go(func() { assert.ErrorIs(t, f.Accept(context.Background(), listener), net.ErrClosed) })
	f.openGate = sync.OnceFunc(func() { close(gate) })
	f.drain = sync.OnceFunc(func() {
		f.openGate()
		assert.NoError(t, listener.Close())
		accepting.Wait()
		f.Drain(func() {})
	})
	t.Cleanup(f.drain)
	return f
}

type client struct {
	net.Conn
	t       *testing.T
	reader  *bufio.Reader
	handler *echo
}

// dial returns a client that is on the loop, if there is one.
func (f *fixture) dial() *client {
	conn, err := new(net.Dialer).DialContext(f.t.Context(), f.addr.Network(), f.addr.String())
	require.NoError(f.t, err)
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	f.t.Cleanup(func() { _ = conn.Close() })
	c := &client{conn, f.t, bufio.NewReader(conn), <-f.handlers}
	f.settle(c)
	return c
}

func (f *fixture) settle(c *client) {
	c.roundTrip("hello\n")
	c.roundTrip("again\n")
	f.await("the move", func() bool {
		conn := c.handler.conn
		conn.mu.Lock()
		defer conn.mu.Unlock()
		return conn.loop != nil == (len(f.loops) > 0)
	})
}

func (f *fixture) await(what string, condition func() bool) {
	require.Eventually(f.t, condition, time.Minute, time.Millisecond, what)
}

func (c *client) send(text string) {
	_, err := io.WriteString(c, text)
	assert.NoError(c.t, err)
}

func (c *client) expect(want string) {
	got := make([]byte, len(want))
	_, err := io.ReadFull(c.reader, got)
	assert.NoError(c.t, err)
	assert.Zero(c.t, strings.Compare(want, string(got)), "got %.80q", got)
}

func (c *client) roundTrip(text string) {
	c.send(text)
	c.expect(text)
}

func (c *client) rest() string {
	rest, err := io.ReadAll(c.reader)
	assert.NoError(c.t, err)
	return string(rest)
}

func TestOnlyALoopRunsBatchesThatMustNotWait(t *testing.T) {
	inBothWays(t, func(t *testing.T, f *fixture) {
		c := f.dial()
		before := f.onLoop.Load()
		for range 10 {
			c.roundTrip("line\n")
		}
		assert.EqualValues(t, 10*len(f.loops), f.onLoop.Load()-before)
	})
}

func TestAWaitASlowReaderAndHalfACommandDelayNobodyElse(t *testing.T) {
	inBothWays(t, func(_ *testing.T, f *fixture) {
		waiter, slowReader, halting, other := f.dial(), f.dial(), f.dial(), f.dial()
		waiter.send("before\nwait\nafter\n")
		slowReader.send("big\nafter\n")
		halting.send("whole\nha")
		halting.expect("whole\n")
		f.await("the wait", func() bool { return f.waiting.Load() == 1 })
		for range 100 {
			other.roundTrip("meanwhile\n")
		}

		f.openGate()
		waiter.expect("before\nwait\nafter\n")
		slowReader.expect(strings.Repeat("x", bigSize) + "big\nafter\n")
		halting.send("lf\n")
		halting.expect("half\n")
		for _, c := range []*client{waiter, slowReader, halting} {
			f.settle(c)
		}
	})
}

func TestRepliesStayInOrderWhileConnectionsMove(t *testing.T) {
	inBothWays(t, func(_ *testing.T, f *fixture) {
		f.openGate()
		var clients sync.WaitGroup
		for seed := range uint64(8) {
			c, random := f.dial(), rand.New(rand.NewPCG(seed, 0))
			clients.Go(func() {
				for i := range 500 {
					text := strings.Repeat(fmt.Sprintln(i), 1+random.IntN(20)) + []string{"", "", "", "", "wait\nmore\n"}[random.IntN(5)]
					cut := len(text) - random.IntN(8)/7*random.IntN(len(text))
					c.send(text[:cut])
					if random.IntN(8) == 0 {
						c.handler.conn.Wake()
					}
					c.send(text[cut:])
					c.expect(text)
				}
			})
		}
		clients.Wait()
	})
}

func TestWakeAndAbortReachAnIdleConnection(t *testing.T) {
	inBothWays(t, func(t *testing.T, f *fixture) {
		c := f.dial()
		for range 100 {
			c.handler.hasNews.Store(true)
			c.handler.conn.Wake()
			c.expect("news\n")
		}
		f.settle(c)
		c.handler.conn.Abort()
		assert.Empty(t, c.rest())
		f.await("the close", func() bool { return len(f.list()) == 0 })
	})
}

func TestNothingRunsThatIsSentAfterAnAbort(t *testing.T) {
	inBothWays(t, func(t *testing.T, f *fixture) {
		hog, victim := f.dial(), f.dial()
		hog.send("hog\n")
		f.await("the hog", func() bool { return f.waiting.Load() == 1 })
		victim.handler.conn.Abort()
		_, _ = io.WriteString(victim, "hog\n")
		f.openGate()
		f.await("the close", func() bool { return len(f.list()) == 1 })
		assert.EqualValues(t, 1, f.waiting.Load())
	})
}

func TestRepliesComeBeforeTheEnd(t *testing.T) {
	inBothWays(t, func(t *testing.T, f *fixture) {
		quitter, halfClosed, idle := f.dial(), f.dial(), f.dial()
		quitter.send("big\nquit\nnever\n")
		assert.Len(t, quitter.rest(), bigSize+len("big\nquit\n"))

		halfClosed.send("last\n")
		require.NoError(t, halfClosed.Conn.(interface{ CloseWrite() error }).CloseWrite())
		assert.Equal(t, "last\n", halfClosed.rest())

		f.drain()
		assert.Empty(t, idle.rest())
	})
}

// wrapped may do anything with the bytes, as TLS does.
type wrapped struct{ net.Listener }

func (l wrapped) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	tcp, _ := conn.(*net.TCPConn)
	return struct{ *net.TCPConn }{tcp}, err
}

func TestAWrappedConnectionKeepsItsGoroutine(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has loops")
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	f := start(t, wrapped{listener}, 1)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", f.addr.String())
	require.NoError(t, err)
	c := &client{Conn: conn, t: t, reader: bufio.NewReader(conn)}
	for range 20 {
		c.roundTrip("line\n")
	}
	assert.Zero(t, f.onLoop.Load())
	assert.NoError(t, conn.Close())
}
