//go:build interop

package interop

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

// redisCluster is two primaries of Redis or of Valkey.
type redisCluster struct {
	ports   [2]string
	clients []*resptest.Client
}

// startRedisCluster asks flagsFor, unless nil, for more flags for each node.
func startRedisCluster(t *testing.T, program string, flagsFor func(node int) []string) (c redisCluster) {
	var bus string
	for i, slots := range []string{"0 8000", "8001 16383"} {
		bus = reservePort(t)
		flags := []string{"--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", "127.0.0.1"}
		if flagsFor != nil {
			flags = append(flags, flagsFor(i)...)
		}
		c.ports[i] = startRedisLike(t, program, flags...)
		c.clients = append(c.clients, resptest.Dial(t, "127.0.0.1:"+c.ports[i]))
		c.clients[i].Do("CLUSTER ADDSLOTSRANGE " + slots)
	}
	c.clients[0].Do("CLUSTER MEET 127.0.0.1 " + c.ports[1] + " " + bus)
	for _, client := range c.clients {
		awaitReply(t, client, "CLUSTER INFO", "state:ok")
	}
	return c
}

func awaitReply(t *testing.T, client *resptest.Client, line, part string) {
	require.Eventually(t, func() bool { return strings.Contains(client.Do(line), part) }, time.Minute, 20*time.Millisecond, part)
}

// doOnAll leaves it to the node that does not own a key to refuse it.
func doOnAll(nodes []*resptest.Client, line string) {
	for _, client := range nodes {
		client.Do(line)
	}
}

// allContents leaves out the parts of keys that a copy is building up.
func allContents(clients ...*resptest.Client) map[string]string {
	all := map[string]string{}
	for _, c := range clients {
		isPart := func(name string) bool { return strings.Contains(name, ":rlserver-copy:") }
		maps.Copy(all, contents(c, slices.DeleteFunc(c.Call("KEYS", "*").Strings(), isPart)))
	}
	return all
}

// breaker hangs up on one of the connections that it relays, halfway through a chunk in either direction.
type breaker struct{ chunksLeft atomic.Int64 }

func (b *breaker) relay(t *testing.T, listener net.Listener, serverPort string) {
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			if server, err := new(net.Dialer).DialContext(t.Context(), "tcp", "127.0.0.1:"+serverPort); err == nil {
				go b.pass(server, caller)
				go b.pass(caller, server)
			}
		}
	}()
}

func (b *breaker) pass(to, from net.Conn) {
	defer func() { _ = to.Close() }()
	buf := make([]byte, 64<<10)
	for n, err := from.Read(buf); err == nil; n, err = from.Read(buf) {
		if b.chunksLeft.Add(-1) == 0 {
			_, _ = to.Write(buf[:n/2])
			return
		}
		_, _ = to.Write(buf[:n])
	}
}

func TestACopyIsNeverWrongWhereverAConnectionDrops(t *testing.T) {
	t.Parallel()
	var b breaker
	var listeners [2]net.Listener
	var ports [2]string
	cluster := startRedisCluster(t, "redis-server", func(node int) []string {
		listeners[node], ports[node] = listen(t)
		return []string{"--cluster-announce-port", ports[node]}
	})
	for i, listener := range listeners {
		b.relay(t, listener, cluster.ports[i])
	}
	awaitReply(t, cluster.clients[0], "CLUSTER SLOTS", ports[1])
	firstPort, lastPort := startRedis(t), startServer(t)
	first, last := resptest.Dial(t, "127.0.0.1:"+firstPort), resptest.Dial(t, "127.0.0.1:"+lastPort)
	first.Repeat(1200, "RPUSH list %d")
	first.Repeat(1200, "RPUSH other %d")

	for _, leg := range []struct {
		fromPort, toPort string
		from, to         []*resptest.Client
	}{
		{firstPort, ports[0], []*resptest.Client{first}, cluster.clients},
		{ports[0], lastPort, cluster.clients, []*resptest.Client{last}},
	} {
		ends, failures := []string{"redis://127.0.0.1:" + leg.fromPort, "redis://127.0.0.1:" + leg.toPort}, 0
		// Each round has one list to create and one to refresh. An odd stride cuts commands and replies in turn.
		for chunk, hasDropped := int64(1), true; hasDropped; chunk += 3 {
			doOnAll(leg.from, "RPUSH list more")
			doOnAll(leg.to, "DEL other")
			before, want := allContents(leg.to...), allContents(leg.from...)
			b.chunksLeft.Store(chunk)
			said, ok := copyKeys(t, ends...)
			hasDropped = b.chunksLeft.Swap(0) <= 0
			if !ok {
				failures++
				after := allContents(leg.to...)
				for name := range want {
					require.Contains(t, []string{before[name], want[name]}, after[name], "%s, at chunk %d: %s", name, chunk, said)
				}
				said, ok = copyKeys(t, append(ends, "--replace")...)
			}
			require.True(t, ok, said)
			require.Equal(t, want, allContents(leg.to...), "at chunk %d: %s", chunk, said)
		}
		assert.Greater(t, failures, 10)
	}
}

func TestCopyUsesTheDatabasesOfAValkeyCluster(t *testing.T) {
	t.Parallel()
	cluster := startRedisCluster(t, "valkey-server", func(int) []string { return []string{"--cluster-databases", "4"} })
	for _, line := range []string{"SET zero 0", "SELECT 2", "SET a 1", "SET b 2", "HSET h f 1 g 2", "HEXPIRE h 7200 FIELDS 1 f"} {
		doOnAll(cluster.clients, line)
	}
	want, ourPort := allContents(cluster.clients...), startServer(t)
	require.Len(t, want, 3)
	valkey, ours := "redis://127.0.0.1:"+cluster.ports[0], "redis://127.0.0.1:"+ourPort

	said, ok := copyKeys(t, valkey+"/2", ours)
	require.True(t, ok, said)
	assert.Contains(t, said, "Database 0 also holds keys")
	assert.Equal(t, want, allContents(resptest.Dial(t, "127.0.0.1:"+ourPort)))

	said, ok = copyKeys(t, ours, valkey+"/3")
	require.True(t, ok, said)
	doOnAll(cluster.clients, "SELECT 3")
	assert.Equal(t, want, allContents(cluster.clients...))

	said, ok = copyKeys(t, valkey+"/4", ours)
	assert.False(t, ok, said)
}

func TestCopyChecksEachNodesCertificateAgainstItsOwnName(t *testing.T) {
	t.Parallel()
	authority := tlstest.NewAuthority(t)
	var files [2]tlstest.Files
	var securePorts [2]string
	cluster := startRedisCluster(t, "redis-server", func(node int) []string {
		files[node], securePorts[node] = tlstest.In(t.TempDir()), reservePort(t)
		authority.WriteFor(files[node], "localhost")
		return []string{
			"--tls-port", securePorts[node], "--tls-cluster", "yes", "--tls-auth-clients", "no",
			"--tls-cert-file", files[node].Cert, "--tls-key-file", files[node].Key, "--tls-ca-cert-file", files[node].CA,
		}
	})
	doOnAll(cluster.clients, "SET a 1")
	doOnAll(cluster.clients, "SET b 1")
	cluster.clients[1].Do("CONFIG SET cluster-announce-hostname second.test")
	awaitReply(t, cluster.clients[0], "CLUSTER SLOTS", "second.test")

	for name, isTrusted := range map[string]bool{"second.test": true, "127.0.0.1": true, "localhost": true, "other.test": false} {
		second := tlstest.In(t.TempDir())
		authority.WriteFor(second, name)
		require.Equal(t, "OK", cluster.clients[1].Do(fmt.Sprint("CONFIG SET tls-cert-file ", second.Cert, " tls-key-file ", second.Key)))
		said, ok := copyKeys(t, "rediss://localhost:"+securePorts[0], "redis://127.0.0.1:"+startServer(t), "--tls-ca-cert-file", second.CA)
		assert.Equal(t, isTrusted, ok, said)
		assert.Contains(t, said, map[bool]string{true: "Copied 2 keys", false: "certificate is valid for other.test"}[isTrusted])
	}
}

func TestCopyStopsAtASlotThatIsMoving(t *testing.T) {
	t.Parallel()
	cluster := startRedisCluster(t, "redis-server", nil)
	owner, heir := cluster.clients[0], cluster.clients[1]
	owner.Do("SET b 1")
	slot := owner.Do("CLUSTER KEYSLOT b")
	heir.Do("CLUSTER SETSLOT " + slot + " IMPORTING " + owner.Do("CLUSTER MYID"))
	owner.Do("CLUSTER SETSLOT " + slot + " MIGRATING " + heir.Do("CLUSTER MYID"))
	require.Equal(t, "OK", owner.Do("MIGRATE 127.0.0.1 "+cluster.ports[1]+" b 0 60000"))
	said, ok := copyKeys(t, "redis://127.0.0.1:"+cluster.ports[0], "redis://127.0.0.1:"+startServer(t))
	assert.False(t, ok)
	assert.Contains(t, said, "wait until it has settled")
}
