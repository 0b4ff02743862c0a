//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rlserver/rlserver/internal/base/periodic"
)

// kubeletInterval is far shorter than any probe's period, so that no wait hides a probe
// that passes too soon.
const kubeletInterval = 100 * time.Millisecond

// restartDelay is how long a container that has exited stays down.
const restartDelay = time.Second

// kubelet stands in for that of every machine. It runs the pods that the scheduler has
// placed, as processes.
type kubelet struct {
	*controlPlane
	state atomic.Pointer[kubeState]

	mu sync.Mutex
	// pods are all that it has ever run, in order.
	pods []*pod
}

func startKubelet(t *testing.T, plane *controlPlane) *kubelet {
	k, dns := &kubelet{controlPlane: plane}, startLaggingDNS(t)
	k.state.Store(new(kubeState))
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		periodic.Every(t.Context(), kubeletInterval, func() {
			state, err := plane.readState()
			if t.Context().Err() != nil || !assert.NoError(t, err) {
				return
			}
			k.state.Store(state)
			dns.learn(state)
			for _, p := range k.admit(state) {
				running.Go(func() { k.runPod(p) })
			}
		})
	})
	return k
}

// admit returns the pods that are new. None gets an address that has been used.
func (k *kubelet) admit(state *kubeState) (admitted []*pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, object := range state.pods {
		if object.Spec.NodeName != "" && !slices.ContainsFunc(k.pods, func(p *pod) bool { return p.Metadata.UID == object.Metadata.UID }) {
			p := newPod(k.t, object, len(k.pods)+2)
			k.pods, admitted = append(k.pods, p), append(admitted, p)
		}
	}
	return admitted
}

// podsNamed returns each pod that has had a name, the latest last.
func (k *kubelet) podsNamed(name string) []*pod {
	return k.podsWhere(func(p *pod) bool { return p.Metadata.Name == name })
}

func (k *kubelet) podsWhere(isWanted func(*pod) bool) []*pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(k.pods), func(p *pod) bool { return !isWanted(p) })
}

func (k *kubelet) runPod(p *pod) {
	p.connect()
	p.mount(k.controlPlane, k.state.Load())
	for p.lacksImage() && !k.isDeleted(p) && k.t.Context().Err() == nil {
		periodic.Sleep(k.t.Context(), kubeletInterval)
	}
	for !k.isDeleted(p) && k.t.Context().Err() == nil {
		k.report(p, "Running", false)
		err := k.runContainer(p)
		if p.Spec.RestartPolicy == "Never" {
			k.report(p, map[bool]string{true: "Succeeded", false: "Failed"}[err == nil], false)
			return
		}
		k.report(p, "Running", false)
		if !k.isDeleted(p) {
			periodic.Sleep(k.t.Context(), restartDelay)
		}
	}
	if k.t.Context().Err() == nil {
		p.disconnect()
		_, _ = k.call(http.MethodDelete, inNamespace("pods", p.Metadata.Name), fmt.Sprintf("{gracePeriodSeconds: 0, preconditions: {uid: %q}}", p.Metadata.UID))
	}
}

// runContainer returns when the process has ended, by itself or because its pod was deleted.
func (k *kubelet) runContainer(p *pod) error {
	cmd := p.command(p.container.Args...)
	cmd.Stdout, cmd.Stderr = p.log, p.log
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for probes := (prober{kubelet: k, pod: p}); !k.isDeleted(p); {
		select {
		case err := <-ended:
			return err
		case <-time.After(kubeletInterval):
			p.project(k.state.Load())
			probes.probe()
		}
	}
	kill := time.AfterFunc(time.Duration(p.Spec.TerminationGracePeriodSeconds)*time.Second, func() { _ = cmd.Process.Kill() })
	defer kill.Stop()
	term := time.AfterFunc(time.Duration(p.container.Lifecycle.PreStop.Sleep.Seconds)*time.Second, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	defer term.Stop()
	return <-ended
}

func (k *kubelet) isDeleted(p *pod) bool {
	return !slices.ContainsFunc(k.state.Load().pods, func(o podObject) bool { return o.Metadata.UID == p.Metadata.UID && o.Metadata.DeletionTimestamp == "" })
}

// report may fail, as the pod can be gone by then.
func (k *kubelet) report(p *pod, phase string, isReady bool) {
	const status = `{"metadata": {"uid": %q}, "status": {"phase": %q, "podIP": %[3]q, "podIPs": [{"ip": %[3]q}], "conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}]}}`
	ready := map[bool]string{true: "True", false: "False"}[isReady]
	_, _ = k.call(http.MethodPatch, inNamespace("pods", p.Metadata.Name, "status"), fmt.Sprintf(status, p.Metadata.UID, phase, p.ip, ready, time.Now().Format(time.RFC3339)))
}

// prober follows the probes of one run of a container.
type prober struct {
	kubelet             *kubelet
	pod                 *pod
	hasStarted, isReady bool
	lastPassed          time.Time
}

func (r *prober) probe() {
	p, c := r.pod, r.pod.container
	if c.StartupProbe == nil || !r.hasStarted && !p.passes(c.StartupProbe) {
		return
	}
	if !r.hasStarted {
		r.hasStarted = true
		assert.True(p.t, p.passes(c.LivenessProbe), p.Metadata.Name)
		p.noteStart()
	}
	period := time.Duration(c.ReadinessProbe.PeriodSeconds) * time.Second
	if time.Since(r.lastPassed) < period {
		return
	}
	if p.passes(c.ReadinessProbe) {
		r.lastPassed = time.Now()
	}
	patience := period * time.Duration(c.ReadinessProbe.FailureThreshold)
	if isReady := time.Since(r.lastPassed) < patience; isReady != r.isReady {
		r.isReady = isReady
		r.kubelet.report(p, "Running", isReady)
	}
}
