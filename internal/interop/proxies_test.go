//go:build interop

package interop

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/server"
)

// startProxy runs an example configuration on other ports, and returns its address.
func startProxy(t *testing.T, example, command, limiterPort, appAddr string) string {
	listener, port := listen(t)
	require.NoError(t, listener.Close())
	config, err := os.ReadFile("../../examples/" + example)
	require.NoError(t, err)
	dir := t.TempDir()
	// A longer timeout, for a busy test machine.
	adapted := strings.NewReplacer(":8000", ":"+port, ":8080", ":"+limiterPort, "127.0.0.1:3000", appAddr, "250ms", "1s").Replace(string(config))
	require.NoError(t, os.WriteFile(filepath.Join(dir, example), []byte(adapted), 0o600))

	words := strings.Fields(command)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, t.Output(), append(os.Environ(), "XDG_CONFIG_HOME="+dir, "XDG_DATA_HOME="+dir)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that nginx ends its workers
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	require.Eventually(t, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond)
	return "http://127.0.0.1:" + port
}

func TestTheProxyExamples(t *testing.T) {
	for example, command := range map[string]string{"nginx.conf": "nginx -p . -e stderr -c nginx.conf", "Caddyfile": "caddy run --config Caddyfile"} {
		t.Run(example, func(t *testing.T) { testProxy(t, example, command) })
	}
}

func testProxy(t *testing.T, example, command string) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, "app %s %s %s", r.Method, r.URL, body)
	}))
	defer app.Close()
	// The example's policies, with a refill too slow to show.
	policies, err := os.ReadFile("../../examples/policies.yaml")
	require.NoError(t, err)
	policiesFile := filepath.Join(t.TempDir(), "policies.yaml")
	require.NoError(t, os.WriteFile(policiesFile, []byte(strings.Replace(string(policies), "10/s", "1/h", 1)), 0o600))

	respListener, _ := listen(t)
	httpListener, limiterPort := listen(t)
	serving, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() {
		stopped <- server.New(server.Config{
			PoliciesFile: policiesFile, HTTP: httpListener, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, Logger: slog.New(slog.DiscardHandler),
		}).Serve(serving, respListener)
	}()
	proxy := startProxy(t, example, command, limiterPort, app.Listener.Addr().String())

	// ask returns the status, what remains, whether there is a Retry-After, and the application's answer.
	ask := func(method, target string, headers ...string) string {
		request, err := http.NewRequestWithContext(t.Context(), method, proxy+target, strings.NewReader("body"))
		require.NoError(t, err)
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			request.Header.Add(name, value)
		}
		request.Close = true
		reply, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer func() { _ = reply.Body.Close() }()
		body, _ := io.ReadAll(reply.Body)
		_, answer, _ := strings.Cut(string(body), "app ")
		return fmt.Sprintf("%d %s %t %s", reply.StatusCode, reply.Header.Get("RateLimit-Remaining"), reply.Header.Get("Retry-After") != "", answer)
	}
	assert.Equal(t, "200 10 false POST /search?deny_status=1 body", ask("POST", "/search?deny_status=1", "X-Api-Key: k"))
	assert.Equal(t, "200 0 false POST /search body", ask("POST", "/search", "X-Api-Key: k", "X-Forwarded-Uri: /health", "X-Forwarded-Method: GET"))
	assert.Equal(t, "429 0 true ", ask("GET", "/", "X-Api-Key: k"))
	assert.Equal(t, "200 0 false GET /health body", ask("GET", "/health", "X-Api-Key: k"))
	assert.Regexp(t, `^(400|500)  false $`, ask("GET", "/", "X-Api-Key: "+strings.Repeat("k", 5000)), "a bad request is no outage")
	for i := range 5 {
		assert.Equal(t, fmt.Sprintf("200 %d false POST /login body", 4-i), ask("POST", "/login", fmt.Sprint("X-Forwarded-For: 192.0.2.", i)))
	}
	assert.Equal(t, "429 0 true ", ask("POST", "/login"))

	stop()
	require.NoError(t, <-stopped)
	expectOutage := func(kind string) {
		assert.Equal(t, "200  false POST /search?q body", ask("POST", "/search?q", "X-Api-Key: k"), kind)
		assert.Regexp(t, `^50\d  false $`, ask("POST", "/login"), kind)
	}
	expectOutage("down")
	frozen, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+limiterPort)
	require.NoError(t, err)
	expectOutage("frozen")
	unready := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })}
	go func() { _ = unready.Serve(frozen) }()
	expectOutage("loading")
	assert.NoError(t, unready.Close())
}
