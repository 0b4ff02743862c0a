package main

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

const exampleRules, examplePolicies = "../../examples/envoy/rules", "../../examples/policies.yaml"

func TestGRPCHasTheServersTLS(t *testing.T) {
	needsSignals(t)
	files, first, second := tlstest.In(t.TempDir()), tlstest.NewAuthority(t), tlstest.NewAuthority(t)
	first.Write(files)
	p := launch(t, rlserver(t, nil, "--port", "0", "--grpc", "0", "--envoy-config", exampleRules, "--envoy-headers", "--envoy-header-names", "A,B,C",
		"--grpc-client-name", "127.0.0.1",
		"--tls-cert-file", files.Cert, "--tls-key-file", files.Key, "--tls-ca-cert-file", files.CA))
	p.addr()
	ask := func(config *tls.Config) (firstHeader string) {
		conn, err := grpc.NewClient(p.logged(`grpc=(\S+)`), grpc.WithTransportCredentials(credentials.NewTLS(config)))
		require.NoError(t, err)
		defer func() { _ = conn.Close() }()
		entries := []*common.RateLimitDescriptor_Entry{{Key: "remote_address", Value: "192.0.2.1"}}
		request := &rls.RateLimitRequest{Domain: "edge", Descriptors: []*common.RateLimitDescriptor{{Entries: entries}}}
		response, err := rls.NewRateLimitServiceClient(conn).ShouldRateLimit(t.Context(), request)
		if err != nil {
			return "refused"
		}
		return response.ResponseHeadersToAdd[0].Key + ": " + response.ResponseHeadersToAdd[0].Value
	}
	assert.Equal(t, []string{"A: 600", "refused", "refused"}, []string{ask(first.Client(first)), ask(first.Client(nil)), ask(first.Client(second))})

	second.Write(files)
	require.NoError(t, p.Process.Signal(syscall.SIGHUP))
	p.logged("reloaded the files")
	assert.Equal(t, []string{"A: 600", "refused"}, []string{ask(second.Client(second)), ask(second.Client(first))})
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, p.Wait())
}

func TestEnvoysFlagsAndFilesAreChecked(t *testing.T) {
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "f.yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	broken := write("domain: d\ndescriptors: [{}]")
	for _, c := range []struct {
		args   []string
		exit   int
		output string
	}{
		{[]string{"check", exampleRules, "--policies", examplePolicies}, 0, `(?s)^edge.remote_address \(600 per minute\)\n.*\(policy login\)\n.*valid`},
		{[]string{"check", exampleRules, "--policies", write("api: {limits: {l: log 1 1s}}")}, 1, `edge.yaml:17: unknown policy 'login'`},
		{[]string{"check", write("domain: d\nunit: day")}, 0, `warning: .*f.yaml:2: unit has no effect`},
		{[]string{"check", broken}, 1, `f.yaml:2: a descriptor has no key`},
		{[]string{"check", t.TempDir()}, 1, `has no files`},
		{[]string{"--port", "0", "--grpc", "0", "--envoy-config", broken}, 1, `f.yaml:2: a descriptor has no key`},
		{[]string{"--port", "0", "--grpc", "0"}, 2, `--grpc needs --envoy-config`},
		{[]string{"--port", "0", "--envoy-config", exampleRules}, 2, `--envoy-xds need --grpc`},
		{[]string{"--grpc", "0", "--envoy-xds", "gateway"}, 2, `--envoy-xds takes an address`},
		{[]string{"--grpc", "0", "--envoy-xds", "127.0.0.1:1", "--envoy-config", exampleRules}, 2, `not both`},
		{[]string{"--envoy-calendar", "month,month:15"}, 2, `names the unit of "month:15" twice`},
		{[]string{"--envoy-near-limit-ratio", "80"}, 2, `at most 1`},
		{[]string{"--grpc-client-name", "envoy"}, 2, `needs --tls-ca-cert-file`},
		{[]string{"--port", "0", "--grpc", "70000", "--envoy-config", exampleRules}, 2, `--grpc takes a port`},
		{[]string{"--port", "0", "--envoy-header-names", "A,B"}, 2, `three headers`},
	} {
		cmd := rlserver(t, nil, c.args...)
		output, _ := cmd.CombinedOutput()
		assert.Regexp(t, c.output, string(output))
		assert.Equal(t, c.exit, cmd.ProcessState.ExitCode(), c.args)
	}
}

func TestGRPCRefusesACertificateForAnotherName(t *testing.T) {
	files, authority := tlstest.In(t.TempDir()), tlstest.NewAuthority(t)
	authority.Write(files)
	p := launch(t, rlserver(t, nil, "--port", "0", "--grpc", "0", "--envoy-config", exampleRules, "--grpc-client-name", "spiffe://mesh/envoy",
		"--tls-cert-file", files.Cert, "--tls-key-file", files.Key, "--tls-ca-cert-file", files.CA))
	p.addr()
	conn, err := grpc.NewClient(p.logged(`grpc=(\S+)`), grpc.WithTransportCredentials(credentials.NewTLS(authority.Client(authority))))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	_, err = rls.NewRateLimitServiceClient(conn).ShouldRateLimit(t.Context(), new(rls.RateLimitRequest))
	assert.Equal(t, codes.Unavailable, status.Code(err), "the handshake fails before the empty request can")
}
