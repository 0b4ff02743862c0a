package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	replayPolicies = "../../examples/policies.yaml"
	replayLog      = "../../examples/access.log"
)

func TestReplayPrintsWhatTheDocsShow(t *testing.T) {
	page, err := os.ReadFile("../../docs/replay.md")
	require.NoError(t, err)
	shown := regexp.MustCompile("(?s)```text\n(.*?)```").FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r", ""), -1)
	require.Len(t, shown, 2)

	output, err := rlserver(t, nil, "replay", "--policies", replayPolicies, "--policy", "search", "--compare", replayLog).CombinedOutput()
	require.NoError(t, err, "%s", output)
	for _, block := range shown {
		assert.Contains(t, string(output), block[1])
	}
}

func TestReplayReadsStandardInputAndWritesJSONAndAPage(t *testing.T) {
	page := filepath.Join(t.TempDir(), "page.html")
	cmd := rlserver(t, []string{"RLSERVER_POLICIES=" + replayPolicies, "RLSERVER_MAXMEMORY=1"}, "replay", "--policy", "login", "--json", "--html", page, "-")
	cmd.Stdin = strings.NewReader("time,user\n" + strings.Repeat("1700000000,ann\n", 7))
	output, err := cmd.Output()
	require.NoError(t, err)

	var report struct{ Requests, Denied, Bans int }
	require.NoError(t, json.Unmarshal(output, &report))
	assert.Equal(t, []int{7, 2, 1}, []int{report.Requests, report.Denied, report.Bans})
	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(html), "<code>ann</code>")
}

func TestReplayTakesAFormatAndItsFields(t *testing.T) {
	cmd := rlserver(t, nil, "replay", "--policies", replayPolicies, "--policy", "api", "--log-format", "$msec $remote_addr $how $what", "--method", "how", "--path", "what", "-")
	cmd.Stdin = strings.NewReader("1700000000.000 192.0.2.1 PUT /a\n")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "subject 192.0.2.1 (anonymous), method PUT, path /a")
}

func TestReplayTakesUnitsPerValuesAndPlans(t *testing.T) {
	policies := filepath.Join(t.TempDir(), "policies.yaml")
	require.NoError(t, os.WriteFile(policies, []byte(`llm:
  limits: {monthly: {rule: fixed 10 month, unit: tokens, per: key, durable: true}}
  plans: {pro: {monthly: fixed 20 month}}
  ban: [1m, 15m, 1h]`), 0o600))
	cmd := rlserver(t, nil, "replay", "--policies", policies, "--unit", "tokens=n", "--per", "key=k", "--plan", "tier", "-")
	cmd.Stdin = strings.NewReader("time,user,n,k,tier\n" + strings.Repeat("1700000000,acme,15,k1,pro\n", 2))
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Regexp(t, `monthly \(plan pro, in tokens, per key\) +20 +30 +30 +30`, string(output))
	assert.Contains(t, string(output), "banned for 1m, then 15m, then 1h each time.")
	assert.Contains(t, string(output), "the tokens from 'n', the key from 'k' and the plan from 'tier'.")
	assert.Contains(t, string(output), "cost 1, tokens 15, key k1, plan pro.")
}

func TestReplayTakesTheServersTrustedProxies(t *testing.T) {
	const log = "../../internal/tools/replay/testdata/cdn-hop.log"
	for variable, want := range map[string]string{"": "with --trusted-proxies", "192.0.2.0/24,::1": "of 6 subjects", "none": "of 1 subject"} {
		env := []string{"RLSERVER_TRUSTED_PROXIES=" + variable}
		output, _ := rlserver(t, env, "replay", "--policies", replayPolicies, "--policy", "search", log).CombinedOutput()
		assert.Contains(t, string(output), want)
	}
}

func TestReplayFailsWithTheCause(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty.log")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	for want, args := range map[string][]string{
		"api, login, search":      {replayLog},
		"missing.log":             {"--policy", "api", "missing.log"},
		"the log is empty":        {"--policy", "api", empty},
		"would overwrite":         {"--policy", "api", "--html", empty, empty},
		"--html needs the name":   {"--policy", "api", "--html", "--json", replayLog},
		"--zone takes":            {"--policy", "api", "--zone", "Mars", replayLog},
		"--trusted-proxies takes": {"--policy", "api", "--trusted-proxies", "cdn", replayLog},
		"--top must be 0 or more": {"--policy", "api", "--top=-1", replayLog},
		"unknown --unit 'tokens'": {"--policy", "api", "--unit", "tokens=n", replayLog},
		"unknown --per 'key'":     {"--policy", "api", "--per", "key=k", replayLog},
		"has no plans":            {"--policy", "api", "--plan", "tier", replayLog},
		"raise --maxmemory":       {"--policy", "api", "--maxmemory", "1kb", replayLog},
	} {
		output, err := rlserver(t, nil, append([]string{"replay", "--policies", replayPolicies}, args...)...).CombinedOutput()
		assert.Error(t, err, want)
		assert.Contains(t, string(output), want)
	}
}
