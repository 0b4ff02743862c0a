//go:build interop

package interop

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// pod stands in for a container engine's sandbox. Its processes have an address of their own,
// run as the pod's user, and see no files but the server, its libraries and the pod's volumes.
type pod struct {
	podObject
	t         *testing.T
	container containerSpec
	// link names its network namespace, and the cable to it.
	link, ip, root string
	log            *os.File
	// volume is the directory of its persistent volume.
	volume string
	// projected has the files that each Secret or ConfigMap has put in its directory.
	projected map[string]map[string]string
	// statusAtStart is what "rlserver cluster status" printed when the startup probe passed.
	statusAtStart atomic.Pointer[string]
}

func newPod(t *testing.T, object podObject, number int) *pod {
	p := &pod{
		podObject: object, t: t, container: object.Spec.Containers[0], projected: map[string]map[string]string{},
		link: fmt.Sprint("pod", number), ip: fmt.Sprint(strings.TrimSuffix(bridgeIP, "1"), number), root: fmt.Sprint("/run/pods/", number),
	}
	var err error
	p.log, err = os.Create("/run/" + p.link + ".log")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s at %s:\n%s", p.Metadata.Name, p.ip, p.logged())
		}
	})
	return p
}

func (p *pod) logged() string {
	text, _ := os.ReadFile(p.log.Name())
	return string(text)
}

// missingTag is that of an image which cannot be pulled. Any other stands for the server.
const missingTag = "missing"

func (p *pod) lacksImage() bool { return strings.HasSuffix(p.container.Image, ":"+missingTag) }

func (p *pod) connect() {
	inside := "-netns " + p.link
	ip(p.t, "netns add "+p.link, "link add "+p.link+" up master pods type veth peer eth0 netns "+p.link,
		inside+" address add "+p.ip+"/24 dev eth0", inside+" link set eth0 up", inside+" link set lo up")
}

// disconnect leaves whoever still calls the address with silence.
func (p *pod) disconnect() { ip(p.t, "link set "+p.link+" down") }

func (p *pod) bind(source, target string, flags ...string) {
	run(p.t, "mount", append(flags, "--bind", "--mkdir", source, p.root+target)...)
}

// mount makes the pod's file system. It is all under /run, which ends with the test's mounts.
func (p *pod) mount(plane *controlPlane, state *kubeState) {
	require.NoError(p.t, os.MkdirAll(p.root+"/etc", 0o755))
	resolver := fmt.Sprintf("nameserver %s\nsearch %s.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n", bridgeIP, namespace)
	require.NoError(p.t, os.WriteFile(p.root+"/etc/resolv.conf", []byte(resolver), 0o644))
	require.NoError(p.t, os.WriteFile(p.root+"/rlserver", nil, 0o644))
	p.bind(binary, "/rlserver", "--read-only")
	for _, dir := range []string{"/lib", "/lib64", "/proc"} { // unlike the image's, this binary is not static
		if _, err := os.Stat(dir); err == nil {
			p.bind(dir, dir, "--read-only")
		}
	}
	for path, volume := range p.volumes() {
		if claim := volume.PersistentVolumeClaim.ClaimName; claim != "" {
			p.volume = p.attach(plane, claim)
			p.bind(p.volume, path)
		}
	}
	p.project(state)
	if p.Spec.AutomountServiceAccountToken {
		p.mountServiceAccount(plane)
	}
}

// mountServiceAccount gives the pod a real token, with no more rights than its account has.
func (p *pod) mountServiceAccount(plane *controlPlane) {
	dir := p.root + "/var/run/secrets/kubernetes.io/serviceaccount"
	require.NoError(p.t, os.MkdirAll(dir, 0o755))
	token := run(p.t, "kubectl", "create", "token", p.Spec.ServiceAccountName)
	require.NoError(p.t, os.WriteFile(dir+"/token", []byte(token), 0o644))
	run(p.t, "install", "--mode=644", plane.caFile, dir+"/ca.crt")
}

// volumes returns them by the path that each is mounted at.
func (p *pod) volumes() map[string]volumeSpec {
	volumes := map[string]volumeSpec{}
	for _, mount := range p.container.VolumeMounts {
		volumes[mount.MountPath] = p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v volumeSpec) bool { return v.Name == mount.Name })]
	}
	return volumes
}

// attach returns the directory of a claim's volume. Like a new ext4 file system, it is root's.
func (p *pod) attach(plane *controlPlane, claim string) string {
	bound, err := getObject[struct{ Spec struct{ VolumeName string } }](plane, inNamespace("persistentvolumeclaims", claim))
	require.NoError(p.t, err)
	dir := "/run/volumes/" + bound.Spec.VolumeName
	require.NoError(p.t, os.MkdirAll(dir+"/lost+found", 0o755))
	if group := p.Spec.SecurityContext.FSGroup; group != 0 {
		require.NoError(p.t, os.Chown(dir, 0, group))
		require.NoError(p.t, os.Chmod(dir, os.ModeSetgid|0o775))
	}
	return dir
}

// project brings the Secrets and ConfigMaps up to date as Kubernetes does: each file is a link
// through ..data, which is a link that is replaced.
func (p *pod) project(state *kubeState) {
	for path, volume := range p.volumes() {
		files := filesOf(state.secrets, volume.Secret.SecretName)
		maps.Copy(files, filesOf(state.configMaps, volume.ConfigMap.Name))
		if maps.Equal(files, p.projected[path]) {
			continue
		}
		p.projected[path] = files
		dir, version := p.root+path, fmt.Sprint("..", time.Now().UnixNano())
		require.NoError(p.t, os.MkdirAll(filepath.Join(dir, version), 0o755))
		for name, contents := range files {
			require.NoError(p.t, os.WriteFile(filepath.Join(dir, version, name), []byte(contents), 0o644))
			_ = os.Symlink("..data/"+name, filepath.Join(dir, name)) // unless it is there
		}
		require.NoError(p.t, os.Symlink(version, dir+"/..next"))
		require.NoError(p.t, os.Rename(dir+"/..next", dir+"/..data"))
	}
}

// command runs the server in the pod, with the image's variables and the container's.
func (p *pod) command(args ...string) *exec.Cmd {
	dockerfile, err := os.ReadFile("../../../Dockerfile")
	require.NoError(p.t, err)
	env := strings.Fields(string(regexp.MustCompile(`(?m)^ENV (.*)`).FindSubmatch(dockerfile)[1]))
	fields := map[string]string{"metadata.name": p.Metadata.Name, "status.podIP": p.ip}
	for label, value := range p.Metadata.Labels {
		fields["metadata.labels['"+label+"']"] = value
	}
	var references []string
	for _, variable := range p.container.Env {
		value := variable.Value + fields[variable.ValueFrom.FieldRef.FieldPath]
		env, references = append(env, variable.Name+"="+value), append(references, "$("+variable.Name+")", value)
	}
	network := "/run/netns/" + p.link
	if p.Spec.AutomountServiceAccountToken { // the API server's certificate is only for loopback
		network, env = "/proc/self/ns/net", append(env, "KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT=6443")
	}
	user := p.Spec.SecurityContext
	line := []string{"--net=" + network, "chroot", fmt.Sprintf("--userspec=%d:%d", user.RunAsUser, user.RunAsGroup), fmt.Sprint("--groups=", user.FSGroup), p.root, "/rlserver"}
	for _, arg := range args {
		line = append(line, strings.NewReplacer(references...).Replace(arg))
	}
	cmd := exec.CommandContext(p.t.Context(), "nsenter", line...)
	cmd.Env = slices.Concat(env, []string{"PATH=" + os.Getenv("PATH"), "GODEBUG=netdns=go"})
	return cmd
}

// clusterStatus is what the docs say to run with kubectl exec.
func (p *pod) clusterStatus() string {
	output, _ := p.command("cluster", "status").CombinedOutput()
	return string(output)
}

func (p *pod) noteStart() { p.statusAtStart.Store(new(p.clusterStatus())) }

// addr returns where one of the container's ports is.
func (p *pod) addr(portName string) string {
	for _, port := range p.container.Ports {
		if port.Name == portName {
			return fmt.Sprint(p.ip, ":", port.ContainerPort)
		}
	}
	return ""
}

func (p *pod) passes(probe *probeSpec) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.addr(probe.HTTPGet.Port)+probe.HTTPGet.Path, nil)
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}
