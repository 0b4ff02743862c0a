// Package persist keeps a store and its scripts in a directory: a snapshot, and
// logs of what has changed since.
//
// Decisions never wait for it. The store only marks the keys that change, and
// their state is collected a moment later, once however often they changed.
package persist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

// Half of each promise is left for the write or the fsync itself: a crash loses at
// most 100 ms, and a power cut a second.
const (
	writeInterval = 40 * time.Millisecond
	syncInterval  = 450 * time.Millisecond
)

var errGap = errors.New("changes are missing from the log until the next snapshot")

// Scripts is the scripts that must outlast a restart.
type Scripts interface {
	// LoadedSince returns the sources loaded since a mark, whether a Flush came
	// before them, and the present mark. The first mark is 0.
	LoadedSince(mark uint64) (sources [][]byte, flushed bool, present uint64)
	Restore(source []byte) error
	Flush()
	// Bytes returns about how much memory they take.
	Bytes() int64
}

// Changes is where changes are collected from, as from a shards.Store.
type Changes interface {
	Collect(stripe int, buf []byte) (records []byte, more bool)
	LostChanges() bool
}

// Options say what to keep, and where.
type Options struct {
	Dir string
	// Salvage skips damage instead of refusing to start.
	Salvage bool
	Store   *shards.Store
	// Changes defaults to the store.
	Changes Changes
	Scripts Scripts
	Now     func() algorithms.Micros
	Logger  *slog.Logger
	// WrapFile, if set, stands between the package and each file that it writes.
	WrapFile func(*os.File) File
}

// Storage is an open directory. It is safe for concurrent use.
type Storage struct {
	Options
	dir         directory
	lock        *flock.Flock
	lineage     uint64
	health      health
	wasSalvaged bool

	// The locks are taken in this order.
	compacting, syncing, writing sync.Mutex

	// Under compacting.
	damaged []string // files that the next snapshot sets aside
	// isLogNew says that the log was begun for a snapshot that is not yet written.
	isLogNew bool

	// Under syncing.
	syncedSize int64

	// Under writing; log is replaced only under all three.
	log          *writer
	unwritten    frame // kept until its write succeeds
	largestFrame int   // of this round of writes
	scriptMark   uint64

	// hasGap says that changes may be missing from the log, which must be replaced.
	hasGap               atomic.Bool
	needsSnapshot        atomic.Bool
	olderBytes, logBytes atomic.Int64
}

// Open loads a directory into a store that nothing else uses yet. A damaged one
// gives a *DamageError.
func Open(ctx context.Context, options Options) (_ *Storage, err error) {
	s := &Storage{Options: options, dir: directory(options.Dir)}
	if s.Changes == nil {
		s.Changes = s.Store
	}
	s.lock, err = s.dir.lock()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = s.release()
		}
	}()
	l := loader{Storage: s}
	if err := s.Store.Load(s.Now, func() error { return l.load(ctx) }); err != nil {
		return nil, err
	}
	if err := l.repair(); err != nil {
		return nil, fmt.Errorf("cannot write to the data directory: %w", err)
	}
	s.Store.TrackChanges()
	_, _, s.scriptMark = s.Scripts.LoadedSince(0)
	s.health.begin(s.Logger, s.dir)
	if len(s.damaged) > 0 {
		s.isLogNew, s.wasSalvaged = true, true
		return s, s.Save(ctx)
	}
	if evicted := s.Store.Evictions(); evicted > 0 {
		s.Logger.Warn("evicted saved keys that do not fit in --maxmemory", "keys", evicted)
		_ = s.Save(ctx) // or they would be back at the next start; a failure is logged and retried
	}
	return s, nil
}

// Run keeps the directory up to date until the context ends.
func (s *Storage) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { every(ctx, writeInterval, func() { _ = s.writeChanges() }) })
	loops.Go(func() { every(ctx, syncInterval, func() { _ = s.sync() }) })
	loops.Go(func() { every(ctx, time.Second, s.health.report) })
	s.compactWhenDue(ctx)
	loops.Wait()
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			do()
		}
	}
}

// Flush returns once all that has changed would survive a power cut.
func (s *Storage) Flush() error {
	if err := cmp.Or(s.writeChanges(), s.sync()); err != nil || !s.hasGap.Load() {
		return cmp.Or(err, s.Status().Err)
	}
	return errGap
}

// WasSalvaged reports whether damage was skipped at the start.
func (s *Storage) WasSalvaged() bool { return s.wasSalvaged }

// Close writes what is left, once Run has returned and the store is quiet. It
// returns an error if anything may be lost.
func (s *Storage) Close() error {
	err := s.writeChanges()
	if err == nil {
		err = s.log.append(newFrame(nil, kindEnd), s.Now())
	}
	if err == nil {
		err = s.sync()
	}
	if err != nil || s.hasGap.Load() || s.needsSnapshot.Load() {
		err = s.Save(context.Background())
	}
	if err != nil {
		err = fmt.Errorf("the last changes could not be saved: %w", err)
	}
	return errors.Join(err, s.release())
}

func (s *Storage) release() (err error) {
	if s.log != nil {
		err = s.log.Close()
	}
	return errors.Join(err, s.lock.Close())
}
