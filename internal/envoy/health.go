package envoy

import (
	"context"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/rlserver/rlserver/internal/base/periodic"
)

// healthNames are the whole server's, the one that envoyproxy/ratelimit answers to, and the service's own.
var healthNames = [...]string{"", "ratelimit", rls.RateLimitService_ServiceDesc.ServiceName}

// readiness keeps calls from a node that has no rules yet.
func (s *Service) readiness() error {
	if s.rules.Load() == nil {
		return errNoRules
	}
	return s.host.Readiness()
}

// healthService reports the server's readiness.
type healthService struct {
	*health.Server
	readiness func() error
}

func newHealth(server *grpc.Server, readiness func() error) healthService {
	h := healthService{health.NewServer(), readiness}
	h.update()
	server.RegisterService(boundedHealth(), h)
	return h
}

// Check is never out of date, as a watch may be by one poll.
func (h healthService) Check(ctx context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	h.update()
	return h.Server.Check(ctx, request)
}

// follow keeps watchers informed until the context ends.
func (h healthService) follow(ctx context.Context) {
	periodic.Every(ctx, pollInterval, h.update)
	h.Shutdown()
}

func (h healthService) update() {
	state := healthpb.HealthCheckResponse_SERVING
	if h.readiness() != nil {
		state = healthpb.HealthCheckResponse_NOT_SERVING
	}
	for _, name := range healthNames {
		h.SetServingStatus(name, state)
	}
}
