package server

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// usersFile has a user named after each role, and a tenant. Each one's password
// is its name and "-secret".
func usersFile() (text string) {
	for _, name := range []string{"metrics", "read", "check", "write", "admin", "tenant"} {
		rights := "role: " + name
		if name == "tenant" {
			rights = `role: write, prefixes: ["t:", "{t}"]`
		}
		text += fmt.Sprintf("%s: {password: \"sha256:%x\", %s}\n", name, sha256.Sum256([]byte(name+"-secret")), rights)
	}
	return text
}

func withUsers(t *testing.T) func(*Config) {
	return func(c *Config) { c.UsersFile, c.Password, c.HTTP = writeFile(t, usersFile()), "hunter2", listen(t) }
}

func (s *testServer) dialAs(user string) *resptest.Client {
	client := s.dial()
	require.Equal(s.t, "OK", client.Do("AUTH "+user+" "+user+"-secret"))
	return client
}

func basic(user string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+user+"-secret"))
}

func TestLoggingIn(t *testing.T) {
	s := startWith(t, withUsers(t))
	s.play(`
		PING -> NOAUTH
		HELLO 3 -> NOAUTH
		AUTH wrong -> WRONGPASS
		AUTH nobody hunter2 -> WRONGPASS
		HELLO 3 AUTH read hunter2 SETNAME x -> WRONGPASS
		GET k -> NOAUTH
		AUTH hunter2 -> OK
		ACL WHOAMI -> default
		AUTH read wrong -> WRONGPASS
		ACL WHOAMI -> default
		MULTI -> OK
		AUTH read read-secret -> QUEUED
		EXEC -> ERR Command not allowed inside a transaction
		RESET -> RESET
		PING -> NOAUTH`)
	assert.EqualValues(t, '%', s.dial().Call("HELLO", "3", "AUTH", "read", "read-secret").Type)
}

func TestOnlySmallFramesAreTakenBeforeLogin(t *testing.T) {
	s := startWith(t, withUsers(t))
	for frame, want := range map[string]string{
		"*11\r\n":                           "unauthenticated multibulk length",
		"*2\r\n$4\r\nAUTH\r\n$20000\r\n":    "unauthenticated bulk length",
		"AUTH " + strings.Repeat("x", 20e3): "unauthenticated bulk length",
	} {
		client := s.dial()
		client.Send(frame)
		assert.Equal(t, "-ERR Protocol error: "+want+"\r\n", client.Rest())
	}
	client, large := s.dial(), strings.Repeat("x", 100_000)
	client.Send(resptest.Encode("AUTH", "hunter2") + resptest.Encode("ECHO", large))
	assert.Equal(t, []string{"OK", large}, []string{client.Receive().Text, client.Receive().Text})
}

// The lists are written out here, so that a wrong flag in the table is caught.
func TestEachRoleAgainstEachCommand(t *testing.T) {
	anyone := strings.Fields(`hello auth reset quit ping echo select time info command cluster multi exec discard unwatch rl.help acl client config script
		acl|whoami client|id client|info client|getname client|setname client|setinfo client|tracking client|caching client|no-evict client|no-touch
		cluster|info cluster|slots cluster|shards cluster|nodes cluster|myid cluster|keyslot readonly readwrite
		command|count command|list command|info command|docs command|getkeys role wait latency|latest latency|history latency|histogram latency|reset`)
	readers := strings.Fields(`rl.info rl.policies rl.inspect rl.usage rl.top exists type ttl pttl scan keys dbsize get mget hget hmget hgetall hkeys hvals hlen hexists hstrlen zcard zcount zscore
		zrange zrevrange zrangebyscore zrevrangebyscore llen lindex lrange watch subscribe unsubscribe script|exists lastsave
		function|list function|stats function|dump httl hpttl hexpiretime hpexpiretime
		expiretime pexpiretime strlen getrange hscan zscan zmscore zrank zrevrank zrangebylex zrevrangebylex zlexcount
		scard sismember smismember smembers srandmember sscan sinter sunion sdiff`)
	admins := strings.Fields(`rl.purge flushdb flushall script|flush config|get config|set save bgsave monitor client|list client|kill slowlog slowlog|get slowlog|len slowlog|reset slowlog|help
		function|flush function|restore rl.backup|info rl.backup|begin rl.backup|next rl.backup|help rl.restore|hold rl.restore|apply rl.restore|help`)

	s := startWith(t, withUsers(t))
	for _, cmd := range declaredCommands(s.dialAs("admin")) {
		name := cmd.name
		if cmd.hasSubcommands && cmd.arity != -1 {
			continue
		}
		line := strings.Fields(cmd.example)
		if len(line) == 0 {
			line = strings.Fields(cmd.title())
			line = append(line, slices.Repeat([]string{"0"}, max(cmd.arity, -cmd.arity)-len(line))...)
		}
		want := []string{"write", "admin"}
		switch {
		case slices.Contains(admins, name):
			want = []string{"admin"}
		case slices.Contains(anyone, name), strings.HasSuffix(name, "|help"), name == "unsubscribe":
			want = []string{"read", "check", "write", "admin"}
		case name == "rl.check", name == "rl.report":
			want = []string{"check", "write", "admin"}
		case slices.Contains(readers, name):
			want = []string{"read", "write", "admin"}
		}
		var got []string
		for _, role := range []string{"read", "check", "write", "admin"} {
			client := s.dialAs(role)
			if reply := client.Call(line...); !strings.HasPrefix(reply.Text, "NOPERM") {
				got = append(got, role)
			}
			require.NoError(t, client.Close())
		}
		assert.Equal(t, want, got, name)
		if !slices.Contains([]string{"hello", "auth", "reset", "quit"}, name) {
			assert.Equal(t, "NOAUTH Authentication required.", s.dial().Call(line...).Text, name)
		}
	}
	s.playOn(s.dialAs("read"), "RL.TOKEN k 5 1 PEEK -> 1 5 5 0 0\nRL.ALL k TOKEN 5 1 PEEK -> 1 5 5 0 0 1")
}

func TestPrefixesHoldEverywhere(t *testing.T) {
	s := startWith(t, withUsers(t), unhurried)
	s.playOn(s.dialAs("admin"), "SET other secret -> OK")
	s.playOn(s.dialAs("tenant"), `
		RL.TOKEN t:a 5 1 -> 1 5 4 0 1000
		RL.TOKEN t 5 1 PEEK -> NOPERM
		RL.ALL {t}b TOKEN 5 1 AND other2 TOKEN 5 1 -> NOPERM
		MGET t:a other -> NOPERM
		RENAME t:a other -> NOPERM
		WATCH other -> NOPERM
		KEYS * -> t:a
		SCAN 0 COUNT 1000 -> 0 t:a
		PUBLISH t:news other -> 0
		PUBLISH news t:x -> NOPERM
		SUBSCRIBE t:news news -> NOPERM
		EVAL return(1) 1 other -> NOPERM
		EVAL return(redis.call('get','other')) 0 -> NOPERM
		EVAL return(redis.call('rl.token','other2',5,1)) 0 -> NOPERM
		EVAL return(redis.call('publish','news','x')) 0 -> NOPERM
		EVAL return(redis.call('keys','*')) 0 -> t:a
		EVAL return(redis.call('incr','t:undeclared')) 0 -> 1
		MULTI -> OK
		RL.TOKEN other2 5 1 -> QUEUED
		EXEC -> NOPERM No permissions to access a key
		MULTI -> OK
		DEL other -> NOPERM
		EXEC -> EXECABORT
		DBSIZE -> 3`)
}

func TestAReloadClosesOnlyTheConnectionsOfUsersThatChanged(t *testing.T) {
	s := startWith(t, withUsers(t))
	demoted, kept := s.dialAs("write"), s.dialAs("read")
	require.NoError(t, os.WriteFile(s.config.UsersFile, []byte("oops"), 0o600))
	assert.Error(t, s.Reload())
	assert.Equal(t, "OK", demoted.Do("SET k v"))

	require.NoError(t, os.WriteFile(s.config.UsersFile, []byte(strings.Replace(usersFile(), "role: write", "role: read", 1)), 0o600))
	require.NoError(t, s.Reload())
	assert.Empty(t, demoted.Rest())
	assert.Equal(t, "v", kept.Do("GET k"))
	s.playOn(s.dialAs("write"), "SET k v -> NOPERM")
}

func TestNoSecretIsShown(t *testing.T) {
	logFile, err := os.Create(writeFile(t, ""))
	require.NoError(t, err)
	defer func() { assert.NoError(t, logFile.Close()) }()
	s := startWith(t, func(c *Config) {
		withUsers(t)(c)
		c.SlowlogThreshold, c.Logger = 1, slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	admin, monitor := s.dialAs("admin"), s.dialAs("admin")
	monitor.Do("MONITOR")
	s.play("AUTH hunter2 default -> WRONGPASS\nHELLO 9 AUTH default hunter2 -> NOPROTO\nAUTH hunter2 -> OK\nAUHT hunter2 -> ERR\nECHO end -> end")
	var shown strings.Builder
	for !strings.Contains(shown.String(), `"end"`) {
		shown.WriteString(monitor.Receive().Text)
	}
	assert.Contains(t, shown.String(), `"AUTH" "(redacted)"`)
	for _, line := range []string{"CONFIG GET *", "SLOWLOG GET -1", "CLIENT LIST", "INFO"} {
		shown.WriteString(admin.Do(line))
	}
	log, err := os.ReadFile(logFile.Name())
	require.NoError(t, err)
	assert.Contains(t, string(log), "a login failed")
	assert.NotRegexp(t, "hunter2|-secret", shown.String()+string(log)+s.get("/metrics", basic("read")).body)
}

// afar makes its connections seem to come from another machine.
type afar struct{ net.Listener }

type distantConn struct{ *net.TCPConn }

func (l afar) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	tcp, _ := conn.(*net.TCPConn)
	return distantConn{tcp}, err
}

func (distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 4000} }

func TestWithoutAPasswordOnlyLocalClientsAreServed(t *testing.T) {
	s := startOn(t, afar{listen(t)}, func(c *Config) { c.HTTP = afar{listen(t)} })
	client := s.dial()
	client.Send("SET k v\r\n")
	assert.Regexp(t, `^-DENIED .*--requirepass.*--protected-mode no\r\n$`, client.Rest())
	assert.Zero(t, s.keyCount())
	assert.Contains(t, s.get("/metrics").body, "protected mode")
	assert.Equal(t, 200, s.get("/healthz").StatusCode)

	startOn(t, afar{listen(t)}, func(c *Config) { c.Unprotected = true }).play("PING -> PONG")
	startOn(t, afar{listen(t)}, func(c *Config) { c.Password = "x" }).play("AUTH x -> OK")
}

func TestTheMetricsRoleCanDoNothingElse(t *testing.T) {
	s := startWith(t, func(c *Config) {
		withUsers(t)(c)
		c.PoliciesFile = "../examples/policies.yaml"
	})
	admin := s.dialAs("admin")
	admin.Do("RL.TOKEN private 1 1")
	admin.Do("RL.CHECK private api")
	for _, command := range declaredCommands(admin) {
		if command.hasSubcommands && command.arity < -1 || slices.Contains([]string{"auth", "hello", "quit", "reset"}, command.name) {
			continue
		}
		words := strings.Fields(command.title())
		for len(words) < max(command.arity, -command.arity) {
			words = append(words, "1")
		}
		assert.Regexp(t, "^NOPERM", s.dialAs("metrics").Call(words...).Text, command.name)
	}
	s.dialAs("metrics").Do("private")

	for _, route := range []string{
		"GET /", "GET /dashboard/overview", "GET /dashboard/search?name=a", "POST /v1/check/api?subject=a", "GET /v1/auth/api",
	} {
		method, path, _ := strings.Cut(route, " ")
		assert.Equal(t, 403, s.request(method, path, basic("metrics")).StatusCode, route)
	}
	page := s.get("/metrics", basic("metrics")).body
	assert.Contains(t, page, "\nrlserver_policy_decisions_total{")
	assert.NotContains(t, page, "private")
}
