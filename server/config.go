package server

import (
	"cmp"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/rlserver/rlserver/internal/core/frontend"
)

// What a Config's fields default to.
const (
	DefaultMaxClients       = 10_000
	DefaultMaxReplyMemory   = 128 << 20
	DefaultScriptTimeLimit  = time.Second
	DefaultSlowlogThreshold = 10 * time.Millisecond
	DefaultSlowlogMaxLen    = 128
	DefaultUsageKeep        = 400 * 24 * time.Hour
)

// Config is a server's settings. The zero value is ready to use: it keeps state
// in memory, without a bound, and answers only local clients.
type Config struct {
	// Dir, unless empty, is where state is kept across restarts.
	Dir string
	// Salvage starts from what is readable in a damaged Dir.
	Salvage bool
	// TrustClock starts although the clock is behind the time at which Dir was last in use.
	TrustClock bool
	// UsageKeep is how long usage is kept after its period has ended. It defaults to DefaultUsageKeep.
	UsageKeep time.Duration

	// MaxMemory, unless 0, bounds the bytes that keys take.
	MaxMemory int64
	// MemoryLimit, unless nil, returns what the process may have for now, or 0 if that is not known.
	MemoryLimit func() int64
	// FollowsMemoryLimit replaces MaxMemory with half of that, as it changes.
	FollowsMemoryLimit bool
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

	// HTTP, unless nil, serves checks, the dashboard, metrics and health. Serve closes it.
	HTTP net.Listener
	// FirstPortHasTLS is for the command that an empty dashboard suggests.
	FirstPortHasTLS bool
	// TrustedProxies are the addresses whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// Profiles, unless nil, answers admins under /debug/pprof/ there.
	Profiles http.Handler
	// HealthHTTP, unless nil, serves the health routes alone, however many clients there
	// are. Serve closes it.
	HealthHTTP net.Listener

	// FrontEnd is how the rlserver command adds Envoy's service. Other programs leave it nil.
	FrontEnd frontend.FrontEnd

	// Cluster, unless nil, makes the server a node of one. It needs Dir.
	Cluster *ClusterConfig

	// MaxClients bounds the open connections of each protocol. It defaults to DefaultMaxClients.
	MaxClients int
	// MaxConnections bounds those of all protocols together, as a limit on open files may
	// have to. It defaults to no further bound.
	MaxConnections int
	// MaxReplyMemory bounds the bytes of replies, and of all else that clients make the server
	// hold, past a little for each. It defaults to DefaultMaxReplyMemory.
	MaxReplyMemory int64
	// ScriptTimeLimit stops a Lua script. It defaults to DefaultScriptTimeLimit.
	ScriptTimeLimit time.Duration
	// NoScripts turns Lua off.
	NoScripts bool
	// NoTop keeps no count of the heaviest keys, for RL.TOP and the dashboard.
	NoTop bool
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

// ClusterConfig is a node's settings, which docs/cluster.md describes.
type ClusterConfig struct {
	// Listener takes other nodes' connections. Serve closes it.
	Listener net.Listener
	// Addr is where they reach it, and the node's name. It defaults to the listener's.
	Addr string
	// IP, unless zero, is the address of Addr's host. They try it before they look that up.
	IP netip.Addr
	// ClientAddr is where cluster clients reach the node. It defaults to the first listener's.
	ClientAddr string
	// ClientTLSAddr is where those that use TLS do, if not there. With no ClientAddr, it
	// defaults to that host and TLSPort, if that is not 0.
	ClientTLSAddr string
	TLSPort       int
	// Zone, unless empty, names the nodes that may fail together with this one. A key's two
	// copies are kept in different zones.
	Zone string
	// Peers are the nodes to form a cluster with, or any members of one to join.
	Peers []string
	// Redirect answers MOVED for another node's key, instead of forwarding.
	Redirect bool
	// Lease is how long the node may decide without a quorum. It defaults to 2 s.
	Lease time.Duration
	// SecretFile, or else the three for mutual TLS, authenticate the nodes. Without
	// either, they must be on loopback.
	SecretFile, CertFile, KeyFile, CAFile string
}

func (c *Config) fillIn() {
	c.MaxClients = cmp.Or(c.MaxClients, DefaultMaxClients)
	c.MaxConnections = cmp.Or(c.MaxConnections, math.MaxInt)
	c.MaxReplyMemory = cmp.Or(c.MaxReplyMemory, DefaultMaxReplyMemory)
	c.ScriptTimeLimit = cmp.Or(c.ScriptTimeLimit, DefaultScriptTimeLimit)
	c.SlowlogThreshold = cmp.Or(c.SlowlogThreshold, DefaultSlowlogThreshold)
	c.SlowlogMaxLen = cmp.Or(c.SlowlogMaxLen, DefaultSlowlogMaxLen)
	c.UsageKeep = cmp.Or(c.UsageKeep, DefaultUsageKeep)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.FrontEnd = cmp.Or[frontend.FrontEnd](c.FrontEnd, noFrontEnd{})
	c.Version = cmp.Or(c.Version, "devel")
}

func (c *Config) closeListeners() {
	if c.HTTP != nil {
		_ = c.HTTP.Close()
	}
	if c.HealthHTTP != nil {
		_ = c.HealthHTTP.Close()
	}
	if c.Cluster != nil {
		_ = c.Cluster.Listener.Close()
	}
}
