package persist

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Disk is one directory of files. Tests put one in its place that fails.
type Disk interface {
	// Lock makes the directory if need be, and keeps other servers out of it.
	Lock() (io.Closer, error)
	List() (names []string, err error)
	Stat(name string) (fs.FileInfo, error)
	// Open takes the flags of os.OpenFile.
	Open(name string, flags int) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	// Sync makes the changes to names survive a power cut.
	Sync() error
}

// File is an open file of a Disk.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Sync() error
	Truncate(size int64) error
}

// Directory is the Disk at a path.
type Directory string

func (d Directory) path(name string) string { return filepath.Join(string(d), name) }

// Lock implements Disk.
func (d Directory) Lock() (io.Closer, error) {
	if err := MakeDir(string(d)); err != nil {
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

// List implements Disk.
func (d Directory) List() (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// Stat implements Disk.
func (d Directory) Stat(name string) (fs.FileInfo, error) { return os.Stat(d.path(name)) }

// Open implements Disk.
func (d Directory) Open(name string, flags int) (File, error) {
	file, err := os.OpenFile(d.path(name), flags, 0o600)
	return osFile{file}, err
}

// osFile has a Sync of its own on Linux.
type osFile struct{ *os.File }

// Rename implements Disk.
func (d Directory) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }

// Remove implements Disk.
func (d Directory) Remove(name string) error { return os.Remove(d.path(name)) }

// Sync implements Disk.
func (d Directory) Sync() error { return SyncDir(string(d)) }
