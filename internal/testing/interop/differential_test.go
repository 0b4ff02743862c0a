//go:build interop

package interop

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

var seed = flag.Uint64("seed", 1, "of the random commands and scripts")

// pair is a connection to us and one to Redis.
type pair struct {
	t           *testing.T
	ours, redis *resptest.Client
	history     []string
}

func dialPair(t *testing.T, ourPort, redisPort string) *pair {
	return &pair{t: t, ours: resptest.Dial(t, "127.0.0.1:"+ourPort), redis: resptest.Dial(t, "127.0.0.1:"+redisPort)}
}

func newPair(t *testing.T) *pair { return dialPair(t, startServer(t), startRedis(t)) }

func (p *pair) call(args ...string) (ours, redis resptest.Reply) {
	p.history = append(p.history[max(0, len(p.history)-12):], fmt.Sprintf("%q", args))
	return p.ours.Call(args...), p.redis.Call(args...)
}

// namedCommand is the one error that says more than Redis's.
var namedCommand = regexp.MustCompile(`(called from script): '\w+'`)

// forgiveLastDigits copies Redis's spelling of a float of 16 digits or more, if
// ours is the same float: Redis does not always find the shortest or the nearest.
func forgiveLastDigits(ours *resptest.Reply, redis resptest.Reply) {
	for i := range min(len(ours.Items), len(redis.Items)) {
		forgiveLastDigits(&ours.Items[i], redis.Items[i])
	}
	a, errA := strconv.ParseFloat(ours.Text, 64)
	b, errB := strconv.ParseFloat(redis.Text, 64)
	ours.Text = namedCommand.ReplaceAllString(ours.Text, "$1")
	if errA == nil && errB == nil && a == b && ours.Type != ':' && len(redis.Text) > 16 && len(ours.Text) <= len(redis.Text) {
		ours.Text = redis.Text
	}
}

// same requires the same reply from both.
func (p *pair) same(args ...string) resptest.Reply {
	p.t.Helper()
	ours, redis := p.call(args...)
	forgiveLastDigits(&ours, redis)
	require.Equal(p.t, redis, ours, "after:\n%s", strings.Join(p.history, "\n"))
	return ours
}

type generator struct {
	*rand.Rand
	templates []string
	lives     int
}

func newGenerator() *generator {
	return &generator{Rand: rand.New(rand.NewPCG(*seed, 0)), templates: commandTemplates}
}

func (g *generator) pick(words string) string {
	choices := strings.Split(words, " ")
	return choices[g.IntN(len(choices))]
}

// A template's words are a choice of literals (a|b), a $placeholder, or either
// with "?" after it, to be there or not.
var commandTemplates = strings.Split(strings.TrimSpace(`
del|unlink|exists $key $key?
type|persist|get|incr|decr|hgetall|hkeys|hlen|zcard|llen $key
rename|renamenx $key $key
expire|pexpire|expireat|pexpireat $key $life NX|XX|GT|LT? NX|XX|GT|LT|ZZ?
expire|expireat $key 0|-1|x|9223372036854775807|-9223372036854775808
set $string $value NX|XX|GET|KEEPTTL? NX|XX|GET?
set $string $value EX|PX|EXAT|PXAT $life NX|XX|GET|KEEPTTL|EX?
set $string $value EX|PX 0|-1|x|9223372036854775807
setex|psetex $string $life $value
setnx $string $value
mget $string $key $key?
incr|decr|get $string
incrby|decrby $string $integer
incrbyfloat $string $float
hset|hmset $hash $name $value $name? $value?
hsetnx $hash $name $value
hget|hexists|hstrlen $hash $name
hmget|hdel $hash $name $name?
hincrby $hash $name $integer
hincrbyfloat $hash $name $float
hgetall|hkeys|hlen $hash
zadd $zset $score $name $score $name
zadd $zset NX|XX|GT|LT|CH|INCR NX|XX|GT|LT|CH|INCR? $score $name
zadd $zset CH|GT|INCR? $score $name $score? $name?
zincrby $zset $score $name
zrem $zset $name $name?
zscore $zset $name
zcount|zremrangebyscore $zset $bound $bound
zremrangebyrank $zset $index $index
zrange|zrevrange $zset $index $index WITHSCORES? REV?
zrange $zset $bound $bound BYSCORE REV? WITHSCORES?
zrange $zset $bound $bound BYSCORE|REV REV? LIMIT $index $index
zrangebyscore|zrevrangebyscore $zset $bound $bound WITHSCORES?
zrangebyscore|zrevrangebyscore $zset $bound $bound LIMIT $index $index? WITHSCORES?
zadd lex 0 $name 0 $name
zrange lex $lex $lex BYLEX REV?
zrange lex $lex $lex BYLEX REV? LIMIT $index $index WITHSCORES?
lpush|rpush $list $value $value? $value?
lpop|rpop $list $index?
lindex $list $index
lrange|ltrim $list $index $index
llen $list
lset $list 0|1|-1|-2|100|-100|x $value
lrem $list $index $value
mset|msetnx $string $value $key? $value?
getset $string $value
append $string x|.5|0123456789abcdef
getdel|strlen $string
getex $string PERSIST|NX?
getex $string EX|PX|EXAT|PXAT $life PERSIST?
getrange $string $index $index
setrange $string 0|1|20|-1|x |x|text
increx $string BYINT|BYINT|BYFLOAT $integer SATURATE? PERSIST|ENX?
increx $string BYINT $integer LBOUND|UBOUND $integer SATURATE?
increx $string UBOUND $integer LBOUND|BYINT $integer SATURATE? EX|PXAT $life ENX?
increx $string BYFLOAT $float LBOUND|UBOUND $float SATURATE?
hvals $hash
hscan $hash 0|0|x MATCH *|a|[b-e] NOVALUES?
zscan $zset 0 COUNT|MATCH|TYPE 10|0|* NOVALUES?
zrank|zrevrank $zset $name WITHSCORE|x?
zpopmin|zpopmax $zset $index? $index?
zmscore $zset $name $name?
zinterstore|zunionstore $zset 2|2|2|1|0|3 $zset $zset|$set
zinterstore|zunionstore $zset 2 $zset $zset|$set WEIGHTS $score $score
zinterstore|zunionstore $zset 2 $zset $zset|$set AGGREGATE SUM|min|MAX|COUNT|x WEIGHTS? $score? $score?
zrangebylex|zrevrangebylex lex $lex $lex WITHSCORES?
zrangebylex|zrevrangebylex lex $lex $lex LIMIT $index $index
zlexcount|zremrangebylex lex $lex $lex
sadd|sadd|srem|smismember $set $name $name? $name?
sismember $set $name
scard $set
smove $set $set $name
sinterstore|sunionstore|sdiffstore $set $set $set?
spop|srandmember absent|lex $index?
dbsize
publish channel $value
select 0|0|0|1|16
ping|echo $value? $value?
get|nonsense|hset $key? $key?`), "\n")

var placeholders = map[string]string{
	"$key":     "s1 s2 h1 h2 z1 z2 l1 l2 t1 t2 other",
	"$name":    "a b c d e f 1 ",
	"$value":   "1 -5 10 0.5 1e3 007 9223372036854775807 text  0123456789abcdef 0123456789abcdefg \x00\xff\r\n",
	"$integer": "1 2 -3 100 0 9223372036854775807 -9223372036854775808 1.5 +1 x",
	"$float":   "1 0.1 0.2 -0.3 1e3 1.5e-3 1798169473.471234 -1 .5 0x10 inf nan x",
	"$score":   "1 2 3 -1 0 1.5 0.1 1e-7 1e21 123456789.125 1798169473471234 inf -inf +inf nan 1e999 1e-400 0e5 x",
	"$bound":   "-inf -inf +inf +inf 1 (1 2 (3 0 (0 1.5 (-inf (inf 1e21 x ( ",
	"$index":   "0 0 1 2 3 -1 -1 -2 100 -100 9223372036854775807 x",
	"$moment":  "4000000000000 4000000000001 4000000001000 5000000000000 1",
	"$count":   "1 1 1 2 0 -1 x 99999999999",
	"$option":  "FIELDS FIELDS 1 1 2 a NX GT FNX FXX EXAT PXAT PERSIST KEEPTTL",
	"$lex":     "- - + + [a (a [c (e [ ( x",
}

func (g *generator) word(template string) string {
	switch template {
	case "$string", "$hash", "$zset", "$list":
		if g.IntN(12) == 0 {
			return g.word("$key")
		}
		return template[1:2] + g.pick("1 2")
	case "$zset|$set":
		return g.word(g.pick("$zset $set"))
	case "$set":
		return g.word(g.pick("t1|t2 t1|t2 t1|t2 t1|t2 t1|t2 $key"))
	case "$life":
		// As seconds or ms, from now or the epoch, none ends during the test, and
		// no two are so close that GT and LT depend on timing.
		g.lives++
		return strconv.Itoa(3e9 + g.lives*7919%10007*100_003)
	}
	if choices, ok := placeholders[template]; ok {
		return g.pick(choices)
	}
	return g.pick(strings.ReplaceAll(template, "|", " "))
}

func (g *generator) command() (args []string) {
	for template := range strings.FieldsSeq(g.templates[g.IntN(len(g.templates))]) {
		if template, optional := strings.CutSuffix(template, "?"); !optional || g.IntN(2) == 0 {
			args = append(args, g.word(template))
		}
	}
	return args
}

// script returns an EVAL of a few commands, which may or may not declare its keys.
func (g *generator) script() []string {
	var source strings.Builder
	var args []string
	source.WriteString("local r = {}")
	for i := range 1 + g.IntN(4) {
		command := g.command()
		fmt.Fprintf(&source, "\nr[%d] = redis.%s(unpack(ARGV, %d, %d))", i+1, g.pick("call pcall pcall"), len(args)+1, len(args)+len(command))
		args = append(args, command...)
	}
	keys := strings.Fields(placeholders["$key"])[g.IntN(2)*g.IntN(9):]
	return slices.Concat([]string{"EVAL", source.String() + "\nreturn r", strconv.Itoa(len(keys))}, keys, args)
}

func (g *generator) commandOrScript() []string {
	if g.IntN(5) == 0 {
		return g.script()
	}
	return g.command()
}

func (p *pair) compareKeys() {
	ours, redis := p.call("KEYS", "*")
	require.ElementsMatch(p.t, redis.Strings(), ours.Strings())
	for _, key := range ours.Strings() {
		if key[0] == 't' { // in no certain order
			for _, command := range [][]string{{"SMEMBERS", key}, {"SINTER", "t1", key}, {"SUNION", "t1", key}, {"SDIFF", "t1", key}} {
				a, b := p.call(command...)
				require.Equal(p.t, b.Type, a.Type)
				require.ElementsMatch(p.t, b.Strings(), a.Strings(), command)
			}
		}
		ourLife, redisLife := p.call("TTL", key)
		a, _ := strconv.ParseFloat(ourLife.Text, 64)
		b, _ := strconv.ParseFloat(redisLife.Text, 64)
		require.InDelta(p.t, b, a, 30, key)
	}
}

func TestRandomCommandsTransactionsAndScripts(t *testing.T) {
	for _, protocol := range []string{"2", "3"} {
		t.Run("RESP"+protocol, func(t *testing.T) {
			ourPort, redisPort := startServer(t), startRedis(t)
			p, other, g := dialPair(t, ourPort, redisPort), dialPair(t, ourPort, redisPort), newGenerator()
			p.call("HELLO", protocol)
			outcomes := map[bool]int{}
			for round := range 15_000 {
				if g.IntN(8) > 0 {
					p.same(g.commandOrScript()...)
				} else {
					p.same("WATCH", g.word("$key"), g.word("$key"))
					command := g.command()
					other.same(command...)
					p.history = append(p.history, fmt.Sprintf("elsewhere: %q", command))
					p.same("MULTI")
					for range g.IntN(5) {
						p.same(g.commandOrScript()...)
					}
					outcomes[p.same(g.pick("EXEC EXEC EXEC EXEC DISCARD")).Null]++
				}
				if round%50 == 0 {
					p.compareKeys()
				}
				if round%1000 == 0 {
					p.same(g.pick("FLUSHDB FLUSHALL"))
				}
			}
			assert.Positive(t, outcomes[true], "no WATCH ever fired")
		})
	}
}

func TestLargeCollections(t *testing.T) {
	p, g := newPair(t), newGenerator()
	for round := range 12_000 {
		n, grows := strconv.Itoa(g.IntN(1500)), round < 5000 == (g.IntN(8) > 0)
		if grows {
			p.same("HSET", "h", n, strconv.Itoa(round))
			p.same("ZADD", "z", strconv.Itoa(g.IntN(300)), n)
			p.same(g.pick("LPUSH RPUSH"), "l", n)
			p.same("SADD", "t", n)
		} else {
			p.same("HDEL", "h", n)
			p.same("ZREM", "z", n)
			p.same("SREM", "t", n)
			p.same("LREM", "l", g.pick("0 1 -1"), n)
			p.same(g.pick("LPOP RPOP"), "l")
		}
		if round%100 == 0 {
			low := g.pick("( ") + strconv.Itoa(g.IntN(300))
			p.same("ZCOUNT", "z", low, n)
			p.same("ZREVRANGEBYSCORE", "z", n, low, "WITHSCORES", "LIMIT", "3", "50")
			p.same("ZRANGE", "z", "-"+n, n)
			p.same("LRANGE", "l", "-"+n, n)
			p.same("ZRANK", "z", n)
			for _, scan := range [][2]string{{"HSCAN", "h"}, {"SSCAN", "t"}, {"ZSCAN", "z"}} {
				require.Equal(t, scanAll(p.redis, scan[0], scan[1]), scanAll(p.ours, scan[0], scan[1]))
			}
			ours, redis := p.call("HGETALL", "h")
			require.Equal(t, slices.Sorted(slices.Values(redis.Strings())), slices.Sorted(slices.Values(ours.Strings())))
		}
	}
}

// scanAll returns the distinct words of a whole scan.
func scanAll(c *resptest.Client, command, key string) (words []string) {
	for cursor := "0"; ; {
		page := c.Call(command, key, cursor, "COUNT", "200")
		cursor, words = page.Items[0].Text, append(words, page.Items[1].Strings()...)
		if cursor == "0" {
			return slices.Compact(slices.Sorted(slices.Values(words)))
		}
	}
}

// A line is a case on an empty database, with tabs between arguments and ";;" between commands.
func TestWhatOtherLimitersCall(t *testing.T) {
	cases, err := os.ReadFile("testdata/cases.tsv")
	require.NoError(t, err)
	for _, protocol := range []string{"2", "3"} {
		p := newPair(t)
		p.call("HELLO", protocol)
		for line := range strings.Lines(string(cases)) {
			p.same("FLUSHALL")
			for command := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\t;;\t") {
				p.same(strings.Split(command, "\t")...)
			}
		}
	}
}

func TestScoresPrintAlike(t *testing.T) {
	p, g := newPair(t), newGenerator()
	longer := 0
	for range 3000 {
		score := fmt.Sprintf("%s%de%d", g.pick("- "), 1+g.IntN(9*(1+g.IntN(2)*g.IntN(100000))), g.IntN(30)-18)
		p.same("ZADD", "z", score, "m")
		for _, args := range [][]string{{"ZSCORE", "z", "m"}, {"EVAL", "return redis.call('echo', ARGV[1] + 0)", "0", score}} {
			if ours, redis := p.call(args...); ours.Text != redis.Text {
				// Redis now and then misses the shortest spelling of the same number.
				a, _ := strconv.ParseFloat(ours.Text, 64)
				b, _ := strconv.ParseFloat(redis.Text, 64)
				require.Equal(t, b, a)
				require.Greater(t, len(redis.Text), max(16, len(ours.Text)), "%s against %s", ours, redis)
				longer++
			}
		}
	}
	assert.Less(t, longer, 60)
}

func TestPatternsMatchAlike(t *testing.T) {
	p, g := newPair(t), newGenerator()
	text := func(alphabet string) (s string) {
		for range 1 + g.IntN(5) {
			s += g.pick(alphabet)
		}
		return s
	}
	for range 100 {
		p.same("SET", text(`a b c - ] ^ \ *`), "1")
	}
	for range 3000 {
		ours, redis := p.call("KEYS", text(`a b c * * ? [ ] ^ - \`))
		require.ElementsMatch(t, redis.Strings(), ours.Strings(), p.history[len(p.history)-1])
	}
}

func TestCommandsAreDeclaredAsInRedis(t *testing.T) {
	p := newPair(t)
	compared := 0
	for _, name := range p.ours.Call("COMMAND", "LIST").Strings() {
		if ours, redis := p.call("COMMAND", "INFO", name); !redis.Items[0].Null && name != "command|list" {
			a, b := ours.Items[0].Strings(), redis.Items[0].Strings()
			assert.Equal(t, []string{b[1], b[3], b[4], b[5]}, []string{a[1], a[3], a[4], a[5]}, "arity and keys of %s", name)
			assert.Equal(t, strings.Contains(b[2], "write"), strings.Contains(a[2], "write"), name)
			compared++
		}
	}
	assert.Greater(t, compared, 80)
}

func TestMessages(t *testing.T) {
	for _, protocol := range []string{"2", "3"} {
		ourPort, redisPort := startServer(t), startRedis(t)
		listener, publisher := dialPair(t, ourPort, redisPort), dialPair(t, ourPort, redisPort)
		nextIsSame := func() { require.Equal(t, listener.redis.Receive(), listener.ours.Receive()) }
		listener.call("HELLO", protocol)
		listener.same("UNSUBSCRIBE")
		listener.same("SUBSCRIBE", "a", "b")
		nextIsSame()
		publisher.same("EVAL", "return redis.call('publish', 'a', 1.5)", "0")
		nextIsSame()
		for _, line := range []string{"PING", "PING hi", "GET k", "UNSUBSCRIBE a", "UNSUBSCRIBE", "PING", "SUBSCRIBE a", "RESET", "GET k"} {
			listener.same(strings.Fields(line)...)
			publisher.same("PUBLISH", "nobody", "hears")
		}
		publisher.same("PUBLISH", "a", "too late")
	}
}

// The vectors claim to be what Redis gives, so they are run on it too.
func TestTheLuaVectorsAreRediss(t *testing.T) {
	redis := resptest.Dial(t, "127.0.0.1:"+startRedis(t))
	for _, file := range []string{"lua.tsv", "lua-library.tsv"} {
		vectors, err := os.ReadFile("../../../testdata/" + file)
		require.NoError(t, err)
		for line := range strings.Lines(string(vectors)) {
			chunk, result, _ := strings.Cut(strings.TrimSpace(line), "\t")
			got := redis.Call("EVAL", "return tostring((function() "+chunk+" end)())", "0")
			if result == "ERROR" {
				assert.EqualValues(t, '-', got.Type, chunk)
				continue
			}
			var want string
			if assert.NoError(t, json.Unmarshal([]byte(result), &want)) {
				assert.Equal(t, want, got.Text, chunk)
			}
		}
	}
}
