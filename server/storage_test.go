package server

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/clock"
	"github.com/rlserver/rlserver/internal/storage/persist"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func inDir(dir string) func(*Config) { return func(c *Config) { c.Dir = dir } }

// restart stops the server, and starts another on its directory after a while.
func (s *testServer) restart(down time.Duration) *testServer {
	s.shutDown()
	s.clock.Advance(down)
	return startWith(s.t, func(c *Config) {
		c.Dir, c.MaxMemory, c.PoliciesFile = s.config.Dir, s.config.MaxMemory, s.config.PoliciesFile
	}, unhurried, func(next *Server) { next.clock = s.clock })
}

func infoNumber(t *testing.T, client *resptest.Client, field string) int {
	match := regexp.MustCompile(`(?m)^` + field + `:(\d+)`).FindStringSubmatch(client.Do("INFO"))
	require.NotNil(t, match, field)
	n, _ := strconv.Atoi(match[1])
	return n
}

func TestTimeSpentDownCounts(t *testing.T) {
	s := startWith(t, inDir(t.TempDir()))
	s.play(`
		RL.TOKEN bucket 10 1 10 -> 1 10 0 0 10000
		RL.FIXED window 5 4s 5 -> 1 5 0 0 4000
		RL.LOG log 5 1m 5 -> 1 5 0 0 60000
		SET brief x PX 4000 -> OK`)
	s.restart(4 * time.Second).play(`
		RL.TOKEN bucket 10 1 5 -> 0 10 4 1000 6000
		RL.LOG log 5 1m -> 0 5 0 56000 56000
		EXISTS window brief -> 0`)
}

func TestLoadedScriptsOutlastARestartUntilTheyAreFlushed(t *testing.T) {
	s := startWith(t, inDir(t.TempDir()))
	load := func(source string) string { return s.dial().Call("SCRIPT", "LOAD", source).Text }
	flushed := load("return 1")
	s.play("SAVE -> OK\nSCRIPT FLUSH -> OK")
	saved := load("return 2")
	s = s.restart(0)
	s.play("SAVE -> OK")
	logged := load("return 3")
	s.restart(0).play(fmt.Sprintf("EVALSHA %s 0 -> NOSCRIPT\nEVALSHA %s 0 -> 2\nEVALSHA %s 0 -> 3", flushed, saved, logged))
}

// One server restarts, and takes snapshots in the midst of commands. The other never stops.
func TestARestartChangesNoReply(t *testing.T) {
	templates := strings.Split(`SET s #,SET s `+strings.Repeat("long", 300)+`#,INCR n,EXPIRE h 1#,PERSIST h,RENAME z z2,RENAME z2 z,`+
		`HSET h f# # g# # h# #,HSET h f# # g# #,HDEL h f# g#,HSET small f #,ZADD z # m# # n# # o#,ZREM z m# n#,ZREMRANGEBYRANK z 0 1,`+
		`HPEXPIRE h 1#0 FIELDS 2 f# g#,HPERSIST h FIELDS 1 f#,HSETEX window PX 1#0 FIELDS 2 f# # g# #,PEXPIRE window 1#00,HLEN window,`+
		`RPUSH l # # # #,LPUSH l # # #,LPOP l 2,RPOP l 3,LTRIM l 1 -2,RL.TOKEN bucket 500 1.5 #,RL.LEAKY leaky 500 9 #,RL.SWC swc 500 1s #,`+
		`RL.FIXED fixed 500 2s # FROMFIRST,RL.FIXED day 500 day@Asia/Tokyo,RL.TOKEN replayed 9 1 AT #,RL.LOG log 9000 5s #,RL.LOG log 9000 5s,`+
		`RL.LOG log 9000 5s # REFUND 1#ms,RL.ACQUIRE seats 90 1#0ms h#,RL.ACQUIRE seats 90 5 h#,RL.RELEASE seats h#,`+
		`EVAL redis.call("rpop";KEYS[1])string.rep("x";1e9) 1 l`, ",")
	rare := []string{"DEL h", "DEL z l", "DEL log seats", "SELECT 1", "SELECT 0", "FLUSHDB"}
	looks := strings.Split("GET s,GET n,HGETALL h,HGETALL small,PTTL h,ZRANGE z 0 -1 WITHSCORES,ZRANGE z2 0 -1 WITHSCORES,LRANGE l 0 -1,DBSIZE,"+
		"HGETALL window,PTTL window,RL.INFO bucket,RL.INFO log,RL.INFO seats,RL.INFO replayed,RL.LOG log 100 5s PEEK", ",")

	random := rand.New(rand.NewPCG(1, 2))
	steady := start(t, unhurried)
	restarted := startWith(t, inDir(t.TempDir()), unhurried, func(s *Server) { s.clock = steady.clock })
	for range 12 {
		a, b := steady.dial(), restarted.dial()
		same := func(line string) {
			args := strings.Fields(strings.ReplaceAll(line, ";", ","))
			want, got := strings.Fields(a.Call(args...).String()), strings.Fields(b.Call(args...).String())
			if args[0] == "HGETALL" {
				slices.Sort(want)
				slices.Sort(got)
			}
			require.Equal(t, want, got, line)
		}
		for _, look := range looks {
			same(look)
		}
		var saving sync.WaitGroup
		storage := restarted.storage.Load()
		for range 1000 {
			line := templates[random.IntN(len(templates))]
			switch n := random.IntN(1000); {
			case n < 2:
				line = rare[random.IntN(len(rare))]
			case n < 4:
				saving.Go(func() { assert.NoError(t, storage.Save(t.Context())) })
			case n < 8:
				time.Sleep(45 * time.Millisecond) // for the changes so far to be logged
			}
			for strings.Contains(line, "#") {
				line = strings.Replace(line, "#", fmt.Sprint(random.IntN(200)), 1)
			}
			steady.clock.Advance(time.Duration(random.IntN(3000)) * time.Microsecond)
			same(line)
		}
		saving.Wait()
		require.NoError(t, b.Close())
		restarted = restarted.restart(time.Duration(random.IntN(1500)) * time.Millisecond)
	}
}

func TestOnlyTheChangesToALargeKeyAreWritten(t *testing.T) {
	for _, template := range []string{"RL.LOG k 1e6 1h AT 1%07d", "RL.ACQUIRE k 1e6 1h %d", "HSET k %d v", "ZADD k 1 %d", "LPUSH k %d"} {
		s := startWith(t, inDir(t.TempDir()))
		client := s.dial()
		var batch strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&batch, template+"\r\n", i)
		}
		client.Send(batch.String())
		for range 5000 {
			client.Receive()
		}
		client.Do("SAVE")
		before := infoNumber(t, client, "storage_bytes")
		client.Do(fmt.Sprintf(template, 5000))
		s.await("the write", func() bool { return infoNumber(t, client, "storage_bytes") > before })
		assert.Less(t, infoNumber(t, client, "storage_bytes"), before+200, template)
	}
}

func TestALargeKeyIsSnapshottedInPartsWhileItChanges(t *testing.T) {
	padded := "%0300d"
	for _, kind := range []struct{ add, remove, look string }{
		{"HSET k " + padded + " v", "HDEL k " + padded, "HLEN k"},
		{"ZADD k 1 " + padded, "ZREM k " + padded, "ZRANGE k 0 -1"},
		{"RPUSH k " + padded, "LTRIM k 1 9999%d", "LRANGE k 0 -1"},
		{"RL.ACQUIRE k 1e6 1h %0200d", "RL.RELEASE k %0200d", "RL.INFO k"},
	} {
		s := startWith(t, inDir(t.TempDir()))
		client, saver := s.dial(), s.dial()
		client.Repeat(5000, kind.add)
		saver.Send("SAVE\r\n")
		for i := range 200 {
			client.Do(fmt.Sprintf(kind.remove, i))
			client.Do(fmt.Sprintf(kind.add, 5000+i/2))
		}
		require.Equal(t, "OK", saver.Receive().Text)
		want := client.Do(kind.look)
		assert.Equal(t, want, s.restart(0).dial().Do(kind.look), kind.look)
	}
}

type fullDisk struct {
	persist.Directory
	isFull *atomic.Bool
}

func (d fullDisk) Open(name string, flags int) (persist.File, error) {
	f, err := d.Directory.Open(name, flags)
	return fileOnFullDisk{f, d.isFull}, err
}

type fileOnFullDisk struct {
	persist.File
	isFull *atomic.Bool
}

func (d fileOnFullDisk) WriteAt(p []byte, at int64) (int, error) {
	if d.isFull.Load() {
		return 0, syscall.ENOSPC
	}
	return d.File.WriteAt(p, at)
}

func TestDecisionsGoOnOnAFullDiskAndTheServerSaysSo(t *testing.T) {
	var isFull atomic.Bool
	s := startWith(t, func(c *Config) { c.Dir, c.HTTP, c.Logger = t.TempDir(), listen(t), slog.New(slog.DiscardHandler) }, func(s *Server) {
		s.disk = fullDisk{persist.Directory(s.config.Dir), &isFull}
	})
	client := s.dial()
	client.Do("PING")
	isFull.Store(true)
	s.playOn(client, "RL.FIXED k 5 1h 2 -> 1 5 3 0 3600000\nSAVE -> ERR no space left\nRL.FIXED k 5 1h -> 1 5 2 0 3600000")
	assert.Regexp(t, `storage_status:err\r\nstorage_error:.*no space left`, client.Do("INFO persistence"))
	assert.Contains(t, s.get("/metrics").body, "rlserver_storage_failing 1")
	assert.Equal(t, 200, s.get("/readyz").StatusCode)

	isFull.Store(false)
	s.await("recovery", func() bool { return strings.Contains(client.Do("INFO"), "storage_status:ok") })
	s.restart(0).play("RL.FIXED k 5 1h -> 1 5 1 0 3600000")
}

func TestWithoutADirectoryARestartResetsEveryLimit(t *testing.T) {
	s := start(t)
	s.play("RL.FIXED k 1 1h -> 1 1 0 0 3600000")
	s.restart(0).play("DBSIZE -> 0\nRL.FIXED k 1 1h -> 1 1 0 0 3600000")
}

func TestSaveNeedsADirectory(t *testing.T) { start(t).play("SAVE -> ERR --dir") }

var newFixture = flag.String("new-fixture", "", "write a data directory in today's format under testdata/storage/NAME")

// Each directory under testdata/storage was written once, by the commands in
// written.txt, and must never be written again.
func TestEveryReleasedFormatOpens(t *testing.T) {
	const root = "../testdata/storage"
	if *newFixture != "" {
		writeFixture(t, filepath.Join(root, *newFixture))
	}
	fixtures, err := filepath.Glob(root + "/*/data")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(fixture)))
		expected, err := os.ReadFile(filepath.Join(fixture, "../expected.txt"))
		require.NoError(t, err)
		s := startWith(t, inDir(dir), func(s *Server) { s.clock = clock.NewFake(testEpoch.Add(time.Minute)) })
		s.play(string(expected) + "SAVE -> OK")
		s.restart(0).play(string(expected))
	}
}

// writeFixture pauses at an empty line, so that what follows is logged apart.
func writeFixture(t *testing.T, dir string) {
	require.NoDirExists(t, filepath.Join(dir, "data"))
	commands, err := os.ReadFile(filepath.Join(dir, "written.txt"))
	require.NoError(t, err)
	s := startWith(t, inDir(filepath.Join(dir, "data")))
	client := s.dial()
	for line := range strings.Lines(string(commands)) {
		s.clock.Advance(time.Millisecond)
		if strings.TrimSpace(line) == "" {
			time.Sleep(time.Second)
		} else if reply := client.Call(strings.Fields(line)...); reply.Type == '-' {
			t.Fatal(line, reply.Text)
		}
	}
	s.shutDown()
}

func TestRedissOwnFileGetsAPointerToCopy(t *testing.T) {
	var log syncBuffer
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "dump.rdb"), []byte("REDIS0012"), 0o600))
	startWith(t, func(c *Config) { c.Dir, c.Logger = dir, slog.New(slog.NewTextHandler(&log, nil)) }).play("DBSIZE -> 0")
	assert.Regexp(t, `WARN.*rlserver copy.*dump\.rdb`, log.String())
}
