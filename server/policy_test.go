package server

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/slot"
)

const examplePolicies = "../examples/policies.yaml"

func withExamplePolicies(t *testing.T) func(*Config) {
	return func(c *Config) { c.PoliciesFile, c.HTTP = examplePolicies, listen(t) }
}

// withAllExamples adds the policy of the example service, which needs a directory.
func withAllExamples(t *testing.T) func(*Config) {
	var text []byte
	for _, path := range []string{examplePolicies, "../examples/llm/policies.yaml", "../examples/outbound/policies.yaml"} {
		part, err := os.ReadFile(path)
		require.NoError(t, err)
		text = append(text, part...)
	}
	return func(c *Config) { c.PoliciesFile, c.HTTP, c.Dir = writeFile(t, string(text)), listen(t), t.TempDir() }
}

func startWithPolicies(t *testing.T, text string) *testServer {
	return startWith(t, func(c *Config) {
		c.PoliciesFile, c.HTTP, c.Logger = writeFile(t, text), listen(t), slog.New(slog.DiscardHandler)
		c.Dir = t.TempDir()
	},
		func(s *Server) { s.tuning.policyPoll = time.Millisecond })
}

func TestACheckIsAllOfItsLimits(t *testing.T) {
	s := startWith(t, withExamplePolicies(t), unhurried)
	s.play(`
		RL.POLICIES -> api login search
		RL.POLICIES login -> limits tries log 5 1m ban_ms 900000 shadow 0
		RL.CHECK 10.9.0.1 api 1e9 ANONYMOUS -> 1 20 20 0 0 0
		RL.CHECK u api PEEK -> 1 20 20 0 0 1
		RL.CHECK u api 21 -> 0 20 20 -1 0 1
		DBSIZE -> 0
		RL.CHECK u api 15 -> 1 20 5 0 1500 1
		SELECT 3 -> OK
		RL.CHECK u api 6 -> 0 20 5 100 1500 1
		RL.CHECK u api 5 REFUND 0 -> 1 20 10 0 1000 1
		RL.CHECK u api 990 FORCE -> 1 20 0 0 100000 1
		RL.CHECK partner:1 api 990 FORCE -> 1 20 0 0 99000 1
		+ 2m
		RL.CHECK u api -> 0 1000 0 3480001 7076401 2
		RL.CHECK partner:1 api -> 1 20 19 0 100 1
		RL.RESET u api -> 1
		RL.RESET u api -> 0
		MULTI -> OK
		RL.CHECK u api 2 -> QUEUED
		SET selected 1 -> QUEUED
		EVAL return(redis.call('rl.check','u','api',3)) 0 -> QUEUED
		EXEC -> 1 20 18 0 200 1 OK 1 20 15 0 500 1
		KEYS * -> selected
		RL.CHECK u api 0.5 -> ERR whole number
		RL.CHECK u api UPTO -> ERR unknown option
		RL.CHECK u api PEEK FORCE -> ERR
		RL.CHECK u nope -> ERR unknown policy 'nope'
		RL.RESET u nope -> ERR unknown policy
		COMMAND GETKEYS RL.CHECK u api -> u`)
	assert.Contains(t, s.get("/metrics").body, `rlserver_policy_decisions_total{limit="hourly",outcome="denied",policy="api"} 1`)
	start(t).play("RL.CHECK u api -> ERR --policies")
}

func TestABanBeginsAtADenialAndIsNeverExtended(t *testing.T) {
	startWith(t, withExamplePolicies(t)).play(`
		RL.CHECK u login 5 -> 1 5 0 0 60000 1
		RL.CHECK u login PEEK -> 0 5 0 60000 60000 1
		+ 1m
		RL.CHECK u login 5 -> 1 5 0 0 60000 1
		RL.CHECK u login -> 0 5 0 900000 900000 0
		RL.CHECK other login -> 1 5 4 0 60000 1
		+ 14m
		RL.CHECK u login -> 0 5 0 60000 60000 0
		RL.CHECK u login PEEK -> 0 5 0 60000 60000 0
		RL.CHECK u login 6 -> 0 5 0 -1 60000 0
		+ 30s
		RL.CHECK u login 2 FORCE -> 1 5 0 0 60000 0
		+ 29.999s
		RL.CHECK u login -> 0 5 0 1 30001 0
		+ 1ms
		RL.CHECK u login -> 1 5 2 0 60000 1
		RL.CHECK u login 3 -> 0 5 0 900000 900000 0
		RL.RESET u login -> 1
		RL.CHECK u login -> 1 5 4 0 60000 1

		RL.CHECK replayed login 6 AT 1000 -> 0 5 0 -1 900000 0
		RL.CHECK replayed login AT 900999 -> 0 5 0 1 1 0
		RL.CHECK replayed login AT 901000 -> 1 5 4 0 60000 1`)
}

func TestAShadowStoresWhatEnforcingWould(t *testing.T) {
	const shadow = "p: {limits: {l: fixed 1 1m}, ban: 1h, shadow: true}"
	s := startWithPolicies(t, shadow)
	s.play("RL.CHECK u p -> 1 1 0 0 60000 1\nRL.CHECK u p -> 1 1 0 0 3600000 0\nRL.CHECK u p -> 1 1 0 0 3600000 0")
	require.NoError(t, os.WriteFile(s.config.PoliciesFile, []byte(strings.Replace(shadow, "true", "false", 1)), 0o600))
	require.NoError(t, s.Reload())
	s.play("RL.CHECK u p -> 0 1 0 3600000 3600000 0")
	for _, line := range []string{`"l",outcome="allowed"`, `"l",outcome="would_deny"`, `"",outcome="would_deny"`, `"",outcome="denied"`} {
		assert.Contains(t, s.get("/metrics").body, `rlserver_policy_decisions_total{limit=`+line+`,policy="p"} 1`)
	}
}

func TestNoTwoSubjectsShareStateAndEachStaysInItsSlot(t *testing.T) {
	s := startWithPolicies(t, `{a: {limits: {"b:c": log 1 1h}}, "a:b": {limits: {c: log 1 1h}}, "a%3Ab": {limits: {c: log 1 1h}, ban: 1h, subject_header: X}}`)
	client := s.dial()
	subjects := []string{"", "x", "c:x", ":x", "@x", "{x}", "{x}y", "{}", "}{", "x}", "{x", "\x00", "\xff\r\n", strings.Repeat("x", 4096)}
	known := map[string]bool{}
	for _, subject := range subjects {
		for _, options := range [][]string{{"a"}, {"a:b"}, {"a%3Ab"}, {"a%3Ab", "ANONYMOUS"}} {
			line := append([]string{"RL.CHECK", subject}, options...)
			require.Equal(t, []string{"1", "0"}, []string{client.Call(line...).Items[0].Text, client.Call(line...).Items[0].Text}, line)
		}
		for _, key := range client.Call("KEYS", "*").Strings() {
			if !known[key] {
				assert.Equal(t, slot.Of([]byte(subject)), slot.Of([]byte(key)), key)
			}
			known[key] = true
		}
	}
	assert.Len(t, known, 6*len(subjects))
	assert.True(t, known["rl:{2Ra}a:b%3Ac:x"], "stored keys keep their names from release to release")
	assert.Contains(t, client.Call("RL.CHECK", strings.Repeat("x", 4097), "a").Text, "at most 4096 bytes")
}

func TestPoliciesReloadHoweverTheFileIsReplaced(t *testing.T) {
	text := func(limit string) []byte { return fmt.Appendf(nil, "p:\n  limits:\n    l: %s\n", limit) }
	s := startWithPolicies(t, string(text("fixed 10 1m")))
	client, path := s.dial(), s.config.PoliciesFile
	becomes := func(want string) {
		s.await(want, func() bool { return client.Do("RL.CHECK u p PEEK") == want })
	}
	client.Do("RL.CHECK u p 4")

	require.NoError(t, os.WriteFile(path, text("fixed 20 1m"), 0o600))
	becomes("1 20 16 0 60000 1")
	require.NoError(t, os.Rename(writeFile(t, string(text("fixed 30 1m"))), path))
	becomes("1 30 26 0 60000 1")

	for _, broken := range []func() error{
		func() error { return os.WriteFile(path, append(text("fixed 99 1m"), "q: {limts: }"...), 0o600) },
		func() error { return os.WriteFile(path, nil, 0o600) },
		func() error { return os.Remove(path) },
	} {
		require.NoError(t, broken())
		assert.Error(t, s.Reload())
		s.playOn(client, "RL.CHECK u p PEEK -> 1 30 26 0 60000 1")
		assert.Contains(t, s.get("/metrics").body, "rlserver_policies_stale 1")
	}

	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(writeFile(t, string(text("token 30 1"))), link))
	require.NoError(t, os.Rename(link, path))
	becomes("1 30 26 0 4000 1")
	s.playOn(client, "RL.CHECK u p -> 1 30 25 0 5000 1")
}

func TestTheCheckRoleCannotLiftALimit(t *testing.T) {
	s := startWith(t, func(c *Config) { withUsers(t)(c); c.PoliciesFile = examplePolicies })
	s.playOn(s.dialAs("check"), `
		RL.CHECK u login 2 -> 1 5 3 0 60000 1
		RL.CHECK u login FORCE -> 1 5 2 0 60000 1
		RL.CHECK u login REFUND 0 -> NOPERM
		RL.CHECK u login AT 9999999999999 -> NOPERM
		RL.RESET u login -> NOPERM
		SELECT 1 -> OK
		RL.CHECK u login PEEK -> 1 5 2 0 60000 1`)
	s.playOn(s.dialAs("read"), "RL.CHECK u login PEEK -> 1 5 2 0 60000 1\nRL.CHECK u login -> NOPERM")
	s.playOn(s.dialAs("tenant"), "RL.CHECK u login -> NOPERM\nRL.RESET u login -> NOPERM\nRL.CHECK t:u login -> 1 5 4 0 60000 1\nRL.RESET t:u login -> 1")

	for login, want := range map[string]int{"X-Login: none": 401, basic("read"): 403, basic("tenant"): 403, basic("check"): 200} {
		assert.Equal(t, want, s.request("POST", "/v1/check/api?subject=u", login).StatusCode, login)
		assert.Equal(t, want, s.get("/v1/auth/api", login).StatusCode, login)
	}
}

func TestAVerboseReply(t *testing.T) {
	const limits = " limits name burst limit 20 remaining 19 reset_ms 100 name hourly limit 1000 remaining 999 reset_ms 7196401"
	const allowed = `allowed 1 limit 20 remaining 19 wait_ms 0 reset_ms 100 name burst position 1` + limits +
		` headers RateLimit-Limit 20 RateLimit-Remaining 19 RateLimit-Reset 1 RateLimit-Policy "burst";q=20;w=2 RateLimit "burst";r=19;t=1;a=19;w=1`
	client := startWith(t, withExamplePolicies(t)).dial()
	for range 2 {
		assert.Equal(t, allowed, regexp.MustCompile(`reset_ms \d{7}`).ReplaceAllString(client.Do("RL.CHECK u api ID x VERBOSE"), "reset_ms 7196401"))
	}
	client.Do("RL.LOG k 1 1m")
	assert.Regexp(t, `^allowed 0 .* name default position 1 limits name k limit 1 remaining 0 reset_ms 60000 headers .* Retry-After 60$`, client.Do("RL.LOG k 1 1m VERBOSE"))
	assert.Regexp(t, `^allowed 1 .* name api position 0 limits +headers `, client.Do("RL.CHECK 10.9.0.1 api ANONYMOUS VERBOSE"))
}

func TestAPolicyMayLetTheCheckRoleReset(t *testing.T) {
	s := startWith(t, func(c *Config) {
		withUsers(t)(c)
		c.PoliciesFile = writeFile(t, "login: {limits: {l: log 1 1h}, check_may_reset: true}\napi: {limits: {l: log 1 1h}}")
	})
	s.playOn(s.dialAs("check"), "RL.CHECK u login -> 1 ...\nRL.RESET u login -> 1\nRL.CHECK u login -> 1 ...\nRL.RESET u api -> NOPERM write")
	s.playOn(s.dialAs("read"), "RL.RESET u login -> NOPERM write")
}
