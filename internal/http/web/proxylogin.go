package web

import (
	"errors"
	"hash/maphash"
	"log/slog"
	"net/http"
	"net/netip"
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
	site site
	seed maphash.Seed
	// byAuthorization has hashes of proxyLogins. They only choose the header that is then verified.
	byAuthorization [4096]atomic.Uint64
}

type proxyLogin struct {
	from          netip.Addr
	authorization string
}

// admit returns the proxy's user, or answers it and returns nil.
func (g *proxyGate) admit(w http.ResponseWriter, r *http.Request) *access.User {
	own, authorization := r.Header[proxyLoginHeader], r.Header.Get("Authorization")
	hash := maphash.Comparable(g.seed, proxyLogin{endpoint.Peer(r), authorization})
	remembered := &g.byAuthorization[hash%uint64(len(g.byAuthorization))]
	if own == nil || authorization != "" && remembered.Load() == hash {
		user := g.site.Admit(w, r, access.Check)
		if user != nil {
			remembered.Store(hash)
		}
		return user
	}

	// The last is the proxy's, should it have passed on a visitor's too.
	user, _, err := g.site.IdentifyBy(r, own[len(own)-1], access.Check)
	if err == nil {
		return user
	}
	if user, _, _ := g.site.IdentifyBy(r, authorization, access.Check); user != nil { // it was not remembered yet
		remembered.Store(hash)
		return user
	}
	// To the proxy this is an outage. Visitors must not see it as a denial, or a demand for a password.
	g.site.Gate.Warn("a proxy cannot log in, so its requests are not being checked", slog.String("proxy", endpoint.Peer(r).String()), slog.String("error", err.Error()))
	endpoint.WriteError(w, http.StatusServiceUnavailable, errProxyLogin)
	return nil
}
