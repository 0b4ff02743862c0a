package persist

import (
	"cmp"
	"time"

	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/internal/storage/frames"
)

// writeChanges appends every commit so far to the log, a frame for each batch. While the
// disk fails, it takes no more: the changes stay marked in the store, and cost no memory.
func (s *Storage) writeChanges() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	started := time.Now()
	err := s.writeUnwritten()
	if err == nil {
		s.Log.Cut()
		batches, hasGap := s.queue.Take()
		s.unwritten = batches
		if hasGap {
			s.hasGap.Store(true)
		}
		err = s.writeUnwritten()
	}
	if err != nil || !s.hasGap.Load() && !s.isLogHidden() {
		s.health.note(stageWrite, started, err)
	}
	return err
}

// writeUnwritten writes nothing after a gap, since the log would then hold later commits
// without earlier ones.
func (s *Storage) writeUnwritten() error {
	if s.hasGap.Load() {
		s.dropUnwritten()
		return nil
	}
	defer func() { s.logBytes.Store(s.log.Size()) }()
	if err := s.writeScripts(); err != nil {
		return err
	}
	for ; len(s.unwritten) > 0; s.unwritten = s.unwritten[1:] {
		b := s.unwritten[0]
		if len(b.Records) > 0 {
			if err := s.log.Append(frames.Frame{Kind: frames.Records, Written: b.Time, Body: b.Records}); err != nil {
				return err
			}
		}
		s.written = b.Number
		b.Release()
	}
	return nil
}

func (s *Storage) dropUnwritten() {
	changelog.ReleaseAll(s.unwritten)
	s.unwritten = nil
}

func (s *Storage) writeScripts() error {
	mark, err := s.appendScripts(s.log, s.scriptMark)
	if err != nil {
		return err
	}
	s.scriptMark = mark
	mark, err = s.appendLibraries(s.log, s.libraryMark)
	if err == nil {
		s.libraryMark = mark
	}
	return err
}

// appendLibraries writes them all if they have changed since a mark, and returns the next.
func (s *Storage) appendLibraries(w *writer, mark uint64) (uint64, error) {
	sources, present := s.Scripts.LibrarySources()
	if present == mark {
		return mark, nil
	}
	return present, w.Append(frames.Frame{Kind: frames.Libraries, Written: s.Now(), Body: frames.EncodeLibraries(sources)})
}

// appendScripts writes what has become of the scripts since a mark, and returns the next.
func (s *Storage) appendScripts(w *writer, mark uint64) (uint64, error) {
	sources, isFlushed, present := s.Scripts.LoadedSince(mark)
	if present == mark {
		return mark, nil
	}
	return present, w.Append(frames.Frame{Kind: frames.Scripts, Written: s.Now(), Body: frames.EncodeScripts(sources, isFlushed)})
}

// sync makes what has been written survive a power cut.
func (s *Storage) sync() error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.writing.Lock()
	asOf, number, size := s.health.upToDate(stageWrite), s.written, s.log.Size()
	s.writing.Unlock()

	err := s.syncLog(size)
	isWhole := !s.hasGap.Load() && !s.isLogHidden()
	if err != nil || isWhole {
		s.health.note(stageSync, asOf, err)
	}
	if isWhole {
		s.durable.Advance(number)
	}
	return err
}

// syncLog needs the syncing lock.
func (s *Storage) syncLog(size int64) error {
	if size == s.syncedSize || s.hasGap.Load() {
		return nil
	}
	_, err := s.Disk.Stat(s.log.name) // writes to a file that has been deleted succeed
	if err := cmp.Or(err, s.log.file.Sync()); err != nil {
		s.hasGap.Store(true) // the system may have dropped the pages, and would report success next time
		return err
	}
	s.syncedSize = size
	if !s.isLogHidden() {
		s.synced[s.log.Generation], s.hasNewSizes = size, true
	}
	return nil
}

// syncAndRecord is sync, and then writes down how far that has come.
func (s *Storage) syncAndRecord(isLasting bool) error {
	err := s.sync()
	s.syncing.Lock()
	defer s.syncing.Unlock()
	if s.hasNewSizes || isLasting {
		_ = s.writeSyncedSizes(isLasting) // the older sizes are still true
	}
	return err
}
