package envoy

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// maxHealthCalls is how many a connection may have under way. They need no login, and each can hold an unfinished message.
const maxHealthCalls = 16

// boundedHealth describes the health service with that bound. A unary interceptor would come only after
// the message, and a tap that refuses a call leaves its deadline's timer behind.
func boundedHealth() *grpc.ServiceDesc {
	service := healthpb.Health_ServiceDesc
	service.Methods, service.Streams = slices.Clone(service.Methods), slices.Clone(service.Streams)
	for i, method := range service.Methods {
		service.Methods[i].Handler = func(server any, ctx context.Context, receive func(any) error, next grpc.UnaryServerInterceptor) (any, error) {
			if err := admitHealthCall(ctx); err != nil {
				return nil, err
			}
			return method.Handler(server, ctx, guardReceiving(ctx, receive), next)
		}
	}
	for i, method := range service.Streams {
		service.Streams[i].Handler = func(server any, stream grpc.ServerStream) error {
			if err := admitHealthCall(stream.Context()); err != nil {
				return err
			}
			return method.Handler(server, watchStream{stream})
		}
	}
	return &service
}

func guardReceiving(call context.Context, receive func(any) error) func(any) error {
	return func(message any) error { return connectionOf(call).receive(func() error { return receive(message) }) }
}

// watchStream is a call that has one message, and many replies.
type watchStream struct{ grpc.ServerStream }

func (s watchStream) RecvMsg(message any) error {
	return guardReceiving(s.Context(), s.ServerStream.RecvMsg)(message)
}

// admitHealthCall counts a call until it ends.
func admitHealthCall(call context.Context) error {
	under := &connectionOf(call).healthCalls
	if under.Add(1) > maxHealthCalls {
		under.Add(-1)
		return status.Errorf(codes.ResourceExhausted, "a connection has at most %d health calls under way", maxHealthCalls)
	}
	context.AfterFunc(call, func() { under.Add(-1) })
	return nil
}
