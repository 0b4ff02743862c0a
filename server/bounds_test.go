package server

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// transact sends commands between MULTI and EXEC, and returns EXEC's reply.
func transact(client *resptest.Client, commands ...[]string) resptest.Reply {
	client.Do("MULTI")
	for _, words := range commands {
		client.Call(words...)
	}
	return client.Call("EXEC")
}

func TestTheScriptsOfATransactionShareTheTimeLimit(t *testing.T) {
	client := startWith(t, func(c *Config) { c.ScriptTimeLimit = 20 * time.Millisecond }).dial()
	endless := []string{"EVAL", "redis.call('incr', 'n') while true do end", "0"}
	replies := transact(client, endless, endless, []string{"INCR", "n"}).Strings()
	require.Len(t, replies, 3)
	assert.Contains(t, replies[0], "it ran for over 20ms")
	assert.Contains(t, replies[1], "the transaction's earlier scripts")
	assert.Equal(t, "1", replies[2])
	assert.Contains(t, client.Call(endless...).Text, "it ran for over 20ms", "the next has its own time")
}

func TestATransactionThatRunsForTooLongIsUndone(t *testing.T) {
	client := start(t).dial()
	client.Repeat(20_000, "SET "+strings.Repeat("a", 900)+"%d v")
	slow := []string{"KEYS", "*" + strings.Repeat("?", 450) + "b"}
	commands := [][]string{{"SET", "k", "v"}}
	for range 1000 {
		commands = append(commands, slow)
	}
	assert.Regexp(t, `^EXECABORT .*ran for too long`, transact(client, commands...).Text)
	assert.Equal(t, "0", client.Do("EXISTS k"))

	// A flush cannot be undone, so what is left fails command by command.
	commands = append([][]string{{"SELECT", "1"}, {"FLUSHDB"}, {"SELECT", "0"}}, commands...)
	replies := transact(client, commands...).Items
	require.Len(t, replies, len(commands))
	assert.Contains(t, replies[len(replies)-1].Text, "ran for too long")
	assert.Equal(t, "1", client.Do("EXISTS k"))
}

func TestAHeavyCommandHasADeadline(t *testing.T) {
	client := start(t).dial()
	client.Repeat(50_000, "SADD s %d")
	assert.Contains(t, client.Call(append([]string{"SINTERSTORE", "d"}, slices.Repeat([]string{"s"}, 50_000)...)...).Text, "ran for too long")
	assert.Equal(t, "0", client.Do("EXISTS d"))
}

func TestWhatAScriptCopiesIsBounded(t *testing.T) {
	client := start(t).dial()
	client.Call("SADD", "s", strings.Repeat("x", 1<<20))
	for _, call := range []string{"'setrange', 'k', 2^20 - 1, 'x'", "'sunionstore', 'k', 's'"} {
		source := "for i = 1, ARGV[1] do redis.call(" + call + ") end return 1"
		assert.Equal(t, "1", client.Call("EVAL", source, "2", "k", "s", "64").Text)
		assert.Contains(t, client.Call("EVAL", source, "2", "k", "s", "65").Text, "at most 64 MiB")
	}
}

func TestBuildingAReplyCountsAgainstTheScriptsTime(t *testing.T) {
	client := startWith(t, func(c *Config) { c.ScriptTimeLimit = 10 * time.Millisecond }).dial()
	const sharesItsParts = "local t = {} for i = 1, 40 do t = {t, t} end return t"
	assert.Contains(t, client.Call("EVAL", sharesItsParts, "0").Text, "it ran for over 10ms")
}

func TestUnreadRepliesShareABudget(t *testing.T) {
	s := startWith(t, func(c *Config) { c.MaxReplyMemory = 64 << 20 })
	client, large := s.dial(), "MGET"+strings.Repeat(" k", 40)
	client.Call("SET", "k", strings.Repeat("x", 1<<20))
	client.Call("RPUSH", "l", strings.Repeat("x", 1<<20))

	hoarder := s.dial()
	hoarder.Send(large + "\r\n")
	s.await("the unread reply", func() bool { return s.commands.ClientMemory.Used() > 63<<20 })
	assert.Regexp(t, `^OOM .*--max-reply-memory`, client.Do(large))
	assert.Regexp(t, `^OOM `, s.dial().Call("ECHO", strings.Repeat("x", 1<<20)).Text)
	assert.Regexp(t, `^OOM `, client.Do("LPOP l"))
	assert.Regexp(t, `^OOM `, client.Call("EVAL", "redis.call('incr', 'n') return #redis.pcall('get', 'k')", "0").Text)
	assert.Regexp(t, `^EXECABORT .*--max-reply-memory`, transact(client, []string{"INCR", "n"}, []string{"GET", "k"}).Text)
	s.playOn(client, "LLEN l -> 1\nEXISTS n -> 0\nRL.TOKEN small 1 1 -> 1 1 0 0 1000")

	subscriber := s.dial()
	subscriber.Do("SUBSCRIBE channel")
	var published int
	for ; published < 24<<20; published += 32 << 10 {
		client.Call("PUBLISH", "channel", strings.Repeat("x", 32<<10))
	}
	assert.Less(t, len(subscriber.Rest()), published, "a subscriber that misses a message is dropped")

	assert.Len(t, hoarder.Receive().Items, 40)
	s.await("the memory", func() bool { return s.commands.ClientMemory.Used() == 0 })
	assert.Len(t, client.Call(strings.Fields(large)...).Items, 40)
}

func TestALargeMessageIsPaidForOnceHoweverManyGetIt(t *testing.T) {
	s := startWith(t, func(c *Config) { c.MaxReplyMemory = 4 << 20 })
	subscribers, payload := make([]*resptest.Client, 50), strings.Repeat("x", 1<<20)
	for i := range subscribers {
		subscribers[i] = s.dial()
		subscribers[i].Do("SUBSCRIBE channel")
	}
	client := s.dial()
	for _, text := range []string{"first", payload, "last"} {
		client.Call("PUBLISH", "channel", text)
	}
	for _, subscriber := range subscribers {
		for _, text := range []string{"first", payload, "last"} {
			require.Equal(t, []string{"message", "channel", text}, subscriber.Receive().Strings())
		}
	}
	s.await("the memory", func() bool { return s.commands.ClientMemory.Used() == 0 })
}

func TestForwardedRepliesShareTheBudget(t *testing.T) {
	nodes := startCluster(t, 2, func(_ int, c *Config) { c.MaxReplyMemory = 64 << 20 })
	here, key := nodes[0], tagOn(nodes[1])
	client, hoarder, large := here.dial(), here.dial(), "MGET"+strings.Repeat(" "+key, 40)
	client.Call("SET", key, strings.Repeat("x", 1<<20))
	isAllRepaid := func(s *testServer) func() bool { return func() bool { return s.commands.ClientMemory.Used() == 0 } }

	hoarder.Send(large + "\r\n")
	here.await("the unread reply", func() bool { return here.commands.ClientMemory.Used() > 39<<20 })
	here.await("the owner's memory", isAllRepaid(nodes[1]))
	assert.Regexp(t, `^IOERR .*--max-reply-memory`, client.Do(large))
	assert.Equal(t, "1", client.Do("EXISTS "+key))

	assert.Len(t, hoarder.Receive().Items, 40)
	here.await("the memory", isAllRepaid(here))
	here.await("the owner's memory", isAllRepaid(nodes[1]))
	assert.Len(t, client.Call(strings.Fields(large)...).Items, 40)
}
