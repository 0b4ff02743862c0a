package main

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

func needsSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such signals")
	}
}

// pingSecurely returns the reply to PING, or why there was none.
func pingSecurely(t *testing.T, addr string, config *tls.Config) string {
	conn, err := (&tls.Dialer{Config: config}).DialContext(t.Context(), "tcp", addr)
	if err != nil {
		return err.Error()
	}
	_, _ = io.WriteString(conn, "PING\r\n")
	reply, err := resptest.Over(t, conn).TryReceive()
	if err != nil {
		return err.Error()
	}
	return reply.Text
}

func TestMutualTLSAndItsReload(t *testing.T) {
	needsSignals(t)
	files, first, second := tlstest.In(t.TempDir()), tlstest.NewAuthority(t), tlstest.NewAuthority(t)
	first.Write(files)
	p := launch(t, rlserver(t, nil, "--port", "0", "--http", "0", "--tls-cert-file", files.Cert, "--tls-key-file", files.Key, "--tls-ca-cert-file", files.CA))
	addr := p.addr()
	assert.Equal(t, "PONG", pingSecurely(t, addr, first.Client(first)))
	assert.NotEqual(t, "PONG", pingSecurely(t, addr, first.Client(nil)))
	assert.NotEqual(t, "PONG", pingSecurely(t, addr, first.Client(second)))
	plain := p.dial()
	plain.Send("PING\r\n")
	assert.NotContains(t, plain.Rest(), "PONG")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+p.logged(`http=(\S+)`)+"/readyz", nil)
	require.NoError(t, err)
	reply, err := (&http.Transport{TLSClientConfig: first.Client(first)}).RoundTrip(request)
	require.NoError(t, err)
	assert.Equal(t, 200, reply.StatusCode)
	assert.NoError(t, reply.Body.Close())

	old := resptest.Over(t, tls.Client(p.dial().Conn, first.Client(first)))
	assert.Equal(t, "PONG", old.Do("PING"))
	require.NoError(t, os.WriteFile(files.Key, []byte("half written"), 0o600))
	require.NoError(t, p.Process.Signal(syscall.SIGHUP))
	p.logged("could not be reloaded")
	assert.Equal(t, "PONG", pingSecurely(t, addr, first.Client(first)))

	second.Write(files)
	require.NoError(t, p.Process.Signal(syscall.SIGHUP))
	p.logged("reloaded the files")
	assert.Equal(t, "PONG", pingSecurely(t, addr, second.Client(second)))
	assert.NotEqual(t, "PONG", pingSecurely(t, addr, second.Client(first)))
	assert.Equal(t, "PONG", old.Do("PING"))
}

func TestTLSSurvivesAClientThatWritesAllBeforeItReads(t *testing.T) {
	files, authority := tlstest.In(t.TempDir()), tlstest.NewAuthority(t)
	authority.Write(files)
	p := launch(t, rlserver(t, nil, "--port", "0", "--tls-cert-file", files.Cert, "--tls-key-file", files.Key))
	client := resptest.Over(t, tls.Client(p.dial().Conn, authority.Client(nil)))
	const calls = 300
	text := strings.Repeat("x", 100_000)
	client.Send(strings.Repeat(resptest.Encode("ECHO", text), calls))
	time.Sleep(300 * time.Millisecond) // past the server's patience
	for range calls {
		require.Len(t, client.Receive().Text, len(text))
	}
}

func TestAUnixSocketIsPrivateAndOutlastsACrash(t *testing.T) {
	needsSignals(t)
	t.Chdir(t.TempDir()) // a socket's path must be short
	for range 2 {
		p := launch(t, rlserver(t, nil, "--port", "0", "--unixsocket", "s.sock"))
		require.Equal(t, "s.sock", p.addr())
		conn, err := new(net.Dialer).DialContext(t.Context(), "unix", "s.sock")
		require.NoError(t, err)
		assert.Contains(t, resptest.Over(t, conn).Do("CLIENT INFO"), "addr=s.sock:0")
		info, err := os.Stat("s.sock")
		require.NoError(t, err)
		assert.EqualValues(t, 0o700, info.Mode().Perm())
		assert.Error(t, rlserver(t, nil, "--port", "0", "--unixsocket", "s.sock").Run(), "the socket is in use")
		require.NoError(t, p.Process.Kill())
		assert.Error(t, p.Wait())
	}
}

func TestAHashedPasswordLogsIn(t *testing.T) {
	hasher := rlserver(t, nil, "hash-password")
	hasher.Stdin = strings.NewReader("open sesame\r\n")
	hash, err := hasher.Output()
	require.NoError(t, err)
	users, secret := filepath.Join(t.TempDir(), "users.yaml"), filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(users, []byte("api:\n  role: write\n  password: "+string(hash)), 0o600))
	require.NoError(t, os.WriteFile(secret, []byte("\ufeffhunter2\r\n"), 0o600))
	client := launch(t, rlserver(t, nil, "--port", "0", "--users", users, "--requirepass-file", secret)).dial()
	assert.Equal(t, "OK", client.Call("AUTH", "api", "open sesame").Text)
	assert.Equal(t, "OK", client.Do("AUTH hunter2"))
}
