//go:build interop

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// lastRelease is the commit whose files are in format 2, and whose nodes speak protocol 2.
const lastRelease = "8ecb7cc"

var buildsLastRelease sync.Once

// buildLastRelease returns the path of its server.
func buildLastRelease(t *testing.T) string {
	if exec.CommandContext(t.Context(), "git", "cat-file", "-e", lastRelease).Run() != nil {
		cannotRun(t, "this copy of the source lacks the history, and so the commit "+lastRelease)
	}
	program := binary + "-" + lastRelease
	buildsLastRelease.Do(func() {
		dir := t.TempDir()
		run(t, "git", "-C", "../../..", "archive", "--output", filepath.Join(dir, "source.tar"), lastRelease)
		run(t, "tar", "-C", dir, "-xf", filepath.Join(dir, "source.tar"))
		run(t, "go", "build", "-C", dir, "-o", program, "./cmd/rlserver")
	})
	return program
}

func TestAReleasedClusterUpgradesUnderLoad(t *testing.T) {
	t.Parallel()
	released, policies := buildLastRelease(t), filepath.Join(t.TempDir(), "policies.yaml")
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
		assert.Regexp(t, `^(TRYAGAIN .*this release|ERR unknown command)`, c.nodes[0].dial().Do(fmt.Sprintf("HSETEX h%d EX 99 FIELDS 1 f 1", i)))
		assert.Regexp(t, `^(TRYAGAIN .*this release|ERR unknown command)`, c.nodes[0].dial().Do(fmt.Sprintf("RL.REPORT s%d b PAUSE 1m", i)))
	}
	for _, line := range []string{"FLUSHALL", "RL.PURGE b *", "RL.USAGE b m 0 BY day"} {
		assert.Regexp(t, `^TRYAGAIN .*this release`, c.nodes[0].dial().Do(line))
	}
	assert.Regexp(t, `^TRYAGAIN .*this release`, loadVersion(c.nodes[0].dial(), 1))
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
	assert.Equal(t, map[string]int{"1": 20}, c.nodes[0].dial().Repeat(20, "HSETEX h%d EX 99 FIELDS 1 f 1"))
	assert.Equal(t, "7", c.nodes[2].dial().Do("EVALSHA "+sha+" 0"))
	assert.Equal(t, "versioned", loadVersion(c.nodes[0].dial(), 1))
	expectVersion(t, c.nodes[1].dial(), 1)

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

func TestAnUpgradeGivesKeysFingerprintsUnlessToldNotTo(t *testing.T) {
	t.Parallel()
	released, policies := buildLastRelease(t), filepath.Join(t.TempDir(), "policies.yaml")
	write := func(more string) {
		const body = "{subject_header: X-Api-Key, limits: {r: log 50 1h, m: {rule: fixed 10 year, durable: true}}, plans: {pro: {m: fixed 40 year}}"
		require.NoError(t, os.WriteFile(policies, []byte("hidden: "+body+"}\nplain: "+body+more+"}"), 0o600))
	}
	write("")
	c := newCluster(t, 3, "--policies", policies)
	for _, n := range c.nodes {
		n.program = released
	}
	c.startAll()
	require.Eventually(t, func() bool { return c.nodes[0].dial().Do("RL.ASSIGN s3cret-0 hidden PLAN pro") == "OK" }, time.Minute, 20*time.Millisecond)
	spent := 0
	spend := func(n *node) {
		spent++
		for _, policy := range []string{"hidden", "plain"} {
			if spent == 1 {
				require.Equal(t, map[string]int{"OK": 30}, n.dial().Repeat(30, "RL.ASSIGN s3cret-%d "+policy+" PLAN pro"))
			}
			for i := range 30 {
				require.Regexp(t, fmt.Sprintf("^1 40 %d ", 40-spent), n.dial().Do(fmt.Sprintf("RL.CHECK s3cret-%d %s", i, policy)))
			}
		}
	}
	spend(c.nodes[0])
	write(", secret: false")
	for _, n := range c.nodes {
		n.stop()
		n.program = binary
		n.start()
		c.settle(c.nodes...)
		spend(n)
	}
	export := func(policy string) string {
		return run(t, binary, "usage", "--policy", policy, "--limit", "m", "--addr", c.nodes[1].addr())
	}
	require.Eventually(t, func() bool { return strings.Contains(c.nodes[0].dial().Do("KEYS *"), "sha256:") }, time.Minute, 50*time.Millisecond)
	spend(c.nodes[0])
	assert.NotContains(t, export("hidden"), "s3cret")
	assert.Len(t, regexp.MustCompile(`(?m)^sha256:.*,5,40`).FindAllString(export("hidden"), -1), 30)
	assert.Len(t, regexp.MustCompile(`(?m)^s3cret-.*,5,40`).FindAllString(export("plain"), -1), 30)
}
