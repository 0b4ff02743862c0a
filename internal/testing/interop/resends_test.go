//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// lossyProxy counts the limiter calls that pass, and can hang up in place of one's reply.
type lossyProxy struct {
	port      string
	calls     atomic.Int64
	dropsNext atomic.Bool
}

func startLossyProxy(t *testing.T, serverPort string) *lossyProxy {
	listener, port := listen(t)
	t.Cleanup(func() { _ = listener.Close() })
	p := &lossyProxy{port: port}
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			if server, err := new(net.Dialer).DialContext(t.Context(), "tcp", "127.0.0.1:"+serverPort); err == nil {
				go p.serve(caller, server)
			}
		}
	}()
	return p
}

func (p *lossyProxy) dropNextReply() {
	p.calls.Store(0)
	p.dropsNext.Store(true)
}

func (p *lossyProxy) serve(caller, server net.Conn) {
	pass := func(to, from net.Conn, mayPass func([]byte) bool) {
		defer func() { _ = to.Close() }()
		buf := make([]byte, 64<<10)
		for n, err := from.Read(buf); err == nil && mayPass(buf[:n]); n, err = from.Read(buf) {
			_, _ = to.Write(buf[:n])
		}
	}
	var isDoomed atomic.Bool
	go pass(caller, server, func([]byte) bool { return !isDoomed.Load() })
	pass(server, caller, func(commands []byte) bool {
		isCall := bytes.Contains(commands, []byte("\r\nRL.")) && !bytes.Contains(bytes.ToUpper(commands), []byte("GETKEYS"))
		if isCall {
			p.calls.Add(1)
			isDoomed.Store(p.dropsNext.Swap(false))
		}
		return true
	})
}

// The settings are those of "Without ids" in docs/clients.md.
func TestClientsResendACallUnlessToldNotTo(t *testing.T) {
	c := newCluster(t, 1)
	lossy := startLossyProxy(t, c.nodes[0].port)
	addr := "127.0.0.1:" + lossy.port
	c.flags = []string{"--cluster-advertise-client", addr}
	c.nodes[0].start()
	require.Eventually(t, func() bool {
		status, err := c.nodes[0].status()
		return err == nil && status.Problem == ""
	}, time.Minute, 20*time.Millisecond)

	goRedis := func(client redis.UniversalClient) {
		_ = client.Do(t.Context(), "RL.TOKEN", "k", 10, 1)
		require.NoError(t, client.Close())
	}
	program := func(line string) func(bool) {
		return func(resends bool) {
			words := append(strings.Fields(line), lossy.port, fmt.Sprint(resends))
			run(t, words[0], words[1:]...)
		}
	}
	off := map[bool]int{false: -1}
	for name, call := range map[string]func(resends bool){
		"go-redis": func(resends bool) { goRedis(redis.NewClient(&redis.Options{Addr: addr, MaxRetries: off[resends]})) },
		"go-redis cluster": func(resends bool) {
			goRedis(redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}, MaxRedirects: off[resends]}))
		},
		"ioredis":          program("node testdata/resend.js single"),
		"ioredis cluster":  program("node testdata/resend.js cluster"),
		"redis-py":         program("python testdata/resend.py single"),
		"redis-py cluster": program("python testdata/resend.py cluster"),
		"redis-rb":         program("ruby testdata/resend.rb"),
	} {
		for resends, want := range map[bool]int64{true: 2, false: 1} {
			lossy.dropNextReply()
			call(resends)
			assert.Equal(t, want, lossy.calls.Load(), "%s, resending %t", name, resends)
		}
	}
}
