package main

import (
	"errors"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/server"
)

const description = `A rate limiter that speaks the Redis protocol.

Examples:

  rlserver                              serve on 127.0.0.1:6379
  rlserver --port 6380                  beside a Redis on its usual port
  rlserver --dir /var/lib/rlserver      keep state across restarts
  rlserver --http 8080                  a dashboard at http://127.0.0.1:8080/
  RLSERVER_PORT=6380 rlserver           every flag is also a variable

Then, from any Redis client:

  redis-cli RL.TOKEN user:1 10 1 1      a burst of 10, then 1 a second
  redis-cli RL.SWC user:2 100 1m        100 a minute
  redis-cli RL.HELP                     every command, with an example`

type commandLine struct {
	Serve        flags          `cmd:"" default:"withargs" help:"Run the server. This is the default."`
	Cluster      clusterCommand `cmd:"" help:"Look at a cluster, or remove a node."`
	Backup       backupCommand  `cmd:"" help:"Copy all keys, scripts and policies of a server or a cluster to a file."`
	Restore      restoreCommand `cmd:"" help:"Load such a file into a server, or a cluster of any size."`
	Usage        usageCommand   `cmd:"" help:"Export what each subject has used of a limit, for billing."`
	Copy         copyCommand    `cmd:"" help:"Copy strings, hashes, lists, sets and sorted sets from Redis to rlserver, or back."`
	Check        check          `cmd:"" help:"Check a policies file or Envoy's rules, without a server."`
	Replay       replayCommand  `cmd:"" help:"Run a request log through a policy, and see whom it would deny."`
	HashPassword hashPassword   `cmd:"" help:"Read a password from standard input, and print its hash for a users file."`
	HelmHook     helmHook       `cmd:"" hidden:"" help:"Prepare for an upgrade of the Helm chart, which runs this itself."`

	Version kong.VersionFlag `short:"v" env:"-" help:"Print the version and exit."`
}

// parseCommandLine exits on --help, --version or a mistake.
func parseCommandLine(args []string) (*commandLine, *kong.Context) {
	dropUnmeantVariables()
	var line commandLine
	parser := kong.Must(&line, kong.Name("rlserver"), kong.Description(description), kong.DefaultEnvars("RLSERVER"), kong.Help(showHelp),
		kong.WithHyphenPrefixedParameters(true), kong.Vars{
			"version":           "rlserver " + version(),
			"lua_time_limit":    strconv.FormatInt(server.DefaultScriptTimeLimit.Milliseconds(), 10),
			"cluster_lease":     cluster.DefaultLease.String(),
			"max_reply_memory":  strconv.Itoa(server.DefaultMaxReplyMemory>>20) + "mb",
			"maxclients":        strconv.Itoa(server.DefaultMaxClients),
			"slowlog_threshold": strconv.FormatInt(server.DefaultSlowlogThreshold.Microseconds(), 10),
			"slowlog_max_len":   strconv.Itoa(server.DefaultSlowlogMaxLen),
		})
	parsed, err := parser.Parse(joinBindAddresses(args))
	if err != nil {
		// Kong has no type for this error, whose text would show part of the password.
		if strings.Contains(strings.Join(args, " ")+" ", "--requirepass ") && strings.HasPrefix(err.Error(), "unexpected argument") {
			err = errors.New("an argument too many: if the password has spaces, put it in quotes")
		}
		if asksForJSON(args) {
			logFailure(err)
		} else {
			parser.Errorf("%s (see rlserver --help)", err)
		}
		parser.Exit(2)
	}
	line.Serve.unknownVariables = unknownVariables(parser.Model)
	return &line, parsed
}

// showHelp adds the server's flags to the overview, since it runs unnamed.
func showHelp(options kong.HelpOptions, parsed *kong.Context) error {
	if parsed.Selected() == nil || len(parsed.Args) == 0 || strings.HasPrefix(parsed.Args[0], "-") {
		model := parsed.Model
		model.Flags = append(model.Flags, model.DefaultCmd.Flags...)
		parsed = &kong.Context{Kong: parsed.Kong, Path: parsed.Path[:1]}
	}
	return kong.DefaultHelpPrinter(options, parsed)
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
		if strings.HasPrefix(name, "RLSERVER_") && (value == "" || strings.HasSuffix(name, "_PORT") && strings.HasPrefix(value, "tcp://")) {
			_ = os.Unsetenv(name)
		}
	}
}

// serviceLink matches the other variables that Kubernetes makes of a Service.
var serviceLink = regexp.MustCompile(`_SERVICE_(HOST|PORT)|_PORT_\d+_`)

// unknownVariables returns the names of those that look like ours, and are no command's.
func unknownVariables(model *kong.Application) (unknown []string) {
	var known []string
	for _, command := range model.Leaves(false) {
		for _, flag := range slices.Concat(command.AllFlags(false)...) {
			known = append(known, flag.Envs...)
		}
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "RLSERVER_") && !slices.Contains(known, name) && !serviceLink.MatchString(name) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// releaseVersion is set by the linker, in packaging/release.
var releaseVersion string

func version() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return "devel"
}
