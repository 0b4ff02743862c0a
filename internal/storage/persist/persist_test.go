package persist

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/redis/script"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/internal/storage/frames"
	"github.com/rlserver/rlserver/shards"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const epoch = 1_800_000_000 * algorithms.Second

// node is a store with its storage, whose loops run only if the test says so.
type node struct {
	*Storage
	t   *testing.T
	log lockedBuffer
	// While these are set, files fail.
	writeErr, syncErr atomic.Pointer[error]
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

type faultyDisk struct {
	Directory
	node *node
}

func (d faultyDisk) Open(name string, flags int) (File, error) {
	f, err := d.Directory.Open(name, flags)
	return faultyFile{f, d.node}, err
}

type faultyFile struct {
	File
	*node
}

// WriteAt fails halfway, as on a disk that fills.
func (f faultyFile) WriteAt(p []byte, at int64) (int, error) {
	if err := f.writeErr.Load(); err != nil {
		n, _ := f.File.WriteAt(p[:len(p)/2], at)
		return n, *err
	}
	return f.File.WriteAt(p, at)
}

// Sync does not reach the disk, which these tests do not unplug.
func (f faultyFile) Sync() error {
	if err := f.syncErr.Load(); err != nil {
		return *err
	}
	return nil
}

func (f faultyFile) Close() error { return f.File.Close() }

func tryOpen(t *testing.T, dir string, adjust ...func(*Options)) (n *node, err error) {
	n = &node{t: t}
	logger := slog.New(slog.NewTextHandler(&n.log, nil))
	options := Options{
		Dir: dir, Store: shards.New(shards.Options{}), Scripts: script.NewEngine(time.Second, logger), Logger: logger,
		Now: func() algorithms.Micros { return epoch }, Disk: faultyDisk{Directory(dir), n},
	}
	for _, change := range adjust {
		change(&options)
	}
	options.Log = changelog.New(options.Store, options.Now)
	n.Storage, err = Open(t.Context(), options)
	if err == nil {
		t.Cleanup(n.crash)
	}
	return n, err
}

func open(t *testing.T, dir string, adjust ...func(*Options)) *node {
	t.Helper()
	n, err := tryOpen(t, dir, adjust...)
	require.NoError(t, err)
	return n
}

func salvaging(o *Options) { o.Salvage = true }

func (n *node) crash() { _ = n.release() }

func (n *node) run() (stop func()) {
	ctx, cancel := context.WithCancel(n.t.Context())
	var loops sync.WaitGroup
	loops.Go(func() { n.Run(ctx) })
	return func() { cancel(); loops.Wait() }
}

// put sets keys that expire after life. With no life, it deletes them.
func (n *node) put(life algorithms.Micros, names ...string) {
	for _, name := range names {
		var locks shards.LockSet
		key := n.Store.Key(0, []byte(name))
		locks.Add(&key)
		tx := n.Store.Lock(&locks, n.Now())
		tx.Put(&key, &shards.Entry{Kind: 1, Expires: n.Now() + life})
		tx.Unlock()
	}
}

// write puts keys, and logs them as one frame.
func (n *node) write(names ...string) {
	n.put(algorithms.Hour, names...)
	require.NoError(n.t, n.writeChanges())
}

func (n *node) keysAt(now algorithms.Micros) string {
	var names []string
	n.Store.Walk(now).Scan(0, 0, 1<<30, func(name []byte, _ shards.Kind) { names = append(names, string(name)) })
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (n *node) keys() string { return n.keysAt(n.Now()) }

func (n *node) await(what string, condition func(Status) bool) {
	require.Eventually(n.t, func() bool { return condition(n.Status()) }, time.Minute, time.Millisecond, what)
}

func readFiles(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
	}
	return files
}

// writeFiles makes the directory hold just these files, with one of them replaced.
func writeFiles(t *testing.T, dir string, files map[string][]byte, name string, replacement []byte) {
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, os.Mkdir(dir, 0o700))
	for each, data := range files {
		if each == name {
			data = replacement
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, each), data, 0o600))
	}
}

const secondLog = "log-00000002.rls"

// sample is closedSample in format 1, which says nothing of what was synced.
func sample(t *testing.T) (files map[string][]byte, ends []int) {
	files, ends = closedSample(t)
	delete(files, syncedName)
	return files, ends
}

// closedSample returns a cleanly closed directory with a in its snapshot, then b, c and
// d in its log, and where in that each of the three ends.
func closedSample(t *testing.T) (files map[string][]byte, ends []int) {
	dir := t.TempDir()
	n := open(t, dir)
	n.write("a")
	require.NoError(t, n.Save(t.Context()))
	for _, name := range []string{"b", "c", "d"} {
		n.write(name)
		ends = append(ends, int(n.Storage.log.Size()))
	}
	require.NoError(t, n.Close())
	return readFiles(t, dir), ends
}

func TestALogCutAtAnyByteKeepsTheFramesBeforeTheCut(t *testing.T) {
	files, ends := sample(t)
	dir, log := t.TempDir(), files[secondLog]
	for cut := range len(log) + 1 {
		writeFiles(t, dir, files, secondLog, log[:cut])
		n := open(t, dir)
		whole, isAtEnd := slices.BinarySearch(ends, cut)
		if isAtEnd {
			whole++
		}
		want := "a b c d"[:1+2*whole]
		require.Equal(t, want, n.keys(), "cut at %d", cut)
		isTorn := !isAtEnd && cut != 0 && cut != frames.HeaderSize && cut != len(log)
		assert.Equal(t, isTorn, strings.Contains(n.log.String(), "torn tail"), "cut at %d", cut)

		n.write("z")
		n.crash()
		n = open(t, dir)
		require.Equal(t, want+" z", n.keys(), "cut at %d", cut)
		assert.Empty(t, n.log.String())
		n.crash()
	}
}

func TestALogThatLacksWhatWasSyncedIsDamage(t *testing.T) {
	files, ends := closedSample(t)
	dir, log := t.TempDir(), files[secondLog]
	expectDamage := func(kept string) {
		t.Helper()
		_, err := tryOpen(t, dir)
		require.ErrorContains(t, err, secondLog)
		require.ErrorContains(t, err, "--salvage")
		n := open(t, dir, salvaging)
		require.Equal(t, kept, n.keys())
		n.write("z")
		n.crash()
		n = open(t, dir)
		require.Equal(t, kept+" z", n.keys())
		n.crash()
	}
	for size, kept := range map[int]string{0: "a", 10: "a", frames.HeaderSize: "a", ends[0]: "a b", ends[2] - 1: "a b c"} {
		writeFiles(t, dir, files, secondLog, log[:size])
		expectDamage(kept)
		writeFiles(t, dir, files, secondLog, append(bytes.Clone(log[:size]), make([]byte, len(log)-size)...))
		if size < ends[2]-1 { // the last byte of a record may be 0 already
			expectDamage(kept)
		}
	}
	writeFiles(t, dir, files, "", nil)
	require.NoError(t, os.Remove(filepath.Join(dir, secondLog)))
	expectDamage("a")
}

func TestZerosAfterAPowerCutAreATornTail(t *testing.T) {
	files, ends := sample(t)
	dir := t.TempDir()
	writeFiles(t, dir, files, secondLog, append(files[secondLog][:ends[1]+30], make([]byte, 4096)...))
	assert.Equal(t, "a b c", open(t, dir).keys())
}

func TestDamageAtAnyByteRefusesToStartAndTouchesNothing(t *testing.T) {
	files, ends := sample(t)
	dir := t.TempDir()
	for name, size := range map[string]int{snapshotName: len(files[snapshotName]), secondLog: ends[2]} {
		for at := range size {
			damaged := bytes.Clone(files[name])
			damaged[at] ^= 0x10
			writeFiles(t, dir, files, name, damaged)
			before := readFiles(t, dir)

			_, err := tryOpen(t, dir)
			var damage *DamageError
			require.ErrorAs(t, err, &damage, "%s at %d", name, at)
			assert.Equal(t, filepath.Join(dir, name), damage.Path)
			assert.InDelta(t, at-30, damage.Offset, 30, "the frame that holds byte %d", at)
			assert.ErrorContains(t, err, "--salvage")
			require.Equal(t, before, readFiles(t, dir))
		}
	}
}

func TestASnapshotCutAtAnyByteIsDamage(t *testing.T) {
	files, _ := sample(t)
	dir := t.TempDir()
	for cut := range len(files[snapshotName]) {
		writeFiles(t, dir, files, snapshotName, files[snapshotName][:cut])
		_, err := tryOpen(t, dir)
		require.ErrorContains(t, err, snapshotName, "cut at %d", cut)
	}
}

func TestSalvageKeepsWhatIsReadableAndTheDamagedFile(t *testing.T) {
	files, ends := sample(t)
	for _, c := range []struct {
		name string
		at   int
		want string
	}{
		{secondLog, ends[0] + 3, "a b d"}, {secondLog, ends[1] - 1, "a b d"}, {secondLog, 20, "a b c d"},
		{snapshotName, frames.HeaderSize + 30, "b c d"}, {snapshotName, 2, "a b c d"}, {snapshotName, 9, "b c d"},
	} {
		dir, damaged := t.TempDir(), bytes.Clone(files[c.name])
		damaged[c.at] ^= 0x10
		writeFiles(t, dir, files, c.name, damaged)
		n := open(t, dir, salvaging)
		assert.Equal(t, c.want, n.keys(), c)
		n.crash()
		assert.Equal(t, c.want, open(t, dir).keys(), c)
		assert.Equal(t, damaged, readFiles(t, dir)[c.name+".damaged-3"], c)
	}
}

func TestFilesThatDoNotBelongTogetherAreRefused(t *testing.T) {
	files, _ := sample(t)
	foreign, _ := sample(t)
	newer := bytes.Clone(files[secondLog])
	newer[frames.MagicSize] = 99
	for want, changed := range map[string]map[string][]byte{
		"format 99, which is newer":   {snapshotName: files[snapshotName], secondLog: newer},
		"from another data directory": {snapshotName: foreign[snapshotName], secondLog: files[secondLog]},
		"the snapshot, is missing":    {secondLog: files[secondLog]},
		"its name is not":             {snapshotName: files[snapshotName], "log-00000003.rls": files[secondLog]},
	} {
		dir := t.TempDir()
		writeFiles(t, dir, changed, "", nil)
		_, err := tryOpen(t, dir)
		assert.ErrorContains(t, err, want)
	}
}

func TestASnapshotAloneIsABackup(t *testing.T) {
	files, _ := sample(t)
	dir := t.TempDir()
	writeFiles(t, dir, map[string][]byte{snapshotName: files[snapshotName]}, "", nil)
	n := open(t, dir)
	n.write("z")
	n.crash()
	assert.Equal(t, "a z", open(t, dir).keys())
}

func TestADirectoryHasOneServer(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	_, err := tryOpen(t, dir)
	assert.ErrorContains(t, err, "in use by another rlserver")
	require.NoError(t, first.Close())
	open(t, dir)
}

func TestWritingCatchesUpAfterTheDiskHasFailed(t *testing.T) {
	for _, failing := range []string{"write", "fsync"} {
		t.Run(failing, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			n := open(t, dir)
			n.write("deleted", "old")
			fault := map[string]*atomic.Pointer[error]{"write": &n.writeErr, "fsync": &n.syncErr}[failing]
			fault.Store(new(error(syscall.ENOSPC)))
			stop := n.run()
			n.put(algorithms.Hour, "early")
			n.await("the failure", func(s Status) bool { return s.Err != nil && s.Errors > 1 })
			assert.ErrorIs(t, n.Status().Err, syscall.ENOSPC)
			assert.ErrorIs(t, n.Save(t.Context()), syscall.ENOSPC)
			n.put(algorithms.Hour, "late")
			n.put(0, "deleted")

			fault.Store(nil)
			n.await("recovery", func(s Status) bool { return s.Err == nil && strings.Contains(n.log.String(), "works again") })
			stop()
			n.crash()
			assert.Equal(t, 1, strings.Count(n.log.String(), "cannot save to disk"))
			assert.Equal(t, "early late old", open(t, dir).keys())
			assert.Len(t, readFiles(t, dir), 4, "the lock, the snapshot, one log and its synced size")
		})
	}
}

func TestACrashWhileTheDiskFailsLeavesASoundDirectory(t *testing.T) {
	dir := t.TempDir()
	n := open(t, dir)
	n.write("old")
	n.writeErr.Store(new(error(syscall.EIO)))
	n.put(algorithms.Hour, "new")
	assert.ErrorContains(t, n.Close(), "the last changes could not be saved")
	assert.Equal(t, "old", open(t, dir).keys())
}

func TestADirectoryThatIsDeletedIsAFailure(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	n := open(t, dir)
	require.NoError(t, os.RemoveAll(dir))
	n.write("k")
	assert.ErrorIs(t, n.Close(), os.ErrNotExist)
}

func TestKeysEvictedAtTheStartStayGone(t *testing.T) {
	dir := t.TempDir()
	n := open(t, dir)
	for i := range 3000 {
		n.put(algorithms.Hour, fmt.Sprintf("%01000d", i))
	}
	require.NoError(t, n.Close())
	n = open(t, dir, func(o *Options) { o.Store = shards.New(shards.Options{MaxBytes: 1 << 20, Evicts: true}) })
	assert.Contains(t, n.log.String(), "evicted saved keys")
	kept := n.keys()
	n.crash()
	assert.Equal(t, kept, open(t, dir).keys())
}

func TestDeletionsLostInALongOutageAreMadeUpFor(t *testing.T) {
	dir := t.TempDir()
	n := open(t, dir)
	names := make([]string, 16_000)
	for i := range names {
		names[i] = fmt.Sprintf("%04000d", i)
	}
	n.write(names...)
	n.put(0, names...)
	for cursor := n.Store.Walk(epoch).Sweep(0); cursor != 0; {
		cursor = n.Store.Walk(epoch).Sweep(cursor)
	}
	require.NoError(t, n.writeChanges())
	require.True(t, n.hasGap.Load())
	require.NoError(t, n.Close())
	assert.Zero(t, open(t, dir).Store.Walk(epoch).Count(0))
}

func TestDiskUseFollowsTheLiveState(t *testing.T) {
	dir := t.TempDir()
	n := open(t, dir)
	defer n.run()()
	name := strings.Repeat("k", 4000)
	for range 3 * diskAllowance / len(name) {
		n.write(name)
	}
	n.await("compaction", func(s Status) bool { return !s.IsSaving && s.Bytes < diskAllowance+1<<20 })
}

func TestTheClockMayHaveSteppedEitherWay(t *testing.T) {
	at := func(now algorithms.Micros) func(*Options) {
		return func(o *Options) { o.Now = func() algorithms.Micros { return now } }
	}
	dir := t.TempDir()
	n := open(t, dir)
	n.put(algorithms.Minute, "minute")
	n.write("hour")
	require.NoError(t, n.Close())

	n = open(t, dir, at(epoch+algorithms.Minute))
	assert.Equal(t, "hour", n.keys())
	n.crash()

	const back = epoch - algorithms.Day
	n = open(t, dir, at(back))
	require.NoError(t, n.Close())
	assert.Equal(t, "hour minute", n.keysAt(back+algorithms.Minute-1))
	assert.Equal(t, "hour", n.keysAt(back+algorithms.Minute))
	assert.Equal(t, "hour", open(t, dir, at(back+algorithms.Minute)).keys(), "a second start must not renew it")
}

func TestALogOfAnOlderFormatIsNotAddedTo(t *testing.T) {
	dir := t.TempDir()
	n := open(t, dir)
	n.write("old")
	require.NoError(t, n.Close())
	first := readFiles(t, dir)[logName(1)]

	n = open(t, dir, func(o *Options) { o.Store.RaiseFormat(shards.LatestFormat) })
	n.write("new")
	n.crash()
	assert.Equal(t, first, readFiles(t, dir)[logName(1)])
	n = open(t, dir)
	assert.Equal(t, "new old", n.keys())
	assert.Equal(t, shards.LatestFormat, n.Store.Format())
}
