package server

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/storage/persist"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// slowDisk is a real directory whose fsyncs can be held up.
type slowDisk struct {
	persist.Directory
	gate  sync.RWMutex
	syncs atomic.Int64
}

func withSlowDisk(s *Server) { s.disk = &slowDisk{Directory: persist.Directory(s.config.Dir)} }

// stallDisk holds up every fsync until resume is called.
func (s *testServer) stallDisk() (resume func()) {
	d, _ := s.disk.(*slowDisk)
	d.gate.Lock()
	resume = sync.OnceFunc(d.gate.Unlock)
	s.t.Cleanup(resume)
	return resume
}

func (d *slowDisk) Open(name string, flags int) (persist.File, error) {
	f, err := d.Directory.Open(name, flags)
	return fileOnSlowDisk{f, d}, err
}

type fileOnSlowDisk struct {
	persist.File
	disk *slowDisk
}

func (f fileOnSlowDisk) Sync() error {
	f.disk.gate.RLock()
	defer f.disk.gate.RUnlock()
	f.disk.syncs.Add(1)
	return f.File.Sync()
}

// requireSilence fails if any of a reply comes within a while.
func requireSilence(t *testing.T, clients ...*resptest.Client) {
	t.Helper()
	time.Sleep(200 * time.Millisecond)
	for i, client := range clients {
		require.NoError(t, client.SetReadDeadline(time.Now().Add(time.Millisecond)))
		_, err := client.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded, "client %d has a reply", i)
	}
}

func TestADurableReplyWaitsForTheDiskAndNobodyElseDoes(t *testing.T) {
	s := startWith(t, inDir(t.TempDir()), withSlowDisk)
	s.play("RL.FIXED earlier 10 1h ID r1 DURABLE -> 1 10 9 0 3600000")
	resume := s.stallDisk()
	var waiting []*resptest.Client
	calls := [][2]string{
		{"RL.FIXED k 10 1h DURABLE\r\n", "1 10 9 0 3600000"},
		{"RL.FIXED k 10 1h 11 DURABLE\r\n", "0 10 9 -1 3600000"},
		{"RL.FIXED earlier 10 1h ID r1\r\n", "1 10 9 0 3600000"},
		{"RL.FIXED earlier 10 1h 2 SETTLE r1\r\n", "1 10 8 0 3600000"},
		{resptest.Encode("EVAL", "redis.call('rl.log', KEYS[1], 5, 60, 'durable') return 7", "1", "script"), "7"},
	}
	for i, call := range calls {
		waiting = append(waiting, s.dial())
		waiting[i].Send(call[0])
		s.await("the first spend", func() bool { return s.keyCount() > 1 })
	}
	multi := s.dial()
	s.playOn(multi, "MULTI -> OK\nINCR n -> QUEUED\nRL.TOKEN tx 1 1 DURABLE -> QUEUED")
	multi.Send("EXEC\r\n")
	requireSilence(t, append(waiting, multi)...)
	s.play("RL.FIXED k 10 1h 0 -> 1 10 9 0 3600000\nRL.FIXED other 10 1h ID r1 -> 1 10 9 0 3600000")

	resume()
	for i, call := range calls {
		assert.Equal(t, call[1], waiting[i].Receive().String())
	}
	assert.Equal(t, "1 1 1 0 0 1000", multi.Receive().String())
}

func TestAPipelineOfDurableCallsSharesItsFsyncs(t *testing.T) {
	s := startWith(t, inDir(t.TempDir()), withSlowDisk)
	require.Equal(t, map[string]int{"1": 5000}, s.dial().Repeat(5000, "RL.FIXED k%d 1 1h ID r1 DURABLE"))
	disk, _ := s.disk.(*slowDisk)
	assert.Less(t, disk.syncs.Load(), int64(500))

	crashed := t.TempDir()
	require.NoError(t, os.CopyFS(crashed, os.DirFS(s.config.Dir)))
	client := startWith(t, inDir(crashed)).dial()
	assert.Equal(t, map[string]int{"0": 5000}, client.Repeat(5000, "RL.FIXED k%d 1 1h"))
	assert.Equal(t, map[string]int{"1": 5000}, client.Repeat(5000, "RL.FIXED k%d 1 1h ID r1"))
}

func TestOnlyTheDurableRepliesOfAPipelineBecomeErrors(t *testing.T) {
	t.Parallel()
	quiet := func(c *Config) { c.Dir, c.Logger = t.TempDir(), slog.New(slog.DiscardHandler) }
	s := startWith(t, quiet, withSlowDisk)
	resume, client, held := s.stallDisk(), s.dial(), s.dial()
	client.Send("ECHO first\r\nRL.FIXED k 10 1h ID r1 DURABLE\r\nRL.FIXED k 10 1h\r\nMULTI\r\nRL.FIXED k 10 1h DURABLE\r\nEXEC\r\nECHO last\r\n")
	held.Send("RL.LEAKY queue 10 1 DURABLE\r\nRL.LEAKY queue 10 1 MAXWAIT 1m BLOCK\r\n")
	for _, want := range []string{"first", "^IOERR .*may have been charged.*the disk", "^1 10 8 ", "OK", "QUEUED", "^IOERR ", "last"} {
		assert.Regexp(t, want, client.Receive().String())
	}
	assert.Regexp(t, "^IOERR ", held.Receive().String())
	s.awaitBlocked(1)
	requireSilence(t, held)
	s.clock.Advance(time.Second)
	assert.Equal(t, "1 10 8 0 2000", held.Receive().String())

	resume()
	s.playOn(client, "RL.FIXED k 10 1h ID r1 DURABLE -> 1 10 9 0 3599000")
}

func TestDurableKeysAndIdsOutlastAFlood(t *testing.T) {
	s := startWith(t, func(c *Config) { c.Dir, c.MaxMemory = t.TempDir(), 2<<20 })
	const quota = "RL.FIXED quota%d 1000 month"
	client := s.dial()
	client.Repeat(500, quota+" ID r1 DURABLE")
	client.Repeat(500, quota) // which leaves them pinned
	s = s.restart(0)
	client = s.dial()
	client.Repeat(100_000, "RL.LOG login%d 1 15m")
	for i := range 500 {
		require.Regexp(t, `^1 1000 998 `, client.Do(fmt.Sprintf(quota+" 0", i)))
	}
	assert.Equal(t, map[string]int{"ERR": 500}, client.Repeat(500, quota+" 2 ID r1"), "the ids are still known")

	outcomes := client.Repeat(60_000, "RL.FIXED more%d 1 month DURABLE")
	require.Greater(t, outcomes["1"], 8000)
	require.Equal(t, 60_000-outcomes["1"], outcomes["OOM"])
	assert.Equal(t, outcomes["1"], client.Repeat(60_000, "RL.FIXED more%d 1 month PEEK")["0"])
	s.playOn(client, "RL.FIXED new 1 month DURABLE -> OOM\nSET new 1 -> OK")
	assert.Regexp(t, `^1 1000 997 `, client.Do(fmt.Sprintf(quota+" ID r2 DURABLE", 0)), "a key that is there goes on")
}

func TestADurableReplyWaitsForTwoNodes(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, func(_ int, c *Config) { c.Logger = slog.New(slog.DiscardHandler) }, withSlowDisk)
	owner, key := nodes[0], tagOn(nodes[0])
	replicaName := owner.cluster.State().Partitions[cluster.PartitionOf([]byte(key))].Replica.Member
	at := slices.IndexFunc(nodes, func(n *testServer) bool { return n.cluster.Addr == replicaName })
	replica, bystander := nodes[at], nodes[3-at]
	spend := "RL.FIXED " + key + " 10 1d FROMFIRST DURABLE\r\n"

	resume := bystander.stallDisk()
	assert.Regexp(t, `^1 10 9 `, bystander.dial().Do(spend))
	resume()
	for _, stalled := range []*testServer{owner, replica} {
		resume, clients := stalled.stallDisk(), []*resptest.Client{owner.dial(), bystander.dial()}
		for _, client := range clients {
			client.Send(spend)
		}
		requireSilence(t, clients...)
		resume()
		for _, client := range clients {
			assert.Regexp(t, `^1 10 `, client.Receive().String())
		}
	}

	resume = replica.stallDisk()
	client := bystander.dial()
	client.Send(spend + strings.Replace(spend, "DURABLE", "", 1))
	assert.Regexp(t, `^IOERR .*replica has not saved it`, client.Receive().String())
	assert.Regexp(t, `^1 10 3 `, client.Receive().String())
	resume()
}
