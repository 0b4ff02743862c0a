package command

import (
	"bytes"
	"errors"
	"slices"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/engine"
)

const (
	errNoAuth        resp.Error = "NOAUTH Authentication required."
	errWrongPassword resp.Error = "WRONGPASS invalid username-password pair or user is disabled."
	errNoPassword    resp.Error = "ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?"

	errChannelDenied engine.PermissionError = "No permissions to access a channel"
)

func auth(s *Session, args [][]byte) error {
	switch {
	case len(args) > 2:
		return resp.ErrSyntax
	case len(args) == 2:
		return s.okUnless(s.logIn(args[0], args[1]))
	case s.service.Gate.Guest() != nil:
		return errNoPassword
	}
	return s.okUnless(s.logIn([]byte(access.DefaultName), args[0]))
}

func (s *Session) logIn(name, password []byte) error {
	gate := s.service.Gate
	if s.inTransaction() && gate.Guest() == nil { // it may be made to wait, with keys held
		return errNotInMulti
	}
	user, err := gate.LogIn(s.service.Serving, access.AddressOf(s.caller.Name), name, password)
	if errors.Is(err, access.ErrWrongPassword) {
		return errWrongPassword
	}
	if errors.Is(err, access.ErrThrottled) {
		return resp.Error("WRONGPASS " + err.Error())
	}
	if err != nil {
		return err
	}
	s.endMonitor()
	s.caller.User = user
	// A reload sees only what is published, and may have come since the password was checked.
	s.publishInfo()
	if !gate.Users().Has(user) {
		s.caller.User, s.closing = nil, errKilled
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
	case cmd.decider != nil:
		return access.Read // to peek
	case cmd.is(flagWrite | flagPublishes | flagScript | flagKeepsScript):
		return access.Write
	case cmd.is(flagReadOnly | flagReveals | flagChannels):
		return access.Read
	}
	return 0
}

func isOtherChannel(channel []byte) bool { return !bytes.HasPrefix(channel, []byte(engine.TurnPrefix)) }

// authorize returns nil if the session's user may make the call. For a decision, the
// engine checks the rest: it depends on the keys and options.
func (s *Session) authorize(cmd *command, args [][]byte) error {
	user := s.caller.User
	switch {
	case cmd.is(flagLogsIn):
		return nil
	case user == nil:
		return errNoAuth
	case cmd.is(flagChannels) && !cmd.is(flagPublishes) && user.May(access.Check) && !slices.ContainsFunc(args, isOtherChannel):
		return nil
	case !user.May(cmd.needs):
		return engine.Forbid(user, "run the '"+cmd.name+"' command")
	case user.Prefixes == nil || cmd.decider != nil:
		return nil
	}
	names, denial := args, errChannelDenied
	if cmd.is(flagPublishes) {
		names = args[:1]
	} else if !cmd.is(flagChannels) {
		names, _ = cmd.keysIn(args) // with bad arguments, the command fails before it uses any
		denial = engine.ErrKeyDenied
	}
	for _, name := range names {
		if !user.MayUse(name) {
			return denial
		}
	}
	return nil
}
