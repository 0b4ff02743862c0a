//go:build interop

package interop

import (
	"crypto/sha1"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

// copyKeys returns all that the command prints, and whether it succeeded.
func copyKeys(t *testing.T, args ...string) (string, bool) {
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"copy"}, args...)...)
	cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+filepath.Dir(t.TempDir())) // which is one for the whole test
	output, err := cmd.CombinedOutput()
	return string(output), err == nil
}

// fillEveryType makes keys of one page and of several, with and without expiries.
func fillEveryType(c *resptest.Client) (names []string) {
	add := func(command, name string, words ...string) {
		c.Call(append([]string{command, name}, words...)...)
		if len(names)%3 > 0 {
			c.Call("EXPIRE", name, strconv.Itoa(3600*len(names)))
		}
		names = append(names, name)
	}
	for i := range 600 {
		add("SET", fmt.Sprint("counter:", i), strconv.Itoa(i))
	}
	add("SET", "odd \x00\xff\r\n", "")
	add("SET", "long", strings.Repeat("x", 1<<20))
	add("RPUSH", "heavy", slices.Repeat([]string{strings.Repeat("y", 1<<20)}, 7)...)
	for _, size := range []int{1, 512, 3000} {
		var pairs []string
		for i := range size {
			pairs = append(pairs, strconv.FormatFloat(float64(i%700)/7, 'g', -1, 64), fmt.Sprint("m", i))
		}
		for _, command := range []string{"HSET", "RPUSH", "SADD", "ZADD"} {
			add(command, fmt.Sprint(command, size), pairs...)
		}
	}
	c.Call("HEXPIRE", "HSET3000", "7200", "FIELDS", "2", "0", "1")
	add("ZADD", "ends", "-inf", "low", "inf", "high")
	return names
}

// hoursIn rounds a time to live, and is -1 for none.
func hoursIn(life string) int {
	seconds, _ := strconv.Atoi(life)
	if seconds < 0 {
		return seconds
	}
	return (seconds + 1800) / 3600
}

// contents is each key's type, hours to live and elements.
func contents(c *resptest.Client, names []string) map[string]string {
	all := map[string]string{}
	for _, name := range names {
		kind := c.Call("TYPE", name).Text
		var words []string
		switch kind {
		case "string":
			words = []string{c.Call("GET", name).Text}
		case "list":
			words = c.Call("LRANGE", name, "0", "-1").Strings()
		case "set":
			words = slices.Sorted(slices.Values(c.Call("SMEMBERS", name).Strings()))
		case "hash":
			pairs := c.Call("HGETALL", name).Strings()
			ask := []string{"HTTL", name, "FIELDS", strconv.Itoa(len(pairs) / 2)}
			for pair := range slices.Chunk(pairs, 2) {
				ask = append(ask, pair[0])
			}
			for i, life := range c.Call(ask...).Strings() {
				words = append(words, fmt.Sprint(pairs[2*i], "=", pairs[2*i+1], " ", hoursIn(life)))
			}
			slices.Sort(words)
		case "zset":
			for pair := range slices.Chunk(c.Call("ZRANGE", name, "0", "-1", "WITHSCORES").Strings(), 2) {
				score, _ := strconv.ParseFloat(pair[1], 64)
				words = append(words, fmt.Sprint(pair[0], " ", score))
			}
		}
		all[name] = fmt.Sprintf("%s %d %x", kind, hoursIn(c.Call("TTL", name).Text), sha1.Sum([]byte(strings.Join(words, "\n"))))
	}
	return all
}

func TestKeysSurviveCopiesThroughEveryKindOfServer(t *testing.T) {
	t.Parallel()
	c, first, last := startCluster(t), "127.0.0.1:"+startRedis(t), "127.0.0.1:"+startRedis(t)
	source := resptest.Dial(t, first)
	names := fillEveryType(source)
	want, single := contents(source, names), "127.0.0.1:"+startServer(t)
	redisCluster, valkey := "127.0.0.1:"+startRedisCluster(t, "redis-server", nil).ports[0], "127.0.0.1:"+startRedisLike(t, "valkey-server")

	from := first
	for _, to := range []string{single, redisCluster, c.nodes[1].addr(), valkey, last} {
		said, ok := copyKeys(t, "redis://"+from, "redis://"+to)
		require.True(t, ok, said)
		assert.Contains(t, said, "Copied 616 keys: 3 hashes, 4 lists, 3 sets, 602 strings, 4 sorted sets.")
		if to == c.nodes[1].addr() {
			c.stopAll()
			c.startAll()
		}
		if to != redisCluster { // which would redirect us
			assert.Equal(t, want, contents(resptest.Dial(t, to), names), to)
		}
		from = to
	}
	for _, name := range names[600:] { // whose copies each kind of server must give back as they were written
		source.Call("EXPIRE", name, "360000")
	}
	from = first
	for _, to := range []string{single, redisCluster, c.nodes[1].addr(), valkey, last} {
		said, ok := copyKeys(t, "redis://"+from, "redis://"+to)
		require.True(t, ok, said)
		from = to
	}
	assert.Equal(t, contents(source, names), contents(resptest.Dial(t, last), names))

	source.Do("SET counter:1 77")
	said, ok := copyKeys(t, "redis://"+first, "redis://"+single)
	require.True(t, ok, said)
	for _, ends := range [][]string{{single, redisCluster}, {redisCluster, c.nodes[0].addr()}} {
		said, ok = copyKeys(t, "redis://"+ends[0], "redis://"+ends[1], "--match", "counter:1")
		assert.True(t, ok, said)
		assert.Contains(t, said, "Copied 1 key", "through another node of the cluster")
	}

	said, ok = copyKeys(t, "redis://"+c.nodes[0].addr(), "redis://"+c.nodes[2].addr())
	assert.False(t, ok)
	assert.Contains(t, said, "are the same")

	c.nodes[2].kill()
	c.settle(c.others(c.nodes[2])...)
	for _, ends := range [][]string{{c.nodes[0].addr(), single}, {single, c.nodes[0].addr()}} {
		said, ok = copyKeys(t, "redis://"+ends[0], "redis://"+ends[1], "--replace")
		assert.True(t, ok, said)
		assert.Contains(t, said, "Copied 616 keys", "with a node down")
	}
	assert.Equal(t, contents(source, names), contents(resptest.Dial(t, single), names), "from the replicas")
}

func TestCopyFailsIfTheDestinationEvicts(t *testing.T) {
	fromPort := startRedis(t)
	resptest.Dial(t, "127.0.0.1:"+fromPort).Call("EVAL", "for i = 1, 2000 do redis.call('SET', i, string.rep('x', 4000)) end", "0")
	said, ok := copyKeys(t, "redis://127.0.0.1:"+fromPort, "redis://127.0.0.1:"+startRedis(t, "--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru"))
	assert.False(t, ok)
	assert.Contains(t, said, "The destination evicted")
}

func TestCopySaysWhatItCannotCopy(t *testing.T) {
	fromPort, toPort := startRedis(t), startServer(t)
	from, to := resptest.Dial(t, "127.0.0.1:"+fromPort), resptest.Dial(t, "127.0.0.1:"+toPort)
	for _, line := range []string{"SET a:1 1", "SET b:1 1", "XADD a:stream * f v", "SETRANGE a:huge 2000000 x", "HSET b:h f v", "HEXPIRE b:h 999 FIELDS 1 f", "COPY a:1 a:1 DB 3"} {
		from.Do(line)
	}
	from.Call("SET", "a:"+strings.Repeat("k", 5000), "1")
	from.Call(slices.Concat([]string{"RPUSH", "a:list"}, slices.Repeat([]string{"x"}, 600), []string{strings.Repeat("x", 2<<20)})...)
	ends := []string{"redis://127.0.0.1:" + fromPort, "redis://127.0.0.1:" + toPort, "--match", "a:*"}

	said, _ := copyKeys(t, append(ends, "--dry-run")...)
	assert.Contains(t, said, "Would not copy 1 key, such as 'a:stream': its type is stream")
	assert.Equal(t, "0", to.Do("DBSIZE"))

	said, ok := copyKeys(t, ends...)
	assert.False(t, ok)
	for _, part := range []string{"Copied 1 key: 1 string.", "Could not copy 2 keys", "over 1 MiB", "at most 4096 bytes", "Database 3 also holds keys"} {
		assert.Contains(t, said, part)
	}
	assert.Equal(t, "a:1", to.Do("KEYS *"), "no part of the list is left")

	said, ok = copyKeys(t, ends[0], ends[1], "--match", "b:*", "--match", "?:1")
	assert.True(t, ok, said)
	assert.Contains(t, said, "Copied 2 keys: 1 hash, 1 string.\nPassed over 1 key that the destination has already.")

	to.Do("SET a:1 99")
	said, ok = copyKeys(t, ends[0], ends[1], "--match", "a:1")
	assert.False(t, ok)
	assert.Contains(t, said, "Kept 1 key, such as 'a:1'")
	assert.Equal(t, "99", to.Do("GET a:1"))

	said, ok = copyKeys(t, ends[0], "redis://127.0.0.1:"+startRedis(t, "--rename-command", "HPTTL", ""), "--match", "b:h")
	assert.False(t, ok)
	assert.Contains(t, said, "its fields have expiries, which the destination does not support")

	to.Do("RL.TOKEN limiter 1 1/h")
	said, _ = copyKeys(t, ends[1], ends[0])
	assert.Contains(t, said, "use rlserver backup")
	said, _ = copyKeys(t, ends[1], "redis://localhost:"+toPort)
	assert.Contains(t, said, "are the same")
	for _, url := range []string{"redis://:sec%ret@host", "redis://user:12/sec@host", "sec"} {
		said, _ = copyKeys(t, url, ends[1])
		assert.Contains(t, said, "expected a URL")
		assert.NotContains(t, said, "sec")
	}
}

func TestCopyBringsLibrariesAndKeepsThoseThatAreNotItsOwn(t *testing.T) {
	t.Parallel()
	load := func(c *resptest.Client, library, answer string) {
		code := fmt.Sprintf("#!lua name=%s\nredis.register_function('%[1]s', function() return %s end)", library, answer)
		require.Equal(t, library, c.Call("FUNCTION", "LOAD", "REPLACE", code).Text)
	}
	cluster := startRedisCluster(t, "redis-server", nil)
	ours := startCluster(t).nodes
	destinations := map[string][]*resptest.Client{cluster.ports[0]: cluster.clients, ours[0].port: {ours[1].dial()}}
	for toPort, nodes := range destinations {
		fromPort := startRedis(t)
		from := resptest.Dial(t, "127.0.0.1:"+fromPort)
		expect := func(isOK bool, part, answers string, flags ...string) {
			t.Helper()
			said, ok := copyKeys(t, append(flags, "redis://127.0.0.1:"+fromPort, "redis://127.0.0.1:"+toPort)...)
			assert.Equal(t, isOK, ok, said)
			assert.Contains(t, said, part)
			for _, n := range nodes {
				assert.Regexp(t, answers, n.Do("FCALL a 0")+" "+n.Do("FCALL b 0"))
			}
		}
		load(from, "a", "1")
		load(from, "b", "1")
		expect(true, "Would copy 2 libraries of functions.", "not found.*not found", "--dry-run")
		expect(true, "Copied 0 keys.", "not found.*not found", "--skip-functions")
		expect(true, "Copied 2 libraries of functions.", "1 1")
		expect(true, "Passed over 2 libraries", "1 1")
		load(from, "a", "2")
		for _, n := range nodes {
			load(n, "b", "9")
		}
		expect(false, "Kept 1 library of functions, such as 'b'", "2 9")
		expect(true, "Copied 1 library", "2 1", "--replace")
		for _, n := range nodes {
			n.Do("FUNCTION DELETE b")
		}
		expect(false, "Left out 1 library of functions, such as 'b'", "2 .*not found")
		expect(true, "Copied 1 library", "2 1", "--replace")

		singlePort := startServer(t)
		said, ok := copyKeys(t, "redis://127.0.0.1:"+toPort, "redis://127.0.0.1:"+singlePort)
		assert.True(t, ok, said)
		assert.Equal(t, "2", resptest.Dial(t, "127.0.0.1:"+singlePort).Do("FCALL a 0"))
	}
}

func TestCopyLogsInOverTLS(t *testing.T) {
	files, securePort, passwordFile := tlstest.In(t.TempDir()), reservePort(t), filepath.Join(t.TempDir(), "password")
	tlstest.NewAuthority(t).Write(files)
	port := startRedis(t, "--tls-port", securePort, "--tls-cert-file", files.Cert, "--tls-key-file", files.Key, "--tls-ca-cert-file", files.CA)
	from, toPort := resptest.Dial(t, "127.0.0.1:"+port), startServer(t)
	from.Do("SET k 7")
	from.Do("ACL SETUSER mover on >secret ~* +@read +info")
	require.NoError(t, os.WriteFile(passwordFile, []byte("secret\n"), 0o600))
	rest := []string{"redis://127.0.0.1:" + toPort, "--tls-ca-cert-file", files.CA, "--tls-cert-file", files.Cert, "--tls-key-file", files.Key}

	said, ok := copyKeys(t, append([]string{"rediss://mover:wrong@127.0.0.1:" + securePort}, rest...)...)
	assert.False(t, ok)
	assert.Contains(t, said, "WRONGPASS")
	said, ok = copyKeys(t, append([]string{"rediss://mover@127.0.0.1:" + securePort, "--from-password-file", passwordFile}, rest...)...)
	assert.True(t, ok, said)
	assert.Contains(t, said, "did not say whether it has functions")
	assert.Equal(t, "7", resptest.Dial(t, "127.0.0.1:"+toPort).Do("GET k"))

	from.Do("CONFIG SET requirepass alone")
	said, ok = copyKeys(t, "redis://alone@127.0.0.1:"+port, rest[0])
	assert.True(t, ok, said)
}
