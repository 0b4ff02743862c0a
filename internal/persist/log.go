package persist

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/rlserver/rlserver/internal/codec"
	"github.com/rlserver/rlserver/shards"
)

// frameSize is about how much is written at once.
const frameSize = 256 << 10

// writeChanges appends all that has changed to the log. While the disk fails, the
// changes stay marked in the store, where they take no more memory.
func (s *Storage) writeChanges() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	started := time.Now()
	err := s.writeFrame()
	if err == nil {
		err = s.writeScripts()
	}
	if err == nil {
		err = s.writeRecords()
	}
	if err == nil && cap(s.unwritten) > 4*max(frameSize, s.largestFrame) { // a cluster's frames are large for as long as it is busy
		s.unwritten = nil
	}
	s.largestFrame = 0
	if s.Changes.LostChanges() {
		s.hasGap.Store(true)
	}
	s.health.note(stageWrite, started, err)
	return err
}

func (s *Storage) writeScripts() error {
	s.unwritten, s.scriptMark = s.scriptsFrame(s.unwritten, s.scriptMark)
	return s.writeFrame()
}

// scriptsFrame returns an empty frame if the scripts have not changed since the mark.
func (s *Storage) scriptsFrame(buf []byte, mark uint64) (frame, uint64) {
	f := newFrame(buf, kindScripts)
	sources, flushed, present := s.Scripts.LoadedSince(mark)
	if present != mark {
		f = codec.AppendFlag(f, flushed)
	}
	for _, source := range sources {
		f = codec.AppendText(f, source)
	}
	return f, present
}

func (s *Storage) writeRecords() error {
	s.unwritten = newFrame(s.unwritten, kindRecords)
	for stripe := range shards.Stripes {
		for more := true; more; {
			s.unwritten, more = s.Changes.Collect(stripe, s.unwritten)
			if len(s.unwritten) < frameSize {
				continue
			}
			if err := s.writeFrame(); err != nil {
				return err
			}
		}
	}
	return s.writeFrame()
}

// writeFrame writes the unwritten frame, and leaves an empty one for records.
func (s *Storage) writeFrame() error {
	if !s.unwritten.isEmpty() {
		if err := s.log.append(s.unwritten, s.Now()); err != nil {
			return err
		}
		s.logBytes.Store(s.log.size)
	}
	s.largestFrame = max(s.largestFrame, len(s.unwritten))
	s.unwritten = newFrame(s.unwritten, kindRecords)
	return nil
}

// sync makes what has been written survive a power cut.
func (s *Storage) sync() (err error) {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.writing.Lock()
	written, size := s.health.upToDate(stageWrite), s.log.size
	s.writing.Unlock()

	if size != s.syncedSize {
		// Writes to a file that has been deleted succeed.
		_, err = os.Stat(s.dir.logPath(s.log.generation))
		err = cmp.Or(err, s.log.Sync())
		if err != nil {
			// The system may have dropped the pages, and would report success next time.
			s.hasGap.Store(true)
		}
		s.syncedSize = size
	}
	if err != nil || !s.hasGap.Load() && !s.health.isFailing(stageSync) {
		s.health.note(stageSync, written, err)
	}
	return err
}

// closeGap leaves what is missing from the logs to the coming snapshot. The
// unwritten frame goes too, as it may have a key whose deletion was lost.
func (s *Storage) closeGap() {
	if isLost := s.Changes.LostChanges(); s.hasGap.Swap(false) || isLost {
		s.unwritten = nil
	}
}

// beginLog makes sure of a sound log for a snapshot to precede. One that was begun
// for a failed try will do, so that a full disk does not gain a file each second.
func (s *Storage) beginLog() error {
	s.writing.Lock()
	isEmpty := s.log.size == fileHeaderSize
	if s.isLogNew && isEmpty {
		s.closeGap()
	}
	s.writing.Unlock()
	if s.isLogNew && (isEmpty || !s.hasGap.Load() && !s.health.isFailing(stageWrite)) {
		return nil
	}
	return s.rotate()
}

func (s *Storage) rotate() error {
	old, path := s.log, s.dir.logPath(s.log.generation+1)
	next, err := s.openWriter(path, old.generation+1, 0)
	if err == nil {
		err = errors.Join(next.Sync(), s.dir.sync())
		if err != nil {
			_ = next.Close()
		}
	}
	if err != nil {
		_ = os.Remove(path)
		return err
	}

	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.writing.Lock()
	s.log, s.syncedSize, s.isLogNew = next, next.size, true
	s.olderBytes.Add(old.size)
	s.logBytes.Store(next.size)
	s.closeGap()
	s.writing.Unlock()

	if err := errors.Join(old.Sync(), old.Close()); err != nil {
		s.health.note(stageSync, time.Time{}, err) // until the snapshot replaces it
	}
	return nil
}
