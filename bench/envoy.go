//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/rlserver/rlserver/internal/base/periodic"
)

const (
	// ratelimitCommand is envoyproxy/ratelimit, at the version that internal/testing/interop/run tests against.
	ratelimitCommand = "github.com/envoyproxy/ratelimit/src/service_cmd@v1.4.1-0.20260122083618-3fb702589d36"
	envoyRules       = "{domain: bench, descriptors: [{key: user, rate_limit: {unit: day, requests_per_unit: 1000000}}]}"
	// Envoy has a connection for each of its threads.
	envoyConnections = 4
	// envoyRateShare slows the offered load to what that service and its Redis can serve on one core.
	envoyRateShare = 5
)

// envoyServer starts the processes that serve a port together.
type envoyServer func(ctx context.Context, port int) ([]*process, error)

func (b *bench) envoy(ctx context.Context) error {
	rules, err := filepath.Abs(filepath.Join(b.dir, "envoy"))
	if err != nil {
		return err
	}
	service, err := b.ratelimit(ctx)
	err = errors.Join(err, os.Mkdir(rules, 0o700), os.WriteFile(filepath.Join(rules, "bench.yaml"), []byte(envoyRules), 0o600))
	if err != nil {
		return err
	}
	const ours, theirs, batching = 0, 1, 2
	pair := program{name: "envoyproxy/ratelimit and " + b.peer.name}
	workloads := []workload{{name: "ShouldRateLimit", program: b.ours}, {name: "as it comes", program: pair}, {name: "REDIS_PIPELINE_WINDOW=150us", program: pair}}
	servers := []envoyServer{b.ourEnvoyServer(rules), b.realEnvoyServer(service, rules), b.realEnvoyServer(service, rules, workloads[batching].name)}
	table := func(title string, measure func(*grpcLoad, []*process) ([]float64, error), columns []column) ([][]float64, error) {
		for i := range workloads {
			workloads[i].run = func(ctx context.Context) ([]float64, error) { return runEnvoyServer(ctx, servers[i], measure) }
		}
		return b.table(ctx, title, workloads, nil, columns)
	}

	r, err := table("Envoy's service, 50 calls in flight on 4 connections, 100,000 keys", b.measureEnvoySpeed, speedColumns[:allocations])
	if err != nil {
		return err
	}
	atLeast("CPU, their better / rlserver", min(r[theirs][cpuMicros], r[batching][cpuMicros])/r[ours][cpuMicros], 3)

	const cpu = p999 + 1
	r, err = table(fmt.Sprintf("Envoy's service at %d calls a second", b.envoyRate()), b.measureEnvoyLatency, append(latencyColumns[:cpu:cpu], speedColumns[cpuMicros]))
	if err != nil {
		return err
	}
	atLeast("p99, their better / rlserver", min(r[theirs][p99], r[batching][p99])/r[ours][p99], 1)
	ratio("CPU, their better / rlserver", min(r[theirs][cpu], r[batching][cpu])/r[ours][cpu])
	return nil
}

// ratelimit returns the path of Envoy's own service, which it builds unless one was given.
func (b *bench) ratelimit(ctx context.Context) (string, error) {
	if b.Ratelimit != "" {
		return b.Ratelimit, nil
	}
	dir, err := filepath.Abs(b.dir)
	if err != nil {
		return "", err
	}
	install := exec.CommandContext(ctx, "go", "install", ratelimitCommand)
	install.Env, install.Stderr = append(os.Environ(), "GOBIN="+dir), os.Stderr
	return filepath.Join(dir, "service_cmd"), install.Run()
}

func (b *bench) envoyRate() int { return max(1, b.Rate/envoyRateShare) }

func (b *bench) ourEnvoyServer(rules string) envoyServer {
	return func(ctx context.Context, port int) ([]*process, error) {
		s, err := b.start(ctx, b.ours.with("--grpc", strconv.Itoa(port), "--envoy-config", rules))
		if err != nil {
			return nil, err
		}
		return []*process{s}, nil
	}
}

// realEnvoyServer puts the service and its Redis on the server's core.
func (b *bench) realEnvoyServer(path, rules string, settings ...string) envoyServer {
	return func(ctx context.Context, port int) ([]*process, error) {
		redis, err := b.start(ctx, b.peer)
		if err != nil {
			return nil, err
		}
		service := &process{cmd: exec.CommandContext(ctx, path)}
		service.cmd.Env = append([]string{
			"HOST=127.0.0.1", "GRPC_HOST=127.0.0.1", "DEBUG_HOST=127.0.0.1", "PORT=0", "DEBUG_PORT=0", fmt.Sprint("GRPC_PORT=", port),
			"REDIS_SOCKET_TYPE=tcp", fmt.Sprint("REDIS_URL=127.0.0.1:", redis.port), "USE_STATSD=false",
			"RUNTIME_ROOT=" + filepath.Dir(rules), "RUNTIME_APPDIRECTORY=" + filepath.Base(rules), "RUNTIME_WATCH_ROOT=false",
		}, settings...)
		if err := b.startOnServerCore(service.cmd); err != nil {
			return []*process{redis}, err
		}
		return []*process{redis, service}, awaitPort(ctx, port)
	}
}

func awaitPort(ctx context.Context, port int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			return conn.Close()
		}
		if !periodic.Sleep(ctx, 10*time.Millisecond) {
			return fmt.Errorf("the service did not start: %w", err)
		}
	}
}

func runEnvoyServer(ctx context.Context, start envoyServer, measure func(*grpcLoad, []*process) ([]float64, error)) ([]float64, error) {
	port, err := freePort(ctx)
	if err != nil {
		return nil, err
	}
	processes, err := start(ctx, port)
	for _, s := range processes {
		defer s.stop()
	}
	if err != nil {
		return nil, err
	}
	g, err := newGRPCLoad(port, envoyConnections)
	if err != nil {
		return nil, err
	}
	defer g.sockets.close()
	const warmUp = 2000
	if _, err := g.saturate(usualConnections, func(sent int) bool { return sent < warmUp }); err != nil {
		return nil, err
	}
	return measure(g, processes)
}

func (b *bench) measureEnvoySpeed(g *grpcLoad, processes []*process) ([]float64, error) {
	_, before, err1 := cpuTimes(processes)
	start := time.Now()
	calls, err2 := g.saturate(usualConnections, func(int) bool { return time.Since(start) < b.Duration })
	elapsed := time.Since(start)
	_, after, err3 := cpuTimes(processes)
	return []float64{perSecond: float64(calls) / elapsed.Seconds(), cpuMicros: micros(after-before) / float64(calls)}, errors.Join(err1, err2, err3)
}

// measureEnvoyLatency adds the CPU of a call to the percentiles.
func (b *bench) measureEnvoyLatency(g *grpcLoad, processes []*process) ([]float64, error) {
	_, before, err1 := cpuTimes(processes)
	latencies, err2 := g.offer(b.envoyRate(), b.Duration)
	_, after, err3 := cpuTimes(processes)
	figures, err := percentiles(latencies, errors.Join(err1, err2, err3))
	return append(figures, micros(after-before)/float64(len(latencies))), err
}
