package access

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"sync/atomic"

	"github.com/rlserver/rlserver/internal/base/periodic"
)

// ErrProtected refuses a client from afar while there is no password.
var ErrProtected = errors.New("rlserver is in protected mode: it has no password, so it answers only local clients. " +
	"Restart it with --requirepass or --users, or, on a network that you trust, with --protected-mode no")

// Gate lets clients in, over any protocol. It is safe for concurrent use.
type Gate struct {
	// IsProtected keeps out all but local clients while there is no password.
	IsProtected bool
	Warn        periodic.Warn

	users    atomic.Pointer[Users]
	failures atomic.Int64
}

// SetUsers replaces those who may log in. It must be called before any client comes.
func (g *Gate) SetUsers(users *Users) { g.users.Store(users) }

// Users returns those who may log in.
func (g *Gate) Users() *Users { return g.users.Load() }

// Guest returns who a client is before any login: nil if it has to log in.
func (g *Gate) Guest() *User {
	if g.Users().IsOpen() {
		return Anyone
	}
	return nil
}

// KeepsOut reports whether protected mode refuses a client.
func (g *Gate) KeepsOut(client netip.Addr) bool {
	return g.IsProtected && g.Users().IsOpen() && !client.IsLoopback()
}

// LogIn is Users.Login. It counts and logs failures, without the name: people type
// passwords there.
func (g *Gate) LogIn(ctx context.Context, from netip.Addr, name, password []byte) (*User, error) {
	user, err := g.Users().Login(ctx, from, name, password)
	if err != nil {
		g.failures.Add(1)
		g.Warn("a login failed", slog.String("client", from.String()))
	}
	return user, err
}

// FailedLogins counts those that were wrong or throttled.
func (g *Gate) FailedLogins() int64 { return g.failures.Load() }

// AddressOf reads a connection's "host:port". A Unix socket's client, or a pipe's, is local.
func AddressOf(remote string) netip.Addr {
	if addr, err := netip.ParseAddrPort(remote); err == nil {
		return addr.Addr().Unmap()
	}
	return netip.IPv6Loopback()
}
