package server

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/clock"
	"github.com/rlserver/rlserver/internal/base/metrics"
)

func TestMetrics(t *testing.T) {
	s := startWith(t, func(c *Config) { c.HTTP, c.Dir, c.MaxMemory = listen(t), t.TempDir(), 5<<20 })
	s.play(`
		RL.TOKEN private 1 1 -> 1 1 0 0 1000
		RL.TOKEN private 1 1 -> 0 1 0 1000 1000
		RL.ALL a TOKEN 9 1 AND b LOG 2 1 -> 1 2 1 0 1000 2`)
	page := s.get("/metrics").body
	for _, line := range []string{
		`decisions_total{algorithm="token",outcome="allowed"} 1`, `decisions_total{algorithm="token",outcome="denied"} 1`,
		`decisions_total{algorithm="log",outcome="allowed"} 1`, `keys 3`, `memory_max_bytes 5.24288e+06`,
		`evictions_total 0`, `connections 1`, `storage_failing 0`, `clock_gap_seconds 0`, `ready 1`,
	} {
		assert.Contains(t, page, "\nrlserver_"+line+"\n")
	}
	assert.Contains(t, page, `rlserver_storage_lag_seconds{stage="sync"}`)
	assert.NotContains(t, page, "private")

	problems, err := testutil.CollectAndLint(metrics.Collector(s.collectMetrics))
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestEachMetricThatTheExamplesAndDocsNameExists(t *testing.T) {
	node := startCluster(t, 1, func(_ int, c *Config) { withExamplePolicies(t)(c) })[0]
	metrics := node.get("/metrics").body
	for _, file := range []string{"../examples/alerts.yaml", "../examples/grafana.json", "operations.md", "policies.md"} {
		text := readDoc(t, file)
		selectors := regexp.MustCompile(`(rlserver_\w+)(\{[^}]*\})?`).FindAllStringSubmatch(strings.ReplaceAll(text, `\"`, `"`), -1)
		require.NotEmpty(t, selectors, file)
		for _, selector := range selectors {
			if strings.HasPrefix(selector[1], "rlserver_envoy_") { // that front end's tests look for it
				continue
			}
			assert.Regexp(t, `(?m)^`+selector[1]+`[{ ]`, metrics, file)
			for _, label := range regexp.MustCompile(`\w+="\w+"`).FindAllString(selector[2], -1) {
				assert.Regexp(t, `(?m)^`+selector[1]+`\{.*`+label, metrics, file)
			}
		}
	}
	for _, match := range regexp.MustCompile(`(?m)^# TYPE rlserver_(\w+)`).FindAllStringSubmatch(metrics, -1) {
		assert.Contains(t, readDoc(t, "operations.md"), "`"+match[1])
	}
	assert.True(t, json.Valid([]byte(readDoc(t, "../examples/grafana.json"))))
}

func TestWhoMayUseEachRoute(t *testing.T) {
	s := startWith(t, func(c *Config) {
		withUsers(t)(c)
		c.Profiles = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	})
	logins := []string{"X-Login: none", "Authorization: Bearer wrong", basic("check"), basic("read"), basic("write"), basic("admin"), "Authorization: Bearer hunter2"}
	for path, want := range map[string][]int{
		"/healthz":          {200, 200, 200, 200, 200, 200, 200},
		"/readyz":           {200, 200, 200, 200, 200, 200, 200},
		"/metrics":          {401, 401, 403, 200, 200, 200, 200},
		"/debug/pprof/heap": {401, 401, 403, 403, 403, 200, 200},
	} {
		var got []int
		for _, login := range logins {
			got = append(got, s.get(path, login).StatusCode)
		}
		assert.Equal(t, want, got, path)
	}
	assert.Equal(t, 404, startWith(t, withUsers(t)).get("/debug/pprof/heap", basic("admin")).StatusCode)
}

func TestAServerThatIsStoppingIsNotReady(t *testing.T) {
	s := startWith(t, func(c *Config) { c.HTTP = listen(t) }, func(s *Server) { s.tuning.Linger, s.tuning.Abort = time.Hour, time.Hour })
	client := s.dial()
	client.Do("PING")
	s.beginShutdown()
	assert.Equal(t, []int{503, 200}, []int{s.get("/readyz").StatusCode, s.get("/healthz").StatusCode})
	require.NoError(t, client.Close())
}

func TestSlowlog(t *testing.T) {
	s := startWith(t, func(c *Config) { c.SlowlogThreshold, c.SlowlogMaxLen = 1, 3 })
	client := s.dial()
	client.Do("CLIENT SETNAME me")
	client.Do("PING")
	client.Do("RL.TOKEN " + strings.Repeat("k", 130) + " 5 1")
	client.Do("DEL" + strings.Repeat(" k", 40))
	entries := client.Call("SLOWLOG", "GET").Strings()
	suffix := " " + client.LocalAddr().String() + " me"
	assert.Equal(t, []string{
		"3 1800000000 0 DEL" + strings.Repeat(" k", 30) + " ... (10 more arguments)" + suffix,
		"2 1800000000 0 RL.TOKEN " + strings.Repeat("k", 128) + "... (2 more bytes) 5 1" + suffix,
		"1 1800000000 0 PING" + suffix,
	}, entries)
	s.playOn(client, "SLOWLOG GET 0 ->\nSLOWLOG GET -2 -> ERR\nSLOWLOG RESET -> OK\nSLOWLOG LEN -> 1")
}

func TestSlowlogKeepsOnlyWhatTookLong(t *testing.T) {
	s := start(t, func(s *Server) { s.clock = clock.NewSystem() }, scriptTimeLimit(200*time.Millisecond), func(s *Server) { s.config.SlowlogThreshold = 200 * time.Millisecond })
	client := s.dial()
	client.Call("EVAL", "while true do end", "0")
	assert.Equal(t, "EVAL while true do end 0", client.Call("SLOWLOG", "GET", "1").Items[0].Items[3].String())
	quiet := start(t)
	quiet.play("SET k v -> OK\nRL.TOKEN t 1 1 -> 1 1 0 0 1000\nSLOWLOG LEN -> 0")
}

func TestMonitor(t *testing.T) {
	s := start(t, unhurried)
	monitor, client := s.dial(), s.dial()
	assert.Equal(t, "OK", monitor.Do("MONITOR"))
	s.clock.Advance(42 * time.Microsecond)
	client.Do("SELECT 2")
	client.Call("rl.token", "a\"\r\n+OK\x1b\xff", "5", "1")
	client.Do("CONFIG GET port")
	client.Do("EVAL redis.call('incr','undeclared') 0")
	client.Do("MULTI")
	client.Do("GET queued")
	client.Do("EXEC")
	from := client.LocalAddr().String()
	for _, want := range []string{
		`[2 ` + from + `] "SELECT" "2"`,
		`[2 ` + from + `] "RL.TOKEN" "a\"\r\n+OK\x1b\xff" "5" "1"`,
		`[2 ` + from + `] "EVAL" "redis.call('incr','undeclared')" "0"`,
		`[2 lua] "INCR" "undeclared"`,
		`[2 ` + from + `] "MULTI"`,
		`[2 ` + from + `] "GET" "queued"`,
		`[2 ` + from + `] "EXEC"`,
	} {
		assert.Equal(t, "1800000000.000042 "+want, monitor.Receive().Text)
	}
	assert.Equal(t, "RESET", monitor.Do("RESET"))
	client.Do("PING")
	assert.Equal(t, "alone", monitor.Do("ECHO alone"))
}

func TestAMonitorThatDoesNotReadIsDropped(t *testing.T) {
	s := start(t, func(s *Server) { s.tuning.Stall = time.Hour })
	s.dial().Do("MONITOR")
	assert.Equal(t, map[string]int{"1": 10_000}, s.dial().Repeat(10_000, "RL.TOKEN %04000d 5 1"))
	s.awaitConnections(1)
}

func TestClientListAndKill(t *testing.T) {
	s := startWith(t, withUsers(t))
	admin, subscriber, blocked, reader := s.dialAs("admin"), s.dialAs("read"), s.dialAs("write"), s.dialAs("read")
	subscriber.Do("SUBSCRIBE a")
	blocked.Do("RL.TOKEN k 1 1/h")
	blocked.Send("RL.TOKEN k 1 1/h MAXWAIT 1d BLOCK\r\n")
	s.await("the block", func() bool { return strings.Contains(admin.Do("CLIENT LIST"), "flags=b") })
	reader.Do("CLIENT SETNAME r")
	s.clock.Advance(5 * time.Second)

	assert.Regexp(t, `^id=1 .* idle=0 flags=N .* cmd=client\|list user=admin .*\nid=2 .* idle=5 flags=P db=0 sub=1 .*\nid=3 .*\nid=4 addr=`+
		reader.LocalAddr().String()+` .* name=r .*\n$`, admin.Do("CLIENT LIST"))
	assert.Regexp(t, `^id=2 .*\n$`, admin.Do("CLIENT LIST TYPE pubsub"))
	assert.Regexp(t, `^id=3 .*\n$`, admin.Do("CLIENT LIST ID 3 99"))
	s.playOn(admin, `
		CLIENT KILL 192.0.2.1:1 -> ERR No such client
		CLIENT KILL TYPE sideways -> ERR Unknown client type
		CLIENT KILL ID 1 -> 0
		CLIENT KILL USER read TYPE pubsub -> 1
		CLIENT KILL ID 3 -> 1
		CLIENT KILL `+reader.LocalAddr().String()+` -> OK
		CLIENT KILL MAXAGE 0 SKIPME no -> 1`)
	assert.Empty(t, admin.Rest()+subscriber.Rest()+blocked.Rest()+reader.Rest())
}
