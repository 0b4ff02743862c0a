package command

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/glob"
	"github.com/rlserver/rlserver/internal/base/memory"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/shards"
)

var errTooManyNames = fmt.Errorf("at most %d names may be asked for at once", maxNamesAsked)

func serverCommands() []*command {
	return inGroup("server", []*command{
		{name: "time", arity: 1, flags: flagFast | flagQuick, run: serverTime, summary: "Gives server time, in Unix seconds and microseconds."},
		{name: "info", arity: -1, run: info, usage: "[section ...]", summary: "Reports the server's state and counters."},
		{name: "config", arity: -2, flags: flagNoScript, summary: "Reads or changes the settings.", subcommands: []*command{
			{name: "get", arity: -3, flags: flagAdmin, run: configGet, usage: "parameter ...", summary: "Gives the settings that match the patterns."},
			{name: "set", arity: -4, flags: flagAdmin | flagNoMulti, run: configSet, usage: "maxmemory size", summary: "Changes this server's bound on memory, until it stops."},
		}},
		{name: "command", arity: -1, run: commandInfo, subcommands: commandSubcommands(), summary: "Describes the commands."},
	})
}

func serverTime(s *Session, _ [][]byte) error {
	if !s.inTransaction() {
		s.caller.Now = s.service.Engine.Now()
	}
	s.out.Array(2)
	var digits [20]byte
	s.out.Bulk(resp.AppendInt(digits[:0], int64(s.caller.Now/algorithms.Second)))
	s.out.Bulk(resp.AppendInt(digits[:0], int64(s.caller.Now%algorithms.Second)))
	return nil
}

// setting is a name and a value, in CONFIG GET or INFO.
type setting struct{ name, value string }

func number[N int | int64 | uint64](name string, n N) setting { return setting{name, fmt.Sprint(n)} }

// parameters are the flags, and the fixed values that clients and tools ask about. No
// secret is among them.
func (service *Service) parameters() []setting {
	return []setting{
		{"bind", strings.Join(service.Hosts, " ")},
		number("port", service.Port),
		number("maxclients", service.MaxClients),
		number("databases", shards.Databases),
		number("proto-max-bulk-len", resp.MaxArgumentSize),
		number("client-query-buffer-limit", resp.MaxCommandSize),
		number("lua-time-limit", service.ScriptTimeLimit.Milliseconds()),
		{"timeout", "0"},
		number("maxmemory", service.Engine.Store.Bound()),
		{"maxmemory-policy", service.memoryPolicy()},
		{"dir", service.Dir},
		{"save", ""},
		{"replica-read-only", "yes"},
		{"slave-read-only", "yes"},
		{"appendonly", yesOrNo(service.Dir != "")},
		{"appendfsync", "everysec"},
		{"protected-mode", yesOrNo(service.Gate.IsProtected)},
		number("slowlog-log-slower-than", service.SlowlogThreshold.Microseconds()),
		number("slowlog-max-len", service.SlowlogMaxLen),
		{"cluster-enabled", yesOrNo(service.Node != nil)},
	}
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

func (s *Settings) memoryPolicy() string {
	if s.NoEviction {
		return "noeviction"
	}
	return "evict"
}

func configGet(s *Session, patterns [][]byte) error {
	if len(patterns) > maxNamesAsked {
		return errTooManyNames
	}
	for _, pattern := range patterns {
		if err := glob.Check(pattern); err != nil {
			return err
		}
		for i, b := range pattern {
			pattern[i] = usertext.Lower(b)
		}
	}
	found := slices.DeleteFunc(s.service.parameters(), func(p setting) bool {
		return !slices.ContainsFunc(patterns, func(pattern []byte) bool { return glob.Match(pattern, []byte(p.name)) })
	})
	s.out.Map(len(found))
	for _, p := range found {
		s.out.Pair(p.name, p.value)
	}
	return nil
}

func configSet(s *Session, args [][]byte) error {
	if len(args) != 2 || !bytes.EqualFold(args[0], []byte("maxmemory")) {
		return errors.New("CONFIG SET changes only maxmemory: for any other setting, restart the server with a flag")
	}
	size, err := memory.ParseBound(string(args[1]))
	if err != nil {
		return limiter.Invalid("maxmemory", args[1], err)
	}
	was := s.service.SetMaxMemory(size)
	s.service.Engine.Audit(&s.caller, "changed maxmemory", "config", slog.Int64("bytes", size), slog.Int64("was", was))
	s.out.OK()
	return nil
}
