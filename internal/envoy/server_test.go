package envoy

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/server"
)

// yearlyRules have windows that will not end during a test.
const yearlyRules = `
- {key: u, rate_limit: {unit: year, unit_multiplier: 10, requests_per_unit: 2}}
- {key: many, rate_limit: {unit: year, unit_multiplier: 10, requests_per_unit: 1000}}
- {key: a, policy: a}
- {key: b, policy: b}
- {key: billed, policy: billed}`

const serverPolicies = `
a: {limits: {l: log 1000 1h}}
b: {limits: {l: log 20 1h}}
billed: {limits: {l: {rule: fixed 10 year, durable: true}}, plans: {pro: {l: fixed 100 year}}}`

// online is a whole server.
type online struct {
	*Service
	t          *testing.T
	resp, http string
	conn       *grpc.ClientConn
	stop       context.CancelFunc
}

func listen(t *testing.T) net.Listener {
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return l
}

func start(t *testing.T, configure func(*server.Config, *Options)) *online {
	resp, options := listen(t), Options{Dir: rulesDir(t, yearlyRules), Listeners: []net.Listener{listen(t)}}
	config := server.Config{
		HTTP: listen(t), Logger: slog.New(slog.DiscardHandler),
		PoliciesFile: writeFile(t, filepath.Join(t.TempDir(), "policies"), serverPolicies),
	}
	configure(&config, &options)
	ctx, stop := context.WithCancel(t.Context())
	s := &online{Service: New(options), t: t, resp: resp.Addr().String(), http: config.HTTP.Addr().String(), stop: stop}
	config.FrontEnd = s.Service
	done := make(chan error)
	go func() { done <- server.New(config).Serve(ctx, resp) }()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	s.conn = s.dial()
	if config.Cluster == nil && options.XDS == nil {
		s.awaitHealth()
	}
	return s
}

func (s *online) dial() *grpc.ClientConn {
	conn, err := grpc.NewClient(s.options.Listeners[0].Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s *online) health(service string) string {
	response, err := healthpb.NewHealthClient(s.conn).Check(s.t.Context(), &healthpb.HealthCheckRequest{Service: service})
	if err != nil {
		return status.Code(err).String()
	}
	return response.Status.String()
}

func (s *online) awaitHealth() {
	require.Eventually(s.t, func() bool { return s.health("ratelimit") == "SERVING" }, time.Minute, 5*time.Millisecond)
}

// call returns a summary, or an error's code. Metadata are names and values in turn.
func (s *online) call(descriptors string, pairs ...string) string {
	response, err := rls.NewRateLimitServiceClient(s.conn).ShouldRateLimit(metadata.AppendToOutgoingContext(s.t.Context(), pairs...), requestOf(descriptors))
	if err != nil {
		return status.Code(err).String()
	}
	return summary(response, nil)
}

// fetch returns the status and the body.
func (s *online) fetch(method, path, body string, pairs ...string) string {
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.http+path, strings.NewReader(body))
	require.NoError(s.t, err)
	for i := 0; i < len(pairs); i += 2 {
		request.Header.Set(pairs[i], pairs[i+1])
	}
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	require.NoError(s.t, err)
	return fmt.Sprint(reply.StatusCode, " ", string(text))
}

// reflect returns the service's file as a tool such as grpcurl asks for it, or an error's code.
func (s *online) reflect() string {
	stream, err := reflectionpb.NewServerReflectionClient(s.conn).ServerReflectionInfo(s.t.Context())
	require.NoError(s.t, err)
	symbol := &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "envoy.service.ratelimit.v3.RateLimitService"}
	_ = stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: symbol})
	response, err := stream.Recv()
	if err != nil {
		return status.Code(err).String()
	}
	return response.GetFileDescriptorResponse().String()
}

const asJSON = `{"domain":"d","descriptors":[{"entries":[{"key":"u","value":"x"}]}]}`

func TestAServer(t *testing.T) {
	s := start(t, func(*server.Config, *Options) {})
	assert.Equal(t, "OK 1", s.call("u=x"))
	assert.Regexp(t, `^200 .*"overallCode": ?"OK"`, s.fetch("POST", "/json", asJSON))
	assert.Regexp(t, `^429 .*OVER_LIMIT`, s.fetch("POST", "/json", asJSON))
	assert.Regexp(t, `^403 `, s.fetch("POST", "/json", asJSON, "Sec-Fetch-Site", "cross-site"))
	assert.Equal(t, "Unknown", s.call(""))
	assert.Equal(t, "ResourceExhausted", s.call("u="+strings.Repeat("x", maxRequestSize)))
	assert.Regexp(t, `^4\d\d .*(large|at most)`, s.fetch("POST", "/json", strings.Repeat(" ", 300<<10)))
	assert.Equal(t, "200 OK", s.fetch("GET", "/healthcheck", ""))
	assert.Equal(t, []string{"SERVING", "NotFound"}, []string{s.health(""), s.health("other")})
	assert.Contains(t, s.reflect(), "ShouldRateLimit")

	page := s.fetch("GET", "/metrics", "")
	for _, line := range []string{
		`rlserver_decisions_total{algorithm="fixed",outcome="allowed"} 2`, `rlserver_decisions_total{algorithm="fixed",outcome="denied"} 1`,
		`ratelimit_service_rate_limit_over_limit{domain="d",key1="u"} 1`, `ratelimit_service_total_requests{grpc_method="ShouldRateLimit"} 2`,
		`ratelimit_service_response_time_seconds_count{grpc_method="ShouldRateLimit"} 2`, "rlserver_envoy_rules_stale 0",
		`rlserver_decision_duration_seconds_count{protocol="grpc"} 2`,
	} {
		assert.Contains(t, strings.Split(page, "\n"), line)
	}
	client := resptest.Dial(t, s.resp)
	assert.Equal(t, "envoy:d_u_x_315360000s 1 (nil) 0", client.Do("RL.TOP DENIED"))
	assert.Equal(t, "1", client.Do("DEL envoy:d_u_x_315360000s"))
	assert.Equal(t, "OK 1", s.call("u=x"))

	writeFile(t, filepath.Join(s.options.Dir, "d.yaml"), "domain: d\ndescriptors: [{key: u, rate_limit: {unlimited: true}}]")
	require.Eventually(t, func() bool { return s.call("u=x") == "OK 4294967295" }, time.Minute, 20*time.Millisecond)

	watch, err := healthpb.NewHealthClient(s.conn).Watch(t.Context(), new(healthpb.HealthCheckRequest))
	require.NoError(t, err)
	for _, want := range []string{"SERVING", "NOT_SERVING"} {
		state, err := watch.Recv()
		require.NoError(t, err)
		assert.Equal(t, want, state.Status.String())
		s.stop()
	}
	_, err = watch.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err), "an open stream does not hold up the shutdown")
}

// afar makes its connections seem to come from another machine.
type afar struct{ net.Listener }

type distantConn struct{ net.Conn }

func (l afar) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return distantConn{conn}, err
}

func (distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 4000} }

func startAfar(t *testing.T, config server.Config, needsNoLogin bool) *online {
	return start(t, func(c *server.Config, o *Options) {
		c.HTTP, o.Listeners[0], o.NeedsNoLogin = afar{c.HTTP}, afar{o.Listeners[0]}, needsNoLogin
		c.Unprotected, c.Password, c.UsersFile = config.Unprotected, config.Password, config.UsersFile
	})
}

func TestProtectedMode(t *testing.T) {
	s := startAfar(t, server.Config{}, true)
	assert.Equal(t, []string{"PermissionDenied", "PermissionDenied", "200 OK"}, []string{s.call("u=x"), s.reflect(), s.fetch("GET", "/healthcheck", "")})
	assert.Regexp(t, "^403 .*protected mode", s.fetch("POST", "/json", asJSON))
	assert.Equal(t, "OK 1", startAfar(t, server.Config{Unprotected: true}, false).call("u=x"))
}

func TestAStrangerCannotMakeTheServerWaitForManyMessages(t *testing.T) {
	s := startAfar(t, server.Config{}, false)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	begin := func(method string) grpc.ClientStream {
		stream, err := s.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, method)
		require.NoError(t, err)
		return stream
	}
	err := begin(rls.RateLimitService_ShouldRateLimit_FullMethodName).RecvMsg(new(rls.RateLimitResponse))
	require.Equal(t, codes.PermissionDenied, status.Code(err))

	refusals := make(chan error, 2*maxHealthCalls)
	for range maxHealthCalls {
		for _, method := range []string{healthpb.Health_Check_FullMethodName, healthpb.Health_Watch_FullMethodName} {
			stream := begin(method)
			go func() { refusals <- stream.RecvMsg(new(healthpb.HealthCheckResponse)) }()
		}
	}
	for range maxHealthCalls {
		require.Equal(t, codes.ResourceExhausted, status.Code(<-refusals))
	}
	first := s.conn
	s.conn = s.dial()
	assert.Equal(t, "SERVING", s.health(""), "other connections are not affected")
	cancel()
	s.conn = first
	s.awaitHealth()
}

func TestUnfinishedMessagesShareTheClientsBudget(t *testing.T) {
	s := start(t, func(c *server.Config, _ *Options) { c.MaxReplyMemory = 4 << 20 })
	hoarder, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.options.Listeners[0].Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = hoarder.Close() })
	var headers bytes.Buffer
	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "http"}, {":authority", "localhost"},
		{":path", rls.RateLimitService_ShouldRateLimit_FullMethodName}, {"content-type", "application/grpc"},
	} {
		require.NoError(t, hpack.NewEncoder(&headers).WriteField(hpack.HeaderField{Name: field[0], Value: field[1], Sensitive: true}))
	}
	part, frames := make([]byte, 16<<10), http2.NewFramer(hoarder, hoarder)
	binary.BigEndian.PutUint32(part[1:], maxRequestSize)
	_, err = hoarder.Write([]byte(http2.ClientPreface))
	require.NoError(t, errors.Join(err, frames.WriteSettings()))
	for call := uint32(0); err == nil; call++ {
		require.Less(t, call, uint32(maxStreams/2), "the server still takes more")
		err = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*call + 1, BlockFragment: headers.Bytes(), EndHeaders: true})
		for i := 0; err == nil && i < 15; i++ {
			err = frames.WriteData(2*call+1, false, part)
		}
	}
	assert.Equal(t, "OK 1", s.call("u=x"))
	require.Eventually(t, func() bool { return s.host.ClientMemory.Used() <= 0 }, time.Minute, time.Millisecond)
}

func TestLogins(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("pw"), bcrypt.MinCost)
	require.NoError(t, err)
	users := writeFile(t, filepath.Join(t.TempDir(), "users"), fmt.Sprintf("gate: {role: check, password: %q}\nviewer: {role: read, password: %[1]q}", hash))
	basic := func(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }
	s := startAfar(t, server.Config{Password: "secret", UsersFile: users}, false)
	for _, c := range [][2]string{
		{"Bearer secret", "OK 1"}, {basic("gate:pw"), "OK 0"}, {basic("viewer:pw"), "PermissionDenied"}, {"", "Unauthenticated"}, {"Bearer guess", "Unauthenticated"},
	} {
		assert.Equal(t, c[1], s.call("u=x", "authorization", c[0]), c[0])
	}
	assert.Equal(t, "Unauthenticated", s.reflect())
	assert.Regexp(t, "^429 ", s.fetch("POST", "/json", asJSON, "Authorization", basic("gate:pw")))

	s = startAfar(t, server.Config{Password: "secret"}, true)
	assert.Equal(t, "OK 1", s.call("u=x"))
	assert.Regexp(t, "^401 ", s.fetch("POST", "/json", asJSON))
}

func TestAConfinedUserSeesNoValuesInTheMetrics(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("pw"), bcrypt.MinCost)
	require.NoError(t, err)
	users := fmt.Sprintf("all: {role: write, password: %q}\ntenant: {role: read, password: %[1]q, prefixes: ['a:']}", hash)
	s := start(t, func(config *server.Config, options *Options) {
		config.UsersFile = writeFile(t, filepath.Join(t.TempDir(), "users"), users)
		options.Dir = rulesDir(t, "- {key: u, detailed_metric: true, rate_limit: {unit: year, requests_per_unit: 9}}")
	})
	login := func(name string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":pw")) }
	require.Equal(t, "OK 8", s.call("u=globex", "authorization", login("all")))
	assert.Contains(t, s.fetch("GET", "/metrics", "", "Authorization", login("all")), "globex")
	page := s.fetch("GET", "/metrics", "", "Authorization", login("tenant"))
	assert.Contains(t, page, "rlserver_ready 1")
	assert.NotContains(t, page, "globex")
}

func TestConnectionsAreBounded(t *testing.T) {
	s := start(t, func(c *server.Config, _ *Options) { c.MaxClients = 1 })
	first := s.conn
	s.conn = s.dial()
	assert.Equal(t, "Unavailable", s.call("u=x"))
	require.NoError(t, first.Close())
	require.Eventually(t, func() bool {
		s.conn.ResetConnectBackoff()
		return s.health("") == "SERVING"
	}, time.Minute, 10*time.Millisecond)
}

func TestACluster(t *testing.T) {
	listeners := []net.Listener{listen(t), listen(t), listen(t)}
	var nodes []*online
	for _, l := range listeners {
		nodes = append(nodes, start(t, func(c *server.Config, _ *Options) {
			c.Dir, c.Cluster = t.TempDir(), &server.ClusterConfig{Listener: l, Lease: 6 * time.Second}
			for _, peer := range listeners {
				c.Cluster.Peers = append(c.Cluster.Peers, peer.Addr().String())
			}
		}))
	}
	for _, node := range nodes {
		node.awaitHealth()
	}
	denied := func() (n int64) {
		for _, node := range nodes {
			total := node.host.Engine.Total()
			n += total.Count(engine.Denied)
		}
		return n
	}

	t.Run("any node answers for descriptors with different owners", func(t *testing.T) {
		var descriptors, refunds string
		for i := range 30 {
			descriptors, refunds = fmt.Sprint(descriptors, " u=", i), fmt.Sprint(refunds, " u=", i, "#-2")
		}
		for i, want := range []string{"OK" + strings.Repeat(" 1", 30), "OK" + strings.Repeat(" 0", 30), "OVER_LIMIT" + strings.Repeat(" over", 30)} {
			assert.Equal(t, want, nodes[i].call(descriptors))
		}
		assert.Equal(t, "OK"+strings.Repeat(" 1", 30), nodes[0].call(refunds))
		assert.EqualValues(t, 30, denied())
		assert.Len(t, resptest.Dial(t, nodes[0].resp).Call("RL.TOP", "DENIED", "99").Items, 30)
		assert.Contains(t, resptest.Dial(t, nodes[1].resp).Do("RL.TOP ALLOWED 99"), "envoy:d_u_7_315360000s 2 ", "each is counted once")
		var overview struct{ MostDenied []json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(nodes[1].fetch("GET", "/dashboard/overview", ""), "200 ")), &overview))
		assert.NotEmpty(t, overview.MostDenied)
	})

	t.Run("assigned plans apply, and usage has what passed", func(t *testing.T) {
		client := resptest.Dial(t, nodes[0].resp)
		require.Equal(t, "OK", client.Do("RL.ASSIGN acme billed PLAN pro"))
		for i, node := range nodes {
			left := 93 - 7*i
			assert.Equal(t, fmt.Sprint("OK ", left), node.call("billed=acme#7"))
			assert.Equal(t, fmt.Sprint("OVER_LIMIT ", left, " over"), node.call("billed=acme#50 billed=acme#50"))
		}
		var usage string
		for cursor := "0"; ; {
			page := client.Call("RL.USAGE", "billed", "l", cursor)
			cursor, usage = page.Items[0].Text, usage+page.Items[1].String()
			if cursor == "0" {
				break
			}
		}
		assert.Regexp(t, `^acme \S+ \S+ 21 100$`, usage)
	})

	t.Run("racing requests spend from policies only when they pass", func(t *testing.T) {
		for round := range 6 {
			descriptors := fmt.Sprintf("a=first%d b=second%[1]d many=%[1]d", round)
			var passed atomic.Int64
			var clients sync.WaitGroup
			for i := range 60 {
				clients.Go(func() {
					got := nodes[i%3].call(descriptors)
					if strings.HasPrefix(got, "OK") {
						passed.Add(1)
					} else {
						assert.Regexp(t, `^OVER_LIMIT \d+ over \d+$`, got)
					}
				})
			}
			clients.Wait()
			assert.EqualValues(t, 20, passed.Load())
			assert.Equal(t, "OVER_LIMIT 980 over 939", nodes[round%3].call(descriptors))
		}
	})
}
