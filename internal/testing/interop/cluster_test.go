//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

const (
	quota    = 100_000
	loadKeys = 120
)

func loadKey(i int) string { return fmt.Sprint("key", i) }

// spend returns a call that takes from a key's quota, which nothing refills within a
// test. Each replies allowed, limit and remaining first.
func spend(i, cost int) string {
	const script = `local n = redis.call('hincrby', KEYS[1], 'n', ARGV[2]) return {1, ARGV[1], ARGV[1] - n}`
	key, limit, n := loadKey(i), fmt.Sprint(quota), fmt.Sprint(cost)
	return resptest.Encode([][]string{
		{"RL.TOKEN", key, limit, "1/h", n}, {"RL.LOG", key, limit, "1d", n},
		{"RL.FIXED", key, limit, "1d", n, "FROMFIRST"}, {"EVAL", script, "1", key, limit, n},
	}[i%4]...)
}

// outcome is one reply. An admission has the number of the unit that it took.
type outcome struct {
	at   time.Time
	unit int
	err  string
}

// load spends from every key, through some nodes, until it is ended.
type load struct {
	t       *testing.T
	isEnded atomic.Bool
	workers sync.WaitGroup

	mu       sync.Mutex
	outcomes [loadKeys][]outcome
}

func (l *load) through(nodes ...*node) {
	l.isEnded.Store(false)
	for _, n := range nodes {
		for range 2 {
			client := n.dial()
			l.workers.Go(func() { l.work(client) })
		}
	}
	l.awaitRounds()
}

// awaitRounds returns once every key has had a few more replies.
func (l *load) awaitRounds() {
	const rounds = 10
	fewest := func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(slices.MinFunc(l.outcomes[:], func(a, b []outcome) int { return len(a) - len(b) }))
	}
	wanted := fewest() + rounds
	require.Eventually(l.t, func() bool { return fewest() >= wanted }, time.Minute, 10*time.Millisecond)
}

func (l *load) work(client *resptest.Client) {
	const pipeline = 12
	for first := 0; !l.isEnded.Load(); first = (first + pipeline) % loadKeys {
		var calls strings.Builder
		for i := range pipeline {
			calls.WriteString(spend(first+i, 1))
		}
		_, _ = client.Write([]byte(calls.String()))
		for i := range pipeline {
			reply, err := client.TryReceive()
			if !assert.NoError(l.t, err, "a connection to a node that stays up") {
				return
			}
			o := outcome{at: time.Now(), err: reply.Text}
			if reply.Type == '*' {
				remaining, _ := strconv.Atoi(reply.Items[2].Text)
				o.unit = quota - remaining
			}
			l.mu.Lock()
			l.outcomes[first+i] = append(l.outcomes[first+i], o)
			l.mu.Unlock()
		}
		time.Sleep(time.Millisecond)
	}
}

func (l *load) end() {
	l.awaitRounds()
	l.isEnded.Store(true)
	l.workers.Wait()
}

// makeSafe returns once every spend so far is on two disks, as a durable call in its partition shows.
func (l *load) makeSafe(n *node) {
	client := n.dial()
	for i := range loadKeys {
		client.Send("RL.TOKEN {" + loadKey(i) + "}:probe 1000 1 DURABLE\r\n")
	}
	for range loadKeys {
		require.Regexp(l.t, `^1 `, client.Receive().String())
	}
}

// expectExact checks that no call failed, and that each admission is still counted,
// once.
func (l *load) expectExact(n *node) {
	client := n.dial()
	for i, outcomes := range l.outcomes {
		units := map[int]bool{}
		for _, o := range outcomes {
			require.Empty(l.t, o.err, "at %v", o.at)
			require.False(l.t, units[o.unit], "unit %d of %s was admitted twice", o.unit, loadKey(i))
			units[o.unit] = true
		}
		client.Send(spend(i, 0))
		require.Equal(l.t, fmt.Sprint(quota-len(units)), client.Receive().Items[2].Text, loadKey(i))
		require.Greater(l.t, len(units), 5)
	}
}

func TestARollingRestartAJoinAndARemovalAdmitNothingExtra(t *testing.T) {
	t.Parallel()
	c, l := startCluster(t), &load{t: t}
	slots := c.nodes[0].dial().Do("CLUSTER SLOTS")
	for _, n := range c.nodes {
		l.through(c.others(n)...)
		n.stop()
		n.start()
		c.settle(c.nodes...)
		l.end()
	}
	assert.Equal(t, slots, c.nodes[0].dial().Do("CLUSTER SLOTS"), "each node has its own partitions back")

	leaver := c.pick(true)
	l.through(c.others(leaver)...)
	joiner := c.addNode()
	joiner.start(c.nodes[1].name)
	c.settle(c.nodes...)
	assert.Regexp(t, `(?s)`+joiner.name+` +`+joiner.addr()+` +up +voter +64 .*0 have no replica`, run(t, binary, "cluster", "status", "--cluster-addr", leaver.inner))
	run(t, binary, "cluster", "remove", leaver.addr(), "--cluster-addr", leaver.inner)
	require.NoError(t, leaver.wait(), "a node that is removed stops by itself")
	c.settle(c.others(leaver)...)
	leaver.start()
	require.Error(t, leaver.wait(), "and cannot come back with its old directory")
	l.end()
	l.expectExact(joiner)
}

func TestAKilledNodeIsReplacedAndASecondFailureSurvived(t *testing.T) {
	c := startCluster(t)
	for _, isLeader := range []bool{true, false} {
		victim, l := c.pick(isLeader), &load{t: t}
		owned := victim.owns()
		l.through(c.others(victim)...)
		copied := time.Now()
		l.makeSafe(victim)
		killed := time.Now()
		victim.kill()
		c.settle(c.others(victim)...)
		victim.start()
		c.settle(c.nodes...)
		l.end()

		var lastError, oldestLost time.Duration
		for i, outcomes := range l.outcomes {
			first := map[int]time.Time{}
			for _, o := range outcomes {
				if o.err != "" {
					require.True(t, owned(loadKey(i)), "another node's key had an error: %s", o.err)
					lastError = max(lastError, o.at.Sub(killed))
				} else if at, isRepeat := first[o.unit]; isRepeat {
					require.True(t, owned(loadKey(i)), "another node's key lost a spend")
					oldestLost = max(oldestLost, killed.Sub(at))
				}
				first[o.unit] = o.at
			}
			require.Empty(t, outcomes[len(outcomes)-1].err)
		}
		t.Logf("leader %t: served again after %v; the oldest spend lost was %v old", isLeader, lastError, oldestLost)
		assert.Positive(t, lastError)
		assert.Less(t, oldestLost, killed.Sub(copied))
	}
}

func TestANodeThatIsFrozenOrCutOffNeverDecidesAfterItsSuccessor(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for round, trouble := range []string{"frozen leader", "frozen", "cut off leader", "cut off"} {
		victim := c.pick(strings.HasSuffix(trouble, "leader"))
		owned, key := victim.owns(), fmt.Sprint("round", round)
		for !owned(key) {
			key += "+"
		}
		old, successor := victim.dial(), c.others(victim)[0].dial()
		require.Regexp(t, `^1 1000 999 `, old.Do("RL.TOKEN "+key+" 1000 1/h"))
		if strings.HasPrefix(trouble, "frozen") {
			victim.signal(syscall.SIGSTOP)
		} else {
			c.cut(victim.name)
		}
		require.Eventually(t, func() bool { return strings.HasPrefix(successor.Do("RL.TOKEN "+key+" 1000 1/h 1000 FORCE"), "1 ") }, time.Minute, time.Millisecond)

		// The quota is now spent, which only the successor knows.
		const calls = 200
		old.Send(strings.Repeat("RL.TOKEN "+key+" 1000 1/h\r\n", calls))
		victim.signal(syscall.SIGCONT)
		for range calls {
			require.Regexp(t, `^(0 |CLUSTERDOWN )`, old.Receive().String(), trouble)
		}
		c.cut("")
		c.settle(c.nodes...)
		assert.Regexp(t, `^0 `, old.Do("RL.TOKEN "+key+" 1000 1/h"), trouble)
	}
}

func isReady(t *testing.T, n *node) bool {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.httpURL+"/readyz", nil)
	require.NoError(t, err)
	reply, err := http.DefaultClient.Do(request)
	return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
}

func TestStoppingAndStartingEveryNodeKeepsTheState(t *testing.T) {
	t.Parallel()
	c, l := startCluster(t), &load{t: t}
	sha := c.nodes[0].dial().Call("SCRIPT", "LOAD", "return 7").Text
	for _, how := range []string{"together", "in turn", "killed"} {
		l.through(c.nodes...)
		l.end()
		switch how {
		case "together":
			c.stopAll()
		case "in turn":
			for _, n := range c.nodes {
				n.stop()
			}
		default:
			l.makeSafe(c.nodes[0])
			for _, n := range c.nodes {
				n.kill()
			}
		}
		c.nodes[0].start()
		c.nodes[1].start()
		time.Sleep(3 * time.Second) // long enough to be given up for failed
		c.nodes[2].start()
		c.settle(c.nodes...)
		l.expectExact(c.nodes[2])
		assert.Equal(t, "7", c.nodes[2].dial().Do("EVALSHA "+sha+" 0"), how)
	}
}

func TestWithoutAQuorumANodeAnswersClusterDown(t *testing.T) {
	t.Parallel()
	c, l := startCluster(t), &load{t: t}
	survivor := c.nodes[0]
	l.through(survivor)
	l.end()
	l.makeSafe(survivor)
	require.True(t, isReady(t, survivor))
	c.nodes[1].kill()
	c.nodes[2].kill()
	require.Eventually(t, func() bool { return !isReady(t, survivor) }, time.Minute, 10*time.Millisecond)
	client := survivor.dial()
	for i := range loadKeys {
		client.Send(spend(i, 1))
		require.Regexp(t, `^CLUSTERDOWN .*quorum`, client.Receive().Text)
	}
	assert.Contains(t, client.Do("CLUSTER INFO"), "cluster_state:fail")

	c.nodes[1].start()
	c.settle(c.nodes[:2]...)
	assert.ErrorContains(t, cluster.Admin{Addr: survivor.inner}.Remove(t.Context(), c.nodes[1].name), "first start or remove "+c.nodes[2].name)
	run(t, binary, "cluster", "remove", c.nodes[2].name, "--cluster-addr", survivor.inner)
	l.expectExact(survivor)
}

func TestAFirstNodeThatLosesItsDirectoryJoinsAgain(t *testing.T) {
	t.Parallel()
	c, l := &testCluster{t: t}, &load{t: t}
	first := c.addNode()
	first.start()
	c.addNode().start(first.name)
	c.addNode().start(first.name)
	c.settle(c.nodes...)
	l.through(first)
	l.end()
	l.makeSafe(first)

	first.kill()
	require.NoError(t, os.RemoveAll(first.dir))
	first.start()
	c.settle(c.nodes...)
	l.expectExact(first)
}

func TestClientsInClusterMode(t *testing.T) {
	// Under --cluster-redirect, a client that cannot find a key's owner fails.
	for _, flags := range [][]string{nil, {"--cluster-redirect"}} {
		seed := startCluster(t, flags...).nodes[0]
		goRedis := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{seed.addr()}})
		valkey, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{seed.addr()}})
		require.NoError(t, err)
		assert.Equal(t, rueidis.ClientModeCluster, valkey.Mode())
		for i := range 30 {
			first, err := goRedis.Do(t.Context(), "RL.FIXED", loadKey(i), 9, "1d", "FROMFIRST").Int64Slice()
			require.NoError(t, err)
			second, err := valkey.Do(t.Context(), valkey.B().Arbitrary("RL.FIXED").Keys(loadKey(i)).Args("9", "1d", "FROMFIRST").Build()).AsIntSlice()
			require.NoError(t, err)
			require.Equal(t, []int64{8, 7}, []int64{first[2], second[2]})
		}
		valkey.Close()
		require.NoError(t, goRedis.Close())
		assert.Equal(t, "3 nodes: "+strings.Repeat("6", 30), run(t, "node", "testdata/cluster.js", seed.port))
		assert.Equal(t, "3 nodes: "+strings.Repeat("5", 30), run(t, "python", "testdata/cluster.py", seed.port))
		assert.Equal(t, "1,9,4", run(t, "redis-cli", "-c", "--csv", "-p", seed.port, "RL.FIXED", loadKey(1), "9", "1d", "FROMFIRST")[:5])
	}
}

func TestANewClusterHasEveryFeatureThoughAFounderDiesAtOnce(t *testing.T) {
	c := newCluster(t, 3, "--cluster-lease", "1s")
	first := c.nodes[0]
	first.start(c.names()...)
	c.nodes[1].start(c.names()...)
	require.Eventually(t, func() bool {
		status, err := c.nodes[1].status()
		return err == nil && status.State.Members[first.name].IsUp
	}, time.Minute, time.Millisecond)
	first.kill()
	c.nodes[2].start(c.names()...)
	c.settle(c.others(first)...)
	assert.NotContains(t, run(t, binary, "cluster", "status", "--cluster-addr", c.nodes[1].inner), "uses protocol")
	assert.Regexp(t, "^1 ", c.nodes[2].dial().Do("RL.TOKEN k 1 1 1 ID a DURABLE"))
}
