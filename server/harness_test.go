package server

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rlserver/rlserver/internal/base/clock"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

var onGoroutines = flag.Bool("goroutines", false, "serve without event loops, as systems other than Linux do")

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1")) // one for the process
}

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

// testServer is a real server on a real socket, whose clock the test moves.
type testServer struct {
	*Server
	t     *testing.T
	clock *clock.Fake
	addr  string
	// beginShutdown returns at once, and shutDown when Serve has returned.
	beginShutdown, shutDown func()
}

var testEpoch = time.Date(2027, time.January, 15, 8, 0, 0, 0, time.UTC)

// panicWatch fails the test on an error in the log, which is how a recovered
// panic shows.
type panicWatch struct{ t *testing.T }

func (w panicWatch) Write(line []byte) (int, error) {
	w.t.Errorf("the server logged: %s", line)
	return len(line), nil
}

func listen(t *testing.T) net.Listener { return listenAt(t, "127.0.0.1:0") }

func listenAt(t *testing.T, addr string) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", addr)
	require.NoError(t, err)
	return listener
}

func start(t *testing.T, adjust ...func(*Server)) *testServer {
	t.Helper()
	return startWith(t, func(*Config) {}, adjust...)
}

func startWith(t *testing.T, configure func(*Config), adjust ...func(*Server)) *testServer {
	t.Helper()
	return startOn(t, listen(t), configure, adjust...)
}

func startOn(t *testing.T, listener net.Listener, configure func(*Config), adjust ...func(*Server)) *testServer {
	t.Helper()
	config := Config{Logger: slog.New(slog.NewTextHandler(panicWatch{t}, &slog.HandlerOptions{Level: slog.LevelError})), Version: "1.2.3"}
	configure(&config)
	s := &testServer{Server: New(config), t: t, addr: listener.Addr().String()}
	s.Server.clock = clock.NewFake(testEpoch)
	s.tuning.QuickBatches = 0 // so that every connection is on a loop whenever it can be
	if config.Dir != "" {
		s.tuning.Linger = 10 * time.Millisecond // so that a restart does not wait for the test's idle clients
	}
	if *onGoroutines {
		s.tuning.Loops = 0
	}
	for _, change := range adjust {
		change(s.Server)
	}
	s.clock, _ = s.Server.clock.(*clock.Fake)

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Serve(ctx, listener) }()
	s.beginShutdown = cancel
	s.shutDown = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-done)
	})
	t.Cleanup(s.shutDown)
	s.await("the load", s.isLoaded.Load)
	return s
}

func (s *testServer) dial() *resptest.Client { return resptest.Dial(s.t, s.addr) }

type response struct {
	*http.Response
	body string
}

// request calls the HTTP side. Each header is "Name: value".
func (s *testServer) request(method, path string, headers ...string) response {
	s.t.Helper()
	return s.requestWithBody(method, path, "", headers...)
}

func (s *testServer) requestWithBody(method, path, text string, headers ...string) response {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.config.HTTP.Addr().String()+path, strings.NewReader(text))
	require.NoError(s.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	body, err := io.ReadAll(reply.Body)
	require.NoError(s.t, errors.Join(err, reply.Body.Close()))
	return response{reply, string(body)}
}

func (s *testServer) get(path string, headers ...string) response {
	s.t.Helper()
	return s.request(http.MethodGet, path, headers...)
}

// declared is a command or a subcommand, as the server describes it.
type declared struct {
	name           string // such as "client|id"
	arity          int
	hasSubcommands bool
	example        string
}

func (d declared) title() string { return strings.ToUpper(strings.ReplaceAll(d.name, "|", " ")) }

func declaredCommands(client *resptest.Client) (all []declared) {
	help := strings.Join(client.Call("RL.HELP").Strings(), "\n")
	for _, name := range client.Call("COMMAND", "LIST").Strings() {
		info := client.Call("COMMAND", "INFO", name).Items[0]
		d := declared{name: name, hasSubcommands: len(info.Items[9].Items) > 0}
		d.arity, _ = strconv.Atoi(info.Items[1].Text)
		if match := regexp.MustCompile(`Example: (` + regexp.QuoteMeta(d.title()) + `\b.*)`).FindStringSubmatch(help); match != nil {
			d.example = match[1]
		}
		all = append(all, d)
	}
	return all
}

// topLevel leaves out the subcommands.
func topLevel(all []declared) []declared {
	return slices.DeleteFunc(all, func(d declared) bool { return strings.Contains(d.name, "|") })
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *testServer) await(what string, condition func() bool) {
	s.t.Helper()
	require.Eventually(s.t, condition, time.Minute, time.Millisecond, what)
}

func (s *testServer) awaitConnections(n int) {
	s.t.Helper()
	s.await("connections", func() bool {
		open := s.commands.Stats().Open
		return open == n
	})
}

// play runs lines of "COMMAND -> REPLY" on a new connection. An error's reply
// is its code, and words that it must contain. A line such as "+ 1.5s" moves
// the clock.
func (s *testServer) play(script string) {
	s.t.Helper()
	s.playOn(s.dial(), script)
}

func (s *testServer) playOn(client *resptest.Client, script string) (commands int) {
	s.t.Helper()
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if text, ok := strings.CutPrefix(line, "+ "); ok {
			d, err := time.ParseDuration(text)
			require.NoError(s.t, err)
			s.clock.Advance(d)
			continue
		}
		command, want, ok := strings.Cut(line, " ->")
		require.True(s.t, ok, line)
		want = strings.TrimSpace(want)
		commands++

		got := client.Call(wordsOf(command)...)
		if code, words, _ := strings.Cut(want, " "); got.Type == '-' && strings.HasPrefix(got.Text, code+" ") {
			assert.Contains(s.t, strings.ToLower(got.Text), strings.ToLower(words), command)
			assert.NotRegexp(s.t, "^ERR (ERR|WRONGTYPE|NO[A-Z]+|OOM) ", got.Text, "one code is enough")
		} else if start, isCut := strings.CutSuffix(want, "..."); isCut {
			assert.Equal(s.t, start, got.String()[:min(len(start), len(got.String()))], command)
		} else {
			assert.Equal(s.t, want, strings.TrimSpace(got.String()), command)
		}
	}
	return commands
}

var wordPattern = regexp.MustCompile(`"(\w[^"]* [^"]*)"|\S+`)

// wordsOf splits a command at spaces, but for those within "a quoted phrase".
func wordsOf(command string) (words []string) {
	for _, match := range wordPattern.FindAllStringSubmatch(command, -1) {
		words = append(words, cmp.Or(match[1], match[0]))
	}
	return words
}

// syncBuffer is a log that can be read while the server writes to it.
type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
