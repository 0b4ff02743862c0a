//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

const (
	customers = 3000
	takeOne   = "RL.FIXED customer%d 1 30d FROMFIRST"
)

func exhaust(t *testing.T, client *resptest.Client) {
	require.Equal(t, map[string]int{"1": customers}, client.Repeat(customers, takeOne))
}

// freed counts the customers who have their quota back.
func freed(t *testing.T, client *resptest.Client) int {
	outcomes := client.Repeat(customers, takeOne+" PEEK")
	require.Equal(t, customers, outcomes["0"]+outcomes["1"], "%v", outcomes)
	return outcomes["1"]
}

func TestAnEmptyOrOlderDirectoryNeverWins(t *testing.T) {
	c, older := startCluster(t), t.TempDir()
	c.nodes[2].signal(syscall.SIGSTOP)
	require.NoError(t, os.CopyFS(older, os.DirFS(c.nodes[2].dir)))
	c.nodes[2].signal(syscall.SIGCONT)
	exhaust(t, c.nodes[0].dial())
	time.Sleep(2 * time.Second) // for a renewal, which tells the others how far the node has come
	setBack := func(n *node) {
		c.stopAll()
		require.NoError(t, os.RemoveAll(n.dir))
		require.NoError(t, os.CopyFS(n.dir, os.DirFS(older)))
	}

	t.Log("one set back within its last run")
	setBack(c.nodes[2])
	c.startAll()
	require.Zero(t, freed(t, c.nodes[0].dial()))

	t.Log("one set back to an earlier run")
	setBack(c.nodes[2])
	for _, n := range c.nodes {
		n.start()
	}
	require.Error(t, c.nodes[2].wait())
	require.Contains(t, c.nodes[2].logged(), "older copy of this node's directory: join with an empty one")
	require.NoError(t, os.RemoveAll(c.nodes[2].dir))
	c.nodes[2].start(c.names()...)
	c.settle(c.nodes...)
	require.Zero(t, freed(t, c.nodes[0].dial()))

	t.Log("stopped together, and one emptied")
	c.stopAll()
	require.NoError(t, os.RemoveAll(c.nodes[0].dir))
	c.startAll()
	require.Zero(t, freed(t, c.nodes[0].dial()))

	for emptied := range c.nodes {
		t.Log("stopped in turn, and emptied node", emptied)
		for _, n := range c.nodes {
			n.stop()
		}
		require.NoError(t, os.RemoveAll(c.nodes[emptied].dir))
		c.startAll()
		require.Zero(t, freed(t, c.nodes[0].dial()))
	}
}

func TestAnOlderDirectoryDoesNotWinByBeingStartedAgain(t *testing.T) {
	c, older := startCluster(t), t.TempDir()
	n := c.nodes[0]
	n.stop()
	require.NoError(t, os.CopyFS(older, os.DirFS(n.dir)))
	n.start()
	c.settle(c.nodes...)
	exhaust(t, n.dial())
	time.Sleep(time.Second) // for a renewal, which tells the others how far the node has come
	for _, n := range slices.Backward(c.nodes) {
		n.stop()
	}
	require.NoError(t, os.RemoveAll(n.dir))
	require.NoError(t, os.CopyFS(n.dir, os.DirFS(older)))
	for _, n := range c.nodes {
		n.start()
	}
	require.Error(t, n.wait())
	n.start() // as a service manager would
	c.settle(c.nodes...)
	require.Zero(t, freed(t, n.dial()))
}

func TestARealLossIsReported(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 5)
	c.startAll()
	exhaust(t, c.nodes[0].dial())
	c.stopAll()
	require.NoError(t, os.RemoveAll(c.nodes[3].dir))
	require.NoError(t, os.RemoveAll(c.nodes[4].dir))
	c.startAll()

	assert.InDelta(t, customers/10, freed(t, c.nodes[0].dial()), customers/20, "one of the ten pairs of nodes is gone")
	assert.Regexp(t, `came back with an empty or damaged directory: \d+ partitions lost all of their keys`, c.report())
	hasLogged := func(n *node) bool { return strings.Contains(n.logged(), "lost all of their keys") }
	assert.True(t, slices.ContainsFunc(c.nodes, hasLogged), "the nodes that were up by then log it")
}

func TestAFailoverKeepsWholeCommands(t *testing.T) {
	const pairs resptest.Pairs = 3000
	c := startCluster(t)
	victim := c.nodes[2]
	busy := victim.dial()
	pairs.Create(busy)
	time.Sleep(time.Second)
	var load sync.WaitGroup
	load.Go(func() { pairs.Churn(busy) })
	time.Sleep(time.Second)
	victim.kill()
	load.Wait()
	c.settle(c.others(victim)...)
	assert.Positive(t, pairs.RequireWhole(t, c.nodes[0].dial()))
}

func TestTheLossOfAZoneLosesNoKey(t *testing.T) {
	c := newCluster(t, 3)
	for i, n := range c.nodes {
		n.flags = []string{"--cluster-zone", fmt.Sprint("zone", i)}
	}
	c.startAll()
	for i := range 2 { // these join together
		n := c.addNode()
		n.flags = c.nodes[i].flags
		n.start(c.nodes[0].name)
	}
	c.settle(c.nodes...)
	assert.NotContains(t, c.report(), "in one zone")
	exhaust(t, c.nodes[0].dial())
	time.Sleep(time.Second)

	c.nodes[1].kill()
	c.nodes[4].kill()
	survivor := c.nodes[0].dial()
	require.Eventually(t, func() bool {
		return survivor.Repeat(customers, takeOne+" PEEK")["0"] == customers
	}, 30*time.Second, 100*time.Millisecond)
}

func TestADamagedRaftLogIsNamedAndSalvaged(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	exhaust(t, c.nodes[0].dial())
	n := c.nodes[1]
	for _, size := range []int64{10_000, 0} {
		n.stop()
		require.NoError(t, os.Truncate(filepath.Join(n.dir, "cluster", "raft.db"), size))
		before := n.logged()
		n.flags = nil
		n.start()
		require.Error(t, n.wait())
		assert.Regexp(t, `cannot load \S+raft.db.*--salvage`, strings.TrimPrefix(n.logged(), before))

		n.flags = []string{"--salvage"}
		n.start()
		c.settle(c.nodes...)
		require.Zero(t, freed(t, n.dial()))
	}
	assert.NotContains(t, n.logged(), "goroutine")
}

func TestALongTransactionOverEveryKeyCostsNoReplica(t *testing.T) {
	c, l := startCluster(t), &load{t: t}
	n := c.nodes[0]
	key := "undeclared"
	for owned := n.owns(); !owned(key); {
		key += "+"
	}
	l.through(c.nodes[1:]...)
	before, err := n.status()
	require.NoError(t, err)

	client := n.dial()
	client.Do("MULTI")
	for range 12 {
		client.Call("EVAL", "redis.call('get', ARGV[1]) while true do end", "0", key)
	}
	assert.Len(t, client.Call("EXEC").Items, 12)
	l.end()
	after, err := n.status()
	require.NoError(t, err)
	assert.Equal(t, before.State.Partitions, after.State.Partitions)
	l.expectExact(n)
}
