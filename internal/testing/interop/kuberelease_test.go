//go:build interop

package interop

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/periodic"
)

// release is one installation of the chart.
type release struct {
	*kubelet
	t    *testing.T
	name string
	// tls, unless nil, is for its clients.
	tls *tls.Config
}

func (r *release) install(replicas int, values ...string) { r.helm("install", replicas, values) }

// upgrade returns the notes that Helm prints.
func (r *release) upgrade(replicas int, values ...string) string {
	return r.helm("upgrade", replicas, append(values, "--reuse-values"))
}

// helm returns when the change has been rolled out.
func (r *release) helm(verb string, replicas int, flags []string) string {
	notes := r.begin(verb, append(flags, fmt.Sprint("--set=replicas=", replicas))...)
	r.awaitReady(replicas)
	return notes
}

// begin returns when Helm does, which is before the pods have changed.
func (r *release) begin(verb string, flags ...string) string {
	notes, err := r.try(verb, flags...)
	require.NoError(r.t, err, notes)
	return notes
}

func (r *release) try(verb string, flags ...string) (string, error) {
	args := append([]string{verb, r.name, chart, fmt.Sprint("--timeout=", kubePatience)}, flags...)
	output, err := exec.CommandContext(r.t.Context(), "helm", args...).CombinedOutput()
	return string(output), err
}

// apply returns what kubectl prints.
func (r *release) apply(manifests string, flags ...string) string {
	cmd := exec.CommandContext(r.t.Context(), "kubectl", append([]string{"apply", "--server-side", "--filename=-"}, flags...)...)
	cmd.Stdin = strings.NewReader(manifests)
	output, err := cmd.CombinedOutput()
	require.NoError(r.t, err, "%s", output)
	return string(output)
}

func (r *release) await(what string, isMet func() bool) {
	r.t.Helper()
	require.Eventually(r.t, isMet, kubePatience, 2*kubeletInterval, "waiting for %s", what)
}

// awaitReady waits until there are just so many pods, all up to date and behind the Service.
func (r *release) awaitReady(replicas int) {
	r.t.Helper()
	r.await(fmt.Sprint(replicas, " pods ready"), func() bool {
		set, _ := getObject[struct {
			Metadata struct{ Generation int }
			Status   struct{ ObservedGeneration, Replicas, ReadyReplicas, UpdatedReplicas int }
		}](r.controlPlane, "/apis/apps/v1/namespaces/"+namespace+"/statefulsets/"+r.name)
		ready, _ := r.state.Load().servingEndpoints(r.name)
		return set.Status.ObservedGeneration == set.Metadata.Generation &&
			[...]int{set.Status.Replicas, set.Status.ReadyReplicas, set.Status.UpdatedReplicas, len(ready)} == [...]int{replicas, replicas, replicas, replicas}
	})
}

// awaitMembers waits until the cluster has just so many nodes, all up and with their replicas.
func (r *release) awaitMembers(n int) {
	r.t.Helper()
	r.await(fmt.Sprint(n, " members"), func() bool {
		status := r.pod(0).clusterStatus()
		return strings.Count(status, ":7379 ") == n && len(regexp.MustCompile(` up +\w+ +[1-9]`).FindAllString(status, -1)) == n &&
			strings.Contains(status, "0 are not served, 0 have no replica, and 0 are moving")
	})
}

func (r *release) podsOf(ordinal int) []*pod { return r.podsNamed(fmt.Sprint(r.name, "-", ordinal)) }

func (r *release) pod(ordinal int) *pod {
	pods := r.podsOf(ordinal)
	return pods[len(pods)-1]
}

// serviceAddr picks one of the Service's pods, as kube-proxy would.
func (r *release) serviceAddr() string {
	ready, ports := r.state.Load().servingEndpoints(r.name)
	if len(ready) == 0 {
		return "a Service with no pod"
	}
	return addrIn(ready[rand.IntN(len(ready))], ports, "resp")
}

func addrIn(e endpoint, ports []servicePort, portName string) string {
	return fmt.Sprint(e.Addresses[0], ":", ports[slices.IndexFunc(ports, func(p servicePort) bool { return p.Name == portName })].Port)
}

// newClient returns one that logs in with the chart's password, never sends a call twice, and
// keeps making new connections.
func (r *release) newClient(addr func() string) *redis.Client {
	return redis.NewClient(&redis.Options{
		Password: filesOf(r.state.Load().secrets, r.name+"-password")["password"], MaxRetries: -1, ConnMaxLifetime: 200 * time.Millisecond,
		DialTimeout: time.Minute, ReadTimeout: time.Minute,
		Dialer: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if r.tls != nil {
				return (&tls.Dialer{Config: r.tls}).DialContext(ctx, "tcp", addr())
			}
			return new(net.Dialer).DialContext(ctx, "tcp", addr())
		},
	})
}

// spends are calls that go on until they are ended, and must all be admitted.
type spends struct {
	release *release
	// spent is what has been taken from each key.
	spent int
	end   func()
}

func (r *release) spendThrough(addr func() string) *spends {
	ctx, cancel := context.WithCancel(r.t.Context())
	s, client := &spends{release: r}, r.newClient(addr)
	var spending sync.WaitGroup
	s.end = func() {
		cancel()
		spending.Wait()
	}
	r.t.Cleanup(s.end)
	spending.Go(func() {
		defer func() { _ = client.Close() }()
		for isExact := true; isExact && periodic.Sleep(ctx, 60*time.Millisecond); {
			isExact = s.spendFromEveryKey(client, 1)
		}
	})
	return s
}

// spendFromEveryKey checks that each key has what is left after all spends so far.
func (s *spends) spendFromEveryKey(client *redis.Client, cost int, options ...any) (isExact bool) {
	ctx, pipeline := context.Background(), client.Pipeline()
	var calls []*redis.Cmd
	for i := range loadKeys {
		calls = append(calls, pipeline.Do(ctx, append([]any{"RL.FIXED", loadKey(i), quota, "1d", cost, "FROMFIRST"}, options...)...))
	}
	_, _ = pipeline.Exec(ctx) // each call has its own error
	s.spent += cost
	for i, call := range calls {
		reply, err := call.Int64Slice()
		if !assert.NoError(s.release.t, err, "at %v", time.Now()) || !assert.EqualValues(s.release.t, quota-s.spent, reply[2], loadKey(i)) {
			return false
		}
	}
	return true
}

// expectCounted checks through the Service that nothing has been forgotten.
func (s *spends) expectCounted() {
	client := s.release.newClient(s.release.serviceAddr)
	defer func() { _ = client.Close() }()
	assert.Greater(s.release.t, s.spent, 5)
	s.spendFromEveryKey(client, 0)
}
