//go:build interop

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const chart = "../../../packaging/helm"

// everyKindOfValues takes each branch of the templates that needs no live release.
var everyKindOfValues = [][]string{
	{},
	{"--set=serviceMonitor.enabled=true"},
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
	for _, text := range []string{"--grpc=8081", "port: 9001, targetPort: grpc", "--envoy-config=/etc/rlserver/envoy", "mountPath: /etc/rlserver/envoy\n", "edge.yaml: |"} {
		assert.Contains(t, full, text)
	}
}

// Helm drops a value that is null, as one is that a file leaves blank.
func TestTheChartTakesABlankOptionalValueForNone(t *testing.T) {
	t.Parallel()
	plain := []string{"template", "rlserver", chart, "--set=replicas=3,auth.passwordSecret=password,cluster.secret=nodes",
		"--set=serviceMonitor.enabled=true,serviceMonitor.loginSecret=scraper"}
	want, err := offlineHelm(t, plain...)
	require.NoError(t, err, want)
	got, _ := offlineHelm(t, append(plain, "--set=tls.secret=null,tls.clientCASecret=null,auth.usersSecret=null,policies.text=null,policies.configMap=null,"+
		"envoy.files=null,envoy.configMap=null,podLabels=null,podAnnotations=null,affinity=null,extraArgs=null,serviceMonitor.labels=null")...)
	assert.Equal(t, want, got)
}

func TestTheChartRefusesValuesThatCannotWork(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		"replicas=2":                                     "1, or 3 or more",
		"enabled=false":                                  "condition: rlserver.enabled",
		"storage.size=2GB":                               "2GB is not a quantity",
		"resources.limits.memory=1gi":                    "1gi is not a quantity",
		"replicaCount=3":                                 "'replicaCount' not allowed",
		"shutdown.graceSeconds=10":                       "/shutdown/graceSeconds",
		"policies.text=a,policies.configMap=b":           "not both",
		"envoy.files.a=b,envoy.configMap=c":              "not both",
		"grpc.enabled=true":                              "needs envoy.files",
		"tls.clientCASecret=ca":                          "needs tls.secret",
		"auth.enabled=false,auth.usersSecret=users":      "need auth.enabled",
		"auth.enabled=null":                              "missing property 'enabled'",
		"replicas=null":                                  "missing property 'replicas'",
		"image.tag=null":                                 "missing property 'tag'",
		"cluster.domain=null":                            "missing property 'domain'",
		"shutdown.graceSeconds=null":                     "missing property 'graceSeconds'",
		"tls.secret=tls,serviceMonitor.enabled=true":     "needs serviceMonitor.tlsConfig",
		"auth.usersSecret=u,serviceMonitor.enabled=true": "needs serviceMonitor.loginSecret",
	} {
		output, err := offlineHelm(t, "template", "rlserver", chart, "--set="+values)
		assert.Error(t, err, values)
		assert.Contains(t, output, cause)
	}
	output, _ := offlineHelm(t, "template", strings.Repeat("a", 44), chart)
	assert.Contains(t, output, "up to 52 letters")
}

// parentChart returns the directory of a chart that depends on ours.
func parentChart(t *testing.T) string {
	const parent = `{apiVersion: v2, name: parent, version: 1.0.0,
  dependencies: [{name: rlserver, version: "*", condition: rlserver.enabled}]}`
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte(parent), 0o600))
	require.NoError(t, os.CopyFS(filepath.Join(dir, "charts", "rlserver"), os.DirFS(chart)))
	return dir
}

func TestTheChartCanBeASubchart(t *testing.T) {
	t.Parallel()
	parent := parentChart(t)
	for values, isRendered := range map[string]bool{
		"global.team=edge":                       true,
		"rlserver.enabled=true,global.team=edge": true,
		"rlserver.enabled=false":                 false,
	} {
		output, err := offlineHelm(t, "template", "shop", parent, "--set="+values)
		assert.NoError(t, err, output)
		assert.Equal(t, isRendered, strings.Contains(output, "name: shop-rlserver\n"), values)
	}
}

// Kubernetes gives a resource that has no request its limit.
func TestTheChartsRequestsFitItsLimits(t *testing.T) {
	t.Parallel()
	for resources, want := range map[string]string{
		`{"limits": {"memory": "8Gi", "cpu": 2}}`:                            `cpu: 250m`,
		`{"limits": {"memory": null, "cpu": 0.1}}`:                           `cpu: 0.1`,
		`{"limits": {"cpu": null}}`:                                          `cpu: 250m`,
		`{"limits": {"memory": 268435456}, "requests": {"memory": "512Mi"}}`: `cpu: 250m memory: 268435456`,
		`{"limits": {"memory": "512M"}, "requests": {"memory": "512Mi"}}`:    `cpu: 250m memory: 512M`,
		`{"limits": {"memory": "0.75Gi"}, "requests": {"memory": "600e6"}}`:  `cpu: 250m memory: "600e6"`,
	} {
		output, err := offlineHelm(t, "template", "rlserver", chart, "--set-json=resources="+resources)
		assert.NoError(t, err, output)
		assert.Contains(t, strings.Join(strings.Fields(output), " "), "requests: "+want+" securityContext:", resources)
	}
}
