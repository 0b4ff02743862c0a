package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/memory"
)

// flags are the server's. Each has a variable: --maxmemory is RLSERVER_MAXMEMORY.
type flags struct {
	Port           int      `group:"Listening" default:"6379" help:"TCP port to listen on. 0 picks a free one, or with --tls-port or --unixsocket opens none."`
	Bind           []string `group:"Listening" default:"127.0.0.1" placeholder:"127.0.0.1" help:"Addresses to listen on, separated by commas."`
	UnixSocket     string   `group:"Listening" name:"unixsocket" placeholder:"PATH" help:"Also listen on this Unix socket."`
	UnixSocketPerm string   `group:"Listening" name:"unixsocketperm" default:"700" help:"Its permissions, in octal."`
	HTTP           string   `group:"Listening" name:"http" placeholder:"ADDR" help:"Serve HTTP here, such as 127.0.0.1:8080, or :8080 for every address."`
	HealthHTTP     string   `group:"Listening" name:"health-http" placeholder:"ADDR" help:"Also serve the health routes here, and nothing else. This port never has TLS, and stays open at --maxclients."`
	MaxClients     int      `group:"Listening" name:"maxclients" default:"${maxclients}" help:"Most connections open at once."`
	MaxReplyMemory string   `group:"Listening" default:"${max_reply_memory}" placeholder:"128mb" help:"Bound on all that clients make the server hold: large replies, commands, transactions, subscriptions and scripts."`

	Dir             string `group:"State" placeholder:"PATH" help:"Keep state in this directory. Without it, a restart resets every limit."`
	Salvage         bool   `group:"State" help:"Start with what is readable in a damaged --dir."`
	TrustClock      bool   `group:"State" help:"Start although the clock is behind the time at which --dir was last in use."`
	UsageKeep       string `group:"State" default:"400d" help:"How long usage can be exported after its period has ended."`
	MaxMemory       string `group:"State" name:"maxmemory" placeholder:"SIZE" help:"Bound on the memory of keys, such as 256mb, or 0 for none. By default, half of the cgroup's or machine's memory, as that changes."`
	MaxMemoryPolicy string `group:"State" name:"maxmemory-policy" default:"evict" enum:"evict,noeviction" help:"At the bound, evict drops the keys that matter least, and noeviction refuses new ones."`

	Policies       string   `group:"Policies" placeholder:"FILE" help:"Named limits, in YAML. The file is reloaded when it changes."`
	TrustedProxies []string `group:"Policies" placeholder:"CIDR" help:"Addresses or networks of the balancers in front of the proxy that asks, separated by commas."`

	RequirePass     string `group:"Access" name:"requirepass" xor:"password" placeholder:"PASSWORD" help:"The default user's password."`
	RequirePassFile string `group:"Access" name:"requirepass-file" xor:"password" placeholder:"FILE" help:"A file that holds it, which keeps it out of ps."`
	Users           string `group:"Access" placeholder:"FILE" help:"Named users, in YAML, with roles and key prefixes."`
	ProtectedMode   string `group:"Access" default:"yes" enum:"yes,no" help:"Whether a server with no password refuses clients that are not local."`
	TLSCertFile     string `group:"Access" and:"tls" placeholder:"FILE" help:"Turns on TLS, with this certificate chain in PEM."`
	TLSKeyFile      string `group:"Access" and:"tls" placeholder:"FILE" help:"Its private key."`
	TLSCACertFile   string `group:"Access" name:"tls-ca-cert-file" placeholder:"FILE" help:"Authorities that sign clients' certificates, for mutual TLS."`
	TLSAuthClients  string `group:"Access" default:"" enum:",yes,no,optional" placeholder:"yes" help:"Whether clients need a certificate: yes, no or optional. By default, yes if there are authorities."`
	TLSPort         int    `group:"Access" placeholder:"PORT" help:"Serve TLS on this port, and plain TCP on --port. Without it, --port itself has TLS."`
	WatchSecrets    bool   `group:"Access" help:"Reload the password file, the users and the certificates when they change, as on SIGHUP."`

	clusterFlags `group:"Cluster"`
	envoyFlags   `group:"Envoy"`

	LuaTimeLimit int  `group:"Scripts" default:"${lua_time_limit}" help:"Milliseconds after which a script is stopped and its writes undone."`
	NoScripts    bool `group:"Scripts" help:"Turn Lua off."`

	LogLevel             string `group:"Seeing in" name:"loglevel" default:"notice" enum:"debug,verbose,notice,warning" help:"One of debug, verbose, notice or warning. The audit log is written at each."`
	LogFormat            string `group:"Seeing in" default:"text" enum:"text,json" help:"Write the log as text, or as json with an object on each line."`
	SlowlogLogSlowerThan int    `group:"Seeing in" default:"${slowlog_threshold}" help:"Microseconds from which a command is kept for SLOWLOG, or -1 for never."`
	SlowlogMaxLen        int    `group:"Seeing in" default:"${slowlog_max_len}" help:"How many such commands are kept."`
	NoTop                bool   `group:"Seeing in" help:"Keep no count of the heaviest keys, for RL.TOP and the dashboard."`
	Pprof                bool   `group:"Seeing in" help:"Serve /debug/pprof on --http, to admins."`

	unknownVariables []string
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
	_, repliesErr := f.maxReplyMemory()
	_, proxiesErr := parseTrustedProxies(f.TrustedProxies)
	_, modeErr := f.socketMode()
	_, keepErr := f.usageKeep()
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
	case f.TrustClock && f.Dir == "":
		return errors.New("--trust-clock needs --dir")
	case f.Pprof && f.HTTP == "":
		return errors.New("--pprof needs --http")
	}
	return cmp.Or(memoryErr, repliesErr, proxiesErr, modeErr, keepErr, f.validateCluster(f.Dir), f.validateEnvoy())
}

// leastSize keeps a size whose unit was forgotten from being taken as bytes.
const leastSize = 1_000_000

// maxMemory is 0 too if the flag is not given, and the bound follows the process's limit.
func (f *flags) maxMemory() (int64, error) {
	if f.MaxMemory == "" {
		return 0, nil
	}
	size, err := memory.ParseBound(f.MaxMemory)
	if err != nil {
		return 0, fmt.Errorf("--maxmemory %q: %w", f.MaxMemory, err)
	}
	return size, nil
}

func (f *flags) maxReplyMemory() (int64, error) {
	size, err := memory.ParseSize(f.MaxReplyMemory)
	if err == nil && size < leastSize {
		err = errors.New("expected at least 1mb")
	}
	if err != nil {
		return 0, fmt.Errorf("--max-reply-memory %q: %w", f.MaxReplyMemory, err)
	}
	return size, nil
}

func (f *flags) usageKeep() (time.Duration, error) {
	keep, err := algorithms.ParseDuration([]byte(f.UsageKeep))
	if err != nil || keep < algorithms.Day {
		return 0, fmt.Errorf("--usage-keep must be a duration from 1d to 3650d, such as 400d, not %q", f.UsageKeep)
	}
	return time.Duration(keep) * time.Microsecond, nil
}

func parseTrustedProxies(lists []string) (networks []netip.Prefix, err error) {
	for text := range strings.FieldsSeq(strings.Join(lists, " ")) {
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
