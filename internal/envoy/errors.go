package envoy

import (
	"net/http"

	"google.golang.org/grpc/codes"

	"github.com/rlserver/rlserver/internal/base/fault"
)

// requestError blames a request, or the rules, and not the server's state.
type requestError struct{ error }

func (requestError) Kind() fault.Kind { return fault.Invalid }

// errorCodes are an error's, in gRPC and in HTTP.
type errorCodes struct {
	code   codes.Code
	status int
}

var (
	badRequest = errorCodes{codes.Unknown, http.StatusBadRequest} // as envoyproxy/ratelimit has it
	forbidden  = errorCodes{codes.PermissionDenied, http.StatusForbidden}
	outage     = errorCodes{codes.Unavailable, http.StatusServiceUnavailable}
)

func codesOf(err error) errorCodes {
	switch fault.KindOf(err).HTTPStatus() {
	case outage.status:
		return outage
	case forbidden.status:
		return forbidden
	}
	return badRequest
}
