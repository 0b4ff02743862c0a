package persist

import (
	"cmp"
	"errors"

	"github.com/rlserver/rlserver/internal/storage/frames"
)

// Each snapshot begins a new log. Usually that follows on from the old one, and a crash
// before the snapshot is done loses nothing. After a gap it does not. It is then hidden
// under another name until the snapshot is in place, so that no start reads across the gap.

func (s *Storage) isLogHidden() bool { return s.log.name == hiddenLogName }

// beginLog makes sure of a log for a snapshot to precede. One that was begun for a failed
// try will do, so that a full disk does not gain a file each second.
func (s *Storage) beginLog() error {
	if s.isLogNew && !s.hasGap.Load() && s.log.Format == s.Store.Format() && (!s.health.isFailing(stageWrite) || s.logBytes.Load() == frames.HeaderSize) {
		return nil
	}
	if !s.isLogHidden() && !s.hasGap.Load() {
		if err := s.continueInNewLog(); !errors.Is(err, errGap) {
			return err
		}
	}
	return s.beginHiddenLog()
}

func (s *Storage) continueInNewLog() error {
	generation := s.log.Generation + 1
	next, err := s.openWriter(logName(generation), s.header(generation), 0)
	if err == nil {
		_ = s.sync() // so that little is left for the one that holds up writes
		err = cmp.Or(next.file.Sync(), s.Disk.Sync())
		if err == nil {
			err = s.switchTo(next)
		}
		if err != nil {
			_ = next.file.Close()
		}
	}
	if err != nil {
		_ = s.Disk.Remove(logName(generation))
	}
	return err
}

// switchTo syncs all of the old log first, or a power cut could keep some of the new one and
// lose the end of that.
func (s *Storage) switchTo(next *writer) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.syncLog(s.log.Size()); err != nil {
		s.health.note(stageSync, s.health.upToDate(stageSync), err)
	}
	if s.hasGap.Load() {
		return errGap
	}
	s.useNewLog(next)
	return nil
}

func (s *Storage) beginHiddenLog() error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.writing.Lock()
	defer s.writing.Unlock()
	s.hasGap.Store(true) // in case this fails, with a hidden log already emptied
	generation := s.log.Generation
	if !s.isLogHidden() {
		generation++
	}
	next, err := s.openWriter(hiddenLogName, s.header(generation), 0)
	if err != nil {
		return err
	}
	s.useNewLog(next)
	s.syncedSize = 0
	s.Log.Cut() // all that has changed so far is left to the snapshot
	s.queue.Discard()
	s.dropUnwritten()
	s.hasGap.Store(false)
	return nil
}

// useNewLog needs all three locks.
func (s *Storage) useNewLog(next *writer) {
	_ = s.log.file.Close()
	if !s.isLogHidden() {
		s.olderBytes.Add(s.log.Size())
	}
	s.log, s.syncedSize, s.isLogNew = next, next.Size(), true
	s.logBytes.Store(next.Size())
}

// revealLog gives a hidden log its name, once its snapshot is in place.
func (s *Storage) revealLog() (err error) {
	if !s.isLogHidden() {
		return nil
	}
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.writing.Lock()
	defer s.writing.Unlock()
	defer func() {
		if err != nil {
			s.hasGap.Store(true)
		}
	}()
	hidden, name := s.log, logName(s.log.Generation)
	_ = hidden.file.Close() // Windows renames no open file
	if err := s.Disk.Rename(hiddenLogName, name); err != nil {
		return err
	}
	hidden.name = name
	reopened, err := s.openWriter(name, hidden.Header, hidden.Size())
	if err != nil {
		return err
	}
	s.log = reopened
	return s.Disk.Sync()
}
