package compat

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/testing/property"
)

// value is the model of a key. Only the field for the type under test is used.
type value struct {
	items     []string // a list's elements, or a string alone
	fields    map[string]string
	scores    map[string]float64
	expiresMs int64 // 0 for never
	// fieldExpiresMs has the fields that expire.
	fieldExpiresMs map[string]int64
}

func (v *value) exists() bool { return len(v.items)+len(v.fields)+len(v.scores) > 0 }

func (v *value) clone() *value {
	c := &value{slices.Clone(v.items), map[string]string{}, map[string]float64{}, v.expiresMs, map[string]int64{}}
	maps.Copy(c.fieldExpiresMs, v.fieldExpiresMs)
	maps.Copy(c.fields, v.fields)
	maps.Copy(c.scores, v.scores)
	return c
}

func (v *value) removeField(name string) {
	delete(v.fields, name)
	delete(v.fieldExpiresMs, name)
}

func (v *value) expireFields(nowMs int64) {
	for name, ms := range v.fieldExpiresMs {
		if ms <= nowMs {
			v.removeField(name)
		}
	}
}

func absent() *value { return new(value).clone() }

type keyspace map[string]*value

func (k keyspace) clone() keyspace { return keyspace{"a": k["a"].clone(), "b": k["b"].clone()} }

// turn is one command, on one key and on its model.
type turn struct {
	*rapid.T
	*value
	db  *database
	key string
}

// expect runs a command on the key. Empty arguments are options that were left out.
func (t turn) expect(want, command string, args ...string) {
	t.Helper()
	line := strings.Join(slices.Concat([]string{command, t.key}, slices.DeleteFunc(args, func(arg string) bool { return arg == "" })), " ")
	require.Equal(t, want, t.db.do(line), line)
}

func (t turn) pick(choices ...string) string { return rapid.SampledFrom(choices).Draw(t.T, "word") }

func (t turn) number(low, high int) int { return rapid.IntRange(low, high).Draw(t.T, "number") }

func (t turn) name() string { return t.pick("m", "mm", "n", "o", "p") }

// text has sizes on both sides of where strings and hashes change their form.
func (t turn) text() string {
	return t.pick("7", "-3", "x", "9223372036854775807", "-9223372036854775808",
		strings.Repeat("1", 16), strings.Repeat("1", 17), strings.Repeat("y", maxPackedValue), strings.Repeat("y", maxPackedValue+1))
}

// ranks draws a range, and returns the indexes that it covers out of n.
func (t turn) ranks(n int) (args string, covered []int) {
	start, stop := t.number(-7, 7), t.number(-7, 7)
	for i := range n {
		if (start >= 0 && i >= start || start < 0 && i-n >= start) && (stop >= 0 && i <= stop || stop < 0 && i-n <= stop) {
			covered = append(covered, i)
		}
	}
	return fmt.Sprint(start, stop), covered
}

func at(items []string, indexes []int) (picked []string) {
	for _, i := range indexes {
		picked = append(picked, items[i])
	}
	return picked
}

func join(items []string) string { return strings.Join(items, " ") }

func count(b bool) string { return map[bool]string{false: "0", true: "1"}[b] }

// plus returns a sum, or the error that is the reply instead.
func plus(text string, by int, notInteger error) (string, bool) {
	n, ok := new(big.Int).SetString(cmp.Or(text, "0"), 10)
	switch {
	case !ok:
		return notInteger.Error(), false
	case !n.Add(n, big.NewInt(int64(by))).IsInt64():
		return errOverflow.Error(), false
	}
	return n.String(), true
}

// checkModel mixes a type's commands with those on any key, with rollbacks and with
// the passing of time. After each, look compares all that a key holds.
func checkModel(t *testing.T, typeName string, look func(turn), commands ...func(turn)) {
	property.Check(t, func(t *rapid.T) {
		d, keys := newDatabase(), keyspace{"a": absent(), "b": absent()}
		committed, saved, savepoint := keys.clone(), keys.clone(), d.Savepoint()
		reopen := func() {
			d.Close()
			d.nowMs += rapid.Int64Range(0, 3).Draw(t, "ms")
			d.begin()
			keys, saved, savepoint = committed.clone(), committed.clone(), d.Savepoint()
		}
		actions := map[string]func(*rapid.T){
			"view": func(t *rapid.T) {
				switch rapid.SampledFrom([]string{"commit", "savepoint", "roll back", "abandon"}).Draw(t, "step") {
				case "commit":
					require.NoError(t, d.Commit())
					committed = keys
					reopen()
				case "savepoint":
					saved, savepoint = keys.clone(), d.Savepoint()
				case "roll back":
					d.RollBack(savepoint)
					keys = saved.clone()
				default:
					reopen()
				}
			},
			"": func(t *rapid.T) {
				for _, key := range []string{"a", "b"} {
					keys[key].expireFields(d.nowMs)
					if v := keys[key]; !v.exists() || v.expiresMs != 0 && v.expiresMs <= d.nowMs {
						keys[key] = absent()
					}
					this := turn{t, keys[key], d, key}
					look(this)
					lookAtKey(this, typeName)
				}
			},
		}
		anyKey := func(t turn) { changeAnyKey(t, keys) }
		for i, command := range append(commands, anyKey) {
			actions[fmt.Sprint("command ", i)] = func(t *rapid.T) {
				key := rapid.SampledFrom([]string{"a", "a", "a", "b"}).Draw(t, "key")
				command(turn{t, keys[key], d, key})
			}
		}
		t.Repeat(actions)
	})
}

func lookAtKey(t turn, typeName string) {
	life := t.expiresMs - t.db.nowMs
	switch {
	case !t.exists():
		typeName, life = "none", -2
	case t.expiresMs == 0:
		life = -1
	}
	t.expect(typeName, "type")
	t.expect(fmt.Sprint(life), "pttl")
}

func changeAnyKey(t turn, keys keyspace) {
	switch t.pick("pexpire", "pexpire", "persist", "rename", "del") {
	case "pexpire":
		ms, option := t.number(-1, 6), t.pick("", "NX", "XX", "GT", "LT")
		old, updated := cmp.Or(t.expiresMs, math.MaxInt64), t.db.nowMs+int64(ms)
		applies := t.exists() && map[string]bool{"": true, "NX": t.expiresMs == 0, "XX": t.expiresMs != 0, "GT": updated > old, "LT": updated < old}[option]
		t.expect(count(applies), "pexpire", strconv.Itoa(ms), option)
		if applies {
			t.expiresMs = updated
		}
	case "persist":
		t.expect(count(t.expiresMs != 0), "persist")
		t.expiresMs = 0
	case "rename":
		to := t.pick("a", "b")
		if !t.exists() {
			t.expect(errNoSuchKey.Error(), "rename", to)
			return
		}
		t.expect("OK", "rename", to)
		keys[t.key] = absent()
		keys[to] = t.value
	default:
		t.expect(count(t.exists()), "del")
		keys[t.key] = absent()
	}
}

func TestStringsFollowTheirModel(t *testing.T) {
	checkModel(t, "string",
		func(t turn) { t.expect(cmp.Or(join(t.items), null), "get") },
		func(t turn) {
			text, condition, get, expiry := t.text(), t.pick("", "NX", "XX"), t.pick("", "GET"), t.pick("", "PX 3", "KEEPTTL", "PXAT 1800000000004")
			applies := condition == "" || t.exists() == (condition == "XX")
			want := map[bool]string{true: "OK", false: null}[applies]
			if get != "" {
				want = cmp.Or(join(t.items), null)
			}
			t.expect(want, "set", text, condition, get, expiry)
			if applies {
				t.items = []string{text}
				t.expiresMs = map[string]int64{"PX 3": t.db.nowMs + 3, "KEEPTTL": t.expiresMs, "PXAT 1800000000004": startMs + 4}[expiry]
			}
		},
		func(t turn) {
			t.expect(count(!t.exists()), "setnx", "5")
			if !t.exists() {
				t.items = []string{"5"}
			}
		},
		func(t turn) {
			command := t.pick("incr", "decr", "incrby", "decrby")
			by, arg := 1, ""
			if strings.HasSuffix(command, "by") {
				by = t.number(-9, 9)
				arg = strconv.Itoa(by)
			}
			if command[0] == 'd' {
				by = -by
			}
			sum, ok := plus(join(t.items), by, resp.ErrNotInteger)
			t.expect(sum, command, arg)
			if ok {
				t.items = []string{sum}
			}
		},
	)
}

func (t turn) fieldLife(name string) string {
	switch {
	case t.fields[name] == "":
		return "-2"
	case t.fieldExpiresMs[name] == 0:
		return "-1"
	}
	return fmt.Sprint(t.fieldExpiresMs[name] - t.db.nowMs)
}

func expireFieldInModel(t turn) {
	name, ms, option := t.name(), t.number(0, 6), t.pick("", "", "NX", "XX", "GT", "LT")
	old, updated := cmp.Or(t.fieldExpiresMs[name], math.MaxInt64), t.db.nowMs+int64(ms)
	hasOne := old != math.MaxInt64
	want := count(map[string]bool{"": true, "NX": !hasOne, "XX": hasOne, "GT": updated > old, "LT": updated < old}[option])
	switch {
	case t.fields[name] == "":
		want = "-2"
	case want == "1":
		t.fieldExpiresMs[name] = updated
		if ms == 0 {
			want = "2"
		}
	}
	t.expect(want, "hpexpire", strconv.Itoa(ms), option, "FIELDS 1", name)
}

func setFieldInModel(t turn) {
	name, text, condition, expiry := t.name(), t.text(), t.pick("", "", "FNX", "FXX"), t.pick("PX 2", "PX 5", "KEEPTTL", "")
	applies := condition == "" || (t.fields[name] != "") == (condition == "FXX")
	t.expect(count(applies), "hsetex", condition, expiry, "FIELDS 1", name, text)
	if !applies {
		return
	}
	t.fields[name] = text
	if ms, err := strconv.Atoi(strings.TrimPrefix(expiry, "PX ")); err == nil {
		t.fieldExpiresMs[name] = t.db.nowMs + int64(ms)
	} else if expiry == "" {
		delete(t.fieldExpiresMs, name)
	}
}

func getFieldInModel(t turn) {
	name, command := t.name(), t.pick("hgetdel", "hgetex", "hgetex PERSIST", "hgetex PX 3")
	command, option, _ := strings.Cut(command, " ")
	t.expect(cmp.Or(t.fields[name], null), command, option, "FIELDS 1", name)
	switch {
	case command == "hgetdel":
		t.removeField(name)
	case option == "PERSIST":
		delete(t.fieldExpiresMs, name)
	case option != "" && t.fields[name] != "":
		t.fieldExpiresMs[name] = t.db.nowMs + 3
	}
}

func TestHashesFollowTheirModel(t *testing.T) {
	checkModel(t, "hash",
		func(t turn) {
			t.expect(strconv.Itoa(len(t.fields)), "hlen")
			reply, err := t.db.call("hgetall " + t.key)
			require.NoError(t, err)
			got := map[string]string{}
			for pair := range slices.Chunk(reply, 2) {
				got[pair[0]] = pair[1]
			}
			require.Equal(t, t.fields, got)
			for _, name := range []string{"m", "mm", "n", "o", "p"} {
				t.expect(t.fieldLife(name), "hpttl", "FIELDS 1", name)
			}
		},
		expireFieldInModel,
		setFieldInModel,
		getFieldInModel,
		func(t turn) {
			before, pairs := len(t.fields), []string{t.name(), t.text(), t.name(), t.text()}
			if t.number(0, 19) == 10 { // about as many as stay packed
				for i := range maxPackedFields - 3 {
					pairs = append(pairs, strconv.Itoa(i), "1")
				}
			}
			for pair := range slices.Chunk(pairs, 2) {
				t.fields[pair[0]] = pair[1]
				delete(t.fieldExpiresMs, pair[0])
			}
			t.expect(strconv.Itoa(len(t.fields)-before), "hset", pairs...)
		},
		func(t turn) {
			name := t.name()
			_, exists := t.fields[name]
			t.expect(count(!exists), "hsetnx", name, "5")
			t.fields[name] = cmp.Or(t.fields[name], "5")
		},
		func(t turn) {
			name, by := t.name(), t.number(-9, 9)
			sum, ok := plus(t.fields[name], by, errHashInteger)
			t.expect(sum, "hincrby", name, strconv.Itoa(by))
			if ok {
				t.fields[name] = sum
			}
		},
		func(t turn) {
			before, first, second := len(t.fields), t.name(), t.name()
			t.removeField(first)
			t.removeField(second)
			t.expect(strconv.Itoa(before-len(t.fields)), "hdel", first, second)
		},
		func(t turn) {
			name := t.name()
			text, exists := t.fields[name]
			t.expect(cmp.Or(text, null)+" "+null, "hmget", name, "none")
			t.expect(count(exists), "hexists", name)
			t.expect(strconv.Itoa(len(text)), "hstrlen", name)
		},
	)
}

func reversed(items []string) []string {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

func TestListsFollowTheirModel(t *testing.T) {
	checkModel(t, "list",
		func(t turn) {
			t.expect(join(t.items), "lrange", "0 -1")
			t.expect(strconv.Itoa(len(t.items)), "llen")
		},
		func(t turn) {
			added := []string{t.name(), t.name(), t.name()}[:t.number(1, 3)]
			command := t.pick("lpush", "rpush")
			if command == "lpush" {
				t.items = append(reversed(added), t.items...)
			} else {
				t.items = append(t.items, added...)
			}
			t.expect(strconv.Itoa(len(t.items)), command, added...)
		},
		func(t turn) {
			command, arg := t.pick("lpop", "rpop"), t.pick("", "0", "2")
			n := min(map[string]int{"": 1, "2": 2}[arg], len(t.items))
			taken, left := t.items[:n], t.items[n:]
			if command == "rpop" {
				taken, left = reversed(t.items)[:n], t.items[:len(t.items)-n]
			}
			if !t.exists() {
				taken = []string{null}
			}
			t.expect(join(taken), command, arg)
			t.items = left
		},
		func(t turn) {
			args, covered := t.ranks(len(t.items))
			t.expect(join(at(t.items, covered)), "lrange", args)
			if t.number(0, 2) == 2 {
				t.expect("OK", "ltrim", args)
				t.items = at(t.items, covered)
			}
		},
		func(t turn) {
			index, want := t.number(-6, 6), null
			for i, item := range t.items {
				if index == i || index == i-len(t.items) {
					want = item
				}
			}
			t.expect(want, "lindex", strconv.Itoa(index))
		},
	)
}

func scoreText(score float64) string {
	return strings.ToLower(strings.TrimPrefix(fmt.Sprint(score), "+"))
}

func (t turn) score() float64 {
	return rapid.SampledFrom([]float64{1, 2, 0, -1.5, math.Inf(1), math.Inf(-1)}).Draw(t.T, "score")
}

func (v *value) members() []string {
	return slices.SortedFunc(maps.Keys(v.scores), func(a, b string) int { return cmp.Or(cmp.Compare(v.scores[a], v.scores[b]), cmp.Compare(a, b)) })
}

// scoreRange draws a range, and returns the members in it.
func (t turn) scoreRange() (from, to string, members []string) {
	low, high, lowMark, highMark := t.score(), t.score(), t.pick("", "("), t.pick("", "(")
	return lowMark + scoreText(low), highMark + scoreText(high), slices.DeleteFunc(t.members(), func(name string) bool {
		score := t.scores[name]
		return score < low || score > high || score == low && lowMark != "" || score == high && highMark != ""
	})
}

func addMember(t turn) {
	name, score := t.name(), t.score()
	options := t.pick("", "", "NX", "XX", "GT", "LT", "XX GT")
	has := func(option string) bool { return strings.Contains(options, option) }
	old, exists := t.scores[name]
	updated, mode := score, t.pick("", "CH", "INCR")
	if mode == "INCR" {
		updated += old
	}
	refused := has("NX") && exists || has("XX") && !exists || exists && (has("GT") && updated <= old || has("LT") && updated >= old)
	want := count(!refused && (!exists || mode == "CH" && updated != old))
	switch {
	case mode != "INCR":
	case refused:
		want = null
	case math.IsNaN(updated):
		want, refused = errScoreNaN.Error(), true
	default:
		want = scoreText(updated)
	}
	t.expect(want, "zadd", options, mode, scoreText(score), name)
	if !refused {
		t.scores[name] = updated
	}
}

func TestSortedSetsFollowTheirModel(t *testing.T) {
	checkModel(t, "zset",
		func(t turn) {
			var want []string
			for _, name := range t.members() {
				want = append(want, name, scoreText(t.scores[name]))
				t.expect(scoreText(t.scores[name]), "zscore", name)
			}
			t.expect(join(want), "zrange", "0 -1 WITHSCORES")
			t.expect(strconv.Itoa(len(t.scores)), "zcard")
		},
		addMember,
		func(t turn) {
			before := len(t.scores)
			var pairs []string
			for range 3 {
				name, score := t.name(), t.score()
				t.scores[name], pairs = score, append(pairs, scoreText(score), name)
			}
			t.expect(strconv.Itoa(len(t.scores)-before), "zadd", pairs...)
		},
		func(t turn) {
			args, covered := t.ranks(len(t.scores))
			t.expect(join(at(t.members(), covered)), "zrange", args)
			t.expect(join(at(reversed(t.members()), covered)), "zrevrange", args)
		},
		func(t turn) {
			from, to, members := t.scoreRange()
			offset, most := t.number(0, 2), t.number(-1, 2)
			limit := func(members []string) string {
				members = members[min(offset, len(members)):]
				if most >= 0 {
					members = members[:min(most, len(members))]
				}
				return join(members)
			}
			t.expect(strconv.Itoa(len(members)), "zcount", from, to)
			t.expect(join(members), "zrange", from, to, "BYSCORE")
			t.expect(limit(members), "zrangebyscore", from, to, "LIMIT", fmt.Sprint(offset, most))
			t.expect(limit(reversed(members)), "zrevrangebyscore", to, from, "LIMIT", fmt.Sprint(offset, most))
		},
		func(t turn) {
			var args string
			var removed []string
			command := t.pick("zrem", "zremrangebyscore", "zremrangebyrank")
			switch command {
			case "zrem":
				args = t.name()
				removed = slices.DeleteFunc(t.members(), func(name string) bool { return name != args })
			case "zremrangebyscore":
				from, to, members := t.scoreRange()
				args, removed = from+" "+to, members
			default:
				ranks, covered := t.ranks(len(t.scores))
				args, removed = ranks, at(t.members(), covered)
			}
			t.expect(strconv.Itoa(len(removed)), command, args)
			for _, name := range removed {
				delete(t.scores, name)
			}
		},
	)
}
