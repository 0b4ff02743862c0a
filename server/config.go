package server

import (
	"cmp"
	"log/slog"
	"net"
	"net/netip"
	"time"
)

// What a Config's fields default to.
const (
	DefaultMaxClients       = 10_000
	DefaultScriptTimeLimit  = time.Second
	DefaultSlowlogThreshold = 10 * time.Millisecond
	DefaultSlowlogMaxLen    = 128
)

// Config is a server's settings. The zero value is ready to use: it keeps state
// in memory, without a bound, and answers only local clients.
type Config struct {
	// Dir, unless empty, is where state is kept across restarts.
	Dir string
	// Salvage starts from what is readable in a damaged Dir.
	Salvage bool

	// MaxMemory, unless 0, bounds the bytes that keys take.
	MaxMemory int64
	// NoEviction refuses new keys at MaxMemory, instead of dropping old ones.
	NoEviction bool

	// Password is the default user's, who is an admin. PasswordFile holds it instead.
	Password, PasswordFile string
	// UsersFile names further users, as docs/security.md describes.
	UsersFile string
	// Unprotected lets in clients that are not local although there is no password.
	Unprotected bool

	// PoliciesFile, unless empty, holds named limits. It is reloaded when it changes.
	PoliciesFile string

	// HTTP, unless nil, serves checks, metrics and health. Serve closes it.
	HTTP net.Listener
	// TrustedProxies are the addresses whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// Pprof adds /debug/pprof to that, for admins.
	Pprof bool

	// MaxClients bounds open connections. It defaults to DefaultMaxClients.
	MaxClients int
	// ScriptTimeLimit stops a Lua script. It defaults to DefaultScriptTimeLimit.
	ScriptTimeLimit time.Duration
	// NoScripts turns Lua off.
	NoScripts bool
	// SlowlogThreshold is the time from which a command is kept for SLOWLOG, in
	// whole microseconds, or negative for none. It defaults to DefaultSlowlogThreshold.
	SlowlogThreshold time.Duration
	// SlowlogMaxLen is how many are kept. It defaults to DefaultSlowlogMaxLen.
	SlowlogMaxLen int

	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Version is what INFO and HELLO report as rlserver_version.
	Version string
}

func (c *Config) fillIn() {
	c.MaxClients = cmp.Or(c.MaxClients, DefaultMaxClients)
	c.ScriptTimeLimit = cmp.Or(c.ScriptTimeLimit, DefaultScriptTimeLimit)
	c.SlowlogThreshold = cmp.Or(c.SlowlogThreshold, DefaultSlowlogThreshold)
	c.SlowlogMaxLen = cmp.Or(c.SlowlogMaxLen, DefaultSlowlogMaxLen)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Version = cmp.Or(c.Version, "devel")
}

func (c *Config) memoryPolicy() string {
	if c.NoEviction {
		return "noeviction"
	}
	return "evict"
}
