package persist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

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
	every(ctx, checkInterval, func() {
		if started := time.Now(); started.After(notBefore) && s.isCompactionDue() && s.Save(ctx) != nil {
			notBefore = time.Now().Add(max(time.Second, 4*time.Since(started)))
		}
	})
}

func (s *Storage) isCompactionDue() bool {
	live := s.Store.Bytes() + s.Scripts.Bytes()
	return s.olderBytes.Load()+s.logBytes.Load() > diskMultiple*live+diskAllowance ||
		s.hasGap.Load() || s.needsSnapshot.Load() ||
		s.health.isFailing(stageWrite) // a new file may fare better, and a snapshot may free space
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
		_ = os.Remove(s.dir.path(unfinishedName))
		s.needsSnapshot.Store(true)
	} else if s.health.isFailing(stageSync) {
		s.health.note(stageSync, started, nil)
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
	w, err := s.openWriter(s.dir.path(unfinishedName), s.log.generation, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(s.writeSnapshot(ctx, w), w.Close()); err != nil {
		return err
	}
	// The log is replayed over the snapshot, so it must not end before that does.
	if err := cmp.Or(s.writeChanges(), s.sync()); err != nil {
		return err
	}
	if err := s.setDamagedAside(); err != nil {
		return err
	}
	if err := os.Rename(s.dir.path(unfinishedName), s.dir.path(snapshotName)); err != nil {
		return err
	}
	s.isLogNew = false
	s.olderBytes.Store(w.size)
	if err := s.dir.sync(); err != nil {
		return err
	}
	return s.dir.removeLogsBefore(s.log.generation)
}

func (s *Storage) writeSnapshot(ctx context.Context, w *writer) (err error) {
	f, _ := s.scriptsFrame(nil, 0)
	if !f.isEmpty() {
		err = w.append(f, s.Now())
	}
	synced, sliceStart := int64(0), time.Now()
	dump := shards.Dump{Store: s.Store, Now: s.Now, Buffer: newFrame(f, kindRecords), Flush: func(f []byte) (_ []byte, err error) {
		if !frame(f).isEmpty() {
			err = cmp.Or(ctx.Err(), w.append(f, s.Now()))
		}
		if err == nil && w.size-synced >= snapshotSyncSize {
			synced, err = w.size, w.Sync()
			dropFromCache(w.opened)
		}
		if time.Since(sliceStart) >= sliceLength {
			time.Sleep(sliceLength)
			sliceStart = time.Now()
		}
		return newFrame(f, kindRecords), err
	}}
	if err == nil {
		err = dump.Stripes(0, shards.Stripes)
	}
	if err == nil {
		err = w.append(newFrame(nil, kindEnd), s.Now())
	}
	return cmp.Or(err, w.Sync())
}

func (s *Storage) setDamagedAside() error {
	for ; len(s.damaged) > 0; s.damaged = s.damaged[1:] {
		aside := fmt.Sprintf("%s.damaged-%d", s.damaged[0], s.log.generation)
		if err := os.Rename(s.damaged[0], aside); err != nil {
			return err
		}
		s.Logger.Warn("kept a damaged file, which can be deleted", "file", aside)
	}
	return nil
}
