package main

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

// runMain makes the test binary act as the server, in a process of its own.
const runMain = "RUN_AS_RLSERVER"

func TestMain(m *testing.M) {
	if os.Getenv(runMain) != "" {
		main()
		return
	}
	m.Run()
}

func rlserver(t *testing.T, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append([]string{runMain + "=1"}, env...)
	return cmd
}

// process is a server that a test has started.
type process struct {
	*exec.Cmd
	t       *testing.T
	logPath string
}

func launch(t *testing.T, cmd *exec.Cmd) process {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	cmd.Stderr = log
	require.NoError(t, errors.Join(cmd.Start(), log.Close()))
	t.Cleanup(func() { _ = cmd.Wait() })
	return process{cmd, t, log.Name()}
}

// logged waits for the log to match a pattern, and returns the last group.
func (p process) logged(pattern string) string {
	p.t.Helper()
	var match []string
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		log, _ := os.ReadFile(p.logPath)
		match = regexp.MustCompile(pattern).FindStringSubmatch(string(log))
		assert.NotNil(t, match, "%s in:\n%s", pattern, log)
	}, time.Minute, 5*time.Millisecond)
	return match[len(match)-1]
}

func (p process) addr() string { return p.logged(`ready to accept connections.* addr=(\S+) `) }

func (p process) dial() *resptest.Client { return resptest.Dial(p.t, p.addr()) }

// serve starts the server and returns its address.
func serve(t *testing.T, cmd *exec.Cmd) string { return launch(t, cmd).addr() }

func parseFlags(args []string) flags {
	line, _ := parseCommandLine(args)
	return line.Serve
}

func TestItServesUntilSIGTERMAndExitsZero(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGTERM")
	}
	cmd := rlserver(t, nil, "--port", "0")
	client := resptest.Dial(t, serve(t, cmd))
	assert.Equal(t, "1 10 9 0 1000", client.Do("RL.TOKEN user:1 10 1 1"))

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.Empty(t, client.Rest())
	assert.NoError(t, cmd.Wait())
}

func TestAFlagWinsOverItsVariable(t *testing.T) {
	cmd := rlserver(t, []string{"RLSERVER_PORT=0", "RLSERVER_MAXCLIENTS=5", "RLSERVER_BIND="}, "--maxclients", "7")
	addr := serve(t, cmd)
	_, port, _ := net.SplitHostPort(addr)
	assert.NotEqual(t, "6379", port)
	assert.Equal(t, "bind 127.0.0.1 port "+port+" maxclients 7", resptest.Dial(t, addr).Do("CONFIG GET bind port maxclients"))
}

func TestAKubernetesServiceLinkIsNotTakenForThePort(t *testing.T) {
	t.Setenv("RLSERVER_PORT", "tcp://10.0.0.1:7000")
	assert.Equal(t, 6379, parseFlags(nil).Port)
}

func TestTheLogNamesAMisspeltVariableAndANewDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	variables := []string{"RLSERVER_DIRR=/secret", "RLSERVER_PORT=0", "RLSERVER_SERVICE_HOST=10.0.0.1", "RLSERVER_PORT_6379_TCP_PORT=6379"}
	p := launch(t, rlserver(t, variables, "--dir", dir))
	assert.Equal(t, dir, p.logged(`a new, empty one is made.* dir=(\S+)`))
	log, err := os.ReadFile(p.logPath)
	require.NoError(t, err)
	assert.Equal(t, []string{"RLSERVER_DIRR"}, regexp.MustCompile(`RLSERVER_\w+`).FindAllString(string(log), -1))
	assert.NotContains(t, string(log), "/secret")
}

func TestBindTakesCommasOrSpaces(t *testing.T) {
	f := parseFlags([]string{"--bind", "127.0.0.1 ::1,localhost"})
	assert.Equal(t, []string{"127.0.0.1", "::1", "localhost"}, f.hosts())
	f = parseFlags([]string{"--bind", "127.0.0.1", "-::1", "--port", "7"})
	assert.Equal(t, []string{"127.0.0.1", "-::1"}, f.hosts())
	assert.Equal(t, 7, f.Port)
}

func TestAnOptionalAddressThatTheMachineLacksIsSkipped(t *testing.T) {
	const unassigned = "192.0.2.1"
	listeners, err := listen(t.Context(), "--port", []string{"-" + unassigned, "127.0.0.1"}, 0)
	require.NoError(t, err)
	for _, l := range listeners {
		assert.NoError(t, l.Close())
	}
	assert.Contains(t, listeners[len(listeners)-1].Addr().String(), "127.0.0.1:")
}

func TestScriptFlags(t *testing.T) {
	limited := resptest.Dial(t, serve(t, rlserver(t, nil, "--port", "0", "--lua-time-limit", "20")))
	assert.Contains(t, limited.Call("EVAL", "while true do end", "0").Text, "it ran for over 20ms")
	off := resptest.Dial(t, serve(t, rlserver(t, nil, "--port", "0", "--no-scripts")))
	assert.Contains(t, off.Call("EVAL", "return 1", "0").Text, "--no-scripts")
}

func TestWhatItPrintsAndExitsWith(t *testing.T) {
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { assert.NoError(t, taken.Close()) }()
	_, takenPort, _ := net.SplitHostPort(taken.Addr().String())
	files := tlstest.In(t.TempDir())
	tlstest.NewAuthority(t).Write(files)

	for _, c := range []struct {
		env, args []string
		exit      int
		output    string
	}{
		{nil, []string{"--help"}, 0, `(?s)redis-cli RL.TOKEN.*RLSERVER_PORT`},
		{nil, []string{"--version"}, 0, `^rlserver \S+\n$`},
		{nil, []string{"--port", takenPort}, 1, `port ` + takenPort + ` is already in use.*--port`},
		{nil, []string{"--port", "0", "--tls-port", takenPort, "--tls-cert-file", files.Cert, "--tls-key-file", files.Key}, 1, `another with --tls-port`},
		{nil, []string{"--port", "70000"}, 2, `--port must be from 0 to 65535`},
		{nil, []string{"--maxclients", "0"}, 2, `--maxclients must be at least 1`},
		{nil, []string{"--maxmemory", "256"}, 2, `at least 1mb`},
		{nil, []string{"--maxmemory", "lots"}, 2, `such as 256mb`},
		{nil, []string{"--tls-port", "1"}, 2, `TLS needs --tls-cert-file`},
		{nil, []string{"--port", "0", "--users", "absent.yaml"}, 1, `absent.yaml`},
		{nil, []string{"--prot", "1"}, 2, `unknown flag --prot`},
		{[]string{"RLSERVER_PORT=abc"}, nil, 2, `RLSERVER_PORT`},
	} {
		cmd := rlserver(t, c.env, c.args...)
		output, _ := cmd.CombinedOutput()
		assert.Regexp(t, c.output, string(output))
		assert.Equal(t, c.exit, cmd.ProcessState.ExitCode(), c.args)
	}
}
