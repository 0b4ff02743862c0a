//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fieldTemplates are apart from commandTemplates, as a hash whose fields expire lists them in an order of its own.
// Their times are absolute, or are never read back, so that no reply depends on when it is given.
var fieldTemplates = strings.Split(strings.TrimSpace(`
hset $hash $name $value $name $value
hset $hash $name 1 $name 2
hincrby|hincrbyfloat|hsetnx $hash $name 1
hdel|hmget $hash $name $name
hlen|exists|type|persist|pexpiretime $hash
pexpireat $hash 3500000000000|4500000000000 NX|XX|GT|LT?
rename|renamenx $hash $hash
set s1|s2 1 KEEPTTL
hpexpireat $hash $moment NX|XX|GT|LT? FIELDS 2 $name $name
hexpireat $hash 0|4000000000|4000000001 FIELDS 1 $name NX|XX|GT|LT? NX|GT|ZZ?
hexpire|hpexpire $hash 0|-1|x|70368744177663 $option? FIELDS $count $name $option?
hpexpireat $hash $moment $option $option $option $option?
hexpiretime|hpexpiretime|hpersist|hgetdel $hash FIELDS 2 $name $name
hexpiretime|hpersist|hgetdel $hash FIELDS|x $count $name $name?
httl|hpttl $hash FIELDS $count absent
hgetex $hash PXAT $moment FIELDS 2 $name $name
hgetex $hash PERSIST? FIELDS 1 $name
hgetex $hash $option $option $option $option? $option?
hsetex $hash FNX|FXX? PXAT $moment FIELDS 2 $name $value $name 1
hsetex $hash FIELDS 1 $name $value FNX|FXX? KEEPTTL?
hsetex $hash $option? FIELDS $count $name $value $option $option?
hsetex $hash $option $option $option $option $option?`), "\n")

func (p *pair) compareFields(key string) {
	ours, redis := p.call("HKEYS", key)
	require.ElementsMatch(p.t, redis.Strings(), ours.Strings(), strings.Join(p.history, "\n"))
	names := strings.Split(placeholders["$name"], " ")
	p.same(slices.Concat([]string{"HMGET", key}, names)...)
	p.same(slices.Concat([]string{"HPEXPIRETIME", key, "FIELDS", "8"}, names)...)
	p.same("PEXPIRETIME", key)
}

func TestRandomCommandsOnFieldsThatExpire(t *testing.T) {
	ourPort, redisPort := startServer(t), startRedis(t)
	p, other, g := dialPair(t, ourPort, redisPort), dialPair(t, ourPort, redisPort), newGenerator()
	g.templates = fieldTemplates
	for _, protocol := range []string{"2", "3"} {
		p.call("HELLO", protocol)
		for round := range 4000 {
			p.same(g.commandOrScript()...)
			if round%8 == 0 {
				p.same("WATCH", "h1")
				other.same(g.command()...)
				p.history = append(p.history, "elsewhere: "+other.history[len(other.history)-1])
				p.same("MULTI")
				p.same(g.command()...)
				p.same("EXEC")
				p.compareFields(g.pick("h1 h2"))
			}
			if round%200 == 0 {
				p.same("FLUSHDB")
			}
		}
	}
}

// slidingWindow keeps a count for each slice of the window, in a field that expires as the slice leaves it.
const slidingWindow = `
local limit, window, slice = tonumber(ARGV[1]), ARGV[2], ARGV[3]
local total = 0
for _, count in ipairs(redis.call('HVALS', KEYS[1])) do total = total + count end
if total >= limit then return {0, total} end
redis.call('HINCRBY', KEYS[1], slice, 1)
redis.call('HEXPIRE', KEYS[1], window, 'NX', 'FIELDS', 1, slice)
return {1, total + 1}`

func TestASlidingWindowOfFieldsSlidesAsOnRedis(t *testing.T) {
	p := newPair(t)
	spend := func(slice string) string { return p.same("EVAL", slidingWindow, "1", "k", "3", "3600", slice).String() }
	expire := func(slice string) {
		p.same("HPEXPIRE", "k", "20", "FIELDS", "1", slice)
		require.Eventually(t, func() bool {
			ours, redis := p.call("HEXISTS", "k", slice)
			return ours.Text == "0" && redis.Text == "0"
		}, time.Minute, 10*time.Millisecond)
	}
	assert.Equal(t, []string{"1 1", "1 2", "1 3", "0 3"}, []string{spend("a"), spend("a"), spend("b"), spend("b")})
	expire("a")
	assert.Equal(t, "1 2", spend("b"))
	assert.Equal(t, "-1", p.same("TTL", "k").Text)
	expire("b")
	assert.Equal(t, "0", p.same("EXISTS", "k").Text)
}
