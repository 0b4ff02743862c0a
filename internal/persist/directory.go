package persist

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gofrs/flock"
)

const (
	lockName       = "lock"
	snapshotName   = "snapshot.rls"
	unfinishedName = "snapshot.tmp"
	logNameFormat  = "log-%08d.rls"
)

// directory is the path that holds the files.
type directory string

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

func (d directory) logPath(generation uint64) string {
	return d.path(fmt.Sprintf(logNameFormat, generation))
}

// lock makes the directory if need be, and keeps other servers out of it.
func (d directory) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data directory: %w", err)
	}
	lock := flock.New(d.path(lockName))
	if isOurs, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot lock the data directory: %w", err)
	} else if !isOurs {
		return nil, fmt.Errorf("the data directory %s is in use by another rlserver: stop that one, or choose another --dir", d)
	}
	return lock, nil
}

// logs returns the generations of the logs, oldest first.
func (d directory) logs() (generations []uint64, err error) {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		var n uint64
		if _, err := fmt.Sscanf(entry.Name(), "log-%d.rls", &n); err == nil && entry.Name() == fmt.Sprintf(logNameFormat, n) {
			generations = append(generations, n)
		}
	}
	slices.Sort(generations)
	return generations, err
}

// removeLogsBefore deletes the logs that a snapshot has replaced.
func (d directory) removeLogsBefore(generation uint64) error {
	generations, err := d.logs()
	for _, n := range generations {
		if n < generation {
			err = errors.Join(err, os.Remove(d.logPath(n)))
		}
	}
	return err
}

// sync makes new names survive a power cut.
func (d directory) sync() error {
	if runtime.GOOS == "windows" { // which cannot, and need not
		return nil
	}
	f, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
