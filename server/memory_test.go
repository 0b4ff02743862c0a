package server

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFloodOfNewKeysFreesNoClientThatIsAtItsLimit(t *testing.T) {
	const maxMemory = 2 << 20
	s := startWith(t, func(c *Config) { c.MaxMemory, c.Dir = maxMemory, t.TempDir() })
	client := s.dial()
	victims := map[string]string{ // how a key got there, and the call that it must deny
		"RL.TOKEN token:%d 5 5/m 5":   "RL.TOKEN token:%d 5 5/m",
		"RL.SWC swc:%d 1000 1m 1000":  "RL.SWC swc:%d 1000 1m",
		"RL.LOG log:%d 1 1m":          "RL.LOG log:%d 1 1m",
		"RL.ACQUIRE lease:%d 1 1m a":  "RL.ACQUIRE lease:%d 1 1m b",
		"RL.FIXED lowered:%d 1000 1m": "RL.FIXED lowered:%d 1 1m",
	}
	for spend, denied := range victims {
		client.Repeat(200, spend)
		client.Repeat(200, denied)
	}
	for range 5 {
		client.Repeat(200, "INCR counter:%d")
	}
	s = s.restart(0)
	client = s.dial()

	assert.Equal(t, map[string]int{"1": 80_000}, client.Repeat(80_000, "RL.TOKEN flood:%d 5 1/h"))
	client.Repeat(30_000, "INCR flood-of-counters:%d")
	assert.LessOrEqual(t, infoNumber(t, client, "used_memory_dataset"), maxMemory)
	assert.Greater(t, infoNumber(t, client, "evicted_keys"), 60_000)
	for _, denied := range victims {
		assert.Equal(t, map[string]int{"0": 200}, client.Repeat(200, denied), denied)
	}
	assert.Equal(t, map[string]int{"5": 200}, client.Repeat(200, "GET counter:%d"))
}

func TestWithoutEvictionOnlyNewKeysAreRefused(t *testing.T) {
	s := startWith(t, func(c *Config) { c.MaxMemory, c.NoEviction = 1<<20, true }, unhurried)
	client := s.dial()
	s.playOn(client, "RL.LOG log 2 1h -> 1 2 1 0 3600000\nSET counter 1 -> OK\nRPUSH list a -> 1")
	outcomes := client.Repeat(30_000, "RL.FIXED flood:%d 5 1m")
	assert.InDelta(t, 22_400, outcomes["1"], 3000)
	assert.Equal(t, 30_000-outcomes["1"], outcomes["OOM"])
	s.playOn(client, `
		RL.FIXED flood:0 5 1m -> 1 5 3 0 60000
		RL.LOG log 2 1h -> 1 2 0 0 3600000
		INCR counter -> 2
		RENAME counter renamed -> OK
		RL.FIXED new 5 1m PEEK -> 1 5 5 0 0
		RL.FIXED new 5 1m 0 -> 1 5 5 0 0
		RL.FIXED new 5 1m 6 -> 0 5 5 -1 0
		RL.ALL flood:0 FIXED 5 1m AND new FIXED 5 1m -> OOM
		RL.ACQUIRE new 1 1m a -> OOM
		SET new x -> OOM
		EVAL redis.call('incr','renamed')redis.call('rl.token','new',1,1) 0 -> OOM
		MULTI -> OK
		INCR renamed -> QUEUED
		HSET new a b -> QUEUED
		EXEC -> OOM
		MGET renamed new -> 2 (nil)
		RL.FIXED flood:0 5 1m 0 -> 1 5 3 0 60000`)

	grown := client.Repeat(200, "RPUSH list %01000d")
	assert.InDelta(t, 100, grown["OOM"], 20, "old keys grow by a tenth of the bound")
	s.playOn(client, "RL.LOG log 3 1h -> OOM\nRL.LOG log 2 1h -> 0 2 0 3600000 3600000\nDEL list -> 1")

	s.clock.Advance(time.Minute)
	s.await("room", func() bool { return client.Do("SET new x") == "OK" })
	assert.Zero(t, infoNumber(t, client, "evicted_keys"))
}

func TestTheBoundFollowsTheLimitAndSparesWhatFits(t *testing.T) {
	const mb = 1 << 20
	var limit atomic.Int64
	limit.Store(1024 * mb)
	dir := t.TempDir()
	configure := func(c *Config) { c.Dir, c.MemoryLimit, c.FollowsMemoryLimit = dir, limit.Load, true }
	s := startWith(t, configure, unhurried)
	resize := func(size int64) int64 {
		limit.Store(size)
		s.followMemoryLimit()
		return s.MaxMemory()
	}
	assert.EqualValues(t, 512*mb, s.MaxMemory())
	assert.EqualValues(t, 1024*mb, resize(2048*mb))
	assert.EqualValues(t, 128*mb, resize(256*mb))

	client := s.dial()
	for i := range 85 {
		client.Call("SET", strconv.Itoa(i), strings.Repeat("x", mb-100))
	}
	require.Greater(t, s.store.Bytes(), int64(84*mb))
	assert.EqualValues(t, 90*mb, resize(168*mb), "the keys are past half of it, but fit")
	s.shutDown()
	s = startWith(t, configure, unhurried)
	client = s.dial()
	assert.Equal(t, "85", client.Do("DBSIZE"))

	client.Do("FLUSHALL")
	assert.EqualValues(t, 84*mb, resize(168*mb))
	client.Do("CONFIG SET maxmemory 84mb")
	assert.EqualValues(t, 84*mb, resize(2048*mb))
}
