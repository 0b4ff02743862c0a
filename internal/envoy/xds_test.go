package envoy

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	xdsserver "github.com/envoyproxy/go-control-plane/pkg/server/v3"
	xds "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/rlserver/rlserver/internal/testing/tlstest"
	"github.com/rlserver/rlserver/server"
)

// controlPlane is go-control-plane's server, which Envoy Gateway's is built on.
type controlPlane struct {
	t         *testing.T
	addr      string
	snapshots cache.SnapshotCache
	node      atomic.Pointer[core.Node]
	token     atomic.Pointer[[]string]
	refusal   atomic.Pointer[string]
}

func (p *controlPlane) serve(l net.Listener, options ...grpc.ServerOption) (stop func()) {
	g := grpc.NewServer(options...)
	discovery.RegisterAggregatedDiscoveryServiceServer(g, xdsserver.NewServer(p.t.Context(), p.snapshots, xdsserver.CallbackFuncs{
		StreamOpenFunc: func(ctx context.Context, _ int64, _ string) error {
			token := metadata.ValueFromIncomingContext(ctx, "token")
			p.token.Store(&token)
			return nil
		},
		StreamRequestFunc: func(_ int64, request *discovery.DiscoveryRequest) error {
			p.node.Store(request.Node)
			if request.ErrorDetail != nil {
				p.refusal.Store(&request.ErrorDetail.Message)
			}
			return nil
		},
	}))
	go func() { _ = g.Serve(l) }()
	p.t.Cleanup(g.Stop)
	return g.Stop
}

// publish sends one domain, whose descriptors have this limit for a year.
func (p *controlPlane) publish(limit uint32, keys ...string) {
	config := &xds.RateLimitConfig{Name: "ns/gateway/http", Domain: "d"}
	for _, key := range keys {
		leaf := &xds.RateLimitDescriptor{Key: key, RateLimit: &xds.RateLimitPolicy{Unit: xds.RateLimitUnit_YEAR, RequestsPerUnit: limit}}
		config.Descriptors = append(config.Descriptors, &xds.RateLimitDescriptor{Key: "route", Value: "null", Descriptors: []*xds.RateLimitDescriptor{leaf}})
	}
	snapshot, err := cache.NewSnapshot(rand.Text(), map[resource.Type][]types.Resource{resource.RateLimitConfigType: {config}})
	require.NoError(p.t, err)
	require.NoError(p.t, p.snapshots.SetSnapshot(p.t.Context(), "envoy-ratelimit", snapshot))
}

func TestRulesFromAControlPlane(t *testing.T) {
	authority, files, l := tlstest.NewAuthority(t), tlstest.In(t.TempDir()), listen(t)
	authority.Write(files)
	own, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	require.NoError(t, err)
	client := authority.Client(authority)
	security := grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{own}, ClientCAs: client.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert}))
	plane := &controlPlane{t: t, addr: l.Addr().String(), snapshots: cache.NewSnapshotCache(false, cache.IDHash{}, nil)}
	stop := plane.serve(l, security)
	s := start(t, func(_ *server.Config, o *Options) {
		o.XDS = &XDS{
			Addr: plane.addr, NodeID: "envoy-ratelimit", NodeMetadata: map[string]string{"zone": "a"}, Headers: map[string]string{"token": "t"},
			TLS: func() (*tls.Config, error) { return client, nil },
		}
	})
	await := func(condition func() bool) { require.Eventually(t, condition, time.Minute, 5*time.Millisecond) }
	remaining := func(want string) func() bool { return func() bool { return s.call("route=null,u=x#0") == want } }
	isStale := func() bool { return strings.Contains(s.fetch("GET", "/metrics", ""), "\nrlserver_envoy_rules_stale 1") }

	await(func() bool { return plane.node.Load() != nil && s.host.Readiness() == nil })
	assert.Equal(t, "a", plane.node.Load().Metadata.Fields["zone"].GetStringValue())
	assert.Equal(t, []string{"t"}, *plane.token.Load())
	assert.Equal(t, "NOT_SERVING", s.health(""), "it has no rules yet")
	assert.Equal(t, "Unavailable", s.call("route=null,u=x"))

	plane.publish(10, "u")
	s.awaitHealth()
	assert.Equal(t, "OK 9", s.call("route=null,u=x"))
	plane.publish(20, "u")
	await(remaining("OK 19"))

	plane.publish(30, "u", "u")
	await(func() bool { return plane.refusal.Load() != nil })
	assert.Contains(t, *plane.refusal.Load(), `the resource "ns/gateway/http"`)
	assert.True(t, remaining("OK 19")())
	assert.True(t, isStale())
	plane.publish(40, "u")
	await(remaining("OK 39"))
	assert.False(t, isStale())

	stop()
	await(isStale)
	assert.True(t, remaining("OK 39")())
	plane.publish(50, "u")
	l, err = new(net.ListenConfig).Listen(t.Context(), "tcp", plane.addr)
	require.NoError(t, err)
	plane.serve(l, security)
	await(remaining("OK 49"))
	assert.False(t, isStale())
}
