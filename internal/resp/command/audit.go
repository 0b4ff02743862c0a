package command

import (
	"log/slog"

	"github.com/rlserver/rlserver/internal/base/audit"
	"github.com/rlserver/rlserver/internal/storage/frames"
)

// auditedFlush makes FLUSHDB or FLUSHALL log how many keys it has deleted.
func auditedFlush(name string, flush func(*Session, [][]byte) error) func(*Session, [][]byte) error {
	return func(s *Session, args [][]byte) error {
		usage := s.view.Walk().Usage()
		if err := flush(s, args); err != nil {
			return err
		}
		details := []slog.Attr{slog.Int("db", s.view.DB), slog.Int("keys", usage.Keys[s.view.DB])}
		if name == "flushall" {
			keys := 0
			for _, n := range usage.Keys {
				keys += n
			}
			details = []slog.Attr{slog.Int("keys", keys)}
		}
		// A flush stands even if its transaction then fails.
		s.view.Defer(s.service.Engine.AuditLater(&s.caller, "flushed the keys", name, details...))
		return nil
	}
}

// auditBackup logs the start of a backup, since one that is never finished has given out keys too.
func (s *Session) auditBackup(isFinished bool) {
	if !s.isBackingUp {
		s.service.Engine.Audit(&s.caller, "began a backup", "backup")
	}
	if isFinished {
		s.service.Engine.Audit(&s.caller, "finished a backup", "backup")
		s.endTransfer()
	}
	s.isBackingUp = !isFinished
}

// restore takes in a frame. Each stands by itself, so the first is logged as well as the last.
func (s *Session) restore(f frames.Frame) (evicted int64, err error) {
	if !s.isRestoring {
		s.isRestoring = true
		s.auditRestore("began a restore")
	}
	evicted, err = s.service.Backup.Restore(f, audit.By(s.caller.User.Name, s.caller.Name))
	if err == nil && f.Kind == frames.End {
		s.isRestoring = false
		s.auditRestore("finished a restore")
	}
	return evicted, err
}

func (s *Session) auditRestore(message string) {
	held, _ := s.service.Backup.Describe(s.caller.User) // of a cluster, what can be reached
	s.service.Engine.Audit(&s.caller, message, "restore", slog.Int("keys", held.Keys), slog.Int("accounts", held.Accounts))
}
