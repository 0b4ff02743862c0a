package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/internal/testing/property"
)

func TestKeyCommands(t *testing.T) {
	start(t).play(`
		RL.LOG a 1 1.4 -> 1 1 0 0 1400
		RL.LOG b 1 1.5 -> 1 1 0 0 1500
		TTL a -> 1
		TTL b -> 2
		TTL c -> -2
		EXISTS a b a c -> 3
		KEYS [^b] -> a
		SCAN 0 MATCH b* COUNT 100 TYPE RateLimit -> 0 b
		SCAN 18446744073709551615 -> 0
		SCAN x -> ERR invalid cursor
		SCAN 0 COUNT 0 -> ERR syntax error
		SCAN 0 COUNT -> ERR syntax error
		SCAN 0 COUNT x -> ERR not an integer
		KEYS ` + strings.Repeat("*", 4097) + ` -> ERR at most 4096 bytes
		UNLINK a a c -> 1

		SELECT 15 -> OK
		RL.TOKEN b 1 1 -> 1 1 0 0 1000
		FLUSHDB NOW -> ERR syntax error
		FLUSHDB ASYNC -> OK
		DBSIZE -> 0
		RL.TOKEN b 1 1 -> 1 1 0 0 1000
		SELECT 0 -> OK
		DBSIZE -> 1
		FLUSHALL -> OK
		DBSIZE -> 0
		SELECT 15 -> OK
		DBSIZE -> 0
	`)
}

func TestScanAndKeysListEveryKey(t *testing.T) {
	client := start(t).dial()
	var want, scanned []string
	for i := range 1000 {
		want = append(want, fmt.Sprint("\x00\xff key ", i))
		client.Call("RL.LOG", want[i], "1", "1")
	}
	for cursor := ""; cursor != "0"; {
		reply := client.Call("SCAN", max(cursor, "0"))
		cursor, scanned = reply.Items[0].Text, append(scanned, reply.Items[1].Strings()...)
	}
	assert.ElementsMatch(t, want, scanned)
	assert.ElementsMatch(t, want, client.Call("KEYS", "*").Strings())
	assert.Empty(t, client.Call("SCAN", "0", "TYPE", "string").Items[1].Items)
}

func TestConnectionCommands(t *testing.T) {
	start(t).play(`
		PING -> PONG
		ping hello -> hello
		PING a b -> ERR wrong number of arguments for 'ping' command
		TIME -> 1800000000 0
		SELECT 16 -> ERR DB index is out of range
		SELECT 01 -> ERR not an integer
		AUTH secret -> ERR without any password configured
		AUTH default secret -> OK
		HELLO 4 -> NOPROTO
		HELLO three -> ERR Protocol version
		HELLO 3 AUTH root secret -> WRONGPASS
		HELLO 3 SETNAME lost FOO -> ERR Syntax error in HELLO option 'FOO'
		CLIENT GETNAME -> (nil)
		HELLO 3 AUTH default secret SETNAME web -> server rlserver version 7.2.0 proto 3 id 1 mode standalone role master modules  rlserver_version 1.2.3
		CLIENT GETNAME -> web
		CLIENT ID -> 1
		CLIENT SETNAME wéb -> ERR cannot contain spaces
		CLIENT SETNAME ` + strings.Repeat("n", 1025) + ` -> ERR longer than 1024
		CLIENT SETINFO LIB-NAME go-redis -> OK
		CLIENT SETINFO colour red -> ERR Unrecognized option
		CLIENT NO-EVICT on -> OK
		CLIENT -> ERR wrong number of arguments for 'client' command
		CLIENT ID 1 -> ERR wrong number of arguments for 'client|id' command
		CLIENT|ID -> ERR unknown command
		CLIENT MAINT_NOTIFICATIONS on -> ERR unknown subcommand 'MAINT_NOTIFICATIONS'. Try CLIENT HELP.
		CLUSTER SLOTS -> ERR This instance has cluster support disabled
		SENTINEL MASTERS -> ERR unknown command 'SENTINEL', with args beginning with: 'MASTERS'
		CONFIG GET MAXCLIENTS maxc* data* -> maxclients 10000 databases 16
		CONFIG GET nothing ->

		# Only tracking that caches nothing is accepted
		CLIENT TRACKING ON OPTIN -> OK
		CLIENT CACHING YES -> ERR nothing may be cached
		CLIENT TRACKING ON -> ERR nothing may be cached
		CLIENT TRACKING ON OPTOUT -> ERR nothing may be cached
		CLIENT TRACKING ON OPTIN BCAST -> ERR nothing may be cached
		CLIENT TRACKING OFF -> OK
	`)
}

func TestRESP3ShapesLastUntilReset(t *testing.T) {
	client := start(t).dial()
	client.Do("SELECT 3")
	client.Do("RL.LOG k 1 1")
	shapes := func() string {
		return string([]byte{
			client.Call("RL.INFO", "absent").Type, client.Call("HELLO").Type, client.Call("CONFIG", "GET", "*").Type, client.Call("INFO").Type,
		})
	}
	assert.Equal(t, "$**$", shapes())
	client.Do("HELLO 3 SETNAME web")
	assert.Equal(t, "_%%=", shapes())
	assert.EqualValues(t, '%', client.Call("RL.INFO", "k").Type)
	assert.Regexp(t, "name=web .* db=3 .* resp=3", client.Do("CLIENT INFO"))

	assert.Equal(t, "RESET", client.Do("RESET"))
	assert.Equal(t, "$**$", shapes())
	assert.Regexp(t, "name= .* db=0 .* resp=2", client.Do("CLIENT INFO"))
}

func TestInfo(t *testing.T) {
	client := start(t).dial()
	for range 3 {
		client.Do("RL.LOG k 2 1")
	}
	info := client.Do("INFO")
	for _, line := range []string{
		"redis_version:7.2.0", "rlserver_version:1.2.3", "role:master", "loading:0", "connected_clients:1", "clock_gap_ms:0",
		"total_commands_processed:4", "decisions_allowed:2", "decisions_denied:1", "db0:keys=1,expires=1,avg_ttl=0",
	} {
		assert.Contains(t, info, "\n"+line+"\r\n")
	}
	assert.Equal(t, "# Cluster\r\ncluster_enabled:0\r\n", client.Do("INFO CLUSTER nonsense"))
}

func TestCommandDescribesTheTable(t *testing.T) {
	s := start(t)
	s.play(`
		COMMAND GETKEYS RL.TOKEN k 10 1 -> k
		COMMAND GETKEYS del a b c -> a b c
		COMMAND GETKEYS RL.ALL AND LOG 1 1 AND b FIXED 1 1 2 FROMFIRST AND c SWC 1 1 PEEK -> AND b c
		COMMAND GETKEYS EVAL script 2 a b c -> a b
		COMMAND GETKEYS RENAME a b -> a b
		COMMAND GETKEYS PING -> ERR The command has no key arguments
		COMMAND GETKEYS RL.TOKEN k -> ERR Invalid number of arguments
		COMMAND GETKEYS NOPE k -> ERR Invalid command specified
		COMMAND DOCS ttl TTL nope -> ttl summary Gives the seconds until a key expires. group generic arguments name key type key key_spec_index 0
		COMMAND INFO` + strings.Repeat(" ping", 1025) + ` -> ERR at most 1024
	`)
	count := len(topLevel(declaredCommands(s.dial())))
	for _, protocol := range []string{"2", "3"} {
		client := s.dial()
		client.Do("HELLO " + protocol)
		info := client.Call("COMMAND", "INFO", "rl.token", "nope", "client|id")
		assert.Equal(t, []string{"rl.token", "-4", "write fast", "1", "1", "1"}, info.Items[0].Strings()[:6])
		assert.True(t, info.Items[1].Null)
		assert.Equal(t, "client|id", info.Items[2].Items[0].Text)

		assert.Len(t, client.Call("COMMAND").Items, count)
		assert.Len(t, client.Call("COMMAND", "DOCS").Items, 2*count)
		assert.Equal(t, fmt.Sprint(count), client.Do("COMMAND COUNT"), "a reply before this had the wrong length")
	}
}

func TestEveryExampleInTheHelpRuns(t *testing.T) {
	client := startWith(t, withAllExamples(t)).dial()
	help := client.Call("RL.HELP").Strings()
	assert.Equal(t, "RL.TOKEN key capacity rate [cost] [PEEK] [AT ms] [MAXWAIT duration [BLOCK]|FORCE|REFUND age|UPTO|ATLEAST] [ID id [KEEP duration]|SETTLE id] [DURABLE]"+
		" [PRIORITY n] [QUEUE duration [BLOCK|NOTIFY channel] [SHARE name] [WEIGHT n]] [VERBOSE]", help[0])
	examples := 0
	for _, line := range help {
		if example, ok := strings.CutPrefix(line, "    Example: "); ok {
			reply := client.Call(strings.Fields(example)...)
			assert.NotEqualValues(t, '-', reply.Type, "%s: %s", example, reply)
			examples++
		}
	}
	assert.Equal(t, strings.Count(client.Do("COMMAND DOCS"), " group ratelimit"), examples)
}

func TestAnyArgumentsGetExactlyOneReply(t *testing.T) {
	s := start(t)
	client := s.dial()
	var names []string
	for _, name := range client.Call("COMMAND", "LIST").Strings() {
		if !slices.Contains([]string{"quit", "subscribe", "unsubscribe", "multi", "monitor"}, name) {
			names = append(names, name)
		}
	}
	words := strings.Fields(`k j 0 1 2 3 -1 1e15 1e-9 0.5 1ms 3650d 1/3650d 1e15/ms day year@Asia/Kolkata * [ 253402300799999 9223372036854775807
		PEEK AT MAXWAIT FORCE REFUND UPTO FROMFIRST AND TOKEN LEAKY SWC LOG FIXED MATCH COUNT AUTH SETNAME ON del rl.all`)
	property.Check(t, func(t *rapid.T) {
		for range 20 {
			line := strings.Split(rapid.SampledFrom(names).Draw(t, "name"), "|")
			line = append(line, rapid.SliceOfN(rapid.SampledFrom(append(words, "")), 0, 8).Draw(t, "arguments")...)
			client.Call(line...)
		}
		require.Equal(t, "in step", client.Call("ECHO", "in step").Text)
	})
}
