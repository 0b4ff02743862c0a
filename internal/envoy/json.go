package envoy

import (
	"io"
	"net/http"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/rlserver/rlserver/internal/base/access"
)

// serveJSON is ShouldRateLimit in protobuf's JSON.
func (s *Service) serveJSON(w http.ResponseWriter, r *http.Request, user *access.User) {
	var request rls.RateLimitRequest
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestSize))
	if err == nil {
		err = protojson.Unmarshal(body, &request)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	response, err := s.answer(user, nil, &request)
	if err == nil {
		body, err = protojson.Marshal(response)
	}
	if err != nil {
		http.Error(w, err.Error(), codesOf(err).status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if response.OverallCode == rls.RateLimitResponse_OVER_LIMIT {
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_, _ = w.Write(body) // it fails only if the client has gone
}

func (s *Service) serveHealth(w http.ResponseWriter, _ *http.Request, _ *access.User) {
	if err := s.host.Readiness(); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = io.WriteString(w, "OK")
}
