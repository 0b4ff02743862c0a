package client_test

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// proxy stands between a client and a server, to count limiter commands and spoil their replies.
type proxy struct {
	listener net.Listener
	target   atomic.Pointer[string]
	commands atomic.Int64
	// instead replaces the reply to the next limiter command. If it is empty, the proxy hangs up.
	instead atomic.Pointer[string]
}

func startProxy(t *testing.T, target string) *proxy {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{listener: listener}
	p.forwardTo(target)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(t, conn)
		}
	}()
	return p
}

func (p *proxy) addr() string { return p.listener.Addr().String() }

// forwardTo sets the server for new connections. With none, they are closed at once.
func (p *proxy) forwardTo(addr string) { p.target.Store(&addr) }

func (p *proxy) dropNextReply() { p.instead.Store(new("")) }

func (p *proxy) refuseNext(message string) { p.instead.Store(new("-" + message + "\r\n")) }

func (p *proxy) serve(t *testing.T, caller net.Conn) {
	defer func() { _ = caller.Close() }()
	target := *p.target.Load()
	if target == "" {
		return
	}
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
	if err != nil {
		return
	}
	var instead atomic.Pointer[string]
	go func() {
		defer func() { _ = server.Close() }()
		relay(server, caller, func(command []byte) []byte {
			if bytes.Contains(command, []byte("\r\nRL.")) {
				p.commands.Add(1)
				instead.Store(p.instead.Swap(nil))
			}
			return command
		})
	}()
	relay(caller, server, func(reply []byte) []byte {
		if text := instead.Swap(nil); text != nil {
			return []byte(*text)
		}
		return reply
	})
}

// relay copies what edit makes of each read, until that is nothing.
func relay(to io.Writer, from io.Reader, edit func([]byte) []byte) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if n, err := to.Write(edit(buffer[:n])); n == 0 || err != nil {
			return
		}
	}
}
