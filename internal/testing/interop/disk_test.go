//go:build interop

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// giveSmallDisk puts a node's directory on a file system of its own.
func (n *node) giveSmallDisk() {
	t := n.cluster.t
	if output, err := exec.CommandContext(t.Context(), "mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", n.dir).CombinedOutput(); err != nil {
		cannotRun(t, "this user cannot mount a file system: "+string(output))
	}
	t.Cleanup(func() { assert.NoError(t, exec.Command("umount", "--lazy", n.dir).Run()) }) //nolint:noctx // the test's context has ended
}

func TestAClusterServesOnFullDisksAndNamesThem(t *testing.T) {
	t.Parallel()
	c, l := newCluster(t, 3), &load{t: t}
	for _, n := range c.nodes {
		n.giveSmallDisk()
	}
	c.startAll()
	l.through(c.nodes...)
	for _, n := range c.nodes {
		require.ErrorIs(t, os.WriteFile(filepath.Join(n.dir, "ballast"), make([]byte, 16<<20), 0o600), syscall.ENOSPC)
	}
	require.Eventually(t, func() bool { return strings.Count(c.report(), "is full or failing") == 3 }, time.Minute, 100*time.Millisecond)
	time.Sleep(12 * time.Second) // raft's log outgrows what it had
	assert.Contains(t, c.nodes[0].logged(), "no space left on device")

	for _, n := range c.nodes {
		require.NoError(t, os.Remove(filepath.Join(n.dir, "ballast")))
	}
	require.Eventually(t, func() bool { return !strings.Contains(c.report(), "is full or failing") }, time.Minute, 100*time.Millisecond)
	l.end()
	c.stopAll()
	c.startAll()
	l.expectExact(c.nodes[0])
}
