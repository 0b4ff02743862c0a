package server

import (
	"errors"
	"log/slog"
	"net"
	"net/netip"

	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/resp"
)

const (
	errNoAuth        resp.Error = "NOAUTH Authentication required."
	errWrongPassword resp.Error = "WRONGPASS invalid username-password pair or user is disabled."
	errNoPassword    resp.Error = "ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?"
	errKeyDenied     resp.Error = "NOPERM No permissions to access a key"
	errChannelDenied resp.Error = "NOPERM No permissions to access a channel"
)

var errProtected = errors.New("rlserver is in protected mode: it has no password, so it answers only local clients. " +
	"Restart it with --requirepass or --users, or, on a network that you trust, with --protected-mode no")

func (s *Server) loadUsers() (err error) {
	password := s.config.Password
	if s.config.PasswordFile != "" {
		if password, err = access.ReadSecret(s.config.PasswordFile); err != nil {
			return err
		}
	}
	users, err := access.Load(s.config.UsersFile, password)
	if err != nil {
		return err
	}
	if s.users.Store(users); users.IsOpen() && s.config.Unprotected {
		s.config.Logger.Warn("there is no password and protected mode is off: whoever can connect can reset any limit")
	}
	for _, c := range s.clients.list() {
		if user := c.readCard().user; user != nil && !users.Has(user) {
			c.socket.abort()
		}
	}
	return nil
}

// guest returns who a new connection is: nil if it has to log in.
func (s *Server) guest() *access.User {
	if users := s.users.Load(); users != nil && !users.IsOpen() {
		return nil
	}
	return access.Anyone
}

func (s *Server) isProtectedFrom(client netip.Addr) bool {
	return !s.config.Unprotected && s.guest() != nil && !client.IsLoopback()
}

// logIn counts and logs failures, without the name: people type passwords there.
func (s *Server) logIn(from netip.Addr, name, password []byte) (*access.User, error) {
	user, err := s.users.Load().Login(s.serving, from, name, password)
	if err != nil {
		s.stats.failedLogins.Add(1)
		s.warnings.warn("a login failed", slog.String("client", from.String()))
	}
	return user, err
}

// address counts a Unix socket's client, or a pipe's, as local.
func (c *conn) address() netip.Addr {
	if tcp, ok := c.socket.conn.RemoteAddr().(*net.TCPAddr); ok {
		return tcp.AddrPort().Addr().Unmap()
	}
	return netip.IPv6Loopback()
}

func (c *conn) auth(args [][]byte) error {
	switch {
	case len(args) > 2:
		return resp.ErrSyntax
	case len(args) == 2:
		return c.okUnless(c.logIn(args[0], args[1]))
	case c.server.guest() != nil:
		return errNoPassword
	}
	return c.okUnless(c.logIn([]byte(access.DefaultName), args[0]))
}

func (c *conn) logIn(name, password []byte) error {
	if c.inTransaction && c.server.guest() == nil { // it may be made to wait, with keys held
		return errNotInMulti
	}
	user, err := c.server.logIn(c.address(), name, password)
	if errors.Is(err, access.ErrWrongPassword) {
		return errWrongPassword
	} else if err != nil {
		return err
	}
	c.endMonitor()
	c.user = user
	// A reload sees only the card, and may have come since the password was checked.
	if c.updateCard(); !c.server.users.Load().Has(user) {
		c.user, c.closing = nil, errKilled
		return errWrongPassword
	}
	return nil
}

// permission returns what a command needs.
func (cmd *command) permission() access.Permission {
	switch {
	case cmd.is(flagAdmin | flagDangerous):
		return access.Administer
	case cmd.is(flagChecks):
		return access.Read | access.Check
	case cmd.is(flagDecides):
		return access.Read // to peek
	case cmd.is(flagWrite | flagPublishes | flagScript | flagKeepsScript):
		return access.Write
	case cmd.is(flagReadOnly | flagReveals | flagChannels):
		return access.Read
	}
	return 0
}

// authorize returns nil if the connection's user may make the call.
func (c *conn) authorize(cmd *command, args [][]byte) error {
	switch {
	case cmd.is(flagLogsIn):
		return nil
	case c.user == nil:
		return errNoAuth
	case !c.user.May(cmd.permission()):
		return c.commandDenied(cmd.name)
	case c.user.Prefixes == nil || cmd.is(flagDecides):
		return nil
	}
	names, denial := args, errChannelDenied
	if cmd.is(flagPublishes) {
		names = args[:1]
	} else if !cmd.is(flagChannels) {
		names, _ = cmd.keysIn(args) // with bad arguments, the command fails before it uses any
		denial = errKeyDenied
	}
	for _, name := range names {
		if !c.user.MayUse(name) {
			return denial
		}
	}
	return nil
}

// authorizeRequest is the rest of authorize, for c.request.
func (c *conn) authorizeRequest() error {
	if !c.request.Peeks() && !c.user.May(access.Write) {
		return c.spendDenied()
	}
	for key := range c.request.Keys() {
		if !c.user.MayUse(key) {
			return errKeyDenied
		}
	}
	return nil
}

// authorizeCheck is the same for a policy's request.
func (c *conn) authorizeCheck(subject []byte) error {
	switch {
	case !c.request.Peeks() && !c.user.May(access.Check):
		return c.spendDenied()
	case c.request.MayLift() && !c.user.May(access.Write):
		return resp.Error("NOPERM User " + c.user.Name + " has no permissions to use REFUND or AT, which can lift a limit")
	case !c.user.MayUse(subject):
		return errKeyDenied
	}
	return nil
}

func (c *conn) spendDenied() error {
	return resp.Error("NOPERM User " + c.user.Name + " has no permissions to spend: it may only PEEK")
}

func (c *conn) commandDenied(name string) error {
	return resp.Error("NOPERM User " + c.user.Name + " has no permissions to run the '" + name + "' command")
}
