package cluster

import (
	"log/slog"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
)

// answerAs starts a node on 127.0.0.1 that takes calls, and returns its port and its name,
// which has that port.
func answerAs(t *testing.T, host string) (port, name string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	n := New(Options{Listener: listener, Addr: net.JoinHostPort(host, port), Warn: func(string, ...slog.Attr) {}, Now: func() algorithms.Micros { return 0 }})
	n.workers.Go(n.accept)
	t.Cleanup(func() { assert.NoError(t, n.Close()) })
	return port, n.Addr
}

func ask(t *testing.T, caller *Node, addr string) error {
	t.Cleanup(caller.pool.close)
	_, err := caller.pool.call(t.Context(), addr, kindAwait, []byte{0}, 10*time.Second)
	return err
}

func TestAMemberIsReachedAtTheAddressThatItGaveOrElseByItsName(t *testing.T) {
	// Nothing listens on ::1, which stands for a name that is stale, and then for an address that is.
	for host, ip := range map[string]string{"::1": "127.0.0.1", "127.0.0.1": "::1"} {
		_, name := answerAs(t, host)
		s, err := new(State).apply(&command{From: run{name, 1}, Hello: &hello{IP: netip.MustParseAddr(ip)}}, 1)
		require.NoError(t, err)
		caller := New(Options{Addr: "caller:7379"})
		caller.state.Store(s)
		assert.NoError(t, ask(t, caller, name))
	}
}

func TestANodeDoesNotAnswerForAnotherWhoseAddressItHasTaken(t *testing.T) {
	port, name := answerAs(t, "other")
	addr := "127.0.0.1:" + port
	caller := New(Options{Addr: "caller:7379", Peers: []string{addr}})
	assert.NoError(t, ask(t, caller, addr), "a peer may be written as any address that leads to a node")
	caller.state.Store(&State{Members: map[string]Member{addr: {}}})
	assert.ErrorContains(t, ask(t, caller, addr), "this node is "+name+", not "+addr)
}
