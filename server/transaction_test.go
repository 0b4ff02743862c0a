package server

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/internal/testing/property"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func TestDataKeysAndLimiterKeysShareAKeyspace(t *testing.T) {
	start(t).play(`
		SET s 1 -> OK
		RL.TOKEN s 1 1 -> WRONGTYPE Operation against a key holding the wrong kind of value
		RL.INFO s -> WRONGTYPE
		RL.LOG k 5 10 -> 1 5 4 0 10000
		GET k -> WRONGTYPE
		HSET k a b -> WRONGTYPE
		MGET k s -> (nil) 1
		RENAME k moved -> OK
		RL.LOG moved 5 10 -> 1 5 3 0 10000
		SCAN 0 TYPE ratelimit -> 0 moved
		PEXPIRE s 1500 -> 1
		INCR s -> 2
		+ 1.499s
		PTTL s -> 1
		+ 1ms
		GET s -> (nil)
		SET moved text -> OK
		TTL moved -> -1
		SET ` + strings.Repeat("k", 4097) + ` 1 -> ERR a key is at most 4096 bytes
		PFADD s 1 -> ERR unknown command 'PFADD'
	`)
}

func TestLimitersWorkInTransactionsAndScripts(t *testing.T) {
	start(t, unhurried).play(`
		MULTI -> OK
		RL.LEAKY q 10 5 MAXWAIT 1s BLOCK -> QUEUED
		EXEC -> ERR BLOCK cannot wait inside a script or MULTI, which some clients' pipelines send: send the call by itself, or leave out BLOCK and wait for wait_ms
		EVAL return(redis.call('rl.leaky',KEYS[1],10,5,'maxwait',1,'block')) 1 q -> ERR BLOCK cannot wait inside a script or MULTI
		MULTI -> OK
		RL.LEAKY q 10 5 MAXWAIT 1s -> QUEUED
		RL.LEAKY q 10 5 MAXWAIT 1s -> QUEUED
		SELECT 2 -> QUEUED
		RL.ALL a LOG 2 1 AND b SWC 5 1 -> QUEUED
		RL.ALL a LOG 2 1 AND b SWC five 1 -> QUEUED
		RL.INFO a -> QUEUED
		EXEC -> 1 10 9 0 200 1 10 8 200 400 OK 1 2 1 0 1000 1 ERR invalid limit 'five': expected a whole number from 0 to 1e15 (in layer 2) algorithm log ttl_ms 1000 updated_at_ms 1800000000000 count 1 entries 1
		EVAL return(redis.call('rl.log',KEYS[1],2,1)) 1 a -> 1 2 0 0 1000
		RL.LOG a 2 1 -> 0 2 0 1000 1000

		# A limiter's write sets off a watch, a denial does not, and expiry does
		WATCH a -> OK
		RL.LOG a 2 1 -> 0 2 0 1000 1000
		MULTI -> OK
		EXEC ->
		WATCH a -> OK
		RL.LOG a 3 1 -> 1 3 0 0 1000
		MULTI -> OK
		EXEC -> (nil)
		WATCH a -> OK
		+ 1s
		MULTI -> OK
		EXEC -> (nil)
	`)
}

func TestAScriptThatReachesPastItsKeysRunsOnceAndIsCounted(t *testing.T) {
	s := start(t, unhurried)
	client, listener := s.dial(), s.dial()
	listener.Do("SUBSCRIBE channel")
	client.Do("MULTI")
	client.Do("RL.LOG log 5 1")
	client.Do("PUBLISH channel once")
	client.Do("SELECT 1")
	client.Call(evalArgs("return {redis.call('incr', KEYS[1]), redis.call('incr', 'undeclared'), redis.call('dbsize'), #redis.call('info')> 0}", "declared")...)
	assert.Equal(t, "1 5 4 0 1000 1 OK 1 1 2 1", client.Do("EXEC"))

	assert.Equal(t, "message channel once", listener.Receive().String())
	assert.Equal(t, "unsubscribe channel 0", listener.Do("UNSUBSCRIBE"))
	for _, line := range []string{"scripts_with_undeclared_keys:1", "decisions_allowed:1", "db0:keys=1,expires=1,", "db1:keys=2,expires=0,"} {
		assert.Contains(t, client.Do("INFO"), line)
	}
}

// Two servers get the same commands, but one also gets scripts that are stopped.
func TestAStoppedScriptLeavesNoTrace(t *testing.T) {
	plain, tried := start(t, unhurried).dial(), start(t, unhurried).dial()
	templates := strings.Split(`SET s #,INCR s,DEL s h,DEL z l log,RENAME h s,EXPIRE z 1#,PERSIST z,DBSIZE,HSET h f# #,HDEL h f# f#,HINCRBY h f# 2,HSET h f# `+strings.Repeat("long", 70)+`,`+
		`ZADD z # m# # m#,ZREM z m#,ZREMRANGEBYRANK z 0 1,RPUSH l # #,LPOP l 2,LTRIM l 1 -2,RL.TOKEN bucket 50 1 #,`+
		`RL.LOG log 30 8ms # AT @,RL.LOG log 30 8ms AT @,RL.LOG log 30 8ms # REFUND 4ms AT @,RL.ACQUIRE seats 5 1#ms h# AT @,RL.RELEASE seats h#`, ",")
	looks := strings.Split("GET s,HGETALL h,ZRANGE z 0 -1 WITHSCORES,TTL z,LRANGE l 0 -1,RL.INFO bucket,RL.INFO log,RL.INFO seats,DBSIZE", ",")

	property.Check(t, func(rt *rapid.T) {
		now, everWritten := 0, ""
		draw := func() []string {
			line := rapid.SampledFrom(templates).Draw(rt, "command")
			for strings.Contains(line, "#") {
				line = strings.Replace(line, "#", fmt.Sprint(rapid.IntRange(0, 7).Draw(rt, "number")), 1)
			}
			now += rapid.IntRange(0, 2).Draw(rt, "step")
			return strings.Fields(strings.Replace(line, "@", fmt.Sprint(now), 1))
		}
		same := func(args ...string) {
			want, got := plain.Call(args...), tried.Call(args...)
			if args[0] == "HGETALL" && strings.Contains(everWritten, "long") { // such a hash keeps no order
				require.ElementsMatch(rt, want.Items, got.Items)
				return
			}
			everWritten += strings.Join(args, "")
			require.Equal(rt, want, got, args)
		}
		same("FLUSHALL")
		for range 3 {
			for range 8 {
				same(draw()...)
			}
			var source strings.Builder
			before := now
			for range rapid.IntRange(1, 25).Draw(rt, "commands") {
				fmt.Fprintf(&source, "redis.pcall('%s') ", strings.Join(draw(), "', '"))
			}
			now = before
			stopped := tried.Call(evalArgs(source.String()+"string.rep('x', 1e9)", "s", "h", "z", "l", "bucket", "log", "seats")...)
			require.Contains(rt, stopped.Text, "writes undone")
			for _, look := range looks {
				same(strings.Fields(look)...)
			}
		}
	})
}

// Money moves between two keys in every way that should be atomic, while others
// check that none is ever missing.
func TestTransactionsAndScriptsAreAtomic(t *testing.T) {
	s := start(t, unhurried)
	const rounds = 150
	move := "redis.call('decr', %s) for i = 1, 200 do end redis.call('rl.log', %s, 1e6, 60) return redis.call('incr', %s)"
	inMulti := "MULTI\r\nINCR a\r\nRL.LOG moves 1e6 60\r\nDECR b\r\nEXEC\r\n"
	workers := map[string]int{ // the replies to each frame
		resptest.Encode(evalArgs(fmt.Sprintf(move, "KEYS[1]", "KEYS[2]", "KEYS[3]"), "a", "moves", "b")...): 1,
		resptest.Encode(evalArgs(fmt.Sprintf(move, "KEYS[1]", "KEYS[2]", "KEYS[3]"), "b", "moves", "a")...): 1,
		resptest.Encode(evalArgs(fmt.Sprintf(move, "KEYS[1]", "'moves'", "'b'"), "a")...):                   1,
		inMulti:                   5,
		"RL.LOG moves 1e6 60\r\n": 1,
		"MGET a b\r\n":            1,
	}
	var all sync.WaitGroup
	for frame, replies := range workers {
		for range 3 {
			client := s.dial()
			all.Go(func() {
				for i := range rounds * replies {
					if i%replies == 0 {
						_, _ = client.Write([]byte(frame))
					}
					reply, err := client.TryReceive()
					if !assert.NoError(t, err) || !assert.NotEqualValues(t, '-', reply.Type, reply.Text) {
						return
					}
					if balances := reply.Strings(); len(balances) == 2 {
						assert.Equal(t, strings.TrimPrefix(balances[0], "-"), strings.TrimPrefix(balances[1], "-"))
					}
				}
			})
		}
	}
	all.Wait()
	s.play(fmt.Sprintf("MGET a b -> 0 0\nRL.LOG moves 1e6 60 0 -> 1 1000000 %d 0 60000", 1_000_000-5*3*rounds))
}

func TestAReplyTooLargeIsRefusedAndNothingIsLost(t *testing.T) {
	client := start(t).dial()
	mib := strings.Repeat("x", 1<<20)
	client.Call("SET", "k", mib)
	assert.Contains(t, client.Do("MGET"+strings.Repeat(" k", 60_000)), "over 64 MiB")
	for range 10 {
		client.Call("RPUSH", "l", mib, mib, mib, mib, mib, mib, mib)
	}
	assert.Contains(t, client.Do("LPOP l 70"), "over 64 MiB")
	assert.Equal(t, "70", client.Do("LLEN l"))
}

func TestATransactionTooLargeIsDiscarded(t *testing.T) {
	client := start(t).dial()
	client.Do("MULTI")
	var last resptest.Reply
	for range 65 {
		last = client.Call("SET", "k", strings.Repeat("x", 1<<20))
	}
	assert.Contains(t, last.Text, "at most 64 MiB")
	assert.Contains(t, client.Do("EXEC"), "EXECABORT")
	assert.Equal(t, "0", client.Do("EXISTS k"))
}

func TestASubscriberThatFallsBehindIsDroppedAndSlowsNoPublisher(t *testing.T) {
	s := start(t)
	slow, publisher := s.dial(), s.dial()
	slow.Do("SUBSCRIBE channel")
	const sent = 100
	for range sent {
		publisher.Call("PUBLISH", "channel", strings.Repeat("x", 1<<20))
	}
	assert.Less(t, strings.Count(slow.Rest(), "message"), sent)
	require.NoError(t, slow.Close())
	s.awaitConnections(1)
	assert.Equal(t, "0", publisher.Do("PUBLISH channel x"))
}
