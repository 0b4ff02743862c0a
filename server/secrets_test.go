package server

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/slot"
	"github.com/rlserver/rlserver/internal/storage/frames"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

const (
	secretPolicies = `
api:
  subject_header: X-Api-Key
  limits:
    burst: log 100 1h
    monthly: {rule: fixed 1000 month, durable: true}
  plans: {pro: {monthly: fixed 5000 month}}
  overrides: {"partner:*": {monthly: fixed 2000 month}, s3cret-vip: {monthly: fixed 3000 month}}
`
	plainPolicies = secretPolicies + "  secret: false\n"
)

// fingerprintOf is as the manual has it.
func fingerprintOf(secret string) string {
	return fmt.Sprintf("sha256:%.16x:%d", sha256.Sum256([]byte(secret)), slot.Of([]byte(secret)))
}

// playWithFingerprints takes <name> for the fingerprint of that.
func (s *testServer) playWithFingerprints(script string) {
	s.t.Helper()
	s.play(regexp.MustCompile(`<\S+>`).ReplaceAllStringFunc(script, func(name string) string { return fingerprintOf(name[1 : len(name)-1]) }))
}

func (s *testServer) filesHold(text string) bool {
	paths, _ := filepath.Glob(filepath.Join(s.config.Dir, "*.rl?"))
	require.NotEmpty(s.t, paths)
	return slices.ContainsFunc(paths, func(path string) bool {
		contents, _ := os.ReadFile(path)
		return bytes.Contains(contents, []byte(text))
	})
}

func TestOnlyAFingerprintIsStoredOrShown(t *testing.T) {
	var log syncBuffer
	s := startWith(t, func(c *Config) {
		c.HTTP = listen(t)
		c.Dir, c.PoliciesFile, c.Logger = t.TempDir(), writeFile(t, secretPolicies), slog.New(slog.NewTextHandler(&log, nil))
		c.SlowlogThreshold, c.SlowlogMaxLen = time.Nanosecond, 100
	})
	monitor, client := s.dial(), s.dial()
	monitor.Do("MONITOR")
	assert.Equal(t, 200, s.get("/v1/auth/api", "X-Api-Key: s3cret-1").StatusCode)
	s.playWithFingerprints(`
		RL.CHECK s3cret-1 api 2 ID r -> 1 100 97 ...
		RL.CHECK <s3cret-1> api -> 1 100 96 ...
		RL.CHECK s3cret-1 api 1 SETTLE r -> 1 100 97 ...
		RL.ASSIGN s3cret-1 api PLAN pro -> OK
		RL.GRANT <s3cret-1> api monthly 5 -> 1 5005 5002 ...
		RL.USAGE api monthly 0 SUBJECT s3cret-1 -> 0 <s3cret-1> 1798761600000 1801440000000 3 5005
		RL.CHECK s3cret-vip api 101 -> 0 ...
		RL.CHECK s3cret-2 api -> 1 ...
		RL.PURGE api s3cret-2 -> 1
		RL.PURGE api s3c* -> ERR only fingerprints
		SAVE -> OK`)
	shown := client.Do("KEYS *") + client.Do("RL.TOP") + s.get("/v1/usage/api?limit=monthly").body + s.get("/v1/inspect/api?subject=s3cret-vip").body +
		s.get("/dashboard/overview").body + s.get("/dashboard/policy?name=api").body + s.get("/dashboard/search?name=s3cret-1").body + client.Do("SLOWLOG GET 100")
	for range 12 {
		shown += monitor.Receive().Text
	}
	assert.Contains(t, shown, fingerprintOf("s3cret-1"))
	assert.NotContains(t, shown+log.String(), "s3cret")
	assert.False(t, s.filesHold("s3cret"))
	assert.True(t, s.filesHold(fingerprintOf("s3cret-1")))

	assert.Equal(t, "200 retry= 100 99 3600", s.get("/v1/auth/api", "X-Api-Key: "+fingerprintOf("s3cret-1")).summary(), "a visitor gets nothing by a fingerprint")
}

func TestPatternsAndPrefixesMatchTheRealValue(t *testing.T) {
	s := startWith(t, func(c *Config) {
		c.HTTP = listen(t)
		c.Dir, c.PoliciesFile = t.TempDir(), writeFile(t, secretPolicies+"  exempt: ['"+fingerprintOf("free")+"']\n")
		c.UsersFile = writeFile(t, fmt.Sprintf("shop: {role: write, prefixes: ['shop:'], password: 'sha256:%x'}\nall: {role: admin, password: 'sha256:%[1]x'}", sha256.Sum256([]byte("pw"))))
	})
	s.playWithFingerprints(`
		AUTH all pw -> OK
		RL.CHECK free api 5000 -> 1 ...
		RL.CHECK partner:1 api -> 1 ...
		RL.CHECK shop:1 api -> 1 ...
		RL.USAGE api monthly 0 SUBJECT <partner:1> -> 0 <partner:1> 1798761600000 1801440000000 1 2000
		RL.GRANT <partner:1> api monthly 1 -> 1 2001 ...
		RL.GRANT <s3cret-vip> api monthly 1 -> 1 3001 ...
		AUTH shop pw -> OK
		RL.CHECK <shop:1> api -> 1 100 98 ...
		RL.USAGE api monthly 0 -> 0 <shop:1> 1798761600000 1801440000000 2 1000
		RL.CHECK partner:1 api -> NOPERM
		RL.CHECK <partner:1> api -> NOPERM
		RL.INSPECT <partner:1> api -> NOPERM
		RL.USAGE api monthly 0 SUBJECT <partner:1> -> 0`)
}

const storeUnderRealValues = `
	RL.CHECK partner:s3cret api 7 ID r -> 1 100 93 ...
	RL.ASSIGN s3cret-1 api PLAN pro -> OK
	RL.GRANT s3cret-1 api monthly 5 ID g -> 1 5005 ...
	RL.CHECK 192.0.2.1 api ANONYMOUS -> 1 100 99 ...`

const findUnderFingerprints = `
	RL.CHECK partner:s3cret api 7 ID r -> 1 100 93 ...
	RL.GRANT <partner:s3cret> api monthly 1 -> 1 2001 1994 ...
	RL.CHECK partner:s3cret api 2 SETTLE r -> 1 100 98 ...
	RL.GRANT s3cret-1 api monthly 5 ID g -> 1 5005 ...
	RL.CHECK 192.0.2.1 api ANONYMOUS -> 1 100 98 ...`

func TestWhatWasStoredCarriesOverToFingerprints(t *testing.T) {
	s := startWithPolicies(t, plainPolicies)
	client := s.dial()
	for range 300 { // which fill several pages
		client.Do("RL.CHECK s3cret-old api")
		s.clock.Advance(24 * time.Hour)
	}
	const history = "RL.USAGE api monthly 0 FROM 2027-01-01 BY day SUBJECT s3cret-old"
	before := client.Do(history)
	s.play(storeUnderRealValues)
	require.NoError(t, s.reloadWith(secretPolicies))
	s.playWithFingerprints(findUnderFingerprints)
	assert.Equal(t, strings.ReplaceAll(before, "s3cret-old", fingerprintOf("s3cret-old")), client.Do(history))
	s.await("the files to lose the secrets", func() bool { return !s.filesHold("s3cret") })
	assert.ErrorContains(t, s.reloadWith(plainPolicies), "keep secret: true")
}

func TestFingerprintsInACluster(t *testing.T) {
	nodes := startCluster(t, 3, func(_ int, c *Config) { c.HTTP, c.PoliciesFile = listen(t), writeFile(t, plainPolicies) })
	nodes[0].play(storeUnderRealValues)
	require.NoError(t, nodes[0].reloadWith(secretPolicies))
	for _, node := range nodes {
		node.await("the policies", func() bool { return len(node.policies.Load().Secret()) > 0 })
	}
	nodes[1].playWithFingerprints("MULTI -> OK\nRL.CHECK partner:s3cret api 0 -> QUEUED\nEXEC -> 1 100 93 ...\n" + findUnderFingerprints)
	for i, node := range nodes {
		assert.Contains(t, node.request("POST", "/v1/check/api?subject="+fingerprintOf("partner:s3cret")).body, fmt.Sprintf(`"remaining":%d,`, 97-i))
		assert.Contains(t, node.get("/v1/inspect/api?subject="+fingerprintOf("s3cret-1")).body, `"plan":"pro"`)
		node.await("its files to lose the secrets", func() bool { return !node.filesHold("s3cret") })
	}
}

func TestWhatAConfinedUserSeesOfFingerprints(t *testing.T) {
	user := func(name, prefix string) string {
		return fmt.Sprintf("%s: {role: write, prefixes: [%q], password: 'sha256:%x'}\n", name, prefix, sha256.Sum256([]byte("p")))
	}
	users := writeFile(t, user("shop", "shop:"))
	s := startWith(t, func(c *Config) { c.Dir, c.PoliciesFile, c.UsersFile = t.TempDir(), writeFile(t, secretPolicies), users })
	s.playWithFingerprints("AUTH shop p -> OK\nRL.CHECK shop:eu:1 api 7 -> 1 ...\nRL.TOP ALLOWED -> <shop:eu:1> 1 ...")
	require.NoError(t, os.WriteFile(users, []byte(user("eu", "shop:eu:")), 0o600))
	require.NoError(t, s.Reload())
	s.playWithFingerprints("AUTH eu p -> OK\nRL.USAGE api monthly 0 SUBJECT shop:eu:1 -> 0 <shop:eu:1> 1798761600000 1801440000000 7 1000")
}

func TestAHeaderIsTheSubjectAsItWasSent(t *testing.T) {
	s := startWithPolicies(t, `
cookie: {subject_header: Cookie, limits: {l: log 5 1h}}
bearer: {subject_header: Authorization, limits: {l: {rule: fixed 5 month, durable: true}}}`)
	s.get("/v1/auth/cookie", `Cookie: sid="abc";b=2`)
	assert.Equal(t, "1 5 4 0 3600000 1", s.dial().Call("RL.CHECK", `sid="abc";b=2`, "cookie", "0").String())
	assert.Equal(t, 400, s.get("/v1/auth/cookie", "Cookie: a=1", "Cookie: b=2").StatusCode)
	s.play(`RL.ASSIGN "token k" bearer LIMIT l "fixed 9 month" -> ERR as in Bearer or Token`)

	old := resptest.Dial(t, s.config.HTTP.Addr().String())
	old.Send("POST /v1/check/bearer?subject=a#b HTTP/1.1\r\nHost: x\r\n\r\nGET /v1/usage/bearer?limit=l HTTP/1.0\r\nHost: localhost\r\n\r\n")
	export := old.Rest()
	export = export[strings.LastIndex(export, "HTTP/1."):]
	assert.Regexp(t, `\r\n\r\nsubject,.*\n`+fingerprintOf("a#b")+`,.*,1,5\r?\n$`, export)
	assert.NotRegexp(t, "Content-Length|Transfer-Encoding", export)
}

func TestABackupHasNoSecretAndOverridesNoRefusalOfFingerprints(t *testing.T) {
	s := startWith(t, func(c *Config) { c.Dir, c.PoliciesFile = t.TempDir(), writeFile(t, plainPolicies) })
	s.dial().Repeat(2000, "RL.CHECK s3cret-%d api")
	require.ErrorContains(t, s.restorePolicies([]byte(secretPolicies), nil), "--keep-policies")

	require.NoError(t, os.WriteFile(s.config.PoliciesFile, []byte(secretPolicies+"  secret: true"), 0o600))
	require.NoError(t, s.Reload())
	for part := range 2 {
		for frame, err := range s.commands.Backup.Part(part) {
			require.NoError(t, err)
			assert.False(t, frame.Kind == frames.Records && bytes.Contains(frame.Body, []byte("s3cret")))
		}
	}
	assert.NotContains(t, s.dial().Do("RL.TOP ALLOWED"), "s3cret")
}
