//go:build interop

package interop

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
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
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/server"
)

type proxyExample struct {
	files   []string
	command string
	// isPlain says that it can neither fail open, nor add headers to an answer that it allows.
	isPlain bool
}

// balancerAddress is where the proxy in front of an example connects from.
const balancerAddress = "127.0.0.2"

var proxyExamples = []proxyExample{
	{files: []string{"nginx.conf"}, command: "nginx -p . -e stderr -c nginx.conf"},
	{files: []string{"Caddyfile"}, command: "caddy run --config Caddyfile"},
	{files: []string{"haproxy.cfg", "haproxy.lua"}, command: "haproxy -f haproxy.cfg"},
	{files: []string{"traefik-routes.yaml"}, isPlain: true, command: "traefik --entrypoints.web.address=127.0.0.1:8000 --providers.file.filename=traefik-routes.yaml --global.checknewversion=false" +
		" --entrypoints.web.forwardedHeaders.trustedIPs=" + balancerAddress},
}

// proxy is an example that runs on other ports, in front of an application that says what it got.
type proxy struct {
	*testing.T
	url, limiterPort, dir string
	// from is the visitor's address, or nil for 127.0.0.1.
	from net.IP
	// accepted counts the limiter's connections.
	accepted *atomic.Int64
}

func startProxy(t *testing.T, example proxyExample) proxy {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, "app %s %s %s%s", r.Method, r.URL, body, r.Header.Get("X-Rlserver-Authorization"))
	}))
	t.Cleanup(app.Close)
	port, dir := reservePort(t), t.TempDir()
	p := proxy{T: t, url: "http://127.0.0.1:" + port, limiterPort: reservePort(t), dir: dir, accepted: new(atomic.Int64)}
	adapt := strings.NewReplacer(":8000", ":"+port, "8080", p.limiterPort, "127.0.0.1:3000", app.Listener.Addr().String(),
		`"none"`, `"Basic `+base64.StdEncoding.EncodeToString([]byte("proxy:secret"))+`"`,
		"250ms", "1s").Replace // a longer timeout, for a busy test machine
	for _, name := range example.files {
		config, err := os.ReadFile("../../../examples/" + name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(adapt(string(config))), 0o600))
	}
	p.launch(adapt(example.command))
	return p
}

// launch returns once the proxy finds that there is no limiter.
func (p proxy) launch(command string) {
	words := strings.Fields(command)
	cmd := exec.CommandContext(p.Context(), words[0], words[1:]...)
	cmd.Dir, cmd.Stderr, cmd.Env = p.dir, p.Output(), append(os.Environ(), "XDG_CONFIG_HOME="+p.dir, "XDG_DATA_HOME="+p.dir)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that nginx ends its workers
	require.NoError(p, cmd.Start())
	p.Cleanup(func() { _ = cmd.Wait() })
	require.Eventually(p, func() bool {
		reply, err := p.send("POST", "/login")
		return err == nil && reply.StatusCode >= 500 // Traefik answers 404 until it has read its file
	}, time.Minute, 10*time.Millisecond)
}

// behindBalancer starts HAProxy in front, which adds each visitor's address to X-Forwarded-For.
func (p proxy) behindBalancer() proxy {
	port := reservePort(p.T)
	config := fmt.Sprintf("listen balancer\n mode http\n timeout connect 9s\n timeout client 9s\n timeout server 9s\n"+
		" bind 127.0.0.1:%s\n option forwardfor\n server example %s source %s\n", port, strings.TrimPrefix(p.url, "http://"), balancerAddress)
	require.NoError(p, os.WriteFile(filepath.Join(p.dir, "balancer.cfg"), []byte(config), 0o600))
	p.url = "http://127.0.0.1:" + port
	p.launch("haproxy -f balancer.cfg")
	return p
}

func (p proxy) visitor(n byte) proxy {
	p.from = net.IPv4(127, 0, 1, n)
	return p
}

type countingListener struct {
	net.Listener
	accepted *atomic.Int64
}

func (l countingListener) Accept() (net.Conn, error) {
	defer l.accepted.Add(1)
	return l.Listener.Accept()
}

// startLimiter has the example's policies, with a refill too slow to show, and one user.
func (p proxy) startLimiter(role, password string) (stop func()) {
	policies, err := os.ReadFile("../../../examples/policies.yaml")
	require.NoError(p, err)
	dir := p.TempDir()
	config := server.Config{
		PoliciesFile: filepath.Join(dir, "policies"), UsersFile: filepath.Join(dir, "users"), HTTP: p.listenAsLimiter(),
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix(balancerAddress + "/32")}, Logger: slog.New(slog.DiscardHandler),
	}
	require.NoError(p, os.WriteFile(config.PoliciesFile, []byte(strings.Replace(string(policies), "10/s", "1/h", 1)), 0o600))
	require.NoError(p, os.WriteFile(config.UsersFile, fmt.Appendf(nil, "proxy: {role: %s, password: 'sha256:%x'}", role, sha256.Sum256([]byte(password))), 0o600))
	listener, _ := listen(p.T)
	serving, cancel := context.WithCancel(p.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- server.New(config).Serve(serving, listener) }()
	require.Eventually(p, func() bool {
		reply, err := proxy{T: p.T, url: "http://127.0.0.1:" + p.limiterPort}.send("GET", "/readyz")
		return err == nil && reply.StatusCode == http.StatusOK
	}, time.Minute, 10*time.Millisecond)
	return func() {
		cancel()
		require.NoError(p, <-stopped)
	}
}

func (p proxy) listenAsLimiter() net.Listener {
	listener, err := new(net.ListenConfig).Listen(p.Context(), "tcp", "127.0.0.1:"+p.limiterPort)
	require.NoError(p, err)
	return countingListener{listener, p.accepted}
}

type proxyReply struct {
	*http.Response
	body string
}

func (p proxy) send(method, target string, headers ...string) (proxyReply, error) {
	request, err := http.NewRequestWithContext(p.Context(), method, p.url+target, strings.NewReader("body"))
	if err != nil {
		return proxyReply{}, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Close = true
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: p.from}}
	reply, err := (&http.Transport{DialContext: dialer.DialContext}).RoundTrip(request)
	if err != nil {
		return proxyReply{}, err
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	return proxyReply{reply, string(body)}, err
}

// expect matches the status, what remains, whether there is a Retry-After, and the application's answer.
func (p proxy) expect(pattern, method, target string, headers ...string) {
	p.Helper()
	reply, err := p.send(method, target, headers...)
	require.NoError(p, err)
	_, answer, _ := strings.Cut(reply.body, "app ")
	remaining := reply.Header.Get("RateLimit-Remaining")
	assert.Regexp(p, "^"+pattern+"$", fmt.Sprintf("%d %s %t %s", reply.StatusCode, remaining, reply.Header.Get("Retry-After") != "", answer), reply.body)
	assert.Empty(p, reply.Header.Get("WWW-Authenticate"))
	if remaining != "" {
		assert.Regexp(p, `^"\w+";r=`+remaining+`;t=\d+;a=`+remaining+`;w=\d+ "\w+";q=\d+;w=\d+$`, reply.Header.Get("RateLimit")+" "+reply.Header.Get("RateLimit-Policy"))
	}
}

func TestTheProxyExamples(t *testing.T) {
	for _, example := range proxyExamples {
		t.Run(example.files[0], func(t *testing.T) {
			p := startProxy(t, example)
			balanced := p.behindBalancer()
			p.expectLimits(example)
			balanced.expectVisitorsApart()
			p.expectOutages(example)
		})
	}
}

func (p proxy) expectLimits(example proxyExample) {
	defer p.startLimiter("check", "secret")()
	allowed := func(remaining int, answer string) string {
		if example.isPlain {
			return "200  false " + answer
		}
		return fmt.Sprintf("200 %d false %s", remaining, answer)
	}
	p.expect(allowed(10, `POST /search\?deny_status=1 body`), "POST", "/search?deny_status=1", "X-Api-Key: k", "Authorization: Bearer a visitor's")
	p.expect(allowed(0, "POST /search;v=1 body"), "POST", "/search;v=1", "X-Api-Key: k", "X-Forwarded-Uri: /health", "X-Forwarded-Method: GET")
	p.expect("429 0 true ", "GET", "/", "X-Api-Key: k")
	p.expect("429 0 true ", "GET", "/", "X-Api-Key: k", "X-Rlserver-Authorization: forged")
	p.expect("429 0 true ", "GET", "/", "X-Api-Key: k", "Connection: X-Rlserver-Authorization")
	p.expect(allowed(0, "GET /health body"), "GET", "/health", "X-Api-Key: k")
	p.expect("(400|500)  false ", "GET", "/", "X-Api-Key: "+strings.Repeat("k", 5000)) // a bad request is no outage
	for i := range 5 {
		p.expect(allowed(4-i, "POST /login body"), "POST", "/login", fmt.Sprint("X-Forwarded-For: 192.0.2.", i))
	}
	for _, spelling := range []string{"/login", "//login", "/%6cogin", "/x/../login", "/./login"} {
		p.expect("429 0 true ", "POST", spelling)
	}
}

func (p proxy) expectVisitorsApart() {
	defer p.startLimiter("check", "secret")()
	const passes = `200 \d* false .*`
	before := p.accepted.Load()
	for n := range byte(7) {
		p.visitor(n+1).expect(passes, "POST", "/login")
	}
	for i := range 4 {
		p.visitor(1).expect(passes, "POST", "/login", fmt.Sprint("X-Forwarded-For: 192.0.2.", i))
	}
	p.visitor(1).expect("429 0 true ", "POST", "/login", "X-Forwarded-For: 192.0.2.9, "+balancerAddress)
	p.visitor(2).expect(passes, "POST", "/login")

	for range 25 {
		p.visitor(3).expect(passes, "OPTIONS", "/search", "Origin: https://app.example", "Access-Control-Request-Method: POST")
	}
	p.visitor(3).expect(passes, "POST", "/search", "X-Forwarded-Uri: /health", "X-Forwarded-Method: GET")
	p.visitor(3).expect(passes, "POST", "/search", "X-Forwarded-Uri: /health", "X-Forwarded-Method: GET")
	p.visitor(3).expect("429 0 true ", "GET", "/")
	assert.Less(p, p.accepted.Load()-before, int64(10), "the proxy keeps its connections")
}

func TestNginxKeepsItsOwnRefusalsAndChargesOnce(t *testing.T) {
	p := startProxy(t, proxyExamples[0])
	defer p.startLimiter("check", "secret")()
	p.expect("200 19 false GET /missing/static/a body", "GET", "/static/a", "X-Api-Key: k")
	require.NoError(t, os.Mkdir(filepath.Join(p.dir, "static"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, "static", "locked"), nil, 0))
	require.NoError(t, errors.Join(os.Chmod(p.dir, 0o755), os.Chmod(filepath.Dir(p.dir), 0o755))) // for workers that are not root
	p.expect("403 18 false ", "GET", "/static/locked", "X-Api-Key: k")
}

func (p proxy) expectOutages(example proxyExample) {
	const closed = `50\d  false `
	open := `200  false POST /search\?q body`
	if example.isPlain {
		open = closed
	}
	expectOutage := func() {
		p.Helper()
		p.expect(open, "POST", "/search?q", "X-Api-Key: k")
		p.expect(closed, "POST", "/login")
	}
	expectOutage()
	for role, password := range map[string]string{"read": "secret", "check": "another"} {
		stop := p.startLimiter(role, password)
		expectOutage()
		stop()
	}
	frozen := p.listenAsLimiter()
	if !example.isPlain {
		expectOutage()
	}
	unready := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })}
	go func() { _ = unready.Serve(frozen) }()
	expectOutage()
	assert.NoError(p, unready.Close())
}
