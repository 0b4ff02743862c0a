//go:build interop

package interop

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// lastRelease is the commit whose files are in format 2, and whose nodes speak protocol 2.
const lastRelease = "8ecb7cc"

// buildRelease builds the server as it was at a commit.
func buildRelease(t *testing.T, commit string) string {
	if exec.CommandContext(t.Context(), "git", "cat-file", "-e", commit).Run() != nil {
		cannotRun(t, "this copy of the source lacks the history, and so the commit "+commit)
	}
	dir := t.TempDir()
	run(t, "git", "-C", "../../..", "archive", "--output", filepath.Join(dir, "source.tar"), commit)
	run(t, "tar", "-C", dir, "-xf", filepath.Join(dir, "source.tar"))
	run(t, "go", "build", "-C", dir, "-o", "rlserver", "./cmd/rlserver")
	return filepath.Join(dir, "rlserver")
}

func TestAReleasedClusterUpgradesUnderLoad(t *testing.T) {
	released, policies := buildRelease(t, lastRelease), filepath.Join(t.TempDir(), "policies.yaml")
	writeBilledPolicies(t, policies, "m")
	c, l := newCluster(t, 3, "--policies", policies), &load{t: t}
	for _, n := range c.nodes {
		n.program = released
	}
	c.startAll()
	sha := c.nodes[0].dial().Call("SCRIPT", "LOAD", "return 7").Text
	require.Eventually(t, func() bool { return strings.HasPrefix(c.nodes[0].dial().Do("RL.GRANT u b m 5 ID g"), "1 1005 ") }, time.Minute, 20*time.Millisecond)
	all := startPayers(c, "RL.ASSIGN SUBJECT b PLAN pro", "RL.ASSIGN SUBJECT b PLAN pro FOR 1s", "RL.UNASSIGN SUBJECT b", "RL.GRANT SUBJECT b m 5")
	replace := func(n *node, program string) {
		l.through(c.others(n)...)
		n.stop()
		n.program = program
		n.start()
		c.settle(c.nodes...)
		l.end()
		all.awaitProgress()
	}

	replace(c.nodes[0], binary)
	assert.Contains(t, c.report(), "uses protocol 2")
	for i := range 20 { // on this node's keys, and on the others'
		assert.Regexp(t, `^(TRYAGAIN .*this release|ERR unknown option)`, c.nodes[0].dial().Do(fmt.Sprintf("RL.GRANT s%d b m 1 FOR 9d", i)))
		assert.Regexp(t, `^1 `, c.nodes[0].dial().Do(fmt.Sprintf("RL.CHECK s%d b 0", i)))
	}
	for _, line := range []string{"FLUSHALL", "RL.PURGE b *", "RL.USAGE b m 0 BY day"} {
		assert.Regexp(t, `^TRYAGAIN .*this release`, c.nodes[0].dial().Do(line))
	}
	for _, n := range c.nodes {
		assert.Contains(t, n.dial().Do("RL.USAGE b m 0"), " s1 ")
	}
	replace(c.nodes[0], released) // until the last node is upgraded, there is a way back
	for _, n := range c.nodes {
		replace(n, binary)
	}
	require.Eventually(t, func() bool {
		status, err := c.nodes[0].status()
		return err == nil && status.State.IsUpgraded()
	}, time.Minute, 20*time.Millisecond)
	l.through(c.nodes...)
	l.end()
	l.expectExact(c.nodes[0])
	all.awaitProgress()
	all.end()
	all.expectBill(c.nodes[1].addr(), "m")
	assert.Regexp(t, `^1 1005 `, c.nodes[1].dial().Do("RL.GRANT u b m 5 ID g"))
	assert.Equal(t, map[string]int{"1": 20}, c.nodes[0].dial().Repeat(20, "RL.GRANT s%d b m 1 FOR 9d"))
	assert.Equal(t, "7", c.nodes[2].dial().Do("EVALSHA "+sha+" 0"))

	last := c.nodes[2]
	last.stop()
	last.program = released
	last.start()
	require.Error(t, last.wait(), "after that, the old release refuses the directory")
	last.program = binary
	last.start()
	c.settle(c.nodes...)
	l.expectExact(last)
}
