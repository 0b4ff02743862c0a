package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/rlserver/rlserver/internal/access"
)

var errNoLogin = errors.New(`log in with HTTP Basic, or as the default user with "Authorization: Bearer password"`)

// peer is the other end of the connection. A Unix socket's counts as local.
func peer(r *http.Request) netip.Addr {
	if addr, err := netip.ParseAddrPort(r.RemoteAddr); err == nil {
		return addr.Addr().Unmap()
	}
	return netip.IPv6Loopback()
}

func credentials(r *http.Request) (name, password string, ok bool) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return access.DefaultName, token, true
	}
	if name, password, ok = r.BasicAuth(); name == "" {
		name = access.DefaultName
	}
	return name, password, ok
}

// admit returns the request's user, or answers it and returns nil.
func (s site) admit(w http.ResponseWriter, r *http.Request, needed access.Permission) *access.User {
	user, err := s.Backend.Guest(peer(r))
	if err != nil {
		writeError(w, http.StatusForbidden, err)
		return nil
	}
	if name, password, ok := credentials(r); user == nil && ok {
		user, err = s.Backend.LogIn(peer(r), name, password)
	} else if user == nil {
		err = errNoLogin
	}
	switch {
	case err != nil:
		w.Header().Set("WWW-Authenticate", `Basic realm="rlserver", charset="UTF-8"`)
		writeError(w, http.StatusUnauthorized, err)
	case !user.May(needed):
		writeError(w, http.StatusForbidden, fmt.Errorf("the role of the user %s does not allow this", user.Name))
	default:
		return user
	}
	return nil
}

// guard lets only users with the permission reach a handler.
func (s site) guard(needed access.Permission, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.admit(w, r, needed) != nil {
			next.ServeHTTP(w, r)
		}
	})
}
