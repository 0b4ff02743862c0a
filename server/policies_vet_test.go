package server

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/clock"
)

const inUse = `
b:
  limits:
    m: {rule: fixed 1000 month, durable: true}
    long: {rule: log 900 30d, durable: true}
    deal: log 9000 1h
    rate: log 9000 1m
  plans: {pro: {}, unused: {}}
idle: {limits: {m: {rule: fixed 1 month, durable: true}}}
`

func startInUse(t *testing.T) *testServer {
	s := startWith(t, func(c *Config) { c.Dir, c.PoliciesFile = t.TempDir(), writeFile(t, inUse) }, func(s *Server) { s.tuning.policyPoll = time.Hour })
	s.play(`
		RL.ASSIGN a b PLAN pro LIMIT deal "log 800 1h" -> OK
		RL.CHECK a b 700 ID r -> 1 1000 300 0 1440000000 1`)
	return s
}

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(inUse) }

func TestAFileThatWouldStrandWhatIsInUseIsRefused(t *testing.T) {
	s := startInUse(t)
	for file, want := range map[string]string{
		edited("    m:", "    monthly:"): `drops the limit "m" of the policy "b", which has usage (1) of subjects such as 'a'. To rename it, give the new one stored_as: "m". To retire it, keep it with retired: true`,
		edited("long:", "longer:"):       `drops the limit "long"`,
		edited("deal:", "offer:"):        `drops the limit "deal" of the policy "b", which has assignments or grants (1)`,
		edited("pro:", "business:"):      `drops the plan "pro" of the policy "b", which has assignments or grants (1) of subjects such as 'a'. To rename it, or to move its customers to another, add former_plans: {"pro": NEW}`,
		edited("\nb:", "\nbilling:"):     `drops the policy "b"`,
		"{}":                             `drops the policy "b"`,
		edited("month, durable", "month, per: k, durable"): `changes whether the limit "m"`,
		edited("1000 month, durable: true", "1000 month"):  `changes whether the limit "m"`,
		edited("1000 month", "1000 30d"):                   `changes whether the limit "m"`,
	} {
		assert.ErrorContains(t, s.reloadWith(file), want)
	}
	s.play("RL.CHECK a b 0 -> 1 1000 300 0 1440000000 1")

	s.shutDown()
	require.NoError(t, os.WriteFile(s.config.PoliciesFile, []byte(edited("    m:", "    monthly:")), 0o600))
	assert.ErrorContains(t, s.refusalAt(testEpoch), `drops the limit "m"`)
	// A start with no file forgets nothing.
	startWith(t, inDir(s.config.Dir)).shutDown()
	assert.ErrorContains(t, s.refusalAt(testEpoch), `drops the limit "m"`)
}

// refusalAt returns why a server with the same files does not start at a time.
func (s *testServer) refusalAt(now time.Time) error {
	return refusal(s.t, Config{Dir: s.config.Dir, PoliciesFile: s.config.PoliciesFile}, func(next *Server) { next.clock = clock.NewFake(now) })
}

func TestWhatIsNotInUseCanGo(t *testing.T) {
	s := startInUse(t)
	require.NoError(t, s.reloadWith(edited("rate:", "pace:", ", unused: {}", "", "idle:", "other:", "1000 month", "2000 day@Asia/Tokyo")))
	s.play("RL.PURGE b * -> 1")
	require.NoError(t, s.reloadWith("{}"))
}

func TestARenameKeepsCountsIdsTermsAndUsage(t *testing.T) {
	s := startInUse(t)
	require.NoError(t, s.reloadWith(edited(
		"\nb:", "\nbilling:\n  stored_as: b\n  former_plans: {pro: business}", "pro: {}", "business: {monthly: fixed 5000 month}",
		"    m: {", "    monthly: {stored_as: m, ", "deal: log 9000 1h", "offer: {rule: log 9000 1h, stored_as: deal}",
	)))
	s = s.restart(0)
	s.play(`
		RL.CHECK a billing 700 ID r -> 1 1000 300 0 1440000000 1
		RL.CHECK a billing 600 SETTLE r -> 1 900 300 0 2592000000 2
		RL.CHECK a b -> ERR it has been renamed 'billing'
		RL.CHECK z billing 0 PLAN pro -> 1 5000 5000 0 0 1`)
	s.expectUsage("billing monthly", "a "+january+" 600 5000")
	assert.Regexp(t, `plan business assignments kind plan limit  value business .* kind limit limit offer `, s.dial().Do("RL.INSPECT a billing"))
	s.play("RL.UNASSIGN a billing LIMIT offer -> 1")
}

func TestWhatIsRetiredCanStillBeExported(t *testing.T) {
	s := startInUse(t)
	require.NoError(t, s.reloadWith(edited("    m: {", "    m: {retired: true, ", "long: {", "long: {retired: true, ")))
	s.play("RL.CHECK z b 5000 -> 1 9000 4000 0 3600000 1")
	s.expectUsage("b m", "a "+january+" 700 1000")
	require.NoError(t, s.reloadWith(edited("\nb:", "\nb:\n  retired: true")))
	s.play("RL.CHECK a b -> ERR it is retired\nRL.POLICIES -> idle")
	s.expectUsage("b m", "a "+january+" 700 1000")
	assert.ErrorContains(t, s.reloadWith("{}"), "usage (1) of")
	s.play("RL.PURGE b * -> 2")
	require.NoError(t, s.reloadWith("{}"))
}
