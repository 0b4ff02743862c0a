package server

import (
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/internal/persist"
	"github.com/rlserver/rlserver/internal/resp"
)

const errNoSuchClient resp.Error = "ERR No such client"

var errNoDirectory = errors.New("there is nowhere to save to: start the server with --dir")

func adminCommands() []*command {
	const admin = flagAdmin | flagNoScript
	return inGroup("server", []*command{
		{name: "save", arity: 1, flags: admin | flagNoMulti, run: withStorage(save), summary: "Writes a snapshot, which can be copied as a backup. Other clients do not wait."},
		{name: "bgsave", arity: -1, maxArgs: 2, flags: admin, run: withStorage(saveSoon), usage: "[SCHEDULE]", summary: "Does as SAVE, without waiting for it."},
		{name: "lastsave", arity: 1, flags: flagReveals, run: withStorage(lastSave), summary: "Gives the Unix time of the last snapshot."},
		{name: "monitor", arity: 1, flags: admin | flagNoMulti, run: (*conn).beginMonitor, summary: "Shows every command as it runs."},
		{name: "slowlog", arity: -2, flags: admin, summary: "Shows the commands that took long.", subcommands: []*command{
			{name: "get", arity: -2, maxArgs: 3, run: (*conn).slowlogGet, usage: "[count]", summary: "Gives the latest, 10 by default and all for -1."},
			{name: "len", arity: 2, run: (*conn).slowlogLen, summary: "Counts them."},
			{name: "reset", arity: 2, run: (*conn).slowlogReset, summary: "Forgets them."},
		}},
		{name: "acl", arity: -2, flags: flagNoScript, summary: "Tells who is logged in. Users are set in the --users file.", subcommands: []*command{
			{name: "whoami", arity: 2, run: (*conn).whoAmI, summary: "Gives the connection's user."},
		}},
	})
}

func withStorage(run func(*conn, *persist.Storage) error) func(*conn, [][]byte) error {
	return func(c *conn, _ [][]byte) error {
		if storage := c.server.storage.Load(); storage != nil {
			return run(c, storage)
		}
		return errNoDirectory
	}
}

func save(c *conn, storage *persist.Storage) error {
	if err := storage.Save(c.server.serving); err != nil {
		return fmt.Errorf("the snapshot was not written: %w", err)
	}
	c.out.OK()
	return nil
}

func saveSoon(c *conn, storage *persist.Storage) error {
	storage.SaveSoon()
	c.out.Status("Background saving started")
	return nil
}

func lastSave(c *conn, storage *persist.Storage) error {
	c.out.Int(storage.Status().LastSave.Unix())
	return nil
}

func (c *conn) whoAmI([][]byte) error {
	c.out.String(c.user.Name)
	return nil
}
