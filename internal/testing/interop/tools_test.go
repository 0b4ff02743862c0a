//go:build interop

package interop

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// startProgram returns once a URL of the program's answers 200.
func startProgram(t *testing.T, readyURL, program string, args ...string) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	require.Eventually(t, func() bool { status, _ := fetch(t, readyURL); return status == http.StatusOK }, time.Minute, 50*time.Millisecond)
}

// fetch returns a status of 0 if there is no answer.
func fetch(t *testing.T, url string) (status int, body string) {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

const traefikRoutes = `
http:
  routers:
    limited: {rule: "Path(` + "`/limited`" + `)", service: ping@internal, middlewares: [limit]}
    free: {rule: "Path(` + "`/free`" + `)", service: ping@internal}
  middlewares:
    limit:
      rateLimit: {average: 1, period: 1h, burst: 3, redis: {endpoints: ["127.0.0.1:%s"]}}
`

func TestTraefiksLimiter(t *testing.T) {
	for _, port := range []string{startRedis(t), startServer(t)} {
		routes, front := filepath.Join(t.TempDir(), "routes.yaml"), "127.0.0.1:"+reservePort(t)
		require.NoError(t, os.WriteFile(routes, fmt.Appendf(nil, traefikRoutes, port), 0o600))
		startProgram(t, "http://"+front+"/free", "traefik", "--entrypoints.web.address="+front, "--providers.file.filename="+routes,
			"--ping.manualrouting", "--global.checknewversion=false", "--global.sendanonymoususage=false")
		var statuses []int
		for range 5 {
			status, _ := fetch(t, "http://"+front+"/limited")
			statuses = append(statuses, status)
		}
		assert.Equal(t, []int{200, 200, 200, 429, 429}, statuses)
		assert.Equal(t, "1", resptest.Dial(t, "127.0.0.1:"+port).Do("DBSIZE"))
	}
}

func TestRedisExporter(t *testing.T) {
	addr, front := "127.0.0.1:"+startServer(t), "127.0.0.1:"+reservePort(t)
	client := resptest.Dial(t, addr)
	for _, line := range []string{"RL.TOKEN k 5 1/h", "RL.TOKEN k 5 1/h", "INCR k", "SET brief 1 PX 1"} {
		client.Do(line)
	}
	require.Eventually(t, func() bool { return strings.Contains(client.Do("INFO stats"), "expired_keys:1") }, time.Minute, 50*time.Millisecond)
	startProgram(t, "http://"+front+"/health", "prometheus-redis-exporter", "--redis.addr", addr, "--web.listen-address", front)
	_, metrics := fetch(t, "http://"+front+"/metrics")
	for _, line := range []string{
		"redis_up 1", `redis_exporter_last_scrape_error{err=""} 0`, `redis_commands_total{cmd="rl.token"} 2`, `redis_commands_failed_calls_total{cmd="incr"} 1`,
		`redis_db_keys{db="db0"} 1`, "redis_expired_keys_total 1", "redis_cpu_user_seconds_total ", "redis_net_input_bytes_total ", "redis_net_output_bytes_total ",
	} {
		assert.True(t, strings.Contains(metrics, "\n"+line), line) //nolint:testifylint // or all the metrics would be shown
	}
}

// Its last test is of streams, which the docs list as missing.
func TestRedisBenchmarksDefaultRun(t *testing.T) {
	output, _ := exec.CommandContext(t.Context(), "redis-benchmark", "-p", startServer(t), "-n", "300", "-q").CombinedOutput()
	assert.Regexp(t, `MSET \(10 keys\): \S+ requests per second`, string(output))
	assert.Regexp(t, `^[^!]*!ERR unknown command 'XADD'[^!]*$`, strings.ReplaceAll(string(output), "Error from server: ", "!"))
}
