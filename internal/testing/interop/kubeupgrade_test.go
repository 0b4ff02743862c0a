//go:build interop

package interop

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// expandableClass is the one storage class whose volumes can grow.
const expandableClass = "expandable"

// Each upgrade mends one mistake, and so uncovers the next.
func brokenInstall(r *release) {
	r.begin("install", "--set=replicas=4,shutdown.delaySeconds=0,cluster.domain=absent.invalid,image.tag="+missingTag)
	r.await("every pod to be stuck", r.everyPod(4, (*pod).lacksImage))

	refusal, err := r.try("upgrade", "--reuse-values", "--set=replicas=3")
	require.Error(r.t, err, "Helm cannot tell that the last node holds no keys")
	run(r.t, "sh", "-c", regexp.MustCompile(`kubectl scale [^,]*|$`).FindString(refusal))

	r.begin("upgrade", "--reuse-values", "--set=replicas=3,image.tag=next")
	r.await("the nodes to start under the wrong names", r.everyPod(3, func(p *pod) bool {
		return strings.Contains(p.logged(), "absent.invalid")
	}))
	r.upgrade(3, "--set=cluster.domain=cluster.local")
	r.awaitMembers(3)
}

func brokenUpgrades(r *release) {
	r.install(3, "--set=shutdown.delaySeconds=0")
	spends, client := &spends{release: r}, r.newClient(r.serviceAddr)
	defer func() { _ = client.Close() }()
	spends.spendFromEveryKey(client, 7)
	crashes := func(p *pod) bool { return strings.Contains(p.logged(), "--no-such-flag") }

	r.begin("upgrade", "--reuse-values", "--set=extraArgs={--no-such-flag}",
		"--set=cluster.secret=absent,auth.passwordSecret=absent")
	r.await("the last pod to crash", func() bool { return crashes(r.pod(2)) })
	r.upgrade(3, "--set-json=extraArgs=[]", "--set=cluster.secret=,auth.passwordSecret=")
	assert.Len(r.t, r.podsOf(0), 1, "the roll stops at the first pod that fails")
	assert.Len(r.t, r.podsOf(1), 1)

	// This time the others restart too, as they would if their machines were drained.
	r.begin("upgrade", "--reuse-values", "--set=image.tag="+missingTag)
	r.await("the last pod to be stuck", func() bool { return r.pod(2).lacksImage() })
	run(r.t, "kubectl", "delete", "pod", r.name+"-0", r.name+"-1", "--wait=false")
	r.await("every pod to be stuck", r.everyPod(3, (*pod).lacksImage))

	r.upgrade(3, "--set=image.tag=next", "--wait")
	spends.expectCounted()
}

func growingVolumes(r *release) {
	r.install(3, "--set=shutdown.delaySeconds=0,storage.className="+expandableClass)
	spends, client := &spends{release: r}, r.newClient(r.serviceAddr)
	defer func() { _ = client.Close() }()
	spends.spendFromEveryKey(client, 7)

	r.upgrade(3, "--set=storage.size=3072Mi")
	assert.Equal(r.t, []string{"3Gi", "3Gi", "3Gi"}, r.claimSizes())
	for i := range 3 {
		assert.Len(r.t, r.podsOf(i), 1, "growing restarts no pod")
	}

	// The pods that a new StatefulSet adopts are still replaced one at a time.
	r.upgrade(3, "--set=storage.size=4Gi,image.tag=next")
	assert.Equal(r.t, []string{"4Gi", "4Gi", "4Gi"}, r.claimSizes())
	r.expectRolledInTurn()
	spends.expectCounted()
}

func volumeThatCannotGrow(r *release) {
	r.begin("install", "--set=storage.className=absent")
	r.await("the claim", func() bool { return len(r.claimSizes()) == 1 })
	r.upgrade(1, "--set=storage.className=")

	before := r.statefulSetUID()
	r.upgrade(1, "--set=storage.size=2048Mi")
	assert.Equal(r.t, before, r.statefulSetUID(), "the same size in other units is no change")

	refusal, err := r.try("upgrade", "--reuse-values", "--set=storage.size=4Gi")
	require.Error(r.t, err, refusal)
	hooks := r.hookPods()
	assert.Contains(r.t, hooks[len(hooks)-1].logged(), "must support resize")
	assert.Equal(r.t, before, r.statefulSetUID(), "nothing has changed")

	run(r.t, "kubectl", "delete", "statefulset", r.name, "--cascade=orphan")
	r.upgrade(1, "--set=storage.size=4Gi")
	assert.Equal(r.t, []string{"2Gi"}, r.claimSizes(), "only a new claim has the new size")
	assert.Len(r.t, r.podsOf(0), 1)
}

func subchartWithSmallLimits(r *release) {
	run(r.t, "helm", "install", r.name, parentChart(r.t), "--set=rlserver.enabled=true,global.team=edge",
		"--set=rlserver.resources.limits.memory=256Mi,rlserver.resources.limits.cpu=100m")
	r.awaitReady(1)
	assert.Equal(r.t, map[string]string{"cpu": "100m", "memory": "256Mi"}, r.pod(0).container.Resources.Requests)
}

// everyPod returns whether the latest pod of each ordinal is as wanted.
func (r *release) everyPod(replicas int, isAsWanted func(*pod) bool) func() bool {
	return func() bool {
		for i := range replicas {
			if len(r.podsOf(i)) == 0 || !isAsWanted(r.pod(i)) {
				return false
			}
		}
		return true
	}
}

// hookPods returns those that have prepared an upgrade.
func (r *release) hookPods() []*pod {
	return r.podsWhere(func(p *pod) bool { return p.Spec.ServiceAccountName == r.name+"-prepare" })
}

func (r *release) claimSizes() (sizes []string) {
	claims, _ := listObjects[struct {
		Spec struct {
			Resources struct{ Requests struct{ Storage string } }
		}
	}](r.controlPlane, inNamespace("persistentvolumeclaims?labelSelector=app.kubernetes.io/instance%3D"+r.name))
	for _, claim := range claims {
		sizes = append(sizes, claim.Spec.Resources.Requests.Storage)
	}
	return sizes
}

func (r *release) statefulSetUID() string {
	path := fmt.Sprintf("/apis/apps/v1/namespaces/%s/statefulsets/%s", namespace, r.name)
	set, err := getObject[struct{ Metadata objectMeta }](r.controlPlane, path)
	require.NoError(r.t, err)
	return set.Metadata.UID
}
