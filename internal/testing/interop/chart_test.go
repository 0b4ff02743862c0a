//go:build interop

package interop

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const chart = "../../../packaging/helm"

// everyKindOfValues takes each branch of the templates that needs no live release.
var everyKindOfValues = [][]string{
	{},
	{"--values=testdata/chart_values.yaml"},
	{"--set=replicas=3,auth.enabled=false,serviceMonitor.enabled=true,policies.configMap=mine,envoy.configMap=gateway"},
}

// offlineHelm runs a command that needs no cluster, and keeps it from the user's own.
func offlineHelm(t *testing.T, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "helm", args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestTheChartPassesLint(t *testing.T) {
	t.Parallel()
	for _, values := range everyKindOfValues {
		output, err := offlineHelm(t, append([]string{"lint", "--strict", chart}, values...)...)
		assert.NoError(t, err, output)
	}
}

func TestTheChartOffersEnvoysServiceOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	plain, err := offlineHelm(t, "template", "rlserver", chart)
	assert.NoError(t, err)
	assert.NotRegexp(t, "grpc|envoy", plain)
	full, _ := offlineHelm(t, "template", "rlserver", chart, "--values=testdata/chart_values.yaml")
	for _, text := range []string{"--grpc=8081", "port: 9001, targetPort: grpc", "--envoy-config=/etc/rlserver/envoy", "mountPath: /etc/rlserver/envoy,", "edge.yaml: |"} {
		assert.Contains(t, full, text)
	}
}

// Helm drops a value that is null, as one is that a file leaves blank.
func TestTheChartTakesABlankOptionalValueForNone(t *testing.T) {
	t.Parallel()
	plain := []string{"template", "rlserver", chart, "--set=replicas=3,auth.passwordSecret=password,cluster.secret=nodes,serviceMonitor.enabled=true"}
	want, err := offlineHelm(t, plain...)
	require.NoError(t, err, want)
	got, _ := offlineHelm(t, append(plain, "--set=tls.secret=null,tls.clientCASecret=null,auth.usersSecret=null,policies.text=null,policies.configMap=null,"+
		"envoy.files=null,envoy.configMap=null,podLabels=null,podAnnotations=null,affinity=null,extraArgs=null,serviceMonitor.labels=null")...)
	assert.Equal(t, want, got)
}

func TestTheChartRefusesValuesThatCannotWork(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		"replicas=2":                                 "1, or 3 or more",
		"replicaCount=3":                             "'replicaCount' not allowed",
		"shutdown.graceSeconds=10":                   "/shutdown/graceSeconds",
		"policies.text=a,policies.configMap=b":       "not both",
		"envoy.files.a=b,envoy.configMap=c":          "not both",
		"grpc.enabled=true":                          "needs envoy.files",
		"tls.clientCASecret=ca":                      "needs tls.secret",
		"auth.enabled=false,auth.usersSecret=users":  "need auth.enabled",
		"auth.enabled=null":                          "missing property 'enabled'",
		"replicas=null":                              "missing property 'replicas'",
		"image.tag=null":                             "missing property 'tag'",
		"cluster.domain=null":                        "missing property 'domain'",
		"shutdown.graceSeconds=null":                 "missing property 'graceSeconds'",
		"tls.secret=tls,serviceMonitor.enabled=true": "needs serviceMonitor.tlsConfig",
	} {
		output, err := offlineHelm(t, "template", "rlserver", chart, "--set="+values)
		assert.Error(t, err, values)
		assert.Contains(t, output, cause)
	}
	output, _ := offlineHelm(t, "template", strings.Repeat("a", 44), chart)
	assert.Contains(t, output, "up to 52 letters")
}
