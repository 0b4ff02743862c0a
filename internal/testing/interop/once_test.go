//go:build interop

package interop

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/client"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// account is a quota that nothing refills within a test. Those with a small limit run out.
type account struct {
	key, algorithm string
	limit          int64
}

func (a account) command(cost int64, options ...string) []string {
	line := []string{"RL." + a.algorithm, a.key, fmt.Sprint(a.limit), "30d", fmt.Sprint(cost)}
	if a.algorithm == "FIXED" {
		line = append(line, "FROMFIRST")
	}
	return append(line, options...)
}

func (a account) mayRunOut() bool { return a.limit < quota }

// bill is a spend, or the settling of one that had cost another amount.
type bill struct {
	account
	cost, estimate int64
}

// accountModel is one counter for each key.
var accountModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			b, _ := op.Input.(bill)
			byKey[b.key] = append(byKey[b.key], op)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		used, _ := state.(int64)
		b, _ := input.(bill)
		reply, _ := output.([]int64)
		isAllowed, remaining := reply[0] == 1, reply[2]
		switch {
		case b.estimate > 0: // its reply may be that of a later try
			return isAllowed, used + b.cost - b.estimate
		case used+b.cost > b.limit:
			return !isAllowed && remaining == b.limit-used, used
		}
		return isAllowed && remaining == b.limit-used-b.cost, used + b.cost
	},
}

// billing is clients that spend with ids and DURABLE, and send each call until it is answered.
type billing struct {
	t        *testing.T
	addrs    []string
	accounts []account
	began    time.Time
	isEnded  atomic.Bool
	clients  sync.WaitGroup
	resends  atomic.Int64

	mu      sync.Mutex
	history []porcupine.Operation
}

func startBilling(c *testCluster) *billing {
	b := &billing{t: c.t, began: time.Now()}
	for _, n := range c.nodes {
		b.addrs = append(b.addrs, n.addr())
	}
	for i := range 24 {
		b.accounts = append(b.accounts, account{fmt.Sprint("account", i), []string{"FIXED", "LOG"}[i%2], []int64{quota, quota, int64(10 * i)}[i%3]})
	}
	for i := range 12 {
		b.clients.Go(func() { b.work(i) })
	}
	return b
}

func (b *billing) work(worker int) {
	random := rand.New(rand.NewPCG(uint64(worker), 0))
	for n := 0; !b.isEnded.Load(); n++ {
		id, spend := fmt.Sprint(worker, "-", n), bill{account: b.accounts[random.IntN(len(b.accounts))], cost: 1 + random.Int64N(3)}
		b.record(random, spend, "ID", id)
		// A late copy of a denied call could pass once a settle has made room, so these do not mix.
		if !spend.mayRunOut() && random.IntN(4) == 0 {
			b.record(random, bill{spend.account, 1 + random.Int64N(5), spend.cost}, "SETTLE", id)
		}
	}
}

func (b *billing) record(random *rand.Rand, call bill, options ...string) []int64 {
	op := porcupine.Operation{Input: call, Call: int64(time.Since(b.began))}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); b.resends.Add(1) {
		reply, err := b.send(b.addrs[random.IntN(len(b.addrs))], call.command(call.cost, append(options, "DURABLE")...), random.IntN(10) == 0)
		refusal, _ := errors.AsType[redis.Error](err)
		switch code, _, _ := strings.Cut(string(refusal), " "); {
		case code == "NOID":
			reply = []int64{0, 0, 0} // for the model to refuse
		case err != nil:
			assert.Contains(b.t, []string{"", "IOERR", "CLUSTERDOWN", "TRYAGAIN"}, code, err)
			time.Sleep(10 * time.Millisecond)
			continue
		}
		op.Output, op.Return = reply, int64(time.Since(b.began))
		b.mu.Lock()
		b.history = append(b.history, op)
		b.mu.Unlock()
		return reply
	}
	b.t.Errorf("no answer for a minute to %v", call)
	return []int64{0, 0, 0}
}

func (b *billing) send(addr string, line []string, dropsReply bool) ([]int64, error) {
	conn, err := redis.Dial("tcp", addr, redis.DialReadTimeout(time.Second))
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	if err := errors.Join(conn.Send(line[0], redis.Args{}.AddFlat(line[1:])...), conn.Flush()); err != nil || dropsReply {
		return nil, errors.Join(err, errors.New("the reply is dropped"))
	}
	return redis.Int64s(conn.Receive())
}

// awaitProgress returns once calls are being answered again.
func (b *billing) awaitProgress() {
	answered := func() int {
		b.mu.Lock()
		defer b.mu.Unlock()
		return len(b.history)
	}
	before := answered()
	require.Eventually(b.t, func() bool { return answered() > before+200 }, time.Minute, time.Millisecond)
}

// audit ends the load, and returns the accounts whose usage is not the sum of what was
// acknowledged, and the checker's verdict on the history.
func (b *billing) audit() (wrong []string, verdict porcupine.CheckResult) {
	b.isEnded.Store(true)
	b.clients.Wait()
	acknowledged, denials := map[string]int64{}, 0
	for _, op := range b.history {
		call, _ := op.Input.(bill)
		if reply, _ := op.Output.([]int64); reply[0] == 1 {
			acknowledged[call.key] += call.cost - call.estimate
		} else {
			denials++
		}
	}
	for _, a := range b.accounts {
		used := a.limit - b.record(rand.New(rand.NewPCG(1, 1)), bill{account: a})[2]
		if used != acknowledged[a.key] {
			wrong = append(wrong, fmt.Sprintf("%s has used %d of %d, and %d were acknowledged", a.key, used, a.limit, acknowledged[a.key]))
		}
	}
	b.t.Logf("%d calls were answered, %d with a denial, after %d resends", len(b.history), denials, b.resends.Load())
	assert.Positive(b.t, denials)
	return wrong, porcupine.CheckOperationsTimeout(accountModel, b.history, time.Minute)
}

func (c *testCluster) killAndRestartAll() {
	for _, n := range c.nodes {
		n.signal(syscall.SIGKILL)
	}
	for _, n := range c.nodes {
		require.Error(c.t, n.wait())
		n.start()
	}
}

func TestEachAcknowledgedIdIsChargedExactlyOnce(t *testing.T) {
	c := startCluster(t, "--cluster-lease", "1s")
	b := startBilling(c)
	// Each lasts until the others have taken over, and have answered calls without it.
	outlast := func(n *node) {
		c.settle(c.others(n)...)
		b.awaitProgress()
	}
	troubles := []func(*node){
		func(n *node) { n.kill(); outlast(n); n.start() },
		func(n *node) { n.signal(syscall.SIGSTOP); outlast(n); n.signal(syscall.SIGCONT) },
		func(n *node) { c.cut(n.name); outlast(n); c.cut("") },
		func(n *node) { n.kill(); n.start() },
		func(n *node) { n.stop(); n.start() },
		func(n *node) { n.kill(); require.NoError(t, os.RemoveAll(n.dir)); n.start(c.names()...) },
		func(*node) { c.killAndRestartAll() },
	}
	for i, trouble := range troubles {
		b.awaitProgress()
		trouble(c.pick(i%2 == 0))
		c.settle(c.nodes...)
	}
	wrong, verdict := b.audit()
	assert.Empty(t, wrong)
	assert.Equal(t, porcupine.Ok, verdict)
}

// buildWith builds the server with one piece of its source replaced.
func buildWith(t *testing.T, file, line, other string) (program string) {
	path, err := filepath.Abs("../../../" + file)
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), line))
	dir := t.TempDir()
	changed, overlay, program := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "rlserver")
	replacement, err := json.Marshal(map[string]map[string]string{"Replace": {path: changed}})
	require.NoError(t, errors.Join(err, os.WriteFile(overlay, replacement, 0o600), os.WriteFile(changed, []byte(strings.Replace(string(source), line, other, 1)), 0o600)))
	run(t, "go", "build", "-overlay", overlay, "-o", program, "../../../cmd/rlserver")
	return program
}

func TestTheAuditFailsWithoutTheWaitForTheCommit(t *testing.T) {
	c, program := newCluster(t, 3, "--cluster-lease", "1s"), buildWith(t, "internal/core/engine/durable.go", "e.AwaitSafe(ctx, commits)", "_ = ctx")
	for _, n := range c.nodes {
		n.program = program
	}
	c.startAll()
	b := startBilling(c)
	for range 4 { // a kill may come just after the nodes have written all
		b.awaitProgress()
		c.killAndRestartAll()
	}
	wrong, verdict := b.audit()
	assert.NotEmpty(t, wrong)
	assert.Equal(t, porcupine.Illegal, verdict)
}

func TestTheGoClientFollowsMovedAndRetriesThroughAFailover(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "--cluster-redirect")
	limiter, err := client.Connect(t.Context(), client.Options{Addr: c.nodes[0].addr(), OnOutage: client.FailClosed(), Timeout: 2 * time.Second, Retries: 20})
	require.NoError(t, err)
	defer func() { assert.NoError(t, limiter.Close()) }()
	spendFromAll := func(remaining int64) {
		for i := range 30 {
			d, err := limiter.Allow(t.Context(), client.SlidingLog(9, time.Hour).For(loadKey(i)).Durable())
			require.NoError(t, err)
			require.False(t, d.Fallback)
			require.Equal(t, remaining, d.Remaining)
		}
	}
	spendFromAll(8)
	owned := c.nodes[0].owns()
	c.nodes[0].signal(syscall.SIGSTOP)
	for i := range 30 {
		if !owned(loadKey(i)) {
			d, err := limiter.Peek(t.Context(), client.SlidingLog(9, time.Hour).For(loadKey(i)))
			require.NoError(t, err)
			require.False(t, d.Fallback, "it remembers the owners")
		}
	}
	c.nodes[0].signal(syscall.SIGCONT)
	c.settle(c.nodes...)

	c.nodes[1].kill()
	spendFromAll(7)
}

func TestAForwardedCallWithAnIdIsAnsweredThroughAFailover(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for round, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		victim := c.pick(false)
		owned, key := victim.owns(), fmt.Sprint("round", round)
		for !owned(key) {
			key += "+"
		}
		conn, a := c.others(victim)[0].dial(), account{key, "FIXED", 10}
		first := resptest.Encode(a.command(3, "ID", "r1", "DURABLE")...)
		conn.Send(first)
		require.Regexp(t, `^1 10 7 `, conn.Receive().String())

		victim.signal(signal)
		conn.Send(resptest.Encode(a.command(0, "ID", "brief", "KEEP", "1s")...) + first + resptest.Encode(a.command(2, "ID", "r2")...) + resptest.Encode(a.command(1, "SETTLE", "r2")...))
		for _, want := range []string{`^(IOERR|CLUSTERDOWN) `, `^1 10 7 `, `^1 10 5 `, `^1 10 6 `} {
			assert.Regexp(t, want, conn.Receive().String())
		}
		if signal == syscall.SIGSTOP {
			victim.signal(syscall.SIGCONT)
			c.settle(c.nodes...)
		}
	}
}
