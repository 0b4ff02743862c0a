package persist

import (
	"cmp"
	"errors"
	"slices"
)

// repair drops torn tails and leftovers, and opens the log to append to.
func (l *loader) repair() (err error) {
	l.synced = syncedSizes{}
	for _, log := range l.logs {
		if !slices.Contains(l.damaged, logName(log.Generation)) {
			if err := l.settle(log); err != nil {
				return err
			}
		}
	}
	if err := l.openLastLog(); err != nil {
		return err
	}
	_ = l.Disk.Remove(unfinishedName)
	_ = l.Disk.Remove(hiddenLogName)
	// The sizes name no log until its own name would survive a power cut.
	if err := cmp.Or(l.log.file.Sync(), l.Disk.Sync()); err != nil || l.wasSalvaged {
		return err
	}
	if err := cmp.Or(l.writeSyncedSizes(true), l.Disk.Sync()); err != nil {
		return err
	}
	return l.removeLogsBefore(l.first)
}

// settle makes a log hold just what was loaded from it, even after a power cut. A crash
// may have left its end unsynced.
func (l *loader) settle(log loadedLog) error {
	name := logName(log.Generation)
	if log.validSize < log.size {
		l.Logger.Warn("dropped the torn tail of a log: a write that a crash cut short", "file", l.path(name), "offset", log.validSize, "bytes", log.size-log.validSize)
	}
	w, err := l.openWriter(name, l.header(log.Generation), log.validSize)
	if err != nil {
		return err
	}
	l.synced[log.Generation] = w.Size()
	l.olderBytes.Add(w.Size())
	return errors.Join(w.file.Sync(), w.file.Close())
}

// openLastLog begins a new one after damage, or one of an older format.
func (l *loader) openLastLog() (err error) {
	header, size := l.header(l.nextGeneration()), int64(0)
	if n := len(l.logs); n > 0 && !l.wasSalvaged {
		last := l.logs[n-1]
		l.Store.RaiseFormat(last.Format)
		if last.validSize == 0 || last.Format == l.Store.Format() {
			header, size = l.header(last.Generation), l.synced[last.Generation]
			l.olderBytes.Add(-size)
		}
	}
	l.log, err = l.openWriter(logName(header.Generation), header, size)
	if err != nil {
		return err
	}
	l.syncedSize = l.log.Size()
	l.logBytes.Store(l.log.Size())
	return nil
}
