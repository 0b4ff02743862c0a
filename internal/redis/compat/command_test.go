package compat

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/redcon"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

const (
	startMs = 1_800_000_000_000
	null    = "(nil)"
)

var allCommands = Commands()

// database runs commands in one open view, as a transaction does.
type database struct {
	*txn.View
	store *shards.Store
	nowMs int64
}

// newDatabase holds the keys a and b.
func newDatabase() *database { return newDatabaseIn(shards.LatestFormat) }

func newDatabaseIn(format shards.Format) *database {
	d := &database{store: shards.New(shards.Options{}), nowMs: startMs}
	d.store.RaiseFormat(format)
	d.View = txn.NewView(d.store, func() algorithms.Micros { return algorithms.Micros(d.nowMs) * algorithms.Millisecond })
	d.Interrupted = func() error { return nil }
	d.begin()
	return d
}

func (d *database) begin() {
	d.Declare(0, []byte("a"))
	d.Declare(0, []byte("b"))
	d.Lock()
}

func (d *database) holdAll() {
	d.Close()
	d.DeclareAll()
	d.Lock()
}

// call splits a line at each space, and returns the words of the reply.
func (d *database) call(line string) ([]string, error) {
	args := byteStrings(strings.Split(line, " ")...)
	cmd := allCommands[slices.IndexFunc(allCommands, func(c Command) bool { return c.Name == string(args[0]) })]
	var out resp.Writer
	savepoint := d.Savepoint()
	if err := cmd.Run(d.View, &out, args[1:]); err != nil {
		d.RollBack(savepoint)
		return nil, err
	}
	for _, arg := range args { // as a connection reuses its buffer
		clear(arg)
	}
	size, reply := redcon.ReadNextRESP(out.Bytes())
	if size == 0 || size != out.Len() {
		return nil, errors.New("not one reply: " + string(out.Bytes()))
	}
	return words(reply), nil
}

// do returns a reply, or an error, as one line.
func (d *database) do(line string) string {
	reply, err := d.call(line)
	if err != nil {
		return err.Error()
	}
	return strings.Join(reply, " ")
}

func words(reply redcon.RESP) (all []string) {
	switch {
	case string(reply.Raw) == "$-1\r\n" || string(reply.Raw) == "*-1\r\n":
		return []string{null}
	case reply.Type != redcon.Array:
		return []string{reply.String()}
	}
	reply.ForEach(func(item redcon.RESP) bool {
		all = append(all, words(item)...)
		return true
	})
	return all
}

func byteStrings(texts ...string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

// play checks lines of "command -> reply".
func (d *database) play(t *testing.T, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		command, want, _ := strings.Cut(strings.TrimSpace(line), " ->")
		assert.Equal(t, strings.TrimSpace(want), d.do(command), command)
	}
}

func TestEveryCommandRefusesAKeyOfAnotherType(t *testing.T) {
	takesAnyType := []string{"mget", "set", "setex", "psetex", "setnx", "mset", "msetnx"}
	arguments := map[string]string{"smove": " a b 1", "lset": " a 0 1", "hsetex": " a FIELDS 1 1 1"}
	for same, names := range map[string]string{
		" b a": "sinterstore sunionstore sdiffstore", " b 1 a": "zinterstore zunionstore", " a - +": "zrangebylex zrevrangebylex zlexcount zremrangebylex",
		" a 1 FIELDS 1 1": "hexpire hpexpire hexpireat hpexpireat",
		" a FIELDS 1 1":   "httl hpttl hexpiretime hpexpiretime hpersist hgetex hgetdel",
	} {
		for name := range strings.FieldsSeq(names) {
			arguments[name] = same
		}
	}
	for group, create := range map[string]string{"string": "set a 1", "hash": "hset a 1 1", "list": "rpush a 1", "set": "sadd a 1", "sorted-set": "zadd a 1 1"} {
		for _, cmd := range allCommands {
			if cmd.Group == "generic" || slices.Contains(takesAnyType, cmd.Name) {
				continue
			}
			d := newDatabase()
			d.do(create)
			before := d.Savepoint()
			_, err := d.call(cmd.Name + cmp.Or(arguments[cmd.Name], " a"+strings.Repeat(" 1", max(cmd.Arity, -cmd.Arity)-2)))
			if cmd.Group == group || group == "set" && cmd.FindKeys != nil {
				assert.NoError(t, err, cmd.Name)
			} else {
				assert.ErrorIs(t, err, resp.ErrWrongType, "%s on a %s", cmd.Name, group)
			}
			if cmd.Access == Reads {
				assert.Equal(t, before, d.Savepoint(), "%s is declared to only read", cmd.Name)
			}
		}
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for want, lines := range map[error][]string{
		resp.ErrSyntax:            {"set a 1 NX XX", "set a 1 EX", "set a 1 EX 1 PX 1", "set a 1 KEEPTTL EX 1", "zadd a NX 1", "zrevrange a 0 1 REV", "scan 0 COUNT 0", "scan 0 MATCH", "flushdb NOW"},
		resp.ErrNotInteger:        {"incrby a 01", "expire a 1.5", "lrange a 0 x", "hincrby a f +1", "zremrangebyrank a x 1"},
		resp.ArityError("hset"):   {"hset a f 1 g"},
		resp.ArityError("lpop"):   {"lpop a 1 1"},
		expireTimeError("set"):    {"set a 1 EX 0", "set a 1 PX 9223372036854775807"},
		expireTimeError("expire"): {"expire a -9223372036854775808"},
		errExpireNX:               {"expire a 1 NX GT"},
		errExpireGTLT:             {"expire a 1 GT LT"},
		errDecrement:              {"decrby a -9223372036854775808"},
		errNotFloat:               {"incrbyfloat a x", "zadd a nan m", "zadd a 1e999 m"},
		errNotFinite:              {"incrbyfloat a inf"},
		errHashInfinite:           {"hincrbyfloat a f inf"},
		errNegativeCount:          {"rpop a -1"},
		errAddNXAndXX:             {"zadd a NX XX 1 m"},
		errAddGTAndLT:             {"zadd a NX GT 1 m"},
		errAddIncr:                {"zadd a INCR 1 m 2 n"},
		errScoreRange:             {"zcount a (x 1"},
		errNameRange:              {"zrange a m + BYLEX"},
		errLimitByRank:            {"zrange a 0 1 LIMIT 0 1"},
		errScoresByNames:          {"zrange a - + BYLEX WITHSCORES"},
		errCursor:                 {"scan -1"},
	} {
		for _, line := range lines {
			_, err := newDatabase().call(line)
			assert.ErrorIs(t, err, want, line)
		}
	}
}

func TestWhatTheModelsLeaveOut(t *testing.T) {
	newDatabase().play(t, `
		incrbyfloat a 0.1 -> 0.1
		incrbyfloat a 0.2 -> 0.3
		hincrbyfloat b f 1e3 -> 1000
		hincrbyfloat b f -1000 -> 0
		hkeys b -> f
		mget a b -> 0.3 (nil)
		setex a 10 x -> OK
		pttl a -> 10000
		expireat a 1800000002 -> 1
		pttl a -> 2000
		psetex a 1499 x -> OK
		ttl a -> 1
		pexpire a 1500 -> 1
		ttl a -> 2
		pexpireat a 9000000000000000 -> 1
		persist a -> 1
		del a b a -> 2
		zadd a -0 m 0 n 0 o -> 3
		zscore a m -> 0
		zrange a (m [o BYLEX -> n o
		zrange a (o - BYLEX REV -> n m
		zincrby a inf m -> inf
		zincrby a -inf m -> ERR resulting score is not a number (NaN)
	`)
}

func TestAnEmptyValueIsNotAnAbsentOne(t *testing.T) {
	d := newDatabase()
	d.do("set a ")
	d.do("hset b packed ")
	assert.Empty(t, d.do("get a"))
	assert.Empty(t, d.do("hget b packed"))
	d.do("hset b long " + strings.Repeat("x", maxPackedValue+1) + " large ")
	assert.Equal(t, "  "+null, d.do("hmget b packed large none"))
}

func TestWalksSeeTheViewsOwnWritesInItsOwnDatabase(t *testing.T) {
	d := newDatabase()
	d.holdAll()
	d.do("set other 1")
	d.DB = 1
	d.play(t, `
		set user:1 1 -> OK
		rpush user:2 1 -> 1
		dbsize -> 2
		keys *:1 -> user:1
		scan 0 COUNT 10000 TYPE LIST -> 0 user:2
	`)
	d.MaySee = func(name []byte) bool { return string(name) == "user:2" }
	d.play(t, "keys * -> user:2")
	d.Interrupted = func() error { return errors.New("interrupted") }
	d.play(t, `
		keys * -> interrupted
		flushdb -> OK
		exists user:1 -> 0
	`)
	d.DB = 0
	d.play(t, `
		dbsize -> 1
		flushall ASYNC -> OK
		dbsize -> 0
	`)
}

func TestRandomMembersAreMembersAndDistinctUnlessAskedOtherwise(t *testing.T) {
	d, all := newDatabase(), strings.Fields("p q r s t")
	d.do("sadd a p q r s t")
	seen := map[string]bool{}
	for range 200 {
		some := strings.Fields(d.do("srandmember a 3"))
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(some))), 3)
		seen[some[0]], seen[some[1]], seen[some[2]] = true, true, true
	}
	assert.ElementsMatch(t, all, slices.Collect(maps.Keys(seen)))
	assert.Len(t, strings.Fields(d.do("srandmember a -9")), 9)
	assert.ElementsMatch(t, all, strings.Fields(d.do("spop a")+" "+d.do("spop a 2")+" "+d.do("spop a 9")))
	assert.Equal(t, "0", d.do("exists a"))
}
