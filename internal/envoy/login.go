package envoy

import (
	"context"
	"net"
	"net/netip"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/rlserver/rlserver/internal/base/access"
)

// gateway is who calls on a port that needs no login. It can do nothing but use this service.
var gateway = &access.User{Name: "envoy", Permissions: access.Read | access.Check | access.Write}

// admit returns a call's user, or the error to answer it with.
func (s *Service) admit(ctx context.Context) (*access.User, error) {
	gate, client := s.host.Gate, clientOf(ctx)
	switch guest := gate.Guest(); {
	case gate.KeepsOut(client):
		return nil, status.Error(codes.PermissionDenied, access.ErrProtected.Error())
	case guest != nil:
		return guest, nil
	case s.options.NeedsNoLogin:
		return gateway, nil
	}
	var authorization string
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		authorization = values[len(values)-1]
	}
	name, password, ok := access.ParseAuthorization(authorization)
	if !ok {
		return nil, status.Error(codes.Unauthenticated, `log in with the metadata "authorization: Basic …", or as the default user with "authorization: Bearer password"`)
	}
	user, err := gate.LogIn(ctx, client, []byte(name), []byte(password))
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	if !user.May(access.Check) {
		return nil, status.Errorf(codes.PermissionDenied, "the role of the user %s does not allow this", user.Name)
	}
	return user, nil
}

// clientOf returns the zero address, which is not local, unless the call came over TCP.
func clientOf(ctx context.Context) netip.Addr {
	if from, ok := peer.FromContext(ctx); ok {
		if tcp, ok := from.Addr.(*net.TCPAddr); ok {
			return tcp.AddrPort().Addr().Unmap()
		}
	}
	return netip.Addr{}
}

// guardStream puts reflection behind the login. Health needs none, as over HTTP.
func (s *Service) guardStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if info.FullMethod != healthpb.Health_Watch_FullMethodName {
		defer connectionOf(stream.Context()).await()()
		if _, err := s.admit(stream.Context()); err != nil {
			return err
		}
	}
	return handle(server, stream)
}
