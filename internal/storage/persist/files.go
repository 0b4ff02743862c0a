package persist

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/storage/frames"
)

const (
	lockName       = "lock"
	snapshotName   = "snapshot.rls"
	unfinishedName = "snapshot.tmp"
	logNameFormat  = "log-%08d.rls"
	// hiddenLogName is for a log that would not follow on from the one before it.
	hiddenLogName = "log.tmp"
	syncedName    = "synced"
)

func logName(generation uint64) string { return fmt.Sprintf(logNameFormat, generation) }

func (s *Storage) path(name string) string { return Directory(s.Dir).path(name) }

// listLogs returns the generations of the logs, oldest first.
func (s *Storage) listLogs() (generations []uint64, err error) {
	names, err := s.Disk.List()
	for _, name := range names {
		var n uint64
		if _, err := fmt.Sscanf(name, "log-%d.rls", &n); err == nil && name == logName(n) {
			generations = append(generations, n)
		}
	}
	slices.Sort(generations)
	return generations, err
}

// removeLogsBefore deletes the logs that a snapshot has replaced.
func (s *Storage) removeLogsBefore(generation uint64) error {
	generations, err := s.listLogs()
	for _, n := range generations {
		if n < generation {
			err = errors.Join(err, s.Disk.Remove(logName(n)))
		}
	}
	return err
}

// writer is a log or a snapshot that is open for writing.
type writer struct {
	*frames.Writer
	frames.Header
	file File
	name string
}

func (s *Storage) header(generation uint64) frames.Header {
	return frames.Header{Magic: frames.Storage, Format: s.Store.Format(), Lineage: s.lineage, Generation: generation}
}

// openWriter continues a file after its first size bytes, or with none begins it.
func (s *Storage) openWriter(name string, h frames.Header, size int64) (*writer, error) {
	file, err := s.Disk.Open(name, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	w, err := frames.NewWriter(file, h, size)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &writer{Writer: w, Header: h, file: file, name: name}, nil
}

// readFile calls read with the file's header, or why that is unsound.
func (s *Storage) readFile(name string, read func(r *frames.Reader, h frames.Header, headerErr error) error) error {
	info, err := s.Disk.Stat(name)
	if err != nil {
		return err
	}
	file, err := s.Disk.Open(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	r := frames.NewReader(file, 0, info.Size())
	h, err := r.Header(frames.Storage)
	if err != nil && !fault.Is[frames.NewerFormatError](err) && !errors.Is(err, frames.ErrHeader) {
		return err
	}
	return read(r, h, err)
}
