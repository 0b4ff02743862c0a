package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// messagesOf requires each line to be a JSON object, and returns those of the lines that have some text.
func messagesOf(t *testing.T, log, text string) (messages []string) {
	for line := range strings.Lines(log) {
		var record struct{ Time, Level, Msg string }
		require.NoError(t, json.Unmarshal([]byte(line), &record), line)
		require.NotEmpty(t, record.Time+record.Level, line)
		if strings.Contains(line, text) {
			messages = append(messages, record.Msg)
		}
	}
	return messages
}

func TestEveryLineOfAJSONLogIsJSON(t *testing.T) {
	rules := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(rules, "d.yaml"), []byte("domain: d"), 0o600))
	p := launch(t, rlserver(t, []string{"GRPC_GO_LOG_SEVERITY_LEVEL=info"}, "--log-format", "json", "--loglevel", "debug",
		"--port", "0", "--dir", t.TempDir(), "--grpc", "127.0.0.1:0", "--envoy-config", rules))
	addr, file := p.logged(`ready to accept connections","addr":"([^"]+)"`), filepath.Join(t.TempDir(), "backup")
	resptest.Dial(t, addr).Do("RL.LOG k 5 1h")
	succeed(t, "backup", "--addr", addr, file)
	succeed(t, "restore", "--addr", addr, "--overwrite", file)
	p.logged(`\[core\]`) // gRPC's own
	require.NoError(t, p.Process.Kill())
	assert.Error(t, p.Wait())

	log, err := os.ReadFile(p.logPath)
	require.NoError(t, err)
	want := []string{"began a backup", "finished a backup", "began a restore", "finished a restore"}
	assert.Equal(t, want, messagesOf(t, string(log), `"user":"default"`))
}

func TestChangesAreLoggedAtEveryLevel(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s") // the log would not show a port
	p := launch(t, rlserver(t, nil, "--loglevel", "warning", "--log-format", "json", "--port", "0", "--unixsocket", socket))
	require.Eventually(t, func() bool {
		return rlserver(t, nil, "backup", "--addr", socket, filepath.Join(t.TempDir(), "backup")).Run() == nil
	}, time.Minute, 5*time.Millisecond)
	p.logged("finished a backup")

	log, err := os.ReadFile(p.logPath)
	require.NoError(t, err)
	assert.Equal(t, []string{"began a backup", "finished a backup"}, messagesOf(t, string(log), `"level":"INFO"`))
}

func TestAFailureToStartIsJSONToo(t *testing.T) {
	for _, args := range [][]string{{"--policies", "absent"}, {"--maxmemory", "absent"}, {"--absent"}} {
		log := fail(t, append(args, "--port", "0", "--log-format=json")...)
		assert.Equal(t, []string{"the server has failed"}, messagesOf(t, log, "absent"))
	}
}
