package web

import (
	"errors"
	"hash/maphash"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/http/endpoint"
)

// proxyLoginHeader takes the place of Authorization, in which a proxy may pass on its visitor's login.
const proxyLoginHeader = "X-Rlserver-Authorization"

var errProxyLogin = errors.New("the rate limiter is not available to this proxy: its log says why")

// proxyGate lets in proxies, which log in by one of two headers and may pass on a visitor's in the other.
//
// A visitor's must not be tried first. Wrong guesses would slow the logins from the proxy's address,
// until the proxy gave up and failed open. So the gate remembers who logs in by Authorization.
type proxyGate struct {
	seed maphash.Seed
	// byAuthorization has hashes of proxyLogins. They only choose the header that is then verified.
	byAuthorization [4096]atomic.Uint64
}

// admit sets the exchange's user to the proxy's, or else answers it and reports false.
func (g *proxyGate) admit(x *endpoint.Exchange, r *proxied) bool {
	authorization := x.Header("Authorization")
	var hash uint64
	if len(authorization) > 0 {
		hash = maphash.Bytes(g.seed, authorization) ^ maphash.Comparable(g.seed, x.Client.Addr.As16())
	}
	remembered := &g.byAuthorization[hash%uint64(len(g.byAuthorization))]
	isRemembered := hash != 0 && remembered.Load() == hash
	if !r.hasLogin || isRemembered {
		status, err := x.Identify(authorization, access.Check)
		if err != nil {
			x.WriteError(status, err)
		} else if hash != 0 && !isRemembered {
			remembered.Store(hash)
		}
		return err == nil
	}

	_, err := x.Identify(r.login, access.Check)
	if err == nil {
		return true
	}
	if _, err := x.Identify(authorization, access.Check); err == nil { // it was not remembered yet
		remembered.Store(hash)
		return true
	}
	// To the proxy this is an outage. Visitors must not see it as a denial, or a demand for a password.
	x.Backend.Gate.Warn("a proxy cannot log in, so its requests are not being checked", slog.String("proxy", x.Client.Addr.String()), slog.String("error", err.Error()))
	x.WriteError(http.StatusServiceUnavailable, errProxyLogin)
	return false
}
