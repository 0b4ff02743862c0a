// Package resptest is a bare RESP client for tests, which shows replies as they
// are on the wire.
package resptest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/redcon"
)

// ioTimeout only keeps a broken test from hanging.
const ioTimeout = time.Minute

// Client is one connection. Any surprise fails the test.
type Client struct {
	net.Conn
	t      testing.TB
	reader *bufio.Reader
}

// Dial connects, until the test ends.
func Dial(t testing.TB, addr string) *Client {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	require.NoError(t, err)
	return Over(t, conn)
}

// Over takes a connection that is already open, and closes it when the test ends.
func Over(t testing.TB, conn net.Conn) *Client {
	t.Cleanup(func() { _ = conn.Close() })
	return &Client{Conn: conn, t: t, reader: bufio.NewReader(conn)}
}

// Encode returns a command as clients send it.
func Encode(args ...string) string {
	frame := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		frame = redcon.AppendBulkString(frame, arg)
	}
	return string(frame)
}

// Send writes raw bytes.
func (c *Client) Send(raw string) {
	c.t.Helper()
	require.NoError(c.t, c.SetWriteDeadline(time.Now().Add(ioTimeout)))
	_, err := io.WriteString(c, raw)
	require.NoError(c.t, err)
}

// Call sends a command and returns its reply.
func (c *Client) Call(args ...string) Reply {
	c.t.Helper()
	c.Send(Encode(args...))
	return c.Receive()
}

// Do sends a command whose arguments are split at spaces, and returns the words
// of its reply.
func (c *Client) Do(line string) string {
	c.t.Helper()
	return c.Call(strings.Fields(line)...).String()
}

// Receive returns the next reply.
func (c *Client) Receive() Reply {
	c.t.Helper()
	reply, err := c.TryReceive()
	require.NoError(c.t, err)
	return reply
}

// TryReceive is Receive for other goroutines, and for a connection that may close.
func (c *Client) TryReceive() (Reply, error) {
	if err := c.SetReadDeadline(time.Now().Add(ioTimeout)); err != nil {
		return Reply{}, err
	}
	return readReply(c.reader)
}

// Rest returns all that arrives until the server closes the connection.
func (c *Client) Rest() string {
	c.t.Helper()
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(ioTimeout)))
	rest, err := io.ReadAll(c.reader)
	require.NoError(c.t, err)
	return string(rest)
}

// Reply is a RESP2 or RESP3 value.
type Reply struct {
	Type  byte // its first byte on the wire
	Null  bool
	Text  string
	Items []Reply // a map's are its names and values in turn
}

// String returns the reply's words, with nesting flattened.
func (r Reply) String() string {
	switch {
	case r.Null:
		return "(nil)"
	case r.Items == nil:
		return r.Text
	}
	return strings.Join(r.Strings(), " ")
}

// Strings returns the words of each item.
func (r Reply) Strings() []string {
	words := make([]string, len(r.Items))
	for i, item := range r.Items {
		words[i] = item.String()
	}
	return words
}

func readReply(reader *bufio.Reader) (Reply, error) {
	line, err := reader.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	text, ok := strings.CutSuffix(line[1:], "\r\n")
	if !ok || strings.IndexByte("+-:,#(_$=*~>%", line[0]) < 0 {
		return Reply{}, fmt.Errorf("malformed reply %q", line)
	}
	r := Reply{Type: line[0], Null: line[0] == '_'}
	if strings.IndexByte("$=*~>%", line[0]) < 0 {
		r.Text = text
		return r, nil
	}
	n, err := strconv.Atoi(text)
	switch {
	case err != nil:
	case n < 0:
		r.Null = true
	case r.Type == '$' || r.Type == '=':
		body := make([]byte, n+len("\r\n"))
		_, err = io.ReadFull(reader, body)
		r.Text = string(body[:n])
	default:
		if r.Type == '%' {
			n *= 2
		}
		r.Items = make([]Reply, n)
		for i := 0; i < n && err == nil; i++ {
			r.Items[i], err = readReply(reader)
		}
	}
	return r, err
}
