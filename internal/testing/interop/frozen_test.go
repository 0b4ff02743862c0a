//go:build interop

package interop

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

func (n *node) ownKey() string {
	owns := n.owns()
	for i := 0; ; i++ {
		if owns(loadKey(i)) {
			return loadKey(i)
		}
	}
}

func (n *node) openFiles() int {
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.cmd.Process.Pid))
	require.NoError(n.cluster.t, err)
	return len(files)
}

func TestAFrozenNodeHoldsUpOnlyItsOwnKeys(t *testing.T) {
	t.Parallel()
	const httpCallers, respCallers, grpcCalls = 600, 400, 1200 // more than one connection's streams
	policies, rules := filepath.Join(t.TempDir(), "policies.yaml"), t.TempDir()
	require.NoError(t, os.WriteFile(policies, []byte("plain: {limits: {l: log 9 1h}}\nbilled: {limits: {l: {rule: fixed 9 year, durable: true}}}"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(rules, "d.yaml"), []byte("{domain: d, descriptors: [{key: u, policy: plain}]}"), 0o600))
	// The lease outlasts the test, so no failover comes to its aid.
	c, grpcPort := newCluster(t, 3, "--policies", policies, "--cluster-lease", "1m"), reservePort(t)
	here := c.nodes[0]
	here.flags = []string{"--grpc", grpcPort, "--envoy-config", rules}
	c.startAll()
	frozen, healthy := c.nodes[1], c.nodes[2]
	if c.pick(true) == frozen {
		frozen, healthy = healthy, frozen
	}
	stuckKey, freeKey, filesBefore := frozen.ownKey(), healthy.ownKey(), here.openFiles()
	frozen.signal(syscall.SIGSTOP)

	for i := range httpCallers {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(here.httpURL, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "POST /v1/check/%s?subject=%s HTTP/1.1\r\nHost: localhost\r\n\r\n", []string{"plain", "billed"}[i%2], stuckKey)
		require.NoError(t, err)
	}

	for range respCallers {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", here.addr())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		// The healthy node's reply comes second, so its link would be held for as long as the frozen one's.
		_, err = fmt.Fprintf(conn, "INCR %s\r\nINCR %s\r\n", stuckKey, freeKey)
		require.NoError(t, err)
	}

	conn, err := grpc.NewClient("127.0.0.1:"+grpcPort, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	ask := func(key string, patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		descriptor := &common.RateLimitDescriptor{Entries: []*common.RateLimitDescriptor_Entry{{Key: "u", Value: key}}}
		_, err := rls.NewRateLimitServiceClient(conn).ShouldRateLimit(ctx, &rls.RateLimitRequest{Domain: "d", Descriptors: []*common.RateLimitDescriptor{descriptor}})
		return err
	}
	var calls sync.WaitGroup
	for range grpcCalls {
		calls.Go(func() { assert.Error(t, ask(stuckKey, time.Second)) })
	}
	calls.Wait()

	assert.NoError(t, ask(freeKey, 20*time.Second))
	client := redis.NewClient(&redis.Options{Addr: here.addr(), ReadTimeout: 20 * time.Second})
	defer func() { _ = client.Close() }()
	assert.NoError(t, client.Incr(t.Context(), freeKey).Err())
	const linksToEachNode = 200
	assert.Less(t, here.openFiles()-filesBefore, httpCallers+respCallers+2*linksToEachNode)
	frozen.kill()
}
