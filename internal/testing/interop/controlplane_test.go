//go:build interop

package interop

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

const (
	// isolatedBinary is the variable that tells a test which isolate has started where the server is.
	isolatedBinary = "INTEROP_ISOLATED_BINARY"

	apiServer = "https://127.0.0.1:6443"
	namespace = "limits"
	// bridgeIP is this process's address on the pods' network.
	bridgeIP = "10.244.0.1"

	// kubePatience is for any one step. It is many times what a step takes, for a machine that is busy.
	kubePatience = 5 * time.Minute
)

// isolate runs the test again with a network, mounts and processes of its own, and reports
// whether this is that run. So it can reach nothing else, and leaves nothing behind.
func isolate(t *testing.T) (isInside bool) {
	if os.Getenv(isolatedBinary) != "" {
		run(t, "mount", "-t", "tmpfs", "tmpfs", "/run")
		ip(t, "link set lo up", "link add pods type bridge", "address add "+bridgeIP+"/24 dev pods", "link set pods up")
		return true
	}
	unshare := []string{"--net", "--pid", "--mount-proc", "--kill-child"}
	if output, err := exec.CommandContext(t.Context(), "unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		cannotRun(t, "this user cannot make namespaces: "+string(output))
	}
	cmd := exec.CommandContext(t.Context(), "unshare", append(unshare, os.Args[0], "-test.run=^"+t.Name()+"$", "-test.parallel=8", "-test.timeout=9m", "-test.v")...)
	cmd.Env = []string{isolatedBinary + "=" + binary, "PATH=" + os.Getenv("PATH"), "HOME=/run", "TMPDIR=/run", "KUBECONFIG=/run/kubeconfig"}
	cmd.Env = append(cmd.Env, "GOGC=400") // Helm and the API server would spend much of their time collecting
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	require.NoError(t, cmd.Run())
	return false
}

func ip(t *testing.T, commands ...string) {
	for _, command := range commands {
		run(t, "ip", strings.Fields(command)...)
	}
}

// controlPlane is a real Kubernetes API server, with its controllers and scheduler.
type controlPlane struct {
	t      *testing.T
	client *http.Client
	token  string
	// caFile has the authority of the API server's certificate.
	caFile string
}

const kubeconfig = `
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`

func startControlPlane(t *testing.T) *controlPlane {
	dir, authority := t.TempDir(), tlstest.NewAuthority(t)
	p := &controlPlane{t: t, token: rand.Text(), client: &http.Client{Transport: &http.Transport{TLSClientConfig: authority.Client(nil), ForceAttemptHTTP2: true}}}
	files, tokens, signingKey, config := tlstest.In(dir), filepath.Join(dir, "tokens"), filepath.Join(dir, "signing.pem"), os.Getenv("KUBECONFIG")
	authority.Write(files)
	p.caFile = files.CA
	require.NoError(t, os.WriteFile(tokens, []byte(p.token+",admin,1,system:masters\n"), 0o600))
	require.NoError(t, os.WriteFile(signingKey, newSigningKey(t), 0o600))
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, kubeconfig, namespace, apiServer, files.CA, p.token), 0o600))

	p.start("etcd", "--data-dir="+filepath.Join(dir, "etcd"), "--heartbeat-interval=10", "--election-timeout=100")
	p.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--advertise-address="+bridgeIP, "--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file="+files.Cert, "--tls-private-key-file="+files.Key, "--token-auth-file="+tokens, "--authorization-mode=RBAC",
		"--service-account-issuer="+apiServer, "--service-account-key-file="+signingKey, "--service-account-signing-key-file="+signingKey,
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition", "--enable-priority-and-fairness=false",
		"--feature-gates=PodTopologyLabelsAdmission=true") // as it is by default from 1.35 on
	require.Eventually(t, func() bool { _, err := p.call(http.MethodGet, "/readyz", ""); return err == nil }, kubePatience, 100*time.Millisecond)

	common := []string{"--kubeconfig=" + config, "--leader-elect=false", "--secure-port=0"}
	p.start("kube-controller-manager", append(common, "--pvclaimbinder-sync-period=1s", // or a claim that loses a race for a volume waits 15 s
		"--controllers=statefulset,endpointslice,job,disruption,persistentvolume-binder,pvc-protection,garbagecollector")...)
	p.start("kube-scheduler", common...)
	return p
}

func newSigningKey(t *testing.T) []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
}

// start shows the end of the program's log if the test fails.
func (p *controlPlane) start(program string, args ...string) {
	const shownBytes = 2000
	var log bytes.Buffer
	cmd := exec.CommandContext(p.t.Context(), program, args...)
	cmd.Stderr = &log
	require.NoError(p.t, cmd.Start())
	p.t.Cleanup(func() {
		_ = cmd.Wait()
		if p.t.Failed() {
			p.t.Logf("%s:\n%s", program, log.Bytes()[max(0, log.Len()-shownBytes):])
		}
	})
}

func (p *controlPlane) call(method, path, body string) ([]byte, error) {
	request, _ := http.NewRequestWithContext(context.WithoutCancel(p.t.Context()), method, apiServer+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+p.token)
	request.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		return nil, fmt.Errorf("%s %s: %s", method, path, reply)
	}
	return reply, err
}

// create posts an object in YAML.
func (p *controlPlane) create(collection, format string, args ...any) {
	_, err := p.call(http.MethodPost, collection, fmt.Sprintf(format, args...))
	require.NoError(p.t, err)
}

// inNamespace returns the path of one of the core API's collections, or of something in it.
func inNamespace(parts ...string) string {
	return "/api/v1/namespaces/" + namespace + "/" + strings.Join(parts, "/")
}

func getObject[T any](p *controlPlane, path string) (object T, err error) {
	reply, err := p.call(http.MethodGet, path, "")
	if err == nil {
		err = json.Unmarshal(reply, &object)
	}
	return object, err
}

func listObjects[T any](p *controlPlane, path string) ([]T, error) {
	list, err := getObject[struct{ Items []T }](p, path)
	return list.Items, err
}
