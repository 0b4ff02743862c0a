package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
)

var errNoLogin = errors.New(`log in with HTTP Basic, or as the default user with "Authorization: Bearer password"`)

// peer is the other end of the connection. A Unix socket's counts as local.
func peer(r *http.Request) netip.Addr { return access.AddressOf(r.RemoteAddr) }

// admit returns the request's user, or answers it and returns nil.
func (s site) admit(w http.ResponseWriter, r *http.Request, needed access.Permission) *access.User {
	user, status, err := s.identify(r, needed)
	if err != nil {
		challenge(w, r, status)
		writeError(w, status, err)
	}
	return user
}

// challenge asks for a login, but not of the dashboard's script: the browser would hold that request,
// which then looks like an outage.
func challenge(w http.ResponseWriter, r *http.Request, status int) {
	if status == http.StatusUnauthorized && r.Header.Get("X-Requested-With") != "dashboard" {
		w.Header().Set("WWW-Authenticate", `Basic realm="rlserver", charset="UTF-8"`)
	}
}

// identify returns the request's user, or else the status for why it may not go on.
func (s site) identify(r *http.Request, needed access.Permission) (user *access.User, status int, err error) {
	return s.identifyBy(r, r.Header.Get("Authorization"), needed)
}

func (s site) identifyBy(r *http.Request, authorization string, needed access.Permission) (user *access.User, status int, err error) {
	if s.Gate.KeepsOut(peer(r)) {
		return nil, http.StatusForbidden, access.ErrProtected
	}
	user, err = s.userOf(r, authorization)
	switch {
	case errors.Is(err, access.ErrThrottled) && s.Serving.Err() != nil:
		return nil, http.StatusServiceUnavailable, engine.ErrShutdown
	case err != nil:
		return nil, http.StatusUnauthorized, err
	case !user.May(needed):
		return nil, http.StatusForbidden, fmt.Errorf("the role of the user %s does not allow this", user.Name)
	}
	return user, http.StatusOK, nil
}

func (s site) userOf(r *http.Request, authorization string) (*access.User, error) {
	if guest := s.Gate.Guest(); guest != nil {
		return guest, nil
	}
	name, password, ok := access.ParseAuthorization(authorization)
	if !ok {
		return nil, errNoLogin
	}
	return s.Gate.LogIn(s.Serving, peer(r), []byte(name), []byte(password))
}

// guard lets only users with the permission reach a handler.
func (s site) guard(needed access.Permission, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.admit(w, r, needed) != nil {
			next.ServeHTTP(w, r)
		}
	})
}
