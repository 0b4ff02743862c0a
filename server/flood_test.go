package server

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/internal/tools/archive"
)

const floodedPolicies = `
llm: {limits: {rate: token 1e6 1e6/h, quota: {rule: fixed 1e9 month, durable: true}}}
team: {limits: {quota: {rule: fixed 1e9 month, durable: true}, member: {rule: fixed 100 month, durable: true, per: member}}}
login: {limits: {tries: fixed 5 1h}}
once: {limits: {tries: fixed 1 1h}}
`

const floodedMemory = 4 << 20

func withLittleMemory(t *testing.T) func(*Config) {
	return func(c *Config) {
		c.MaxMemory, c.Dir, c.PoliciesFile = floodedMemory, t.TempDir(), writeFile(t, floodedPolicies)
	}
}

func requireAllAllowed(t *testing.T, client *resptest.Client, n int, call string) {
	t.Helper()
	require.Equal(t, map[string]int{"1": n}, client.Repeat(n, call), call)
}

func requireRefusedInTheEnd(t *testing.T, client *resptest.Client, n int, call string) {
	t.Helper()
	outcomes := client.Repeat(n, call)
	require.Positive(t, outcomes["OOM"], call)
	require.Equal(t, n, outcomes["1"]+outcomes["OOM"], outcomes)
}

func TestOneTenantsIdsLeaveRoomForAnother(t *testing.T) {
	for name, flood := range map[string]string{
		"one subject": "RL.CHECK t:1 llm 0 ID n%d KEEP 7d DURABLE", "many subjects": "RL.CHECK t:%d llm 1 ID n KEEP 7d", "no policy": "RL.FIXED t:%d 1 month DURABLE",
	} {
		t.Run(name, func(t *testing.T) {
			var log syncBuffer
			s := startWith(t, func(c *Config) {
				withLittleMemory(t)(c)
				withUsers(t)(c)
				c.Logger = slog.New(slog.NewTextHandler(&log, nil))
			})
			other, tenant := s.dialAs("check"), s.dialAs("tenant")
			requireAllAllowed(t, other, 100, "RL.CHECK customer%d llm ID first")
			requireRefusedInTheEnd(t, tenant, 80_000, flood)
			requireAllAllowed(t, other, 100, "RL.CHECK customer%d llm ID second")
			requireAllAllowed(t, other, 100, "RL.CHECK newcomer%d llm ID first")
			assert.Regexp(t, `^OOM memory is short`, transact(tenant, strings.Fields(fmt.Sprintf(flood, 1e6))).Text)

			assert.Regexp(t, `rlserver_memory_filler_refusals_total\{policy="\w*",user="tenant"\} \d{4}`, s.get("/metrics", basic("read")).body)
			assert.Contains(t, s.get("/dashboard/overview", basic("read")).body, `"fillers":[{"user":"tenant"`)
			s.await("the warning", func() bool { return strings.Contains(log.String(), `may be refused" user=tenant`) })
		})
	}
}

func TestNewSubjectsLeaveRoomForEstablishedOnes(t *testing.T) {
	long := strings.Repeat("x", 4000)
	for name, flood := range map[string]string{"subjects": "RL.CHECK %d" + long + " team PER member m", "values": "RL.CHECK one team PER member %d" + long[:200]} {
		t.Run(name, func(t *testing.T) {
			client := startWith(t, withLittleMemory(t)).dial()
			requireAllAllowed(t, client, 150, "RL.CHECK customer%d team PER member a")
			requireRefusedInTheEnd(t, client, 4<<20/len(flood), flood)
			requireAllAllowed(t, client, 150, "RL.CHECK customer%d team PER member b ID r1")
			requireAllAllowed(t, client, 100, "RL.CHECK newcomer%d llm")
		})
	}
}

func TestCountsOutliveAnyFloodThatComesAfterThem(t *testing.T) {
	const counts = 18_000 // which take nearly half of the memory
	for _, flood := range []string{"RL.FIXED flood%d 1 month", "RL.CHECK flood%d once", "RL.FIXED flood%d 1 month DURABLE", "RL.FIXED k 1e9 month ID %d"} {
		t.Run(flood, func(t *testing.T) {
			s := startWith(t, withLittleMemory(t))
			client := s.dial()
			requireAllAllowed(t, client, counts, "RL.FIXED quota%d 1000 month")
			requireAllAllowed(t, client, counts, "RL.CHECK u%d login")
			require.InDelta(t, 0.45, float64(s.store.Bytes())/floodedMemory, 0.05)
			client.Repeat(100_000, flood)
			client = s.restart(0).dial()
			client.Repeat(50_000, strings.Replace(flood, "%d", "more%d", 1))
			assert.Equal(t, map[string]int{"0": counts}, client.Repeat(counts, "RL.FIXED quota%d 1000 month 1000 PEEK"))
			assert.Equal(t, map[string]int{"0": counts}, client.Repeat(counts, "RL.CHECK u%d login 5 PEEK"))
		})
	}
}

func TestNoRoundaboutFloodHarmsAnotherUser(t *testing.T) {
	inTurns := func(turns, n int, calls ...string) func(*testServer, *resptest.Client) {
		return func(s *testServer, tenant *resptest.Client) {
			for turn := range turns {
				for _, call := range calls {
					tenant.Repeat(n, strings.ReplaceAll(call, "#", fmt.Sprint(turn, ":")))
				}
				s.clock.Advance(5 * time.Second)
			}
		}
	}
	for name, flood := range map[string]func(*testServer, *resptest.Client){
		"one transaction": func(s *testServer, tenant *resptest.Client) {
			tenant.Do("MULTI")
			tenant.Repeat(60_000, "RL.CHECK t:1 llm 0 ID n%d KEEP 7d")
			assert.Regexp(s.t, "^OOM ", tenant.Do("EXEC"))
		},
		"keys that grow":             inTurns(60, 6000, "RL.LOG t:%d 1000 1d"),
		"keys that are pinned later": inTurns(80, 1000, "RL.CHECK t:#%d login", "RL.CHECK t:#%d login 0 DURABLE"),
		"keys that a repeat pins":    inTurns(60, 1000, "RL.CHECK t:#%d login ID r", "RL.CHECK t:#%d login ID r DURABLE"),
		"lives that grow":            inTurns(80, 1000, "RL.TOKEN t:#%d 1e6 1/s 1 DURABLE", "RL.TOKEN t:#%d 1e6 1/s 900000"),
	} {
		t.Run(name, func(t *testing.T) {
			s := startWith(t, func(c *Config) { withLittleMemory(t)(c); withUsers(t)(c); c.ScriptTimeLimit = time.Minute }, unhurried)
			other := s.dialAs("write")
			requireAllAllowed(t, other, 500, "RL.FIXED quota%d 1000 month")
			flood(s, s.dialAs("tenant"))
			assert.Equal(t, map[string]int{"0": 500}, other.Repeat(500, "RL.FIXED quota%d 1000 month 1000 PEEK"))
			requireAllAllowed(t, other, 100, "RL.CHECK newcomer%d llm ID first")
		})
	}
}

func TestAnotherPolicysNewCountsOutliveAFloodThatIsUnderWay(t *testing.T) {
	client := startWith(t, withLittleMemory(t)).dial()
	requireAllAllowed(t, client, 100_000, "RL.CHECK flood%d once")
	requireAllAllowed(t, client, 500, "RL.CHECK u%d login")
	requireAllAllowed(t, client, 100_000, "RL.CHECK more%d once")
	assert.Equal(t, map[string]int{"0": 500}, client.Repeat(500, "RL.CHECK u%d login 5 PEEK"))
}

func TestIdsGoOldestFirstButNeitherInTheirFirstMinuteNorBeforeTheirKeep(t *testing.T) {
	s := startWith(t, func(c *Config) { c.MaxMemory = floodedMemory }, unhurried)
	client := s.dial()
	const spend = "RL.FIXED k%d 1e9 month "
	remembered := func(id string) int { return client.Repeat(500, spend+"2 ID "+id)["ERR"] }
	for _, id := range []string{"kept KEEP 9m", "old", "middling", "young"} {
		s.clock.Advance(90 * time.Second)
		requireAllAllowed(t, client, 500, spend+"ID "+id)
		requireAllAllowed(t, client, 10_000, "RL.FIXED busy 1e9 month ID %d"+id)
	}
	requireAllAllowed(t, client, 9000, "RL.FIXED more%d 1e9 month ID r")
	assert.Equal(t, []int{500, 0, 500}, []int{remembered("kept"), remembered("old"), remembered("young")})

	requireRefusedInTheEnd(t, client, 80_000, "RL.FIXED flood%d 1e9 month ID r")
	assert.Equal(t, []int{500, 500}, []int{remembered("kept"), remembered("young")})
	s.clock.Advance(70 * time.Second)
	requireAllAllowed(t, client, 1000, "RL.FIXED later%d 1e9 month ID r")
}

func TestARestartGivesAFloodNoNewShare(t *testing.T) {
	s := startWith(t, withLittleMemory(t))
	for run := range 7 {
		requireRefusedInTheEnd(t, s.dial(), max(10_000, 50_000>>(2*run)), fmt.Sprintf("RL.CHECK one llm 0 ID %%d-%d KEEP 7d", run))
		s = s.restart(time.Minute)
	}
	requireAllAllowed(t, s.dial(), 30, "RL.CHECK newcomer%d team PER member a")
}

func TestAnOperatorRecoversFromAFloodWithoutARestart(t *testing.T) {
	s := startWith(t, withLittleMemory(t))
	client := s.dial()
	requireRefusedInTheEnd(t, client, 30_000, "RL.CHECK flood%d llm")
	s.playOn(client, `
		CONFIG SET maxmemory 1kb -> ERR at least 1mb
		CONFIG SET maxmemory lots -> ERR such as 256mb
		CONFIG SET timeout 1 -> ERR only maxmemory
		CONFIG SET MAXMEMORY 5mb -> OK
		CONFIG GET maxmemory -> maxmemory 5242880`)
	requireAllAllowed(t, client, 100, "RL.CHECK first%d llm")
	requireRefusedInTheEnd(t, client, 30_000, "RL.CHECK floodagain%d llm")
	client.Do("RL.PURGE llm flood*")
	s.await("room", func() bool { return strings.HasPrefix(client.Do("RL.CHECK second llm"), "1 ") })
}

func TestABackupOfAFullServerRestoresAtTheSameSize(t *testing.T) {
	for _, noEviction := range []bool{false, true} {
		configure := func(c *Config) { withLittleMemory(t)(c); c.NoEviction = noEviction }
		s, backup := startWith(t, configure), filepath.Join(t.TempDir(), "backup")
		client := s.dial()
		client.Repeat(20_000, "RL.CHECK paying%d llm")
		client.Repeat(40_000, "RL.CHECK paying1 llm ID %d KEEP 7d")
		client.Repeat(40_000, "RL.CHECK flood%d once")
		require.Greater(t, s.store.Bytes(), int64(floodedMemory*97/100))
		_, err := s.remote().Backup(t.Context(), backup)
		require.NoError(t, err)
		restored := startWith(t, configure)
		restored.restore(backup, archive.Choices{})
		assert.Equal(t, client.Do("DBSIZE"), restored.dial().Do("DBSIZE"))
	}
}
