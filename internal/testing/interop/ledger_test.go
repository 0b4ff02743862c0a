//go:build interop

package interop

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writeBilledPolicies has its midnight hours away, so that no day ends while a test runs.
func writeBilledPolicies(t *testing.T, path, limit string) {
	zone := fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12)
	text := `b: {limits: {%[1]s}, plans: {pro: {%[2]s: fixed 1e9 month@%[3]s}, daily: {%[2]s: fixed 400 day@%[3]s}}}`
	name, fields, _ := strings.Cut(limit, " ")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, text, name+": {rule: fixed 1000 month@"+zone+", durable: true, "+fields+"}", name, zone), 0o600))
}

// payers spend and settle with ids, and send each call until it is answered, while support is at work on them.
type payers struct {
	t       *testing.T
	addrs   []string
	isEnded atomic.Bool
	calls   atomic.Int64
	workers sync.WaitGroup

	mu   sync.Mutex
	owed map[string]int64
}

func startPayers(c *testCluster, support ...string) *payers {
	all := &payers{t: c.t, owed: map[string]int64{}}
	for _, n := range c.nodes {
		all.addrs = append(all.addrs, n.addr())
	}
	for worker := range 6 {
		all.workers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(worker), 0))
			for n := 0; !all.isEnded.Load(); n++ {
				subject := fmt.Sprint("s", random.IntN(60))
				if worker == 0 {
					_ = all.send(random, strings.ReplaceAll(support[random.IntN(len(support))], "SUBJECT", subject))
					time.Sleep(5 * time.Millisecond)
				} else {
					all.spend(random, subject, fmt.Sprint(worker, "-", n))
				}
			}
		})
	}
	c.t.Cleanup(all.end)
	return all
}

// spend settles only at a cost above 0, since a late copy of a cancelled call would be a new one.
func (all *payers) spend(random *rand.Rand, subject, id string) {
	cost := 1 + random.Int64N(9)
	all.insist(random, fmt.Sprintf("RL.CHECK %s b %d FORCE ID %s", subject, cost, id))
	if random.IntN(3) == 0 {
		cost = 1 + random.Int64N(9)
		all.insist(random, fmt.Sprintf("RL.CHECK %s b %d SETTLE %s", subject, cost, id))
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.owed[subject] += cost
	all.calls.Add(1)
}

func (all *payers) insist(random *rand.Rand, line string) {
	err := all.send(random, line)
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline) && all.t.Context().Err() == nil; err = all.send(random, line) {
		if !assert.NotRegexp(all.t, "^(NOID|ERR the id)", err.Error(), line) {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	assert.NoError(all.t, err, line)
}

func (all *payers) send(random *rand.Rand, line string) error {
	conn, err := redis.Dial("tcp", all.addrs[random.IntN(len(all.addrs))], redis.DialReadTimeout(500*time.Millisecond)) // the node may be frozen
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	words := strings.Fields(line)
	_, err = conn.Do(words[0], redis.Args{}.AddFlat(words[1:])...)
	return err
}

func (all *payers) awaitProgress() {
	before := all.calls.Load()
	require.Eventually(all.t, func() bool { return all.calls.Load() > before+60 }, time.Minute, time.Millisecond)
}

func (all *payers) end() {
	all.isEnded.Store(true)
	all.workers.Wait()
}

// expectBill exports by period and by day.
func (all *payers) expectBill(addr, limit string) {
	for _, by := range []string{"period", "day"} {
		rows, err := csv.NewReader(strings.NewReader(run(all.t, binary, "usage", "--addr", addr, "--policy", "b", "--limit", limit, "--from", "2020-01-01", "--by", by))).ReadAll()
		require.NoError(all.t, err)
		billed := map[string]int64{}
		for _, row := range rows[1:] {
			used, _ := strconv.ParseInt(row[3], 10, 64)
			billed[row[0]] += used
		}
		assert.Equal(all.t, all.owed, billed, by)
	}
}

func TestNoOperationOrFailureChangesABill(t *testing.T) {
	policies, backup := filepath.Join(t.TempDir(), "policies.yaml"), filepath.Join(t.TempDir(), "backup")
	writeBilledPolicies(t, policies, "m")
	skewed := buildWith(t, "internal/base/clock/clock.go", "time.Now().UnixMicro()", "time.Now().AddDate(1, 0, 0).UnixMicro()")
	c := startCluster(t, "--policies", policies, "--cluster-lease", "1s")
	all := startPayers(c,
		"RL.RESET SUBJECT b", "FLUSHALL", "RL.ASSIGN SUBJECT b PLAN pro", "RL.ASSIGN SUBJECT b PLAN daily FOR 1s", "RL.ASSIGN SUBJECT b CYCLE 9",
		"RL.UNASSIGN SUBJECT b", "RL.GRANT SUBJECT b m 50 FOR 365d", "RL.UNASSIGN SUBJECT b GRANTS", "RL.CHECK SUBJECT b 0 AT 4102444800000", "RL.PURGE b other*",
	)
	outlast := func(n *node) {
		c.settle(c.others(n)...)
		all.awaitProgress()
	}
	troubles := []func(*node){
		func(n *node) { n.kill(); outlast(n); n.start() },
		func(n *node) { n.signal(syscall.SIGSTOP); outlast(n); n.signal(syscall.SIGCONT) },
		func(*node) { writeBilledPolicies(t, policies, "monthly stored_as: m") },
		func(n *node) {
			n.kill()
			n.program = skewed
			n.start()
			outlast(n)
			require.Eventually(t, func() bool {
				ready, err := proxy{T: t, url: n.httpURL}.send("GET", "/readyz")
				return err == nil && strings.Contains(ready.body, "ahead of the other nodes'")
			}, time.Minute, 20*time.Millisecond)
			n.stop()
			n.program = binary
			n.start()
		},
		func(*node) { c.killAndRestartAll() },
	}
	for i, trouble := range troubles {
		all.awaitProgress()
		trouble(c.pick(i%2 == 1))
		c.settle(c.nodes...)
	}
	all.end()
	all.expectBill(c.nodes[0].addr(), "monthly")

	run(t, binary, "backup", "--addr", c.nodes[2].addr(), backup)
	single := "127.0.0.1:" + startServer(t)
	run(t, binary, "restore", "--addr", single, backup)
	all.expectBill(single, "monthly")
}
