package envoy

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAConfigMapsChangesAreLoaded(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege there")
	}
	dir, version := t.TempDir(), 0
	// As the kubelet does: each file is a link through ..data, which is swapped for a link to the new version.
	publish := func(descriptor string) {
		version++
		name := fmt.Sprint("..version", version)
		writeFile(t, filepath.Join(dir, name, "d.yaml"), "domain: d\ndescriptors: ["+descriptor+"]")
		require.NoError(t, os.Symlink(name, filepath.Join(dir, "..data_tmp")))
		require.NoError(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	publish("{key: u, rate_limit: {unit: hour, requests_per_unit: 5}}")
	require.NoError(t, os.Symlink("..data/d.yaml", filepath.Join(dir, "d.yaml")))
	s := startOffline(t, Options{Dir: dir}, "")
	s.play("u=a -> OK 4")

	publish("{key: u, rate_limit: {unit: hour, requests_per_unit: 10}}")
	s.pollFiles()
	s.play("u=a -> OK 3")
	s.pollFiles()
	s.play("u=a -> OK 7")

	publish("{key: u, rate_limit: {unit: fortnight}}")
	for range 4 {
		s.pollFiles()
	}
	s.play("u=a -> OK 6")
	assert.Equal(t, 1, strings.Count(s.log.String(), "d.yaml:2: the unit must be"))
	assert.True(t, s.stats.isStale.Load())
	assert.Equal(t, map[string]float64{"": 1}, s.metric("config_load_error"))
	assert.Equal(t, map[string]float64{"d u": 4}, s.metric("rate_limit_total_hits"))

	publish("{key: v, policy: absent}")
	for range 4 {
		s.pollFiles()
	}
	s.play("u=a -> OK 0")
	assert.False(t, s.stats.isStale.Load())
	assert.Equal(t, 1, strings.Count(s.log.String(), "d.yaml:2: unknown policy 'absent'"))
	assert.Equal(t, map[string]float64{"d v": 0}, s.metric("rate_limit_total_hits"))
}

func TestAReloadLogsTheRulesThatChanged(t *testing.T) {
	dir := rulesDir(t, "- {key: u, rate_limit: {unit: hour, requests_per_unit: 5}}\n- {key: same, policy: p}")
	s := startOffline(t, Options{Dir: dir}, "p: {secret: true, limits: {l: log 1 1h}}")
	writeFile(t, filepath.Join(dir, "d.yaml"), `
domain: d
descriptors:
  - {key: u, shadow_mode: true, rate_limit: {unit: day, requests_per_unit: 9}}
  - {key: same, policy: p}
  - {key: token, value: hush, policy: {name: p, subject: [token]}}`)
	require.NoError(t, s.Reload())
	log := s.log.String()
	assert.Equal(t, 2, strings.Count(log, "change=reload"))
	assert.Contains(t, log, `name="rule d.u" was="5 per hour" now="9 per day, shadow_mode"`)
	assert.Regexp(t, `name="rule d.token_\S+" was="" now="policy p, subject token"`, log)
	assert.NotContains(t, log, "hush")
}
