//go:build interop

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func TestABackupOfAClusterRestoresIntoAnySize(t *testing.T) {
	t.Parallel()
	const pairs resptest.Pairs = 1000
	policies, file := filepath.Join(t.TempDir(), "policies.yaml"), filepath.Join(t.TempDir(), "backup")
	require.NoError(t, os.WriteFile(policies, []byte("p: {limits: {l: log 3 30d}}"), 0o600))
	source := startCluster(t, "--policies", policies)
	client := source.nodes[0].dial()
	exhaust(t, client)
	pairs.Create(client)
	sha := client.Call("SCRIPT", "LOAD", "return 7").Text
	loadVersion(client, 1)
	require.Regexp(t, `^1 3 1 `, client.Do("RL.CHECK u p 2"))
	require.Equal(t, "1", client.Do("HSETEX window EXAT 4000000000 FIELDS 1 f 1"))

	var load sync.WaitGroup
	load.Go(func() { pairs.Churn(client) })
	run(t, binary, "backup", "--addr", source.nodes[1].addr(), file)
	require.NoError(t, client.Close())
	load.Wait()
	source.stopAll()

	expectRestored := func(addr string) {
		client := resptest.Dial(t, addr)
		assert.Zero(t, freed(t, client))
		pairs.RequireWhole(t, client)
		assert.Regexp(t, `^1 3 1 `, client.Do("RL.CHECK u p PEEK"))
		assert.Equal(t, "4000000000 -1", client.Do("HEXPIRETIME window FIELDS 1 f")+" "+client.Do("TTL window"))
		assert.Equal(t, "7", client.Do("EVALSHA "+sha+" 0"))
		expectVersion(t, client, 1)
	}
	single := "127.0.0.1:" + startServer(t)
	admin := resptest.Dial(t, single)
	admin.Call("FUNCTION", "LOAD", "#!lua name=rival\nredis.register_function('VERSION', function() end)")
	refusal, err := exec.CommandContext(t.Context(), binary, "restore", "--overwrite", "--addr", single, file).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(refusal), "FUNCTION DELETE rival")
	assert.NotContains(t, string(refusal), "--overwrite")
	require.Equal(t, "0 OK", admin.Do("DBSIZE")+" "+admin.Do("FUNCTION DELETE rival"))
	loadVersion(admin, 2)
	refusal, err = exec.CommandContext(t.Context(), binary, "restore", "--addr", single, file).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(refusal), "other libraries")
	run(t, binary, "restore", "--overwrite", "--addr", single, file)
	expectRestored(single)

	run(t, binary, "backup", "--addr", single, file)
	target := newCluster(t, 4)
	target.startAll()
	run(t, binary, "restore", "--addr", target.nodes[3].addr(), file)
	for _, n := range target.nodes { // what a restore has reported is on disk
		n.kill()
	}
	target.startAll()
	expectRestored(target.nodes[0].addr())
}
