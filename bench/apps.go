//go:build linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

var (
	//go:embed app.cjs
	nodeApp string
	//go:embed app.py
	pythonApp string
)

// app is a web app's interpreter, its source, and the argument that has it use our package.
type app struct{ name, peer, interpreter, source, ours string }

// apps measures whole apps, each on one core with its limiter's server. It runs at the top of the checkout.
func (b *bench) apps(ctx context.Context) error {
	ours, policiesErr := b.withPolicies("apps", "api: {limits: {l: fixed 1000000 1h}, overrides: {blocked: {l: fixed 1 1h}}}")
	tools, toolsErr := interopTools()
	nodePackage, err := filepath.Abs("sdk/node")
	if err := errors.Join(policiesErr, toolsErr, err); err != nil {
		return err
	}
	const install = `sdk/node/check driver && python3 -m venv "$0" && "$0/bin/pip" install --quiet ./sdk/python slowapi==0.1.10 starlette==1.11.2 uvicorn==0.58.0`
	if output, err := exec.CommandContext(ctx, "sh", "-c", install, b.dir+"/python").CombinedOutput(); err != nil {
		return fmt.Errorf("cannot install the packages: %w\n%s", err, output)
	}
	var workloads []workload
	for _, a := range []app{
		{"Express", "rate-limiter-flexible", tools + "/conda/bin/node", nodeApp, nodePackage},
		{"Starlette", "slowapi", b.dir + "/python/bin/python", pythonApp, "ours"},
	} {
		workloads = append(workloads, b.onApp(a, a.name, ours, tools, a.ours), b.onApp(a, a.peer, b.peer, tools))
	}
	r, err := b.table(ctx, "A protected app", workloads, nil, []column{{"requests/s", "%.0f"}, {"% of a flood that reaches the server", "%.2f"}})
	for i := 0; i < len(r); i += 2 {
		atLeast(workloads[i].name+" / "+workloads[i+1].name, r[i][0]/r[i+1][0], 1)
		atMost(workloads[i].name+", % of a flood", r[i][1], 1)
	}
	return err
}

func (b *bench) onApp(a app, name string, p program, tools string, args ...string) workload {
	return workload{name: name, program: p, run: func(ctx context.Context) ([]float64, error) {
		limiter, err := b.start(ctx, p)
		if err != nil {
			return nil, err
		}
		defer limiter.stop()
		port, portErr := freePort(ctx)
		cmd := exec.CommandContext(ctx, a.interpreter, append([]string{"-", strconv.Itoa(port), strconv.Itoa(limiter.port)}, args...)...)
		cmd.Stdin, cmd.Stderr, cmd.Env = strings.NewReader(a.source), os.Stderr, []string{"NODE_PATH=" + tools + "/node_modules", "NODE_ENV=production"}
		server, r, err := site{bench: b}.start(ctx, cmd, port, "GET / HTTP/1.1\r\n"+visitWithKey+"\r\n")
		if err := errors.Join(portErr, err); err != nil {
			return nil, err
		}
		defer server.kill()
		l, err := newLoad(port, usualConnections, r)
		if err != nil {
			return nil, err
		}
		defer l.close()
		const keys = 1000
		var got speed
		for range 3 { // the first two are for a compiler to warm up
			got, err = b.timeLoad(l, 1, keys, server)
		}
		if err != nil || len(args) == 0 { // the peers are not flooded
			return []float64{got.perSecond, 0}, err
		}
		reached, err := b.floodApp(ctx, limiter, port)
		return []float64{got.perSecond, reached}, err
	}}
}

// floodApp returns the percentage of one blocked caller's requests that the limiter's server hears of.
func (b *bench) floodApp(ctx context.Context, limiter *process, port int) (float64, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("http://127.0.0.1:", port), nil)
	request.Header.Set("X-Api-Key", "blocked")
	before, beforeErr := limiter.info("decisions_denied")
	denied := 0.0
	for began := time.Now(); time.Since(began) < 2*b.Duration; {
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, err
		}
		_, _ = io.Copy(io.Discard, reply.Body)
		_ = reply.Body.Close()
		if reply.StatusCode == http.StatusTooManyRequests {
			denied++
		}
	}
	after, afterErr := limiter.info("decisions_denied")
	return 100 * (after - before) / denied, errors.Join(beforeErr, afterErr)
}

// interopTools returns a folder in which the interop suite has installed other languages' programs.
func interopTools() (string, error) {
	cache, err := os.UserCacheDir()
	marks, _ := filepath.Glob(cache + "/rlserver-interop/*/installed")
	if len(marks) == 0 {
		return "", errors.Join(errors.New("run internal/testing/interop/run --install first"), err)
	}
	return filepath.Dir(marks[0]), nil
}
