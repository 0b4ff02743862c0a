//go:build interop

package interop

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

// It keeps every core busy, so no other test runs beside it.
func TestTheChartOnKubernetes(t *testing.T) {
	if !isolate(t) {
		return
	}
	plane := startControlPlane(t)
	furnish(plane)
	k := startKubelet(t, plane)
	for name, scenario := range map[string]func(*release){
		"single": oneServerWithSecrets, "roll": rollingUpdate, "scale": scalingUpAndDown, "lose": lostVolumeAndRestartOfAll, "every": everyValueIsAccepted,
		"envoy": envoysService, "zoneless": machinesWithoutZones,
		"mistyped": brokenInstall, "broken": brokenUpgrades, "grow": growingVolumes,
		"fixed": volumeThatCannotGrow, "parent": subchartWithSmallLimits,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(&release{t: t, kubelet: k, name: name + "-rlserver"})
		})
	}
}

// furnish adds six machines in three zones, disks, and a namespace that admits only pods
// which meet the strictest of the Pod Security Standards.
func furnish(p *controlPlane) {
	p.create("/api/v1/namespaces", "metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}}", namespace)
	for i := range 6 {
		p.create("/api/v1/nodes", `{metadata: {name: m%d, labels: {kubernetes.io/hostname: m%[1]d, topology.kubernetes.io/zone: zone-%d}},
			status: {capacity: {cpu: "64", memory: 256Gi, pods: "100"}}}`, i, i%3)
	}
	for i := range 40 {
		p.create("/api/v1/persistentvolumes", "{metadata: {name: v%d}, spec: {capacity: {storage: 2Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /run/volumes/v%[1]d}}}", i)
	}
	p.create("/apis/storage.k8s.io/v1/storageclasses",
		"{metadata: {name: %s}, provisioner: example.com/disks, allowVolumeExpansion: true}", expandableClass)
	for i := range 3 {
		p.create("/api/v1/persistentvolumes", `{metadata: {name: e%d}, spec: {storageClassName: %s,
			capacity: {storage: 4Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /run/volumes/e%[1]d}}}`, i, expandableClass)
	}
	// The Prometheus Operator's own definition has a schema, which this lacks.
	p.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{metadata: {name: servicemonitors.monitoring.coreos.com}, spec: {
		group: monitoring.coreos.com, scope: Namespaced, names: {kind: ServiceMonitor, plural: servicemonitors},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	run(p.t, "kubectl", "wait", "--for=condition=Established", "crd/servicemonitors.monitoring.coreos.com", fmt.Sprint("--timeout=", kubePatience))
}

// longLease is for a scenario in which no call may fail. All the scenarios share a few cores, and can starve a node.
const longLease = "--set=extraArgs={--cluster-lease=10s}"

func rollingUpdate(r *release) {
	r.install(3, "--set=shutdown.delaySeconds=2", longLease)
	assert.Len(r.t, regexp.MustCompile(` zone-\d\n`).FindAllString(r.pod(0).clusterStatus(), -1), 3)
	r.await("the budget to allow one disruption", func() bool {
		budget, _ := getObject[struct {
			Status struct{ DisruptionsAllowed int }
		}](r.controlPlane, "/apis/policy/v1/namespaces/"+namespace+"/poddisruptionbudgets/"+r.name)
		return budget.Status.DisruptionsAllowed == 1
	})

	spends := r.spendThrough(r.serviceAddr)
	r.upgrade(3, "--set=image.tag=next")
	spends.end()
	r.expectRolledInTurn()
	spends.expectCounted()
	assert.Empty(r.t, r.hookPods(), "a healthy cluster needs no help")
}

// expectRolledInTurn checks that each of three pods was replaced once, while the other two were up.
func (r *release) expectRolledInTurn() {
	for i := range 3 {
		require.Len(r.t, r.podsOf(i), 2)
		status := *r.pod(i).statusAtStart.Load()
		assert.Len(r.t, regexp.MustCompile(` up +(voter|leader) +8[56] +8[56] `).FindAllString(status, -1), 3, status)
		assert.Contains(r.t, status, "0 are not served, 0 have no replica, and 0 are moving")
	}
}

func scalingUpAndDown(r *release) {
	r.install(3, "--set=shutdown.delaySeconds=0", longLease)
	staying := r.pod(1)
	spends := r.spendThrough(func() string { return staying.addr("resp") })
	r.upgrade(7)
	r.awaitMembers(7)
	assert.NotContains(r.t, staying.clusterStatus(), "in one zone")

	// Four of seven pods go, which the cluster would not survive if they were only deleted.
	notes := r.upgrade(3)
	r.awaitMembers(3)
	run(r.t, "sh", "-c", regexp.MustCompile(`kubectl .* delete pvc .*|$`).FindString(notes))

	// After kubectl has set the number, Helm can still set it back.
	run(r.t, "kubectl", "scale", "statefulset", r.name, "--replicas=4")
	r.awaitMembers(4)
	r.upgrade(3)
	r.awaitMembers(3)
	spends.end()
	spends.expectCounted()
	for i := range 3 {
		assert.Len(r.t, r.podsOf(i), 1, "scaling restarts no pod")
	}
	assert.NoError(r.t, staying.command("cluster", "remove", "--missing-ok", "gone:7379").Run(), "so that the hook can be run again")
	assert.Error(r.t, staying.command("cluster", "remove", "gone:7379").Run())
}

// One machine is so much the largest that it would get every pod. They are only placed, and
// not run, as they are in another namespace.
func machinesWithoutZones(r *release) {
	r.create("/api/v1/namespaces", "metadata: {name: %s}", r.name)
	for i, cores := range []int{64, 1, 1} {
		r.create("/api/v1/nodes", `{metadata: {name: %s-%d, labels: {kubernetes.io/hostname: %[1]s-%[2]d, pool: %[1]s}}, spec: {taints: [{key: pool, effect: NoSchedule}]},
			status: {capacity: {cpu: "%[3]d", memory: %[4]dGi, pods: "100"}}}`, r.name, i, cores, 2*cores)
	}
	inOwnNamespace := "--namespace=" + r.name
	r.apply(run(r.t, "helm", "template", r.name, chart, inOwnNamespace,
		"--set=replicas=3,tolerations[0].key=pool,tolerations[0].operator=Exists,nodeSelector.pool="+r.name), inOwnNamespace)
	var pods []podObject
	r.await("the pods to be placed", func() bool {
		pods, _ = listObjects[podObject](r.controlPlane, "/api/v1/namespaces/"+r.name+"/pods?fieldSelector=spec.nodeName!%3D")
		return len(pods) == 3
	})
	machines := map[string]int{}
	for _, p := range pods {
		machines[p.Spec.NodeName]++
	}
	assert.Len(r.t, machines, 3)
}

func lostVolumeAndRestartOfAll(r *release) {
	r.install(3, "--set=shutdown.delaySeconds=0")
	spends, client := &spends{release: r}, r.newClient(r.serviceAddr)
	defer func() { _ = client.Close() }()
	spends.spendFromEveryKey(client, 7, "DURABLE")

	r.pod(0).disconnect() // its machine has died, so it hands nothing over
	run(r.t, "kubectl", "delete", "pvc", "data-"+r.name+"-0", "--wait=false")
	run(r.t, "kubectl", "delete", "pod", r.name+"-0", "--force")
	r.await("the pod to be replaced", func() bool { return len(r.podsOf(0)) == 2 })
	r.awaitReady(3)
	spends.expectCounted()
	assert.NotEqual(r.t, r.podsOf(0)[0].volume, r.pod(0).volume)

	run(r.t, "kubectl", "delete", "pods", "--selector=app.kubernetes.io/instance="+r.name, "--wait=false")
	r.await("the pods to be replaced", func() bool { return len(r.podsOf(0)) == 3 && len(r.podsOf(1)) == 2 && len(r.podsOf(2)) == 2 })
	r.awaitReady(3)
	spends.expectCounted()
}

func oneServerWithSecrets(r *release) {
	clients, servers := tlstest.NewAuthority(r.t), tlstest.NewAuthority(r.t)
	clientFiles, serverFiles := tlstest.In(r.t.TempDir()), tlstest.In(r.t.TempDir())
	clients.Write(clientFiles)
	issue := func(by *tlstest.Authority) {
		by.Write(serverFiles)
		r.apply(run(r.t, "kubectl", "create", "secret", "tls", "server", "--cert="+serverFiles.Cert, "--key="+serverFiles.Key, "--dry-run=client", "--output=yaml"))
		r.tls = by.Client(clients)
	}
	issue(servers)
	run(r.t, "kubectl", "create", "secret", "generic", "clients", "--from-file=ca.crt="+clientFiles.CA)
	r.create(inNamespace("secrets"), `{metadata: {name: users}, stringData: {users.yaml: "prometheus: {password: 'sha256:%x', role: metrics}"}}`, sha256.Sum256([]byte("scrape")))
	r.create(inNamespace("secrets"), `{metadata: {name: scraper}, stringData: {username: prometheus, password: scrape}}`)
	r.install(1, "--set=tls.secret=server,tls.clientCASecret=clients,auth.usersSecret=users", "--set-file=policies.text=../../../examples/policies.yaml",
		"--set=serviceMonitor.enabled=true,serviceMonitor.loginSecret=scraper,serviceMonitor.tlsConfig.serverName=rlserver")

	remaining := func(policy string) string {
		client := r.newClient(r.serviceAddr)
		defer func() { _ = client.Close() }()
		reply, err := client.Do(r.t.Context(), "RL.CHECK", "ann", policy).Slice()
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(reply[2])
	}
	assert.Equal(r.t, "4", remaining("login"))
	assert.Contains(r.t, r.scrape(), "\nrlserver_ready 1\n")
	r.tls = servers.Client(nil)
	assert.NotEqual(r.t, "3", remaining("login"), "a client needs a certificate")

	issue(tlstest.NewAuthority(r.t))
	r.upgrade(1, "--set-literal=policies.text={login: {limits: {tries: log 5 1h}}, signup: {limits: {tries: log 3 1h}}}")
	r.await("the new certificate and policies", func() bool { return remaining("signup") == "2" })
	assert.Len(r.t, r.podsOf(0), 1, "those need no restart")

	r.upgrade(1, "--set=image.tag=next")
	assert.Len(r.t, r.podsOf(0), 2)
	assert.Equal(r.t, "1", remaining("signup"))

	refusal, err := r.try("upgrade", "--reuse-values", "--set=replicas=3")
	assert.Error(r.t, err)
	assert.Contains(r.t, refusal, "cannot change between one server and a cluster")
}

func envoysService(r *release) {
	const rules = `--set-json=envoy.files={"edge.yaml": "{domain: edge, descriptors: [{key: user, rate_limit: {unit: day, requests_per_unit: %d}}]}"}`
	r.install(1, "--set=grpc.enabled=true,extraArgs={--grpc-no-login},serviceMonitor.enabled=true", fmt.Sprintf(rules, 5))
	ready, ports := r.state.Load().readyEndpoints(r.name)
	conn, err := grpc.NewClient(addrIn(ready[0], ports, "grpc"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(r.t, err)
	defer func() { _ = conn.Close() }()
	limit := func() uint32 {
		user := &common.RateLimitDescriptor{Entries: []*common.RateLimitDescriptor_Entry{{Key: "user", Value: "ann"}}}
		reply, err := rls.NewRateLimitServiceClient(conn).ShouldRateLimit(r.t.Context(), &rls.RateLimitRequest{Domain: "edge", Descriptors: []*common.RateLimitDescriptor{user}})
		if !assert.NoError(r.t, err) {
			return 0
		}
		return reply.GetStatuses()[0].GetCurrentLimit().GetRequestsPerUnit()
	}
	assert.EqualValues(r.t, 5, limit())
	r.upgrade(1, fmt.Sprintf(rules, 9))
	r.await("the new rules", func() bool { return limit() == 9 })
	assert.Len(r.t, r.podsOf(0), 1, "they need no restart")
	assert.Contains(r.t, r.scrape(), "\nratelimit_service_total_requests", "as the user that the chart has made")
}

// scrape fetches the metrics of the one target that the release's ServiceMonitor describes.
func (r *release) scrape() string {
	type secretKey struct{ Name, Key string }
	monitor, err := getObject[struct {
		Spec struct {
			Selector  struct{ MatchLabels map[string]string }
			Endpoints []struct {
				Port, Path, Scheme string
				BasicAuth          struct{ Username, Password secretKey }
			}
		}
	}](r.controlPlane, "/apis/monitoring.coreos.com/v1/namespaces/"+namespace+"/servicemonitors/"+r.name)
	require.NoError(r.t, err)
	state, target := r.state.Load(), monitor.Spec.Endpoints[0]
	selected := slices.DeleteFunc(slices.Clone(state.slices), func(s endpointSlice) bool {
		for label, value := range monitor.Spec.Selector.MatchLabels {
			if s.Metadata.Labels[label] != value {
				return true
			}
		}
		return false
	})
	require.Len(r.t, selected, 1)
	request, _ := http.NewRequestWithContext(r.t.Context(), http.MethodGet, cmp.Or(target.Scheme, "http")+"://"+addrIn(selected[0].Endpoints[0], selected[0].Ports, target.Port)+target.Path, nil)
	read := func(from secretKey) string { return filesOf(state.secrets, from.Name)[from.Key] }
	request.SetBasicAuth(read(target.BasicAuth.Username), read(target.BasicAuth.Password))
	response, err := (&http.Transport{TLSClientConfig: r.tls}).RoundTrip(request)
	require.NoError(r.t, err)
	defer func() { _ = response.Body.Close() }()
	metrics, _ := io.ReadAll(response.Body)
	return string(metrics)
}

// The API server refuses a field that it does not know, and warns of a pod that it would not admit.
func everyValueIsAccepted(r *release) {
	for _, values := range everyKindOfValues {
		assert.NotContains(r.t, r.apply(run(r.t, "helm", append([]string{"template", r.name, chart}, values...)...), "--dry-run=server", "--validate=strict"), "Warning")
	}
}
