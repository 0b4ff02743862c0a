//go:build interop

package interop

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// binary is the real server, which TestMain builds.
var binary string

func TestMain(m *testing.M) {
	binary = os.Getenv(isolatedBinary)
	if binary != "" {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "rlserver")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "rlserver")
	if output, err := exec.Command("go", "build", "-o", binary, "../../../cmd/rlserver").CombinedOutput(); err != nil { //nolint:noctx // there is no test yet
		panic(string(output))
	}
	m.Run()
}

// node is one process of a cluster. The others reach it through a relay, which can
// cut it off.
type node struct {
	cluster              *testCluster
	dir                  string
	port, inner, httpURL string
	name                 string // the relay's address
	program              string
	flags                []string // beside the cluster's
	log                  string   // the path of all that it has logged
	cmd                  *exec.Cmd
}

type testCluster struct {
	t     *testing.T
	nodes []*node
	flags []string

	mu     sync.Mutex
	cutOff string
}

var portsTried atomic.Int32

// reservePort returns one below those that the system hands out, so that a node finds its
// own still free when it comes back.
func reservePort(t *testing.T) string {
	for {
		port := fmt.Sprint(10_000 + os.Getpid()%200*100 + int(portsTried.Add(1)))
		if l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+port); err == nil {
			require.NoError(t, l.Close())
			return port
		}
	}
}

func startCluster(t *testing.T, flags ...string) *testCluster {
	c := newCluster(t, 3, flags...)
	c.startAll()
	return c
}

func newCluster(t *testing.T, size int, flags ...string) *testCluster {
	c := &testCluster{t: t, flags: flags}
	for range size {
		c.addNode()
	}
	return c
}

func (c *testCluster) names() (names []string) {
	for _, n := range c.nodes {
		names = append(names, n.name)
	}
	return names
}

func (c *testCluster) startAll() {
	c.t.Helper()
	for _, n := range c.nodes {
		n.start(c.names()...)
	}
	c.settle(c.nodes...)
}

// stopAll stops the nodes at the same moment.
func (c *testCluster) stopAll() {
	for _, n := range c.nodes {
		n.signal(syscall.SIGTERM)
	}
	for _, n := range c.nodes {
		require.NoError(c.t, n.wait())
	}
}

// report returns what "rlserver cluster status" prints.
func (c *testCluster) report() string {
	return run(c.t, binary, "cluster", "status", "--cluster-addr", c.nodes[0].inner)
}

func (c *testCluster) addNode() *node {
	relay, _ := listen(c.t)
	n := &node{cluster: c, dir: c.t.TempDir(), port: reservePort(c.t), inner: "127.0.0.1:" + reservePort(c.t), name: relay.Addr().String()}
	n.httpURL = "http://127.0.0.1:" + reservePort(c.t)
	n.program, n.log = binary, filepath.Join(c.t.TempDir(), "log")
	c.nodes = append(c.nodes, n)
	c.t.Cleanup(func() { _ = relay.Close() })
	go func() {
		for conn, err := relay.Accept(); err == nil; conn, err = relay.Accept() {
			go c.relay(conn, n)
		}
	}()
	return n
}

// relay learns from the greeting who is calling.
func (c *testCluster) relay(caller net.Conn, to *node) {
	defer func() { _ = caller.Close() }()
	in := bufio.NewReader(caller)
	greeting, _ := in.ReadString('\n')
	callee, err := new(net.Dialer).DialContext(c.t.Context(), "tcp", to.inner)
	if err != nil {
		return
	}
	defer func() { _ = callee.Close() }()
	from := append(strings.Fields(greeting), make([]string, 5)...)[4]
	pass := func(dst net.Conn, src io.Reader) {
		for buf := make([]byte, 32<<10); ; {
			n, err := src.Read(buf)
			if !c.isCutOff(from, to.name) {
				_, _ = dst.Write(buf[:n])
			} else if n > 0 {
				_, _ = io.Copy(io.Discard, src) // as on a broken network: silence, and no end
				return
			}
			if err != nil {
				_ = dst.Close()
				return
			}
		}
	}
	go pass(caller, callee)
	pass(callee, io.MultiReader(strings.NewReader(greeting), in))
}

func (c *testCluster) isCutOff(names ...string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cutOff != "" && slices.Contains(names, c.cutOff)
}

func (c *testCluster) cut(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cutOff = name
}

func (n *node) start(peers ...string) {
	t := n.cluster.t
	log, err := os.OpenFile(n.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), n.program, slices.Concat([]string{
		"--port", n.port, "--http", strings.TrimPrefix(n.httpURL, "http://"), "--dir", n.dir,
		"--cluster-addr", n.inner, "--cluster-advertise", n.name, "--cluster-peers", strings.Join(peers, ","),
	}, n.cluster.flags, n.flags)...)
	n.cmd, cmd.Stderr = cmd, io.MultiWriter(log, t.Output())
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait()
		_ = log.Close()
	})
}

func (n *node) logged() string {
	text, err := os.ReadFile(n.log)
	require.NoError(n.cluster.t, err)
	return string(text)
}

// signal returns from a SIGSTOP only once all of the node's threads have stopped.
func (n *node) signal(signal syscall.Signal) {
	require.NoError(n.cluster.t, n.cmd.Process.Signal(signal))
	if signal == syscall.SIGSTOP {
		_, err := syscall.Wait4(n.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
		require.NoError(n.cluster.t, err)
	}
}

// wait fails the test if the process does not end by itself.
func (n *node) wait() error {
	patience := time.AfterFunc(30*time.Second, func() { _ = n.cmd.Process.Kill() })
	err := n.cmd.Wait()
	require.True(n.cluster.t, patience.Stop(), "the node did not stop")
	return err
}

func (n *node) stop() {
	n.signal(syscall.SIGTERM)
	require.NoError(n.cluster.t, n.wait())
}

func (n *node) kill() {
	n.signal(syscall.SIGKILL)
	require.Error(n.cluster.t, n.wait())
}

func (n *node) addr() string { return "127.0.0.1:" + n.port }

func (n *node) dial() *resptest.Client { return resptest.Dial(n.cluster.t, n.addr()) }

func (n *node) status() (cluster.Status, error) {
	return cluster.Admin{Addr: n.inner}.Status(n.cluster.t.Context())
}

// settle waits until just these nodes share the keys, each with its replicas.
func (c *testCluster) settle(nodes ...*node) {
	c.t.Helper()
	check := func(n *node) error {
		status, err := n.status()
		primaries, _ := status.State.Holdings(n.name)
		if share := cluster.Partitions / len(nodes); err == nil && (status.Problem != "" || !status.State.IsSettled() ||
			status.State.Health().Unprotected > 0 || primaries < share || primaries > share+1 || len(status.Voters) < min(len(nodes), 5)) {
			var text strings.Builder
			err = errors.Join(status.Print(&text), errors.New(text.String()+status.Problem))
		}
		return err
	}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		var err error
		for _, n := range nodes {
			err = errors.Join(err, check(n))
		}
		if err == nil {
			return
		} else if time.Now().After(deadline) {
			require.NoError(c.t, err)
		}
	}
}

func (c *testCluster) others(gone *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n == gone })
}

// pick returns the leader, or a node that is not.
func (c *testCluster) pick(leader bool) *node {
	status, err := c.nodes[0].status()
	require.NoError(c.t, err)
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == status.Leader == leader })]
}

func (n *node) owns() func(key string) bool {
	status, err := n.status()
	require.NoError(n.cluster.t, err)
	return func(key string) bool {
		return status.State.Partitions[cluster.PartitionOf([]byte(key))].Primary == n.name
	}
}
