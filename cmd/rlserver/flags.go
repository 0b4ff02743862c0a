package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/rlserver/rlserver/internal/access"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/memory"
	"github.com/rlserver/rlserver/server"
)

const description = `A rate limiter that speaks the Redis protocol.

Examples:

  rlserver                              serve on 127.0.0.1:6379
  rlserver --port 6380                  beside a Redis on its usual port
  rlserver --dir /var/lib/rlserver      keep state across restarts
  RLSERVER_PORT=6380 rlserver           every flag is also a variable

Then, from any Redis client:

  redis-cli RL.TOKEN user:1 10 1 1      a burst of 10, then 1 a second
  redis-cli RL.SWC user:2 100 1m        100 a minute
  redis-cli RL.HELP                     every command, with an example`

type commandLine struct {
	Serve        flags          `cmd:"" default:"withargs" help:"Run the server. This is the default."`
	Cluster      clusterCommand `cmd:"" help:"Look at a cluster, or remove a node."`
	Check        check          `cmd:"" help:"Check a policies file, without a server."`
	Replay       replayCommand  `cmd:"" help:"Run a request log through a policy, and see whom it would deny."`
	HashPassword hashPassword   `cmd:"" help:"Read a password from standard input, and print its hash for a users file."`

	Version kong.VersionFlag `short:"v" env:"-" help:"Print the version and exit."`
}

// flags are the server's. Each has a variable: --maxmemory is RLSERVER_MAXMEMORY.
type flags struct {
	Port           int      `group:"Listening" default:"6379" help:"TCP port to listen on. 0 picks a free one, or with --tls-port or --unixsocket opens none."`
	Bind           []string `group:"Listening" default:"127.0.0.1" placeholder:"127.0.0.1" help:"Addresses to listen on, separated by commas."`
	UnixSocket     string   `group:"Listening" name:"unixsocket" placeholder:"PATH" help:"Also listen on this Unix socket."`
	UnixSocketPerm string   `group:"Listening" name:"unixsocketperm" default:"700" help:"Its permissions, in octal."`
	HTTP           string   `group:"Listening" name:"http" placeholder:"ADDR" help:"Serve HTTP here, such as 127.0.0.1:8080, or :8080 for every address."`
	MaxClients     int      `group:"Listening" name:"maxclients" default:"${maxclients}" help:"Most connections open at once."`

	Dir             string `group:"State" placeholder:"PATH" help:"Keep state in this directory. Without it, a restart resets every limit."`
	Salvage         bool   `group:"State" help:"Start with what is readable in a damaged --dir."`
	MaxMemory       string `group:"State" name:"maxmemory" placeholder:"SIZE" help:"Bound on the memory of keys, such as 256mb, or 0 for none. By default, half of the cgroup's or machine's memory."`
	MaxMemoryPolicy string `group:"State" name:"maxmemory-policy" default:"evict" enum:"evict,noeviction" help:"At the bound, evict drops the keys that matter least, and noeviction refuses new ones."`

	Policies       string   `group:"Policies" placeholder:"FILE" help:"Named limits, in YAML. The file is reloaded when it changes."`
	TrustedProxies []string `group:"Policies" placeholder:"CIDR" help:"Addresses or networks whose X-Forwarded-For is believed, separated by commas."`

	RequirePass     string `group:"Access" name:"requirepass" xor:"password" placeholder:"PASSWORD" help:"The default user's password."`
	RequirePassFile string `group:"Access" name:"requirepass-file" xor:"password" placeholder:"FILE" help:"A file that holds it, which keeps it out of ps."`
	Users           string `group:"Access" placeholder:"FILE" help:"Named users, in YAML, with roles and key prefixes."`
	ProtectedMode   string `group:"Access" default:"yes" enum:"yes,no" help:"Whether a server with no password refuses clients that are not local."`
	TLSCertFile     string `group:"Access" and:"tls" placeholder:"FILE" help:"Turns on TLS, with this certificate chain in PEM."`
	TLSKeyFile      string `group:"Access" and:"tls" placeholder:"FILE" help:"Its private key."`
	TLSCACertFile   string `group:"Access" name:"tls-ca-cert-file" placeholder:"FILE" help:"Authorities that sign clients' certificates, for mutual TLS."`
	TLSAuthClients  string `group:"Access" default:"" enum:",yes,no,optional" placeholder:"yes" help:"Whether clients need a certificate: yes, no or optional. By default, yes if there are authorities."`
	TLSPort         int    `group:"Access" placeholder:"PORT" help:"Serve TLS on this port, and plain TCP on --port. Without it, --port itself has TLS."`

	clusterFlags `group:"Cluster"`

	LuaTimeLimit int  `group:"Scripts" default:"${lua_time_limit}" help:"Milliseconds after which a script is stopped and its writes undone."`
	NoScripts    bool `group:"Scripts" help:"Turn Lua off."`

	LogLevel             string `group:"Seeing in" name:"loglevel" default:"notice" enum:"debug,verbose,notice,warning" help:"One of debug, verbose, notice or warning."`
	SlowlogLogSlowerThan int    `group:"Seeing in" default:"${slowlog_threshold}" help:"Microseconds from which a command is kept for SLOWLOG, or -1 for never."`
	SlowlogMaxLen        int    `group:"Seeing in" default:"${slowlog_max_len}" help:"How many such commands are kept."`
	NoTop                bool   `group:"Seeing in" help:"Keep no count of the heaviest keys, for RL.TOP and the dashboard."`
	Pprof                bool   `group:"Seeing in" help:"Serve /debug/pprof on --http, to admins."`
}

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "verbose": slog.LevelDebug, "notice": slog.LevelInfo, "warning": slog.LevelWarn,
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
			"maxclients":        strconv.Itoa(server.DefaultMaxClients),
			"slowlog_threshold": strconv.FormatInt(server.DefaultSlowlogThreshold.Microseconds(), 10),
			"slowlog_max_len":   strconv.Itoa(server.DefaultSlowlogMaxLen),
		})
	parsed, err := parser.Parse(joinBindAddresses(args))
	if err != nil {
		if strings.Contains(strings.Join(args, " ")+" ", "--requirepass ") && strings.HasPrefix(err.Error(), "unexpected argument") {
			err = errors.New("an argument too many: if the password has spaces, put it in quotes")
		}
		parser.Errorf("%s (see rlserver --help)", err)
		parser.Exit(2)
	}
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
		if strings.HasPrefix(name, "RLSERVER_") && (value == "" || name == "RLSERVER_PORT" && strings.HasPrefix(value, "tcp://")) {
			_ = os.Unsetenv(name)
		}
	}
}

// Validate is called by kong after parsing.
func (f *flags) Validate() error {
	for _, r := range []struct {
		flag             string
		value, low, high int
	}{
		{"--port", f.Port, 0, 65535},
		{"--tls-port", f.TLSPort, 0, 65535},
		{"--lua-time-limit", f.LuaTimeLimit, 1, 3_600_000},
		{"--slowlog-log-slower-than", f.SlowlogLogSlowerThan, -1, 2_000_000_000},
		{"--slowlog-max-len", f.SlowlogMaxLen, 1, 10_000},
	} {
		if r.value < r.low || r.value > r.high {
			return fmt.Errorf("%s must be from %d to %d, not %d", r.flag, r.low, r.high, r.value)
		}
	}
	_, memoryErr := f.maxMemory()
	_, proxiesErr := f.trustedProxies()
	_, modeErr := f.socketMode()
	switch {
	case f.MaxClients < 1:
		return fmt.Errorf("--maxclients must be at least 1, not %d", f.MaxClients)
	case len(f.hosts()) == 0:
		return errors.New("--bind needs an address, such as 127.0.0.1")
	case f.TLSCertFile == "" && (f.TLSPort != 0 || f.TLSCACertFile != ""):
		return errors.New("TLS needs --tls-cert-file and --tls-key-file")
	case f.TLSCACertFile == "" && f.TLSAuthClients != "" && f.TLSAuthClients != "no":
		return errors.New("--tls-auth-clients needs --tls-ca-cert-file")
	case f.Salvage && f.Dir == "":
		return errors.New("--salvage needs --dir")
	case f.Pprof && f.HTTP == "":
		return errors.New("--pprof needs --http")
	}
	return cmp.Or(memoryErr, proxiesErr, modeErr, f.validateCluster(f.Dir))
}

func (f *flags) maxMemory() (int64, error) {
	const least = 1_000_000
	if f.MaxMemory == "" {
		return memory.Available() / 2, nil
	}
	size, err := memory.ParseSize(f.MaxMemory)
	if err == nil && 0 < size && size < least {
		err = errors.New("expected at least 1mb, or 0 for no bound")
	}
	if err != nil {
		return 0, fmt.Errorf("--maxmemory %q: %w", f.MaxMemory, err)
	}
	return size, nil
}

func (f *flags) trustedProxies() (networks []netip.Prefix, err error) {
	for text := range strings.FieldsSeq(strings.Join(f.TrustedProxies, " ")) {
		network, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			network, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--trusted-proxies takes addresses and networks such as 10.0.0.0/8, not %q", text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

func (f *flags) socketMode() (os.FileMode, error) {
	mode, err := strconv.ParseUint(f.UnixSocketPerm, 8, 9)
	if err != nil {
		return 0, fmt.Errorf("--unixsocketperm must be octal, such as 770, not %q", f.UnixSocketPerm)
	}
	return os.FileMode(mode), nil
}

// certificates returns nil without TLS.
func (f *flags) certificates() *access.Certificates {
	if f.TLSCertFile == "" {
		return nil
	}
	c := &access.Certificates{CertFile: f.TLSCertFile, KeyFile: f.TLSKeyFile, CAFile: f.TLSCACertFile}
	switch {
	case f.TLSCACertFile == "" || f.TLSAuthClients == "no":
	case f.TLSAuthClients == "optional":
		c.ClientAuth = tls.VerifyClientCertIfGiven
	default:
		c.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return c
}

// hosts also splits at spaces, as in Redis's "127.0.0.1 ::1".
func (f *flags) hosts() []string { return strings.Fields(strings.Join(f.Bind, " ")) }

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
