package server

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/tools/archive"
)

func startSavingPauses(t *testing.T) *testServer {
	return startWith(t, func(c *Config) { c.Dir, c.PoliciesFile = t.TempDir(), writeFile(t, linePolicies) }, unhurried)
}

func TestAPauseOutlastsARestartAndIsBackedUp(t *testing.T) {
	s := startSavingPauses(t)
	s.play(`
		RL.REPORT snapshot one PAUSE 1m -> OK
		SAVE -> OK
		RL.REPORT log one PAUSE 2m -> OK`)
	s = s.restart(20 * time.Second)
	s.play(`
		RL.CHECK snapshot one -> 0 1 0 40000 40000 0
		RL.CHECK log one -> 0 1 0 100000 100000 0
		RL.CHECK other one -> 1 ...
		RL.CHECK log keyed PER key k -> 1 ...
		+ 40s
		RL.CHECK snapshot one -> 1 ...`)

	backup := filepath.Join(t.TempDir(), "backup")
	_, err := s.remote().Backup(t.Context(), backup)
	require.NoError(t, err)
	restored := startSavingPauses(t)
	restored.restore(backup, archive.Choices{})
	restored.play("RL.CHECK log one -> 0 ...")
}

func TestWhatLiftsAPauseDoesSoForGood(t *testing.T) {
	s := startSavingPauses(t)
	s.play(`
		RL.ASSIGN flushed provider PLAN big -> OK
		RL.REPORT flushed provider PAUSE 7d -> OK
		SAVE -> OK
		FLUSHALL -> OK
		RL.CHECK flushed provider UNIT tokens 5000 PEEK -> 1 ...
		RL.REPORT reset one PAUSE 7d -> OK
		RL.REPORT purged one PAUSE 7d -> OK
		RL.REPORT kept one PAUSE 7d -> OK
		RL.RESET reset one -> 1
		RL.PURGE one purged -> 1`)
	s.restart(0).play(`
		RL.CHECK flushed provider UNIT tokens 5000 PEEK -> 1 ...
		RL.CHECK reset one -> 1 ...
		RL.CHECK purged one -> 1 ...
		RL.CHECK kept one -> 0 ...`)
}

func TestLiftingAPauseWakesTheLine(t *testing.T) {
	s := startWithPolicies(t, linePolicies)
	for i, lift := range []string{"RL.RESET 0 one -> 1", "RL.PURGE one 1* -> 1", "FLUSHDB -> OK"} {
		s.play(fmt.Sprintf("RL.REPORT %d one PAUSE 7d -> OK", i))
		blocked := s.block(fmt.Sprintf("RL.CHECK %d one QUEUE 1h BLOCK", i), s, 1)
		s.play(lift)
		assert.Regexp(t, "^1 1 0 ", blocked.Receive().String(), lift)
	}
}

func TestPausesKeepToTheBoundOnMemory(t *testing.T) {
	for _, noEviction := range []bool{false, true} {
		s := startWith(t, func(c *Config) {
			c.MaxMemory, c.NoEviction, c.PoliciesFile = 1<<20, noEviction, writeFile(t, linePolicies)
		})
		answers := s.dial().Repeat(1000, "RL.REPORT %02000d one PAUSE 7d")
		assert.Equal(t, noEviction, answers["OOM"] > 0, answers)
		assert.Less(t, s.store.Bytes(), int64(3<<19))
	}
}

func TestAPauseDeniesOnlyNewSpends(t *testing.T) {
	s := startWithPolicies(t, linePolicies)
	s.play(`
		RL.CHECK a provider UNIT tokens 5 ID before -> 1 ...
		RL.REPORT a provider PAUSE 10s -> OK
		RL.REPORT a provider PAUSE 1h LEFT token 1 -> ERR tokens
		RL.CHECK a provider UNIT tokens 5 ID during -> 0 ...
		EVAL "return redis.call('RL.CHECK','a','provider','UNIT','tokens',5,'ID','script')" 0 -> 0 ...
		RL.CHECK a provider UNIT tokens 5 ID before -> 1 ...
		RL.CHECK a provider UNIT tokens 4 SETTLE before -> 1 ...
		RL.CHECK a provider 0 -> 1 ...
		RL.INSPECT a provider -> exempt 0 ban_ms 0 ...
		RL.REPORT a keyed PAUSE 10s -> OK
		RL.RESET a keyed PER key k -> 0
		RL.CHECK a keyed PER key k -> 0 ...
		RL.CHECK a keyed PER key k FORCE -> 1 ...
		RL.REPORT a watched PAUSE 10s -> OK
		RL.CHECK a watched -> 1 ...`)
	isLookedFor := func(subject string) bool {
		return s.store.MayHoldTransient(policy.TagOf([]byte(subject)), s.engine.Now())
	}
	assert.True(t, isLookedFor("a"))
	assert.False(t, isLookedFor("b"), "a pause costs most other subjects nothing")
	s.play("+ 10s\nRL.CHECK a provider UNIT tokens 5 ID during -> 1 ...")
	assert.False(t, isLookedFor("a"), "checks no longer look for a pause")
}
