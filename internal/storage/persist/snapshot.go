package persist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/storage/frames"
	"github.com/rlserver/rlserver/shards"
)

const (
	// The files are compacted once they are over diskMultiple times the memory of
	// the keys and scripts, plus diskAllowance. That keeps a small, busy store from being
	// written out several times a second.
	diskMultiple  = 3
	diskAllowance = 32 << 20
	checkInterval = 100 * time.Millisecond

	// A snapshot is synced as it grows, or the log's fsync would queue behind it.
	snapshotSyncSize = 8 << 20
	// It rests after each slice of work, so that requests wait for one at most.
	sliceLength = 500 * time.Microsecond
)

func (s *Storage) compactWhenDue(ctx context.Context) {
	var notBefore time.Time
	periodic.Every(ctx, checkInterval, func() {
		if started := time.Now(); started.After(notBefore) && s.isCompactionDue() && s.Save(ctx) != nil {
			notBefore = time.Now().Add(max(time.Second, 4*time.Since(started)))
		}
	})
}

func (s *Storage) isCompactionDue() bool {
	live := s.Store.Bytes() + s.Scripts.Bytes()
	return s.olderBytes.Load()+s.logBytes.Load() > diskMultiple*live+diskAllowance ||
		s.hasGap.Load() || s.needsSnapshot.Load() || s.logFormat() < s.Store.Format() ||
		s.health.isFailing(stageWrite) // a new file may fare better, and a snapshot may free space
}

func (s *Storage) logFormat() shards.Format {
	s.compacting.Lock()
	defer s.compacting.Unlock()
	return s.log.Format
}

// SaveSoon asks for a snapshot, and does not wait for it.
func (s *Storage) SaveSoon() { s.needsSnapshot.Store(true) }

// Save writes a snapshot that has all that was done before the call, and deletes
// the logs that it replaces.
func (s *Storage) Save(ctx context.Context) error {
	s.compacting.Lock()
	defer s.compacting.Unlock()
	started := time.Now()
	s.needsSnapshot.Store(false)
	s.health.isSaving.Store(true)
	defer s.health.isSaving.Store(false)

	err := s.compact(ctx)
	if err != nil {
		_ = s.Disk.Remove(unfinishedName)
		s.needsSnapshot.Store(true)
	}
	if ctx.Err() == nil {
		s.health.note(stageSnapshot, started, err)
	}
	return err
}

func (s *Storage) compact(ctx context.Context) error {
	if err := s.beginLog(); err != nil {
		return err
	}
	w, err := s.openWriter(unfinishedName, s.header(s.log.Generation), 0)
	if err != nil {
		return err
	}
	if err := errors.Join(s.writeSnapshot(ctx, w), w.file.Close()); err != nil {
		return err
	}
	if err := s.setDamagedAside(); err != nil {
		return err
	}
	if err := s.Disk.Rename(unfinishedName, snapshotName); err != nil {
		return err
	}
	s.olderBytes.Store(w.Size())
	if err := s.Disk.Sync(); err != nil {
		return err
	}
	if err := s.revealLog(); err != nil {
		return err
	}
	s.isLogNew = false
	s.forgetSizesBefore(w.Generation)
	return cmp.Or(s.removeLogsBefore(w.Generation), s.Flush())
}

// writeSnapshot dumps the keys while they go on changing, and adds what has been logged
// meanwhile. So the snapshot holds whole commits even on its own.
func (s *Storage) writeSnapshot(ctx context.Context, w *writer) error {
	from := s.logBytes.Load()
	if _, err := s.appendScripts(w, 0); err != nil {
		return err
	}
	if _, err := s.appendLibraries(w, 0); err != nil {
		return err
	}
	paced := pacedWriter{writer: w, sliceStart: time.Now()}
	dump := shards.Dump{Store: s.Store, Now: s.Now, Flush: func(records []byte) ([]byte, error) {
		return records[:0], paced.append(ctx, frames.Frame{Kind: frames.Records, Written: s.Now(), Body: records})
	}}
	if err := dump.Stripes(0, shards.Stripes); err != nil {
		return err
	}
	if err := s.writeChanges(); err != nil {
		return err
	}
	// The log is replayed over the snapshot, so it must not end before that does.
	logged := frames.NewReader(s.log.file, from, s.logBytes.Load())
	if err := s.sync(); err != nil || s.hasGap.Load() {
		return cmp.Or(err, errGap)
	}
	for logged.More() {
		f, err := logged.Next()
		if err == nil {
			err = paced.append(ctx, f)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(w.Append(frames.Frame{Kind: frames.End, Written: s.Now()}), w.file.Sync())
}

// pacedWriter keeps a snapshot from holding up decisions, or the log.
type pacedWriter struct {
	*writer
	synced     int64
	sliceStart time.Time
}

func (w *pacedWriter) append(ctx context.Context, f frames.Frame) error {
	if len(f.Body) == 0 {
		return nil
	}
	err := cmp.Or(ctx.Err(), w.Append(f))
	if err == nil && w.Size()-w.synced >= snapshotSyncSize {
		w.synced, err = w.Size(), w.file.Sync()
		dropFromCache(w.file)
	}
	if time.Since(w.sliceStart) >= sliceLength {
		time.Sleep(sliceLength)
		w.sliceStart = time.Now()
	}
	return err
}

func (s *Storage) setDamagedAside() error {
	for ; len(s.damaged) > 0; s.damaged = s.damaged[1:] {
		aside := fmt.Sprintf("%s.damaged-%d", s.damaged[0], s.log.Generation)
		if err := s.Disk.Rename(s.damaged[0], aside); err != nil {
			return err
		}
		s.Logger.Warn("kept a damaged file, which can be deleted", "file", s.path(aside))
	}
	return nil
}
