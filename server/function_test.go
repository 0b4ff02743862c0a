package server

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// loadFunction loads a library that has one function of the same name, and returns the reply.
func loadFunction(client *resptest.Client, name, topLevel, body string) string {
	const source = "#!lua name=%[1]s\n%s\nredis.register_function('%[1]s', function(keys, args) %[3]s end)"
	return client.Call("FUNCTION", "LOAD", "REPLACE", fmt.Sprintf(source, name, topLevel, body)).Text
}

func TestLibrariesOutlastACrashAndASnapshot(t *testing.T) {
	s := startWith(t, inDir(t.TempDir()))
	client := s.dial()
	loadFunction(client, "kept", "", "return 1")
	loadFunction(client, "gone", "", "return 1")
	require.Equal(t, "OK", client.Do("SAVE"))
	require.Equal(t, "OK", client.Do("FUNCTION DELETE gone"))
	loadFunction(client, "kept", "", "return 2")

	crashed := t.TempDir()
	require.NoError(t, os.CopyFS(crashed, os.DirFS(s.config.Dir)))
	const expected = `
		FCALL kept 0 -> 2
		FCALL gone 0 -> ERR Function not found`
	startWith(t, inDir(crashed)).play(expected)

	s.play("FLUSHALL -> OK\nSCRIPT FLUSH -> OK\nSAVE -> OK")
	s = s.restart(0)
	s.play(expected + "\nFUNCTION FLUSH -> OK")
	s.restart(0).play("FCALL kept 0 -> ERR Function not found")
}

func TestCallsOnAnyKeysShareALibrarysVariables(t *testing.T) {
	s := start(t, unhurried)
	loadFunction(s.dial(), "count", "local calls = {n = 0}", "if args[1] then calls.n = calls.n + 1 end return calls.n")
	var callers sync.WaitGroup
	for i := range 4 {
		client := s.dial()
		callers.Go(func() {
			for range 200 {
				client.Do(fmt.Sprintf("FCALL count 1 k%d add", i))
				client.Do(fmt.Sprintf("FCALL count 1 k%d", i))
			}
		})
	}
	callers.Wait()
	s.play("FCALL count 0 -> 800")
}

func TestTheBoundsOnLibraries(t *testing.T) {
	client := start(t, unhurried).dial()
	for topLevel, refusal := range map[string]string{
		"--" + strings.Repeat("x", 128<<10):                                        "at most 128 KiB",
		"for i = 1, 1000 do redis.register_function('f' .. i, function() end) end": "at most 1000 functions",
		"local held = ('x'):rep(2 ^ 20)":                                           "variables take over 1 MiB",
		"local held = ('x'):gmatch('.')":                                           "iterator",
	} {
		assert.Contains(t, loadFunction(client, "f", topLevel, "return held"), refusal)
	}

	loadFunction(client, "grow", "local held = ''", "redis.call('incr', keys[1]) held = held .. ('x'):rep(args[1]) return #held")
	assert.Equal(t, "5", client.Do("FCALL grow 1 k 5"))
	assert.Contains(t, client.Do("FCALL grow 1 k 2000000"), "variables take over 1 MiB")
	assert.Equal(t, "6", client.Do("FCALL grow 1 k 1"))
	assert.Equal(t, "2", client.Do("GET k"))

	for i := range 255 {
		require.Equal(t, fmt.Sprint("f", i), loadFunction(client, fmt.Sprint("f", i), "", ""))
	}
	assert.Contains(t, loadFunction(client, "more", "", ""), "256 in number")
	assert.Equal(t, "grow", loadFunction(client, "grow", "", ""))
}

func TestWhoMayChangeLibraries(t *testing.T) {
	s := startWith(t, withUsers(t))
	tenant, writer := s.dialAs("tenant"), s.dialAs("write")
	const body = "return redis.call('incr', args[1])"
	assert.Contains(t, loadFunction(s.dialAs("read"), "f", "", body), "NOPERM")
	assert.Equal(t, "f", loadFunction(tenant, "f", "", body))
	assert.Equal(t, "f", loadFunction(tenant, "f", "", body), "the same code again")
	assert.Contains(t, loadFunction(tenant, "f", "", "return 1"), "NOPERM")
	assert.Contains(t, tenant.Do("FUNCTION DELETE f"), "NOPERM")
	assert.Equal(t, "1", tenant.Do("FCALL f 0 t:k"))
	assert.Contains(t, tenant.Do("FCALL f 0 other"), "NOPERM")
	assert.Contains(t, writer.Do("FUNCTION FLUSH"), "NOPERM")
	assert.Equal(t, "f", loadFunction(writer, "f", "", "return 1"))
	assert.Equal(t, "OK", writer.Do("FUNCTION DELETE f"))
}

func TestAnAttemptThatIsUndoneLeavesNoChangeInVariables(t *testing.T) {
	s := start(t, unhurried)
	client := s.dial()
	loadFunction(client, "inc", "local n = 0", "n = n + 1 return n")
	for range 2 {
		client.Do("MULTI")
		client.Do("FCALL inc 1 k")
		client.Call("EVAL", "return redis.call('incr', 'undeclared')", "0")
		client.Do("EXEC")
	}
	s.play("FCALL inc 0 -> 3\nGET undeclared -> 2")

	loadFunction(client, "inc", "local n = 0", "n = n + 1 return n")
	for _, line := range []string{"MULTI", "INCR once", "FUNCTION DELETE inc"} {
		client.Do(line)
	}
	loadFunction(client, "inc", "local n = 10", "n = n + 1 return n")
	client.Do("FCALL inc 0")
	client.Do("EXEC")
	s.play("FCALL inc 0 -> 12\nGET once -> 1")
}

func TestTransactionsTakeLibrariesInAnyOrder(t *testing.T) {
	s := start(t, unhurried)
	for _, name := range []string{"a", "b"} {
		loadFunction(s.dial(), name, "local n = 0", "os.clock() n = n + 1 return n")
	}
	var callers sync.WaitGroup
	for i, order := range []string{"ab", "ba", "ab", "ba"} {
		client := s.dial()
		callers.Go(func() {
			for j := range 50 {
				client.Do("MULTI")
				for _, name := range order {
					client.Do(fmt.Sprintf("FCALL %c %d k%d", name, i/2, i))
				}
				if j%5 == 0 {
					client.Call("EVAL", "return redis.call('incr', 'undeclared')", "0")
				}
				client.Do("EXEC")
			}
		})
	}
	callers.Wait()
	s.play("FCALL a 0 -> 201\nFCALL b 0 -> 201")
}
