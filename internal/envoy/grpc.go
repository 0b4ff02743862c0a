package envoy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
)

// The bounds on a connection.
const (
	maxStreams       = 1024
	maxHeaderSize    = 64 << 10
	handshakeTimeout = 5 * time.Second
	// messageTimeout is how long a call's message may take to arrive.
	messageTimeout = 10 * time.Second
	// connectionGrace is what calls get on a connection that is too old.
	connectionGrace = time.Minute
	// drainTime is what calls under way get at shutdown.
	drainTime = time.Second
)

// workers is how many goroutines keep their stacks from one call to the next. Further calls get new ones.
const workers = 64

func (s *Service) serverOptions() []grpc.ServerOption {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxRequestSize), grpc.MaxHeaderListSize(maxHeaderSize), grpc.MaxConcurrentStreams(maxStreams),
		grpc.ConnectionTimeout(handshakeTimeout), grpc.NumStreamWorkers(workers), grpc.WaitForHandlers(true),
		// Windows that grow are measured with a ping for nearly every small call.
		grpc.StaticStreamWindowSize(maxRequestSize), grpc.StaticConnWindowSize(4 * maxRequestSize),
		// gRPC's default drops a gateway that pings more than once in five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 100 * time.Millisecond, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: s.options.MaxConnectionAge, MaxConnectionAgeGrace: connectionGrace}),
		grpc.StreamInterceptor(s.guardStream), grpc.ForceServerCodecV2(lenientCodec{encoding.GetCodecV2("proto"), s}),
	}
	if s.options.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.checkingName(s.options.TLS))))
	}
	return options
}

// checkingName returns settings that also refuse a client whose certificate is for another name.
func (s *Service) checkingName(config *tls.Config) *tls.Config {
	if s.options.ClientName == "" {
		return config
	}
	checked := config.Clone()
	checked.VerifyConnection = func(state tls.ConnectionState) error {
		if len(state.VerifiedChains) == 0 {
			return errors.New("the client has no certificate")
		}
		certificate := state.VerifiedChains[0][0]
		if slices.ContainsFunc(certificate.URIs, func(uri *url.URL) bool { return uri.String() == s.options.ClientName }) {
			return nil
		}
		return certificate.VerifyHostname(s.options.ClientName)
	}
	if present := config.GetConfigForClient; present != nil {
		checked.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			config, err := present(hello)
			if config == nil {
				return nil, err
			}
			return s.checkingName(config), err
		}
	}
	return checked
}

func (s *Service) serveGRPC(ctx context.Context) error {
	server := grpc.NewServer(s.serverOptions()...)
	service := rls.RateLimitService_ServiceDesc
	service.Methods = []grpc.MethodDesc{{MethodName: "ShouldRateLimit", Handler: s.shouldRateLimit}}
	server.RegisterService(&service, nil)
	reflection.Register(server)
	health := newHealth(server, s.readiness)

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var serving sync.WaitGroup
	for _, l := range s.options.Listeners {
		s.host.Logger.Info("serving Envoy's rate-limit service", "grpc", l.Addr().String())
		serving.Go(func() {
			if err := server.Serve(guardedListener{l, s.host.Clients, s.host.ClientMemory}); err != nil {
				stop(fmt.Errorf("serve gRPC on %s: %w", l.Addr(), err))
			}
		})
	}
	health.follow(ctx)

	impatience := time.AfterFunc(drainTime, server.Stop)
	defer impatience.Stop()
	server.GracefulStop()
	serving.Wait()
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// shouldRateLimit takes the place of the generated handler, which would wait for the message of
// a caller that is not let in, and decode it.
func (s *Service) shouldRateLimit(_ any, ctx context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (_ any, err error) { //nolint:revive // gRPC's signature
	defer s.survivePanic(&err)
	var user *access.User
	request := new(rls.RateLimitRequest)
	err = connectionOf(ctx).receive(func() (err error) { // the message may arrive while a login waits
		user, err = s.admit(ctx)
		if err != nil {
			return err
		}
		return receive(request)
	})
	if err != nil {
		return nil, err
	}
	defer s.stats.noteCall(time.Now())
	response, err := s.answer(engine.GRPC, user, ctx.Done(), request)
	if err != nil {
		return nil, status.Error(codesOf(err).code, err.Error())
	}
	return response, nil
}

// survivePanic keeps a bug in one call from ending the process, as gRPC would let it.
func (s *Service) survivePanic(err *error) {
	if cause := recover(); cause != nil {
		s.host.Logger.Error("a call from Envoy panicked", "panic", cause, "stack", string(debug.Stack()))
		*err = status.Error(codes.Internal, "the call met a bug, which the server has logged")
	}
}
