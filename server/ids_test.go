package server

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// The replies of single commands are in testdata/quotas.txt.

func TestAScriptUsesIdsWithoutHoldingUpOtherKeys(t *testing.T) {
	const spend = "redis.call('rl.token', KEYS[1], 10, 1, ARGV[1], ARGV[2], 'r1') "
	s := start(t, unhurried)
	client := s.dial()
	eval := func(script string, args ...string) string {
		return client.Call(append([]string{"EVAL", script, "1", "k"}, args...)...).String()
	}
	assert.Equal(t, "1 10 6 0 4000", eval(spend+"return "+spend, "4", "ID"))
	assert.Equal(t, "1 10 9 0 1000", eval("return "+spend, "1", "SETTLE"))
	s.playOn(client, "RL.TOKEN k 10 1 4 ID r1 -> 1 10 6 0 4000\nRL.TOKEN k 10 1 0 -> 1 10 9 0 1000")
	assert.Zero(t, s.commands.Stats().Undeclared)

	// This one is undone and run again, which must not take its own id for a repeat.
	client.Do("FLUSHALL")
	assert.Equal(t, "OK", eval(spend+"return redis.call('set', 'undeclared', 1)", "3", "ID"))
	s.playOn(client, "RL.TOKEN k 10 1 0 -> 1 10 7 0 3000\nRL.TOKEN k 10 1 1 SETTLE r1 -> 1 10 9 0 1000")
}

func TestIdsUnderAPolicy(t *testing.T) {
	const others = `
banning: {limits: {l: fixed 10 1h}, ban: 1m}
shadow: {limits: {l: fixed 10 1h}, shadow: true}`
	s := startWithPolicies(t, "p: {limits: {a: fixed 10 1h, b: fixed 100 1h}, exempt: [vip]}"+others)
	s.play(`
		RL.CHECK u p 4 ID r1 -> 1 10 6 0 3600000 1
		RL.CHECK u p 4 ID r1 -> 1 10 6 0 3600000 1
		RL.CHECK u p 5 ID r1 -> ERR another call
		RL.CHECK other p 5 ID r1 -> 1 10 5 0 3600000 1
		RL.CHECK vip p 5 ID r1 -> 1 10 10 0 0 0
		RL.CHECK vip p 5 SETTLE r1 -> 1 10 10 0 0 0
		# A ban stops neither a repeat nor a settle.
		RL.CHECK u banning 9 ID r1 -> 1 10 1 0 3600000 1
		RL.CHECK u banning 9 ID r2 -> 0 10 0 3600000 3600000 0
		RL.CHECK u banning 9 ID r1 -> 1 10 1 0 3600000 1
		RL.CHECK u banning 2 SETTLE r1 -> 1 10 0 0 3600000 0
		RL.CHECK u banning 3 ATLEAST -> 1 10 0 0 3600000 0
		+ 1m
		RL.CHECK u banning 0 -> 1 10 7 0 3540000 1
		# What a shadow lets through can be settled, and still costs nothing.
		RL.CHECK u shadow 11 ID r1 -> 1 10 10 0 0 1
		RL.CHECK u shadow 5 SETTLE r1 -> 1 10 10 0 0 1`)

	require.NoError(t, os.WriteFile(s.config.PoliciesFile, []byte("p: {limits: {new: fixed 50 1h, b: fixed 20 1h}}"+others), 0o600))
	require.NoError(t, s.Reload())
	s.play(`
		RL.CHECK u p 4 ID r1 -> 1 10 6 0 3540000 1
		RL.CHECK u p 1 SETTLE r1 -> 1 20 19 0 3540000 2`)
	assert.Contains(t, s.get("/metrics").body, "rlserver_id_repeats_total 3\n")
}

func TestTheCheckRoleMaySettleButNotLoadUsage(t *testing.T) {
	s := startWith(t, func(c *Config) {
		withUsers(t)(c)
		c.PoliciesFile = writeFile(t, "p: {limits: {l: fixed 10 1h}}")
	})
	s.playOn(s.dialAs("check"), `
		RL.CHECK u p 4 ID r1 -> 1 10 6 0 3600000 1
		RL.CHECK u p 1 SETTLE r1 -> 1 10 9 0 3600000 1
		RL.CHECK u p 5 ATLEAST -> NOPERM ATLEAST`)
	s.playOn(s.dialAs("read"), "RL.CHECK u p 0 SETTLE r1 -> NOPERM")
	s.playOn(s.dialAs("write"), "RL.CHECK u p 5 ATLEAST -> 1 10 5 0 3600000 1")
}

// checkIDsOverHTTP needs a policy p of 10 in a window, and a server with a directory.
func checkIDsOverHTTP(s *testServer, subject string) {
	for _, step := range [][2]string{
		{"cost=4&id=r1&keep=1h&durable=true", `200 .*"remaining":6`},
		{"cost=4&id=r1", `200 .*"remaining":6`},
		{"cost=5&id=r1", `409 .*another call`},
		{"cost=1&settle=r1", `200 .*"remaining":9`},
		{"cost=1&settle=r2", `404 .*the id is unknown`},
		{"cost=7&atleast=true", `200 .*"remaining":3`},
		{"cost=2&refund=0&id=r3", `200 .*"remaining":5`},
		{"cost=2&refund=0&id=r3", `200 .*"remaining":5`},
		{"cost=8&force=true&peek=false", `200 .*"remaining":0`},
		{"id=", `400 .*1 to 128 bytes`},
		{"id=" + strings.Repeat("x", 129), `400 .*1 to 128 bytes`},
		{"id=r1&peek=true", `400 .*PEEK does not go with ID`},
		{"durable=yes", `400 .*true or false`},
	} {
		got := s.request("POST", "/v1/check/p?subject="+subject+"&"+step[0])
		assert.Regexp(s.t, step[1], fmt.Sprint(got.StatusCode, " ", got.body), step[0])
	}
}

func TestIdsOverHTTP(t *testing.T) {
	s := startWith(t, func(c *Config) {
		c.Dir, c.HTTP, c.PoliciesFile = t.TempDir(), listen(t), writeFile(t, "p: {limits: {l: fixed 10 1d}}")
	})
	checkIDsOverHTTP(s, "u")
	for _, want := range []string{"9", "8"} {
		assert.Equal(t, want, s.get("/v1/auth/p?id=r1", "Idempotency-Key: r1").Header.Get("RateLimit-Remaining"), "forward auth takes no id")
	}
	assert.Equal(t, 400, startWith(t, func(c *Config) { c.HTTP, c.PoliciesFile = listen(t), writeFile(t, "p: {limits: {l: fixed 10 1d}}") }).
		request("POST", "/v1/check/p?subject=u&durable=true").StatusCode)
}

func TestIdsInACluster(t *testing.T) {
	nodes := startCluster(t, 3, func(_ int, c *Config) {
		c.HTTP, c.PoliciesFile = listen(t), writeFile(t, "p: {limits: {l: fixed 10 1d FROMFIRST}}")
	})
	here, client := nodes[0], nodes[0].dial()
	for _, owner := range nodes[:2] {
		checkIDsOverHTTP(here, tagOn(owner))
		key := tagOn(owner) + "tx"
		reply := transact(client, strings.Fields("RL.LOG "+key+" 10 1d 4 ID r1 DURABLE"), strings.Fields("RL.LOG "+key+" 10 1d 4 ID r1"))
		assert.Regexp(t, `^1 10 6 0 \d+ 1 10 6 0 `, reply.String())
	}

	const keys, spend = 1000, "RL.FIXED k%d 1 1d FROMFIRST ID r1"
	require.Equal(t, map[string]int{"1": keys}, client.Repeat(keys, spend+" DURABLE"))
	nodes[2].shutDown()
	nodes[:2].settle()
	expectRepeats := func(client *resptest.Client) {
		assert.Equal(t, map[string]int{"1": keys}, client.Repeat(keys, spend), "the ids have moved with their keys")
		assert.Equal(t, map[string]int{"0": keys}, client.Repeat(keys, "RL.FIXED k%d 1 1d FROMFIRST"))
	}
	expectRepeats(client)
	expectRepeats(nodes[1].dial())
}
