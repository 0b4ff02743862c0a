package persist

import (
	"errors"
	"io"
	"os"

	"github.com/rlserver/rlserver/algorithms"
)

// File is what is needed of a file that is being written.
type File interface {
	io.WriterAt
	io.Closer
	Sync() error
	Truncate(size int64) error
}

// writer appends frames to a file.
type writer struct {
	File
	opened *os.File // which File may wrap
	fileHeader
	size int64
}

// openWriter continues a file after its first size bytes. If that leaves no
// header, it writes one.
func (s *Storage) openWriter(path string, generation uint64, size int64) (*writer, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	w := &writer{File: f, opened: f, fileHeader: fileHeader{s.lineage, generation}, size: max(size, fileHeaderSize)}
	if s.WrapFile != nil {
		w.File = s.WrapFile(f)
	}
	err = w.Truncate(size)
	if err == nil && size == 0 {
		_, err = w.WriteAt(w.encode(), 0)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// append writes a frame. After a failure it may be tried again.
func (w *writer) append(f frame, now algorithms.Micros) error {
	f.seal(w.size, now)
	if _, err := w.WriteAt(f, w.size); err != nil {
		_ = w.Truncate(w.size) // if this fails too, the part that was written reads as a torn tail
		return err
	}
	w.size += int64(len(f))
	return nil
}
