package main

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

// Backups of clusters are tested in internal/testing/interop.

func succeed(t *testing.T, args ...string) string {
	t.Helper()
	output, err := rlserver(t, nil, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func fail(t *testing.T, args ...string) string {
	t.Helper()
	output, err := rlserver(t, nil, args...).CombinedOutput()
	require.Error(t, err, "%s", output)
	return string(output)
}

func tempFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestABackupHoldsKeysExpiriesScriptsAndPolicies(t *testing.T) {
	source := launch(t, rlserver(t, nil, "--port", "0", "--policies", tempFile(t, "p: {limits: {l: log 3 30d}}")))
	client, file := source.dial(), filepath.Join(t.TempDir(), "backup")
	sha := client.Call("SCRIPT", "LOAD", "return 7").Text
	for range 5 { // one key that is larger than any command
		client.Call("RPUSH", "large", strings.Repeat("x", 1<<20), strings.Repeat("y", 1<<20))
	}
	for _, line := range []string{"RL.CHECK u p 2 ID r1", "SET timed v EX 5000", "SELECT 3", "HSET h f v"} {
		client.Do(line)
	}
	assert.Regexp(t, `4 keys, 1 script and the policies`, succeed(t, "backup", "--addr", source.addr(), file))

	dir := t.TempDir()
	target := launch(t, rlserver(t, nil, "--port", "0", "--dir", dir))
	assert.Contains(t, succeed(t, "restore", "--addr", target.addr(), file), "now holds 4 keys")
	require.NoError(t, target.Process.Kill())
	assert.Error(t, target.Wait())

	client = launch(t, rlserver(t, nil, "--port", "0", "--dir", dir)).dial()
	assert.Regexp(t, `^1 3 1 `, client.Do("RL.CHECK u p PEEK"))
	assert.Regexp(t, `^1 3 2 `, client.Do("RL.CHECK u p 1 SETTLE r1"))
	assert.Regexp(t, `^(5000|4\d\d\d)$`, client.Do("TTL timed"))
	assert.Equal(t, "7", client.Do("EVALSHA "+sha+" 0"))
	assert.Equal(t, "10", client.Do("LLEN large"))
	assert.Equal(t, "OK v", client.Do("SELECT 3")+" "+client.Do("HGET h f"))
}

func TestABackupUnderLoadHoldsWholeCommands(t *testing.T) {
	const pairs resptest.Pairs = 3000
	source, file := launch(t, rlserver(t, nil, "--port", "0")), filepath.Join(t.TempDir(), "backup")
	busy := source.dial()
	pairs.Create(busy)
	var load sync.WaitGroup
	load.Go(func() { pairs.Churn(busy) })
	defer load.Wait()
	defer func() { assert.NoError(t, busy.Close()) }()
	for range 3 {
		target := launch(t, rlserver(t, nil, "--port", "0"))
		succeed(t, "backup", "--addr", source.addr(), file)
		succeed(t, "restore", "--addr", target.addr(), file)
		pairs.RequireWhole(t, target.dial())
	}
}

func TestARestoreIsRefusedBeforeAnythingChanges(t *testing.T) {
	source, target := launch(t, rlserver(t, nil, "--port", "0")), launch(t, rlserver(t, nil, "--port", "0"))
	client, file := target.dial(), filepath.Join(t.TempDir(), "backup")
	source.dial().Repeat(50_000, "SET %d new")
	succeed(t, "backup", "--addr", source.addr(), file)
	whole, err := os.ReadFile(file)
	require.NoError(t, err)

	flipped := slices.Clone(whole)
	flipped[len(flipped)*9/10]++
	for _, damaged := range [][]byte{nil, whole[:20], whole[:len(whole)/2], whole[:len(whole)-1], flipped, append(slices.Clone(whole), 0), []byte("some text")} {
		assert.Contains(t, fail(t, "restore", "--addr", target.addr(), tempFile(t, string(damaged))), "Nothing was changed")
		require.Equal(t, "0", client.Do("DBSIZE"))
	}
	assert.Contains(t, fail(t, "restore", "--addr", target.addr(), tempFile(t, "REDIS0012")), "rlserver copy")

	require.Equal(t, "OK OK", client.Do("SET 1 old")+" "+client.Do("SET other old"))
	assert.Contains(t, fail(t, "restore", "--addr", target.addr(), file), "--overwrite")
	assert.Equal(t, "old old (nil)", client.Do("MGET 1 other 2"))
	succeed(t, "restore", "--overwrite", "--addr", target.addr(), file)
	assert.Equal(t, "new old new", client.Do("MGET 1 other 2"))
}

func TestARestoreDoesNotReplaceAssignmentsUnasked(t *testing.T) {
	policies := tempFile(t, "p: {limits: {l: log 1 1h}, plans: {old: {l: log 2 1h}, new: {l: log 3 1h}}}")
	s := launch(t, rlserver(t, nil, "--port", "0", "--dir", t.TempDir(), "--policies", policies))
	client, file := s.dial(), filepath.Join(t.TempDir(), "backup")
	require.Equal(t, "OK", client.Do("RL.ASSIGN u p PLAN old"))
	assert.Contains(t, succeed(t, "backup", "--addr", s.addr(), file), "0 keys and 1 record of assignments, usage or per limits")
	require.Equal(t, "OK", client.Do("RL.ASSIGN u p PLAN new"))
	assert.Contains(t, fail(t, "restore", "--addr", s.addr(), file), "assignments")
	assert.Regexp(t, `^1 3 2 `, client.Do("RL.CHECK u p"))
	succeed(t, "restore", "--overwrite", "--addr", s.addr(), file)
	assert.Regexp(t, `^1 2 0 `, client.Do("RL.CHECK u p"))
}

func TestARestoreSaysThatATargetWithoutADirectoryWillLoseIt(t *testing.T) {
	source := launch(t, rlserver(t, nil, "--port", "0", "--dir", t.TempDir()))
	target, file := launch(t, rlserver(t, nil, "--port", "0")), filepath.Join(t.TempDir(), "backup")
	require.Regexp(t, `^1 5 4 `, source.dial().Do("RL.LOG k 5 1h DURABLE"))
	succeed(t, "backup", "--addr", source.addr(), file)
	assert.Contains(t, succeed(t, "restore", "--addr", target.addr(), file), "the target has no --dir")
	assert.NotContains(t, succeed(t, "restore", "--overwrite", "--addr", source.addr(), file), "--dir")
}

func TestBackupAndRestoreLogInOverTLS(t *testing.T) {
	authority, files := tlstest.NewAuthority(t), tlstest.In(t.TempDir())
	authority.Write(files)
	secure := []string{"--tls-cert-file", files.Cert, "--tls-key-file", files.Key, "--tls-ca-cert-file", files.CA}
	addr := serve(t, rlserver(t, nil, append(secure, "--port", "0", "--requirepass", "secret")...))
	conn, err := (&tls.Dialer{Config: authority.Client(authority)}).DialContext(t.Context(), "tcp", addr)
	require.NoError(t, err)
	client, file := resptest.Over(t, conn), filepath.Join(t.TempDir(), "backup")
	require.Equal(t, "OK OK", client.Do("AUTH secret")+" "+client.Do("SET k v"))

	assert.Contains(t, fail(t, "backup", "--addr", addr, file), "--tls")
	assert.Contains(t, fail(t, slices.Concat([]string{"backup", "--addr", addr, file}, secure)...), "--password-file")
	assert.NoFileExists(t, file)
	login := slices.Concat(secure, []string{"--addr", addr, "--password-file", tempFile(t, "secret\n"), file})
	succeed(t, append([]string{"backup"}, login...)...)
	client.Do("DEL k")
	succeed(t, append([]string{"restore"}, login...)...)
	assert.Equal(t, "v", client.Do("GET k"))
}
