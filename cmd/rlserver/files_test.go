//go:build unix

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func launchWithLimit(t *testing.T, limit string, args ...string) process {
	cmd := exec.CommandContext(t.Context(), "/bin/sh", append([]string{"-c", "ulimit " + limit + ` && exec "$0" "$@"`, os.Args[0]}, args...)...)
	cmd.Env = []string{runMain + "=1", "GOMAXPROCS=2"}
	return launch(t, cmd)
}

func TestMaxClientsIsLoweredToFitTheLimitOnFiles(t *testing.T) {
	assert.Equal(t, "maxclients 32", launchWithLimit(t, "-n 64", "--port", "0").dial().Do("CONFIG GET maxclients"))
}

func TestTheProtocolsShareTheFiles(t *testing.T) {
	p := launchWithLimit(t, "-n 256", "--port", "0", "--http", "127.0.0.1:0", "--dir", t.TempDir())
	admin, httpAddr := p.dial(), p.logged(`http=(\S+)`)
	require.Equal(t, "PONG", admin.Do("PING"))
	askHTTP := func() (*resptest.Client, string) {
		client, status := resptest.Dial(t, httpAddr), make([]byte, len("HTTP/1.1 200"))
		_, _ = client.Write([]byte("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"))
		_, err := client.Read(status)
		require.NoError(t, err)
		return client, strings.TrimPrefix(string(status), "HTTP/1.1 ")
	}

	for range 149 {
		require.Equal(t, "PONG", p.dial().Do("PING"))
	}
	statuses := map[string]int{}
	var admitted *resptest.Client
	for range 150 {
		client, status := askHTTP()
		statuses[status]++
		if status == "200" {
			admitted = client
		}
	}
	assert.Equal(t, map[string]int{"200": 256 - 32 - 150, "503": 76}, statuses)
	assert.Equal(t, "TRYAGAIN max number of clients reached", p.dial().Receive().Text)
	assert.Equal(t, "OK", admin.Do("SAVE"))
	p.logged("raise ulimit -n")

	require.NoError(t, admitted.Close())
	require.Eventually(t, func() bool {
		_, status := askHTTP()
		return status == "200"
	}, time.Minute, 10*time.Millisecond)
}
