package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/rlserver/rlserver/server"
)

const description = `A rate limiter that speaks the Redis protocol.

Examples:

  rlserver                              serve on 127.0.0.1:6379
  rlserver --port 6380                  beside a Redis on its usual port
  RLSERVER_BIND=10.0.0.5 rlserver       every flag is also a variable

Then, from any Redis client:

  redis-cli RL.TOKEN user:1 10 1 1      a burst of 10, then 1 a second
  redis-cli RL.SWC user:2 100 1m        100 a minute
  redis-cli RL.HELP                     every command, with an example`

type flags struct {
	Port         int      `name:"port" env:"RLSERVER_PORT" default:"6379" help:"TCP port to listen on; 0 picks a free one."`
	Bind         []string `name:"bind" env:"RLSERVER_BIND" default:"127.0.0.1" placeholder:"127.0.0.1" help:"Addresses to listen on, separated by commas. Whoever can reach them can reset any limit."`
	MaxClients   int      `name:"maxclients" env:"RLSERVER_MAXCLIENTS" default:"${maxclients}" help:"Most connections open at once."`
	LogLevel     string   `name:"loglevel" env:"RLSERVER_LOGLEVEL" default:"notice" enum:"debug,verbose,notice,warning" help:"One of debug, verbose, notice or warning."`
	LuaTimeLimit int      `name:"lua-time-limit" env:"RLSERVER_LUA_TIME_LIMIT" default:"${lua_time_limit}" help:"Milliseconds after which a script is stopped and its writes undone."`
	NoScripts    bool     `name:"no-scripts" env:"RLSERVER_NO_SCRIPTS" help:"Turn Lua off."`

	Version kong.VersionFlag `short:"v" help:"Print the version and exit."`
}

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "verbose": slog.LevelDebug, "notice": slog.LevelInfo, "warning": slog.LevelWarn,
}

// parseFlags exits on --help, --version or a mistake.
func parseFlags(args []string) (f flags) {
	dropUnmeantVariables()
	parser := kong.Must(&f, kong.Name("rlserver"), kong.Description(description), kong.Vars{
		"version":        "rlserver " + version(),
		"lua_time_limit": strconv.FormatInt(server.DefaultScriptTimeLimit.Milliseconds(), 10),
		"maxclients":     strconv.Itoa(server.DefaultMaxClients),
	})
	if _, err := parser.Parse(joinBindAddresses(args)); err != nil {
		parser.Errorf("%s (see rlserver --help)", err)
		parser.Exit(2)
	}
	return f
}

// joinBindAddresses makes one value of Redis's "--bind 127.0.0.1 -::1".
func joinBindAddresses(args []string) (joined []string) {
	inBind := false
	for _, arg := range args {
		isFlag := strings.HasPrefix(arg, "--") || arg == "-h" || arg == "-v"
		switch {
		case arg == "--bind":
			joined, inBind = append(joined, "--bind="), true
		case inBind && !isFlag:
			joined[len(joined)-1] += " " + arg
		default:
			joined, inBind = append(joined, arg), false
		}
	}
	return joined
}

// dropUnmeantVariables unsets those that are empty, and the RLSERVER_PORT of
// "tcp://host:port" that Kubernetes gives every pod beside a Service named rlserver.
func dropUnmeantVariables() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "RLSERVER_") && (value == "" || name == "RLSERVER_PORT" && strings.HasPrefix(value, "tcp://")) {
			_ = os.Unsetenv(name)
		}
	}
}

// Validate is called by kong after parsing.
func (f *flags) Validate() error {
	switch {
	case f.Port < 0 || f.Port > 65535:
		return fmt.Errorf("--port must be from 0 to 65535, not %d", f.Port)
	case f.MaxClients < 1:
		return fmt.Errorf("--maxclients must be at least 1, not %d", f.MaxClients)
	case f.LuaTimeLimit < 1 || f.LuaTimeLimit > 3_600_000:
		return fmt.Errorf("--lua-time-limit must be from 1 to 3600000 milliseconds, not %d", f.LuaTimeLimit)
	case len(f.hosts()) == 0:
		return errors.New("--bind needs an address, such as 127.0.0.1")
	}
	return nil
}

// hosts also splits at spaces, as in Redis's "127.0.0.1 ::1".
func (f *flags) hosts() []string { return strings.Fields(strings.Join(f.Bind, " ")) }

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return "devel"
}
