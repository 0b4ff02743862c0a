//go:build interop

package interop

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// reader types in a page's commands as they are written, but for their ports. An "sh" block must
// succeed. In a "console" block, each "$ command" must also print what follows it.
type reader struct {
	*testing.T
	unread  string
	dir     string // stands for the checkout, which must not be written to
	bin     string
	ports   map[string]string
	stopper map[string]func() // by the page's port
}

// programsThatServe gives the port of each command that is left running in a terminal of its own.
var programsThatServe = map[string]string{"rlserver --": "8080", "go run ": "3000", "caddy respond ": "3000", "caddy run ": "8000"}

func readPage(t *testing.T, name string) string {
	page, err := os.ReadFile("../../../docs/" + name)
	require.NoError(t, err)
	return string(page)
}

// newReader finds rlserver in bin.
func newReader(t *testing.T, page, bin string) *reader {
	r := &reader{T: t, unread: readPage(t, page), dir: t.TempDir(), bin: bin, ports: map[string]string{}, stopper: map[string]func(){}}
	for _, port := range []string{"6379", "6380", "8080", "8000", "3000"} {
		r.ports[port] = reservePort(t)
	}
	require.NoError(t, os.MkdirAll(filepath.Join(r.dir, "examples/llm"), 0o750))
	for _, name := range []string{"examples/policies.yaml", "examples/llm/policies.yaml", "examples/Caddyfile"} {
		text, err := os.ReadFile("../../../" + name)
		require.NoError(t, err)
		if name == "examples/Caddyfile" {
			text = []byte(strings.ReplaceAll(r.adapt(string(text)), "250ms", "5s")) // for a busy test machine
		}
		require.NoError(t, os.WriteFile(filepath.Join(r.dir, name), text, 0o600))
	}
	return r
}

// adapt changes the page's ports to free ones.
func (r *reader) adapt(text string) string {
	var changes []string
	for written, free := range r.ports {
		changes = append(changes, written, free)
	}
	return strings.NewReplacer(changes...).Replace(text)
}

// followUpTo stops where the page says this.
func (r *reader) followUpTo(words string) {
	at := strings.Index(r.unread, words)
	require.Positive(r, at, "the page does not say %q", words)
	r.follow(r.unread[:at])
	r.unread = r.unread[at:]
}

func (r *reader) followToTheEnd() { r.follow(r.unread) }

func (r *reader) follow(text string) {
	blocks := regexp.MustCompile("(?ms)^```(sh|console)\n(.*?)^```").FindAllStringSubmatch(text, -1)
	require.NotEmpty(r, blocks)
	for _, block := range blocks {
		if block[1] == "sh" {
			r.enter(block[2])
			continue
		}
		for _, exchange := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			line, shown, _ := strings.Cut(exchange, "\n")
			r.expectOutput(line, shown, r.enter(line))
		}
	}
}

func (r *reader) enter(script string) (output string) {
	// Without a terminal, redis-cli would print its replies bare.
	cmd := exec.CommandContext(r.Context(), "bash", "-ec", `redis-cli() { command redis-cli --no-raw "$@"; }; `+r.adapt(script))
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "PATH="+r.bin+":"+os.Getenv("PATH"), "GOBIN="+r.bin, "RLSERVER_PORT="+r.ports["6379"])
	if strings.HasPrefix(script, "go ") {
		cmd.Dir = "../../.."
	} else {
		cmd.Env = append(cmd.Env, "XDG_CONFIG_HOME="+r.dir, "XDG_DATA_HOME="+r.dir) // Caddy writes to both
	}
	for start, port := range programsThatServe {
		if strings.HasPrefix(script, start) {
			r.leaveRunning(cmd, port)
			return ""
		}
	}
	printed, err := cmd.CombinedOutput()
	require.NoError(r, err, "%s\n%s", script, printed)
	return string(printed)
}

// leaveRunning replaces any program that has the port.
func (r *reader) leaveRunning(cmd *exec.Cmd, port string) {
	r.pressCtrlC(port)
	log, err := os.Create(r.logOf(port))
	require.NoError(r, err)
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	require.NoError(r, cmd.Start())
	require.NoError(r, log.Close())
	r.stopper[port] = func() {
		_ = cmd.Cancel() // it may have ended already
		_ = cmd.Wait()
	}
	r.Cleanup(func() { r.pressCtrlC(port) })
	require.Eventually(r, func() bool { return r.isServing(port) }, 2*time.Minute, 20*time.Millisecond, cmd.String())
}

func (r *reader) isServing(port string) bool {
	addr := "127.0.0.1:" + r.ports[port]
	if port == "8080" {
		status, _ := fetch(r.T, "http://"+addr+"/readyz")
		return status == http.StatusOK
	}
	conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", addr)
	return err == nil && conn.Close() == nil
}

func (r *reader) pressCtrlC(port string) {
	if stop := r.stopper[port]; stop != nil {
		delete(r.stopper, port)
		stop()
	}
}

func (r *reader) logOf(port string) string { return filepath.Join(r.dir, port+".log") }

// countdowns are the times in a denial, which depend on how fast the reader types.
var countdowns = regexp.MustCompile(`(Retry-After: |"wait_ms":)[1-9]\d*(,"reset_ms":\d+)?`)

// expectOutput lets a page show only some of a response's headers, in any order, or leave out its body.
func (r *reader) expectOutput(line, shown, printed string) {
	tidy := func(text string) string {
		return countdowns.ReplaceAllString(strings.TrimSpace(strings.ReplaceAll(text, "\r", "")), "${1}N")
	}
	shown, printed = tidy(shown), tidy(printed)
	if !strings.HasPrefix(shown, "HTTP/") {
		require.Equal(r, shown, printed, line)
		return
	}
	shownHead, shownBody, showsBody := strings.Cut(shown, "\n\n")
	head, body, _ := strings.Cut(printed, "\n\n")
	require.Subset(r, strings.Split(head, "\n"), strings.Split(shownHead, "\n"), line)
	if showsBody {
		require.Equal(r, shownBody, body, line)
	}
}
