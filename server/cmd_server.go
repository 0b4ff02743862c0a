package server

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/glob"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/usertext"
	"github.com/rlserver/rlserver/shards"
)

var errTooManyNames = fmt.Errorf("at most %d names may be asked for at once", maxNamesAsked)

func serverCommands() []*command {
	return inGroup("server", []*command{
		{name: "time", arity: 1, flags: flagFast, run: (*conn).serverTime, summary: "Gives server time, in Unix seconds and microseconds."},
		{name: "info", arity: -1, run: (*conn).info, usage: "[section ...]", summary: "Reports the server's state and counters."},
		{name: "config", arity: -2, flags: flagNoScript, summary: "Reads the settings.", subcommands: []*command{
			{name: "get", arity: -3, flags: flagAdmin, run: (*conn).configGet, usage: "parameter ...", summary: "Gives the settings that match the patterns."},
		}},
		{name: "command", arity: -1, run: (*conn).commandInfo, subcommands: commandSubcommands(), summary: "Describes the commands."},
	})
}

func (c *conn) serverTime([][]byte) error {
	if !c.inTransaction {
		c.now = c.server.now()
	}
	c.out.Array(2)
	c.out.String(strconv.FormatInt(int64(c.now/algorithms.Second), 10))
	c.out.String(strconv.FormatInt(int64(c.now%algorithms.Second), 10))
	return nil
}

// setting is a name and a value, in CONFIG GET or INFO.
type setting struct{ name, value string }

func number[N int | int64 | uint64](name string, n N) setting { return setting{name, fmt.Sprint(n)} }

// settings are the flags, and the fixed values that clients and tools ask about. No
// secret is among them.
func (s *Server) settings() []setting {
	hosts, port := s.listening()
	return []setting{
		{"bind", strings.Join(hosts, " ")},
		number("port", port),
		number("maxclients", s.config.MaxClients),
		number("databases", shards.Databases),
		number("proto-max-bulk-len", resp.MaxArgumentSize),
		number("client-query-buffer-limit", resp.MaxCommandSize),
		number("lua-time-limit", s.config.ScriptTimeLimit.Milliseconds()),
		{"timeout", "0"},
		number("maxmemory", s.config.MaxMemory),
		{"maxmemory-policy", s.config.memoryPolicy()},
		{"dir", s.config.Dir},
		{"save", ""},
		{"appendonly", yesOrNo(s.config.Dir != "")},
		{"appendfsync", "everysec"},
		{"protected-mode", yesOrNo(!s.config.Unprotected)},
		number("slowlog-log-slower-than", s.config.SlowlogThreshold.Microseconds()),
		number("slowlog-max-len", s.config.SlowlogMaxLen),
		{"cluster-enabled", yesOrNo(s.cluster != nil)},
	}
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// listening returns the first TCP port, and the addresses that it is open on.
func (s *Server) listening() (hosts []string, port int) {
	for _, addr := range s.addrs {
		if tcp, ok := addr.(*net.TCPAddr); ok && (port == 0 || port == tcp.Port) {
			hosts, port = append(hosts, tcp.IP.String()), tcp.Port
		}
	}
	return hosts, port
}

func (c *conn) configGet(patterns [][]byte) error {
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
	found := slices.DeleteFunc(c.server.settings(), func(s setting) bool {
		return !slices.ContainsFunc(patterns, func(pattern []byte) bool { return glob.Match(pattern, []byte(s.name)) })
	})
	c.out.Map(len(found))
	for _, s := range found {
		c.out.Pair(s.name, s.value)
	}
	return nil
}
