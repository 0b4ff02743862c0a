package endpoint

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
)

var errNoLogin = errors.New(`log in with HTTP Basic, or as the default user with "Authorization: Bearer password"`)

// Peer is the other end of the connection. A Unix socket's counts as local.
func Peer(r *http.Request) netip.Addr { return access.AddressOf(r.RemoteAddr) }

// Admit returns the request's user, or answers it and returns nil.
func (b *Backend) Admit(w http.ResponseWriter, r *http.Request, needed access.Permission) *access.User {
	user, status, err := b.Identify(r, needed)
	if err != nil {
		Challenge(w, r, status)
		WriteError(w, status, err)
	}
	return user
}

// Challenge asks for a login, but not of the dashboard's script: the browser would hold that request,
// which then looks like an outage.
func Challenge(w http.ResponseWriter, r *http.Request, status int) {
	if status == http.StatusUnauthorized && r.Header.Get("X-Requested-With") != "dashboard" {
		w.Header().Set("WWW-Authenticate", `Basic realm="rlserver", charset="UTF-8"`)
	}
}

// Identify returns the request's user, or else the status for why it may not go on.
func (b *Backend) Identify(r *http.Request, needed access.Permission) (user *access.User, status int, err error) {
	return b.IdentifyBy(r, r.Header.Get("Authorization"), needed)
}

// IdentifyBy takes the login as an argument, since a proxy may send its own in another header.
func (b *Backend) IdentifyBy(r *http.Request, authorization string, needed access.Permission) (user *access.User, status int, err error) {
	if b.Gate.KeepsOut(Peer(r)) {
		return nil, http.StatusForbidden, access.ErrProtected
	}
	user, err = b.userOf(r, authorization)
	switch {
	case errors.Is(err, access.ErrThrottled) && b.Serving.Err() != nil:
		return nil, http.StatusServiceUnavailable, engine.ErrShutdown
	case err != nil:
		return nil, http.StatusUnauthorized, err
	case !user.May(needed):
		return nil, http.StatusForbidden, fmt.Errorf("the role of the user %s does not allow this", user.Name)
	}
	return user, http.StatusOK, nil
}

func (b *Backend) userOf(r *http.Request, authorization string) (*access.User, error) {
	if guest := b.Gate.Guest(); guest != nil {
		return guest, nil
	}
	name, password, ok := access.ParseAuthorization(authorization)
	if !ok {
		return nil, errNoLogin
	}
	return b.Gate.LogIn(b.Serving, Peer(r), []byte(name), []byte(password))
}

// ErrForeignHost refuses a request for which IsForeignHost holds.
var ErrForeignHost = errors.New("with no password, this answers only to localhost or an IP address: a name could be another site's")

// IsForeignHost reports whether somebody else's DNS could have pointed the request's host at us,
// which would make their pages count as ours. That matters where there is no password.
func (b *Backend) IsForeignHost(r *http.Request, user *access.User) bool {
	host := r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return user == access.Anyone && b.Gate.IsProtected && err != nil && !strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}
