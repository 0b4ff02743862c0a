//go:build interop

package interop

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/server"
)

// listen returns a listener on a free port, and that port.
func listen(t *testing.T) (net.Listener, string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return listener, port
}

// startServer returns the port of a new rlserver.
func startServer(t *testing.T) string { return startWithPolicies(t, "") }

func startWithPolicies(t *testing.T, path string) string {
	return startWithConfig(t, server.Config{PoliciesFile: path, Logger: slog.New(slog.DiscardHandler)})
}

// startLackingNothing returns the port of a server that fails the test if it counts a command as missing.
func startLackingNothing(t *testing.T) string {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() {
		logged, err := os.ReadFile(log.Name())
		assert.NoError(t, errors.Join(err, log.Close()))
		assert.NotContains(t, string(logged), "a command that rlserver lacks")
	})
	return startWithConfig(t, server.Config{Logger: slog.New(slog.NewTextHandler(log, nil))})
}

func startWithConfig(t *testing.T, config server.Config) string {
	listener, port := listen(t)
	done := make(chan error)
	go func() {
		done <- server.New(config).Serve(t.Context(), listener)
	}()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	return port
}

// run returns what a program prints.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s %v:\n%s%s", program, args, output, &stderr)
	return strings.TrimSpace(string(output))
}

// startRedis returns the port of a new, real Redis.
func startRedis(t *testing.T, flags ...string) string {
	return startRedisLike(t, "redis-server", flags...)
}

func startRedisLike(t *testing.T, program string, flags ...string) string {
	listener, port := listen(t)
	require.NoError(t, listener.Close())
	cmd := exec.CommandContext(t.Context(), program, append([]string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()}, flags...)...)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	require.Eventually(t, func() bool {
		return exec.CommandContext(t.Context(), "redis-cli", "-p", port, "PING").Run() == nil
	}, time.Minute, 20*time.Millisecond)
	return port
}

// cannotRun skips a test that needs more than this machine has, unless every test must run.
func cannotRun(t *testing.T, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}
