package persist

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/redis/script"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

var seeds = flag.Int("seeds", 40, "how many simulations to run")

// The simulation's keys. Their names are long, so that a snapshot has several frames. Each
// commit writes its own number to the counter, and the last few keys are sliding logs.
const keyCount, logCount, counter = 48, 3, 0

var keyNames = func() (names [keyCount][]byte) {
	for i := range names {
		names[i] = append([]byte{byte(5 * i)}, strings.Repeat("k", 3000)...)
	}
	return names
}()

var logRule = algorithms.Rule{Algorithm: algorithms.Log, Limit: algorithms.Units(1e9), Window: algorithms.Hour}

// state is the value of each key that there is.
type state map[int]string

// simulation makes commits and works the storage in a seeded order. Ahead of each change to
// the disk it may make more, fail the change, or look at what a crash would leave.
type simulation struct {
	*testing.T
	random  *rand.Rand
	disk    *simulatedDisk
	storage *Storage

	// history has the state after each commit, and numbers the commit's number in the log.
	history []state
	numbers []uint64
	// A crash may lose none of the commits up to logged, and a power cut none up to safe.
	logged, safe int

	failsOneIn int
	isNested   bool
	tally      *tally
}

type tally struct{ looks, losses, hiddenLogs, snapshots int }

func openSimulated(ctx context.Context, disk Disk) (*Storage, error) {
	// Keys pick their own stripes, or no seed would give the same run twice.
	store := shards.New(shards.Options{
		StripeOf:  func(name []byte) uint8 { return name[0] },
		NewObject: func(kind shards.Kind) algorithms.Object { return algorithms.NewObject(algorithms.Algorithm(kind)) },
	})
	for i := range shards.Stripes {
		store.SetRole(i, shards.Serving)
	}
	store.ExtendLease(shards.Never)
	store.RaiseFormat(shards.LatestFormat)
	now, logger := func() algorithms.Micros { return epoch }, slog.New(slog.DiscardHandler)
	return Open(ctx, Options{Disk: disk, Store: store, Log: changelog.New(store, now), Scripts: script.NewEngine(time.Second, logger), Now: now, Logger: logger})
}

func lockKeys(store *shards.Store, which ...int) (*shards.Tx, map[int]*shards.Key) {
	locks, keys := new(shards.LockSet), map[int]*shards.Key{}
	for _, i := range which {
		keys[i] = new(store.Key(0, keyNames[i]))
		locks.Add(keys[i])
	}
	if len(which) == keyCount {
		locks.AddAll()
	}
	return store.Lock(locks, epoch), keys
}

var everyKey = func() (all []int) {
	for i := range keyCount {
		all = append(all, i)
	}
	return all
}()

func (s state) update(tx *shards.Tx, keys map[int]*shards.Key) {
	for i, key := range keys {
		var entry shards.Entry
		switch {
		case !tx.Get(key, &entry):
			delete(s, i)
		case entry.State.Object != nil:
			s[i] = string(entry.State.Object.AppendWhole(nil, nil))
		default:
			s[i] = fmt.Sprint(entry.State.Words[0])
		}
	}
}

func stateOf(store *shards.Store) (s state, commits int) {
	tx, keys := lockKeys(store, everyKey...)
	defer tx.Unlock()
	s = state{}
	s.update(tx, keys)
	_, _ = fmt.Sscan(s[counter], &commits)
	return s, commits
}

func numbered(n int) *shards.Entry {
	return &shards.Entry{Kind: 1, Expires: shards.Never, State: algorithms.State{Words: [2]uint64{uint64(n)}}}
}

func (s *simulation) commit() {
	n, plain := len(s.history), func() int { return 1 + s.random.IntN(keyCount-logCount-1) }
	a, b, log := plain(), plain(), keyCount-1-s.random.IntN(logCount)
	which, kind := []int{counter, a, b, log}, s.random.IntN(300)
	if kind == 0 {
		which = everyKey
	}
	tx, keys := lockKeys(s.storage.Store, which...)
	defer tx.Unlock()
	var entry shards.Entry
	switch {
	case kind == 0:
		tx.Clear(0)
	case kind < 60 && tx.Get(keys[a], &entry): // a rename
		tx.Delete(keys[a])
		tx.Put(keys[b], &entry)
	case kind < 120:
		tx.Get(keys[log], &entry)
		s.spendOrRefund(&entry)
		tx.Put(keys[log], &entry)
	default:
		tx.Put(keys[a], numbered(n))
		tx.Put(keys[b], numbered(n))
	}
	tx.Put(keys[counter], numbered(n))
	next := maps.Clone(s.history[n-1])
	next.update(tx, keys)
	s.history, s.numbers = append(s.history, next), append(s.numbers, s.storage.Log.Latest())
}

func (s *simulation) spendOrRefund(entry *shards.Entry) {
	entry.Kind, entry.Expires = shards.Kind(algorithms.Log), shards.Never
	for range 40 {
		call := algorithms.Call{Now: max(epoch, entry.State.Time+1), Cost: algorithms.Units(3)}
		if entry.State.Object != nil && s.random.IntN(10) == 0 {
			call.Mode, call.Age = algorithms.Refund, algorithms.Micros(s.random.IntN(400))
		}
		algorithms.Decide(&entry.State, &logRule, &call, new(algorithms.Decision))
	}
}

// noteProgress takes the storage at its word.
func (s *simulation) noteProgress() {
	ended, end := context.WithCancel(s.Context())
	end()
	for s.safe+1 < len(s.history) && s.storage.durable.Await(ended, s.numbers[s.safe+1]) == nil {
		s.safe++
	}
	s.logged = max(s.logged, s.safe)
}

func (s *simulation) write() {
	last := len(s.history) - 1
	if s.storage.writeChanges() == nil && !s.storage.hasGap.Load() && !s.storage.isLogHidden() {
		s.logged = max(s.logged, last)
	}
}

// expectPrefix loads a disk, which must have the commits up to some point, and no fewer than least.
func (s *simulation) expectPrefix(disk *simulatedDisk, least int) {
	storage, err := openSimulated(s.Context(), disk)
	require.NoError(s, err)
	found, commits := stateOf(storage.Store)
	require.GreaterOrEqual(s, commits, least, "commits were lost that were said to be safe")
	require.True(s, maps.Equal(s.history[commits], found), "the state is not that after commit %d", commits)
	s.tally.looks++
	if commits < len(s.history)-1 {
		s.tally.losses++
	}
}

func (s *simulation) lookAtCrash() {
	switch s.random.IntN(5) {
	case 0:
		s.expectPrefix(s.disk.afterKill(), s.logged)
	case 1:
		alone := s.disk.afterPowerCut()
		maps.DeleteFunc(alone.names, func(name string, _ *inode) bool { return name != snapshotName })
		s.expectPrefix(alone, 0)
	default:
		s.expectPrefix(s.disk.afterPowerCut(), s.safe)
	}
}

func isFree(lock *sync.Mutex) bool {
	if !lock.TryLock() {
		return false
	}
	lock.Unlock()
	return true
}

func (s *simulation) meddle() error {
	if s.storage != nil {
		s.noteProgress()
		if s.random.IntN(3) == 0 {
			s.commit()
		}
		if !s.isNested && s.random.IntN(4) == 0 && isFree(&s.storage.writing) {
			s.isNested = true
			s.write()
			if s.random.IntN(2) == 0 && isFree(&s.storage.syncing) {
				_ = s.storage.syncAndRecord(false)
			}
			s.isNested = false
		}
		if s.storage.isLogHidden() {
			s.tally.hiddenLogs++
		}
	}
	if s.random.IntN(12) == 0 {
		s.lookAtCrash()
	}
	if s.failsOneIn > 0 && s.random.IntN(s.failsOneIn) == 0 {
		return syscall.EIO
	}
	return nil
}

// live runs one process, from a disk that the last has left.
func (s *simulation) live() {
	s.storage, s.failsOneIn, s.disk.before = nil, 0, s.meddle
	storage, err := openSimulated(s.Context(), s.disk)
	require.NoError(s, err)
	found, commits := stateOf(storage.Store)
	require.GreaterOrEqual(s, commits, s.logged)
	require.True(s, maps.Equal(s.history[commits], found))
	// What a process has served from, no later power cut may take.
	s.history, s.numbers, s.logged, s.safe = s.history[:commits+1], s.numbers[:commits+1], commits, commits
	s.storage, s.failsOneIn = storage, []int{0, 60, 15}[s.random.IntN(3)]

	for range 80 {
		switch n := s.random.IntN(100); {
		case n < 50:
			s.commit()
		case n < 55:
			storage.Log.Cut() // as a cluster does, for its replicas
		case n < 80:
			s.write()
		case n < 88:
			_ = storage.syncAndRecord(false)
		case n < 92:
			s.disk.isFull = !s.disk.isFull && s.failsOneIn > 0
		case storage.Save(s.Context()) == nil:
			s.tally.snapshots++
		}
	}
	s.die()
}

func (s *simulation) die() {
	how := s.random.IntN(4)
	if how == 0 {
		storage := s.storage
		s.storage, s.disk.isFull = nil, false // the store is quiet now
		if storage.Close() == nil {
			s.safe = len(s.history) - 1
		}
	}
	if how == 1 && !s.disk.hasLostPages && len(s.disk.unsafe) == 0 {
		s.disk = s.disk.afterKill()
	} else {
		s.disk, s.logged = s.disk.afterPowerCut(), s.safe
	}
}

func TestEveryCrashLeavesWholeCommitsUpToSomePoint(t *testing.T) {
	var total tally
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			s := &simulation{T: t, random: random, disk: newSimulatedDisk(random), history: []state{{}}, numbers: []uint64{0}, tally: &total}
			for range 4 {
				s.live()
			}
		})
	}
	t.Logf("%+v", total)
	for what, count := range map[string]int{"crashes": total.looks, "that lost commits": total.losses, "gaps": total.hiddenLogs, "snapshots": total.snapshots} {
		assert.Greater(t, count, 5**seeds, what)
	}
}

// The clock here is simulated, so no machine is too busy to keep the promise.
func TestACrashLosesATenthOfASecondAndAPowerCutOneSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 0))
		s := &simulation{T: t, random: random, disk: newSimulatedDisk(random), history: []state{{}}, numbers: []uint64{0}, tally: new(tally)}
		var err error
		s.storage, err = openSimulated(t.Context(), s.disk)
		require.NoError(t, err)
		running, stop := context.WithCancel(t.Context())
		defer stop()
		go s.storage.Run(running)

		const step = 10 * time.Millisecond
		for range 300 {
			s.commit()
			time.Sleep(step)
			synctest.Wait()
			last := len(s.history) - 1
			s.expectPrefix(s.disk.afterKill(), last-int(100*time.Millisecond/step))
			s.expectPrefix(s.disk.afterPowerCut(), last-int(time.Second/step))
		}
		assert.Positive(t, s.tally.losses)

		s.commit()
		began := time.Now()
		require.NoError(t, s.storage.AwaitDurable(t.Context(), s.storage.Log.Latest()))
		assert.Zero(t, time.Since(began), "one who waits gets a flush at once")
		synctest.Wait()
		s.expectPrefix(s.disk.afterPowerCut(), len(s.history)-1)
	})
}
