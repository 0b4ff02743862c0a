package client_test

import (
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
)

const (
	// patience is a timeout that no healthy server reaches, however busy the machine.
	patience = time.Minute
	poll     = 5 * time.Millisecond
	// decade makes a bucket's refill too slow for a test to see.
	decade = 3650 * 24 * time.Hour
)

// noon is a Friday, and the start of an hour.
var noon = time.Date(2027, time.January, 15, 12, 0, 0, 0, time.UTC)

var (
	serverBinary string
	// serverAddr is a server for the examples, and for tests that do it no harm.
	serverAddr string
)

func TestMain(m *testing.M) {
	logging.Disable()
	slog.SetLogLoggerLevel(slog.LevelError + 1)
	if err := runWithServer(m); err != nil {
		log.Fatal(err)
	}
}

func runWithServer(m *testing.M) error {
	dir, err := os.MkdirTemp("", "rlserver-client")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	serverBinary = filepath.Join(dir, "rlserver.exe")                                                  // Windows needs the suffix
	output, err := exec.Command("go", "build", "-o", serverBinary, "../cmd/rlserver").CombinedOutput() //nolint:noctx // there is no test yet
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	s, err := launch(dir)
	if err != nil {
		return err
	}
	defer s.kill()
	serverAddr = s.addr
	m.Run()
	return nil
}

// server is a running rlserver.
type server struct {
	*exec.Cmd
	addr string
}

var readyLine = regexp.MustCompile(`ready to accept connections.* addr=(\S+) `)

func launch(dir string, args ...string) (*server, error) {
	logFile, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	s := &server{Cmd: exec.Command(serverBinary, append([]string{"--port", "0"}, args...)...)} //nolint:noctx // kill ends it
	s.Stderr = logFile
	if err := errors.Join(s.Start(), logFile.Close()); err != nil {
		return nil, err
	}
	var logged []byte
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(poll) {
		logged, _ = os.ReadFile(logFile.Name())
		if match := readyLine.FindSubmatch(logged); match != nil {
			s.addr = string(match[1])
			return s, nil
		}
	}
	s.kill()
	return nil, fmt.Errorf("the server did not start: %s", logged)
}

func start(t *testing.T, args ...string) *server {
	s, err := launch(t.TempDir(), args...)
	require.NoError(t, err)
	t.Cleanup(s.kill)
	return s
}

func (s *server) kill() {
	_ = s.Process.Kill()
	_ = s.Wait()
}

func connectWith(t *testing.T, o client.Options) *client.Client {
	c, err := client.Connect(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func connect(t *testing.T, addr string, fallback client.Fallback) *client.Client {
	return connectWith(t, client.Options{Addr: addr, OnOutage: fallback, Timeout: patience})
}

// fresh returns a client of a server of its own.
func fresh(t *testing.T) *client.Client { return connect(t, start(t).addr, client.FailClosed()) }

// stranded returns a client whose server is gone.
func stranded(t *testing.T, fallback client.Fallback) *client.Client {
	p := startProxy(t, serverAddr)
	p.forwardTo("")
	return connect(t, p.addr(), fallback)
}

// noError returns a function that fails the test on a call's error.
func noError(t *testing.T) func(client.Decision, error) client.Decision {
	return func(d client.Decision, err error) client.Decision {
		t.Helper()
		require.NoError(t, err)
		return d
	}
}

func awaitServer(t *testing.T, c *client.Client) {
	t.Helper()
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		d, err := c.Peek(t.Context(), client.SlidingWindow(1, time.Hour).For("probe"))
		assert.NoError(collect, err)
		assert.False(collect, d.Fallback)
	}, patience, poll)
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
