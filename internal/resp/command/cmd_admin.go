package command

import (
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/storage/persist"
)

const errNoSuchClient resp.Error = "ERR No such client"

var errNoDirectory = errors.New("there is nowhere to save to: start the server with --dir")

func adminCommands() []*command {
	const admin = flagAdmin | flagNoScript
	return inGroup("server", []*command{
		{name: "save", arity: 1, flags: admin | flagNoMulti, run: withStorage(save), summary: "Writes a snapshot, which can be copied as a backup. Other clients do not wait."},
		{name: "bgsave", arity: -1, maxArgs: 2, flags: admin, run: withStorage(saveSoon), usage: "[SCHEDULE]", summary: "Does as SAVE, without waiting for it."},
		{name: "lastsave", arity: 1, flags: flagReveals, run: withStorage(lastSave), summary: "Gives the Unix time of the last snapshot."},
		{name: "monitor", arity: 1, flags: admin | flagNoMulti, run: beginMonitor, summary: "Shows every command as it runs."},
		{name: "slowlog", arity: -2, flags: admin, summary: "Shows the commands that took long.", subcommands: []*command{
			{name: "get", arity: -2, maxArgs: 3, run: slowlogGet, usage: "[count]", summary: "Gives the latest, 10 by default and all for -1."},
			{name: "len", arity: 2, run: slowlogLen, summary: "Counts them."},
			{name: "reset", arity: 2, run: slowlogReset, summary: "Forgets them."},
		}},
		{name: "acl", arity: -2, flags: flagNoScript, summary: "Tells who is logged in. Users are set in the --users file.", subcommands: []*command{
			{name: "whoami", arity: 2, run: whoAmI, summary: "Gives the connection's user."},
		}},
	})
}

func withStorage(run func(*Session, *persist.Storage) error) func(*Session, [][]byte) error {
	return func(s *Session, _ [][]byte) error {
		if storage := s.service.Storage(); storage != nil {
			return run(s, storage)
		}
		return errNoDirectory
	}
}

func save(s *Session, storage *persist.Storage) error {
	if err := storage.Save(s.service.Serving); err != nil {
		return fmt.Errorf("the snapshot was not written: %w", err)
	}
	s.out.OK()
	return nil
}

func saveSoon(s *Session, storage *persist.Storage) error {
	storage.SaveSoon()
	s.out.Status("Background saving started")
	return nil
}

func lastSave(s *Session, storage *persist.Storage) error {
	s.out.Int(storage.Status().LastSave.Unix())
	return nil
}

func whoAmI(s *Session, _ [][]byte) error {
	s.out.String(s.caller.User.Name)
	return nil
}
