// Package persist keeps a store and its scripts in a directory: a snapshot, and
// logs of what has changed since.
//
// Decisions never wait for it. It follows the change log, and whatever becomes of the disk,
// a start finds the commits up to some point: each of them whole, and none missing.
package persist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/internal/storage/frames"
	"github.com/rlserver/rlserver/shards"
)

// Half of each promise is left for the write or the fsync itself: a crash loses at
// most 100 ms, and a power cut a second.
const (
	writeInterval = 50 * time.Millisecond
	syncInterval  = 450 * time.Millisecond
)

var (
	errGap  = errors.New("changes are missing from the log until the next snapshot")
	errSlow = errors.New("the disk has not taken it in time")
)

// Scripts is the scripts and the libraries of functions that must outlast a restart.
type Scripts interface {
	// LoadedSince returns the sources loaded since a mark, whether a Flush came
	// before them, and the present mark. The first mark is 0.
	LoadedSince(mark uint64) (sources [][]byte, flushed bool, present uint64)
	Restore(source []byte) error
	Flush()
	// LibrarySources returns all of them, and a mark that changes when they do. The first mark is 0.
	LibrarySources() (sources [][]byte, mark uint64)
	SetLibraries(sources [][]byte) error
	// Bytes returns about how much memory they take.
	Bytes() int64
}

// Options say what to keep, and where.
type Options struct {
	Dir string
	// Disk defaults to the Directory at Dir.
	Disk Disk
	// Salvage skips damage instead of refusing to start.
	Salvage bool
	Store   *shards.Store
	// Log is the store's.
	Log     *changelog.Log
	Scripts Scripts
	Now     func() algorithms.Micros
	Logger  *slog.Logger
	// Vet, unless nil, may refuse the directory once it is loaded, before anything is written to it. It
	// is given the time of the last write, or 0.
	Vet func(lastWritten algorithms.Micros) error
}

// Storage is an open directory. It is safe for concurrent use.
type Storage struct {
	Options
	lock        io.Closer
	lineage     uint64
	queue       *changelog.Queue
	durable     *changelog.Progress
	health      health
	wasSalvaged bool

	// The locks are taken in this order.
	compacting, syncing, writing sync.Mutex

	// Under compacting.
	damaged []string // files that the next snapshot sets aside
	// isLogNew says that the log was begun for a snapshot that is not yet written.
	isLogNew bool

	// Under syncing.
	syncedSize  int64 // of the log
	synced      syncedSizes
	hasNewSizes bool

	// Under writing; log is replaced only under all three.
	log                     *writer
	unwritten               []*changelog.Batch // kept until their write succeeds
	written                 uint64             // the number of the last batch that did
	scriptMark, libraryMark uint64

	// hasGap says that commits may be missing from the log, which must be replaced.
	hasGap               atomic.Bool
	needsSnapshot        atomic.Bool
	olderBytes, logBytes atomic.Int64
}

// Open loads a directory into a store that nothing else uses yet. A damaged one
// gives a *DamageError.
func Open(ctx context.Context, options Options) (_ *Storage, err error) {
	s := &Storage{Options: options, durable: changelog.NewProgress()}
	if s.Disk == nil {
		s.Disk = Directory(s.Dir)
	}
	s.lock, err = s.Disk.Lock()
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
	if s.Vet != nil {
		if err := s.Vet(l.lastWritten); err != nil {
			return nil, err
		}
	}
	if err := l.repair(); err != nil {
		return nil, fmt.Errorf("cannot write to the data directory: %w", err)
	}
	s.queue = s.Log.NewQueue()
	_, _, s.scriptMark = s.Scripts.LoadedSince(0)
	_, s.libraryMark = s.Scripts.LibrarySources()
	s.health.begin(s.Logger.With("dir", s.Dir), s.Disk)
	if s.wasSalvaged {
		s.isLogNew = true
		return s, cmp.Or(s.Save(ctx), s.syncAndRecord(true))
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
	loops.Go(func() { periodic.Every(ctx, writeInterval, func() { _ = s.writeChanges() }) })
	loops.Go(func() { periodic.Every(ctx, syncInterval, func() { _ = s.syncAndRecord(false) }) })
	loops.Go(func() { periodic.Every(ctx, time.Second, s.health.report) })
	loops.Go(func() { s.flushWhenWanted(ctx) })
	s.compactWhenDue(ctx)
	loops.Wait()
}

func (s *Storage) flushWhenWanted(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.durable.Wanted():
			_ = s.Flush() // the other loops try again
		}
	}
}

// Flush returns once all that has been done would survive a power cut. No key may be held meanwhile.
func (s *Storage) Flush() error { return cmp.Or(s.writeChanges(), s.sync()) }

// AwaitDurable returns once the commits up to a number would survive a power cut. If the
// context ends first, it returns what is wrong with the disk. Run must be under way.
func (s *Storage) AwaitDurable(ctx context.Context, number uint64) error {
	if err := s.durable.Await(ctx, number); err != nil {
		return cmp.Or(s.Status().Err, errSlow)
	}
	return nil
}

// Lineage is the same for as long as the directory keeps its keys.
func (s *Storage) Lineage() uint64 { return s.lineage }

// WasSalvaged reports whether damage was skipped at the start.
func (s *Storage) WasSalvaged() bool { return s.wasSalvaged }

// Close writes what is left, once Run has returned and the store is quiet. It
// returns an error if anything may be lost.
func (s *Storage) Close() error {
	err := s.Flush()
	if err != nil || s.hasGap.Load() || s.needsSnapshot.Load() {
		err = s.Save(context.Background())
	}
	if err == nil {
		err = s.syncAndRecord(true)
	}
	if err == nil { // only now, since it says that all before it was synced
		err = cmp.Or(s.log.Append(frames.Frame{Kind: frames.End, Written: s.Now()}), s.sync())
	}
	if err != nil {
		err = fmt.Errorf("the last changes could not be saved: %w", err)
	}
	return errors.Join(err, s.release())
}

func (s *Storage) release() (err error) {
	if s.queue != nil {
		s.queue.Close()
	}
	if s.log != nil {
		err = s.log.file.Close()
	}
	return errors.Join(err, s.lock.Close())
}
