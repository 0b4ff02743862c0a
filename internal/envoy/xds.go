package envoy

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	sotw "github.com/envoyproxy/go-control-plane/pkg/client/sotw/v3"
	resource "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

// XDS is a control plane that sends the rules, as Envoy Gateway does.
type XDS struct {
	Addr, NodeID string
	// NodeMetadata describes this node, and Headers go with each connection.
	NodeMetadata, Headers map[string]string
	// TLS returns the settings for a new connection. It is nil for none.
	TLS func() (*tls.Config, error)
}

// The pause before the next connection doubles from the first to the last.
const firstXDSPause, lastXDSPause = 100 * time.Millisecond, 10 * time.Second

var errNoRules = errors.New("no rate limit configuration loaded: the control plane has sent none yet")

// followXDS takes in each version of the rules until the context ends. The last one stays in force while it is cut off.
func (s *Service) followXDS(ctx context.Context) {
	for pause := firstXDSPause; ; pause = min(2*pause, lastXDSPause) {
		hasFetched, err := s.fetchAll(ctx)
		if ctx.Err() != nil {
			return
		}
		s.stats.isStale.Store(true)
		s.warn("cannot get Envoy's rules from the control plane", slog.String("xds", s.options.XDS.Addr), slog.String("error", err.Error()))
		if hasFetched {
			pause = firstXDSPause
		}
		if !periodic.Sleep(ctx, pause) {
			return
		}
	}
}

// fetchAll lasts as long as one connection does.
func (s *Service) fetchAll(ctx context.Context) (hasFetched bool, err error) {
	x := s.options.XDS
	conn, err := x.dial()
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close() }()
	node := &core.Node{Id: x.NodeID, Metadata: &structpb.Struct{Fields: map[string]*structpb.Value{}}}
	for name, value := range x.NodeMetadata {
		node.Metadata.Fields[name] = structpb.NewStringValue(value)
	}
	client := sotw.NewADSClient(metadata.NewOutgoingContext(ctx, metadata.New(x.Headers)), node, resource.RateLimitConfigType)
	for err = client.InitConnect(conn); err == nil; hasFetched = true {
		response, failure := client.Fetch()
		if failure != nil {
			return hasFetched, failure
		}
		refusal := s.adoptResources(response.Resources)
		if refusal == nil {
			err = client.Ack()
			continue
		}
		s.warn("the control plane's rules were refused, and the old ones stay in force", slog.String("error", refusal.Error()))
		periodic.Sleep(ctx, firstXDSPause) // for it may send the same again at once
		err = client.Nack(refusal.Error())
	}
	return hasFetched, err
}

func (x *XDS) dial() (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if x.TLS != nil {
		config, err := x.TLS()
		if err != nil {
			return nil, err
		}
		security = credentials.NewTLS(config)
	}
	return grpc.NewClient(x.Addr, grpc.WithTransportCredentials(security), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(rules.MaxTotalSize)),
		// This finds a control plane that has gone without a word. A gRPC server takes no more pings than that.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 6 * time.Minute}))
}

func (s *Service) adoptResources(resources []*anypb.Any) error {
	s.files.mu.Lock()
	defer s.files.mu.Unlock()
	files, err := rules.FromXDS(resources)
	return s.adopt(periodic.Reading[[]rules.File]{Contents: files, Err: err})
}
