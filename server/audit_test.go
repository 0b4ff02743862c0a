package server

import (
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/audit"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
)

const auditedPolicies = `
bill: {limits: {m: {rule: fixed 100 month, durable: true}, rate: log 900 1h}}
keys: {secret: true, limits: {m: {rule: fixed 100 month, durable: true, per: model}}}
login: {limits: {l: log 1 1h}, ban: 1h, check_may_reset: true}
api: {limits: {l: log 5 1h}}
`

// auditLog reads the records of one or more servers.
type auditLog struct {
	syncBuffer
	taken int
}

func (l *auditLog) attach(t *testing.T, c *Config) {
	withUsers(t)(c)
	c.PoliciesFile, c.Logger = writeFile(t, auditedPolicies), slog.New(slog.NewTextHandler(l, nil))
}

var auditRecord, varyingAttrs = regexp.MustCompile(` change=(.*)`), regexp.MustCompile(` (client|from)=("[^"]*"|\S+)`)

// take returns the new records, without their addresses and paths.
func (l *auditLog) take() (records []string) {
	all := auditRecord.FindAllStringSubmatch(l.String(), -1)
	for _, match := range all[l.taken:] {
		records = append(records, varyingAttrs.ReplaceAllString(match[1], ""))
	}
	l.taken = len(all)
	return records
}

func startAudited(t *testing.T) (*testServer, *auditLog) {
	log := new(auditLog)
	return startWith(t, func(c *Config) { c.Dir = t.TempDir(); log.attach(t, c) }, unhurried), log
}

// playAuditedChanges works on one server or a cluster. All of its keys and subjects are in the tag's slot.
func playAuditedChanges(t *testing.T, s *testServer, log *auditLog, tag string) {
	client := s.dialAs("write")
	secret := string(fingerprint.Of([]byte(tag + "hush")))
	for _, c := range []struct{ commands, want string }{
		{"RL.CHECK @u bill 30 ID a; RL.CHECK @u bill 20 SETTLE a; RL.CHECK @u api; RL.CHECK @u api 1 REFUND 0", ""},
		{"RL.CHECK @u bill 5 REFUND 0 ID r", "refund user=write policy=bill subject=@u limit=m billed=-5 was=20 now=15"},
		{"RL.CHECK @u bill 5 REFUND 0 ID r; RL.CHECK @u bill 10 ATLEAST; RL.CHECK @new bill 5 REFUND 0", ""},
		{"RL.CHECK @u bill 40 ATLEAST", "atleast user=write policy=bill subject=@u limit=m billed=25 was=15 now=40"},
		{"MULTI; RL.CHECK @u bill 99 REFUND 0; EXEC", "refund user=write policy=bill subject=@u limit=m billed=-40 was=40 now=0"},
		{
			"RL.CHECK @hush keys 7 ATLEAST PER model big",
			"atleast user=write policy=keys subject=" + secret + " limit=m billed=7 was=0 now=7 per=big",
		},
		{"RL.CHECK @u login; RL.RESET @u login; RL.RESET @none api", ""},
		{"RL.CHECK @u api 2; RL.RESET @u api", `reset user=write policy=api subject=@u was="l: 2 of 5"`},
		{"RL.CHECK @u login; RL.CHECK @u login; RL.RESET @u login", `reset user=write policy=login subject=@u ban_ms=N was="l: 1 of 1"`},
		{"RL.REPORT @p api PAUSE 1h; RL.RESET @p api", `reset user=write policy=api subject=@p paused_ms=N was="l: 0 of 5"`},
		{"RL.CHECK @old bill 7 AT 86400000", "charge user=write policy=bill subject=@old limit=m billed=7 was=0 now=7 at=1970-01-02T00:00:00.000Z"},
		{"SET @s 1; DEL @s @none; RL.LOG @k 5 1h 3; EXPIRE @k 99999", ""},
		{"EXPIRE @k 60", `expire user=write key=@k db=0 was="log: 3 spent"`},
		{"DEL @k @k", `del user=write key=@k db=0 was="log: 3 spent"`},
		{"RL.LOG @k 5 1h; SET @k 0; DEL @k", `set user=write key=@k db=0 was="log: 1 spent"`},
		{"RL.LOG @k 5 1h; EVAL redis.call('del',KEYS[1])redis.call('get','@other') 1 @k", `del user=write key=@k db=0 was="log: 1 spent"`},
	} {
		for command := range strings.SplitSeq(strings.ReplaceAll(c.commands, "@", tag), "; ") {
			require.NotEqualValues(t, '-', client.Call(strings.Fields(command)...).Type, command)
		}
		got := regexp.MustCompile(`_ms=\d+`).ReplaceAllString(strings.Join(log.take(), "\n"), "_ms=N")
		assert.Equal(t, strings.ReplaceAll(c.want, "@", tag), got, c.commands)
	}

	client.Do("RL.LOG " + tag + "k 5 1h")
	s.request("POST", "/dashboard/delete?name="+tag+"k", basic("admin"), "X-Requested-With: test")
	s.request("POST", "/v1/check/bill?cost=9&atleast=true&subject="+tag+"u", basic("admin"))
	assert.Equal(t, []string{
		"del user=admin key=" + tag + `k db=0 was="log: 1 spent"`,
		"atleast user=admin policy=bill subject=" + tag + "u limit=m billed=9 was=0 now=9",
	}, log.take())
	assert.NotContains(t, log.String(), "hush")
}

func TestWhatLiftsALimitOrChangesABillIsLogged(t *testing.T) {
	s, log := startAudited(t)
	playAuditedChanges(t, s, log, "{1}")
	s.playOn(s.dialAs("admin"), `
		SELECT 2 -> OK
		MSET a 1 b 2 -> OK
		FLUSHDB NOW -> ERR
		FLUSHDB -> OK
		FLUSHALL -> OK
		CONFIG SET maxmemory 64mb -> OK
		RL.PURGE bill * -> 2`)
	assert.Equal(t, []string{
		"flushdb user=admin db=2 keys=2", "flushall user=admin keys=2", "config user=admin bytes=67108864 was=0",
		"purge user=admin policy=bill pattern=* subjects=2 complete=true",
	}, log.take())
}

func TestWhatIsRolledBackIsNotLogged(t *testing.T) {
	log := new(auditLog)
	s := startWith(t, func(c *Config) {
		c.Dir, c.MaxMemory, c.NoEviction = t.TempDir(), 1<<20, true
		log.attach(t, c)
	}, unhurried)
	client := s.dialAs("admin")
	client.Do("RL.LOG k 5 1h")
	client.Do("RL.CHECK u bill 30")
	require.Positive(t, client.Repeat(600, "SET %d"+strings.Repeat("x", 4000)+" 1")["OOM"])
	s.playOn(client, `
		MULTI -> OK
		DEL k -> QUEUED
		RL.CHECK u bill 5 REFUND 0 -> QUEUED
		MSET a 1 b 2 c 3 -> QUEUED
		EXEC -> OOM
		EXISTS k -> 1`)
	assert.Empty(t, log.take())
}

func TestAClusterLogsEachChangeOnce(t *testing.T) {
	log := new(auditLog)
	nodes := startCluster(t, 3, func(_ int, c *Config) { log.attach(t, c) })
	nodes[1].await("the upgrade", nodes[1].store.IsUpgraded)
	playAuditedChanges(t, nodes[0], log, tagOn(nodes[1]))

	for _, node := range nodes {
		require.NoError(t, node.reloadWith(strings.Replace(auditedPolicies, "log 5 1h", "log 6 1h", 1)))
		for _, other := range nodes {
			other.await("the policies", func() bool { return other.policies.Load().Digest() == node.policyFile.lastDigest() })
		}
	}
	assert.Equal(t, []string{`reload name="policy api limit l" was="log 5 1h" now="log 6 1h"`}, log.take())
}

func TestAReloadLogsWhatItChanged(t *testing.T) {
	s, log := startAudited(t)
	require.NoError(t, s.reloadWith("# A comment.\n"+auditedPolicies))
	require.Error(t, s.reloadWith("api: {}"))
	assert.Empty(t, log.take())

	users := strings.NewReplacer("role: check", "role: admin", `read: {password: "sha256:`, `reader: {password: "sha256:`, `"t:", `, "")
	require.NoError(t, os.WriteFile(s.config.UsersFile, []byte(users.Replace(usersFile())), 0o600))
	s.config.Password = "hunter3"
	require.NoError(t, s.reloadWith(strings.NewReplacer(
		"secret: true,", "secret: true, exempt: [hush],",
		"ban: 1h", "shadow: true",
		"api: {limits: {l: log 5 1h}", "api: {limits: {l: log 7 1h}, plans: {pro: {l: log 9 1h}}, overrides: {vip: {l: log 8 1h}}",
	).Replace(auditedPolicies)))
	assert.Equal(t, []string{
		`reload name="user check" was="role check" now="role admin"`,
		`reload name="user default password" was=(hidden) now=(another)`,
		`reload name="user read" was="role read" now=""`,
		`reload name="user reader" was="" now="role read"`,
		`reload name="user tenant prefixes" was="[t: {t}]" now=[{t}]`,
		`reload name="policy api limit l" was="log 5 1h" now="log 7 1h"`,
		`reload name="policy api plan pro" was="" now="{l: log 9 1h}"`,
		`reload name="policy api override vip" was="" now="{l: log 8 1h}"`,
		`reload name="policy keys exempt ` + string(fingerprint.Of([]byte("hush"))) + `" was="" now=true`,
		`reload name="policy login ban" was=1h0m0s now=""`,
		`reload name="policy login shadow" was="" now=true`,
	}, log.take())
	assert.NotRegexp(t, "hush|hunter|[0-9a-f]{64}", log.String())
}

func TestTheLogOfAReloadIsBounded(t *testing.T) {
	s, log := startAudited(t)
	names := []string{strings.Repeat("0", 4000)}
	for i := range 2 * audit.MaxChanges {
		names = append(names, fmt.Sprint("customer", i))
	}
	require.NoError(t, s.reloadWith(auditedPolicies+"big: {limits: {l: log 1 1h}, exempt: ["+strings.Join(names, ", ")+"]}"))
	records := log.take()
	assert.Len(t, records, audit.MaxChanges+1)
	assert.Regexp(t, `name="policy big exempt 0{999}0{7}\.\.\." `, records[2])
	assert.Contains(t, log.String(), "changed more settings than are logged")
}

func TestAFileThatChangedDuringAStopIsLogged(t *testing.T) {
	s, log := startAudited(t)
	s.shutDown()
	startWith(t, func(c *Config) {
		log.attach(t, c)
		c.Dir, c.PoliciesFile = s.config.Dir, writeFile(t, strings.Replace(auditedPolicies, "api:", "v2: {stored_as: api, limits: {l: log 5 1h}}\n#", 1))
	})
	assert.Equal(t, []string{`reload name="policy v2 name" was=api now=v2`}, log.take())
}
