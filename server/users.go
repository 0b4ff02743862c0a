package server

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/audit"
)

func (s *Server) loadUsers() (err error) {
	password := s.config.Password
	if s.config.PasswordFile != "" {
		password, err = access.ReadSecret(s.config.PasswordFile)
		if err != nil {
			return err
		}
	}
	users, err := access.Load(s.config.UsersFile, password)
	if err != nil {
		return err
	}
	if old := s.gate.Users(); old != nil {
		from := slog.String("from", strings.TrimSpace(s.config.UsersFile+" "+s.config.PasswordFile))
		audit.LogReload(s.config.Logger, slices.Values(users.ChangesSince(old)), from)
	}
	s.gate.SetUsers(users)
	if users.IsOpen() && s.config.Unprotected {
		s.config.Logger.Warn("there is no password and protected mode is off: whoever can connect can reset any limit")
	}
	if s.commands != nil {
		s.commands.DropChangedUsers()
	}
	return nil
}
