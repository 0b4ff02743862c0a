package archive

import (
	"errors"
	"fmt"
	"os"

	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/storage/frames"
	"github.com/rlserver/rlserver/shards"
)

// File is a backup that has been found whole.
type File struct {
	file    *os.File
	size    int64
	format  shards.Format
	summary Summary
	// policies and libraries are their digests, and lastDB is the highest database that has keys.
	policies, libraries string
	lastDB              int
	expiries            lastExpiries
}

// Open reads all of a backup, and refuses one that is damaged or cut short.
func Open(path string, progress func(done, total int64)) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{file: file, expiries: lastExpiries{}}
	if err := f.verify(progress); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot restore from %s: %w. Nothing was changed", path, err), file.Close())
	}
	return f, nil
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

func (f *File) verify(progress func(done, total int64)) error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a file, which can be read twice")
	}
	f.size, f.summary.Bytes = info.Size(), info.Size()
	if _, err := frames.NewReader(f.file, 0, f.size).Header(frames.Storage); err == nil {
		return errors.New("it is from a data directory, and not a backup: start a server on that directory, and back it up")
	}
	var start [5]byte
	if _, err := f.file.ReadAt(start[:], 0); err == nil && string(start[:]) == "REDIS" {
		return errors.New("it is Redis's own file: start a Redis on it, and bring its keys over with rlserver copy")
	}
	return f.each(progress, func(frame frames.Frame) error {
		f.summary.note(frame)
		switch frame.Kind {
		case frames.Records:
			return shards.EachRecord(frame.Body, func(r shards.Record) {
				f.lastDB = max(f.lastDB, r.DB)
				f.expiries.note(r)
			})
		case frames.Libraries:
			f.libraries = frames.LibrariesDigest(frame.Body)
			fallthrough
		case frames.Scripts:
			_, _, err := frames.DecodeScripts(frame.Body)
			return err
		case frames.Policies:
			set, err := policy.Parse("its policies", frame.Body)
			if err == nil {
				f.policies = set.Digest()
			}
			return err
		case frames.End:
			return nil
		}
		return codec.ErrMalformed
	})
}

// each visits the frames, of which the last must be the end.
func (f *File) each(progress func(done, total int64), visit func(frames.Frame) error) error {
	r := frames.NewReader(f.file, 0, f.size)
	header, err := r.Header(frames.Backup)
	f.format = header.Format
	for hasEnded := false; err == nil && (r.More() || !hasEnded); {
		start := r.Offset()
		frame, unsound := r.Next()
		if hasEnded {
			unsound = errors.New("it goes on after its end")
		}
		if unsound != nil {
			return fmt.Errorf("at offset %d, %w", start, unsound)
		}
		hasEnded, err = frame.Kind == frames.End, visit(frame)
		progress(r.Offset(), f.size)
	}
	return err
}
