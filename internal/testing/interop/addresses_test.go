//go:build interop

package interop

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

func TestAClusterClientIsToldThePortThatItCanUse(t *testing.T) {
	files, c := tlstest.In(t.TempDir()), newCluster(t, 3, "--cluster-redirect")
	tlstest.NewAuthority(t).Write(files)
	var tlsPort string
	for _, n := range c.nodes {
		tlsPort = reservePort(t)
		n.flags = []string{"--tls-port", tlsPort, "--tls-cert-file", files.Cert, "--tls-key-file", files.Key}
	}
	c.startAll()
	assert.Equal(t, "3 nodes: "+strings.Repeat("8", 30), run(t, "python", "testdata/cluster.py", tlsPort, files.CA))
	assert.Equal(t, "3 nodes: "+strings.Repeat("7", 30), run(t, "python", "testdata/cluster.py", c.nodes[0].port))
	for i := range 10 {
		reply := run(t, "redis-cli", "-c", "--csv", "--tls", "--cacert", files.CA, "-p", tlsPort, "RL.FIXED", loadKey(i), "9", "1d", "FROMFIRST")
		assert.Regexp(t, `^1,9,6,`, reply)
	}
}

func TestRedirectsToIPv6AreAsRedisWritesThem(t *testing.T) {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp6", "[::1]:0")
	if err != nil {
		cannotRun(t, "this machine has no IPv6")
	}
	require.NoError(t, l.Close())
	c := newCluster(t, 3, "--cluster-redirect", "--bind", "::1")
	for _, n := range c.nodes {
		n.flags = []string{"--cluster-advertise-client", "[::1]:" + n.port}
	}
	c.startAll()
	for i := range 10 {
		assert.Equal(t, "1", run(t, "redis-cli", "-c", "-h", "::1", "-p", c.nodes[0].port, "INCR", loadKey(i)))
	}
}
