package envoy

import (
	"net/http"
	"unicode/utf8"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/valyala/fasthttp"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
)

// serveJSON is ShouldRateLimit in protobuf's JSON.
func (s *Service) serveJSON(ctx *fasthttp.RequestCtx, user *access.User) {
	defer ctx.Response.Header.Set("X-Content-Type-Options", "nosniff")
	var request rls.RateLimitRequest
	body := ctx.PostBody()
	if !utf8.Valid(body) {
		body = escapeStrayBytes(body)
		s.warnOfStrayBytes()
	}
	if err := protojson.Unmarshal(body, &request); err != nil {
		ctx.Error(err.Error()+"\n", http.StatusBadRequest)
		return
	}
	response, err := s.answer(engine.HTTP, user, nil, &request)
	if err == nil {
		body, err = protojson.Marshal(response)
	}
	if err != nil {
		ctx.Error(err.Error()+"\n", codesOf(err).status)
		return
	}
	ctx.Success("application/json", body)
	if response.OverallCode == rls.RateLimitResponse_OVER_LIMIT {
		ctx.SetStatusCode(http.StatusTooManyRequests)
	}
}

func (s *Service) serveHealth(ctx *fasthttp.RequestCtx, _ *access.User) {
	if err := s.readiness(); err != nil {
		ctx.Error(err.Error()+"\n", http.StatusInternalServerError)
		return
	}
	ctx.SetBodyString("OK")
}
