package endpoint

import (
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/netip"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
)

var errNoLogin = errors.New(`log in with HTTP Basic, or as the default user with "Authorization: Bearer password"`)

// RoleError refuses a user who has logged in.
type RoleError struct{ User string }

func (e RoleError) Error() string { return "the role of the user " + e.User + " does not allow this" }

// Client is the other end of a connection.
type Client struct {
	// Addr counts a Unix socket's client as local.
	Addr netip.Addr
	// name is for logs and MONITOR.
	name string

	// The connection's last good login, which holds for as long as the users are the same.
	authorization []byte
	user          *access.User
	users         *access.Users
}

// NewClient returns one that has not logged in.
func NewClient(remote net.Addr) Client {
	return Client{Addr: access.AddressOf(remote.String()), name: "http:" + remote.String()}
}

// Admit is Screen, but answers a request that may not go on, and reports false.
func (x *Exchange) Admit(needed access.Permission, hosts Hosts) bool {
	status, err := x.Screen(needed, hosts)
	if err != nil {
		x.WriteError(status, err)
	}
	return err == nil
}

// Screen sets the exchange's user, or else returns the status for why the request may not go on.
func (x *Exchange) Screen(needed access.Permission, hosts Hosts) (status int, err error) {
	if x.isCrossSite() {
		return http.StatusForbidden, errCrossSite
	}
	status, err = x.Identify(x.Header("Authorization"), needed)
	if err == nil && hosts == OwnHosts && x.isForeignHost() {
		return http.StatusForbidden, errForeignHost
	}
	return status, err
}

// Identify sets the exchange's user from a login, or else returns the status for why it may not go on.
// Only forward auth stops at that, since the Origin and the Host that a proxy sends are its visitor's.
func (x *Exchange) Identify(authorization []byte, needed access.Permission) (status int, err error) {
	if x.Backend.Gate.KeepsOut(x.Client.Addr) {
		return http.StatusForbidden, access.ErrProtected
	}
	user, err := x.Client.logIn(x.Backend, authorization)
	switch {
	case errors.Is(err, access.ErrThrottled) && x.Backend.Serving.Err() != nil:
		return http.StatusServiceUnavailable, engine.ErrShutdown
	case err != nil:
		return http.StatusUnauthorized, err
	case !user.May(needed):
		return http.StatusForbidden, RoleError{user.Name}
	}
	x.User = user
	return http.StatusOK, nil
}

func (c *Client) logIn(b *Backend, authorization []byte) (*access.User, error) {
	if guest := b.Gate.Guest(); guest != nil {
		return guest, nil
	}
	users := b.Gate.Users()
	if users == c.users && subtle.ConstantTimeCompare(authorization, c.authorization) == 1 {
		return c.user, nil
	}
	name, password, ok := access.ParseAuthorization(string(authorization))
	if !ok {
		return nil, errNoLogin
	}
	user, err := b.Gate.LogIn(b.Serving, c.Addr, []byte(name), []byte(password))
	if err == nil {
		c.authorization, c.user, c.users = append(c.authorization[:0], authorization...), user, users
	}
	return user, err
}
