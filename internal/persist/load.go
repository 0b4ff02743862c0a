package persist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/rlserver/rlserver/internal/codec"
)

// DamageError reports a file that cannot be read whole.
type DamageError struct {
	Path   string
	Offset int64
	Cause  error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("cannot load %s at offset %d: %v. Nothing was changed. "+
		"To start with what is readable, run once with --salvage, which keeps a damaged file under another name", e.Path, e.Offset, e.Cause)
}

func (e *DamageError) Unwrap() error { return e.Cause }

var (
	errForeign    = errors.New("it is from another data directory than the files before it; a backup is restored into an empty directory")
	errMisnamed   = errors.New("its name is not the one that it was written under")
	errMissingLog = errors.New("the log before it, or the snapshot, is missing; a backup is restored into an empty directory")
)

// loader reads a directory into the store. It changes no file.
type loader struct {
	*Storage
	// first is the generation of the first log that the snapshot does not cover.
	first uint64
	logs  []loadedLog
}

type loadedLog struct {
	generation uint64
	// validSize is the size without the torn tail, if there is one.
	validSize, size int64
}

func (l *loader) load(ctx context.Context) error {
	l.first = 1
	if err := l.loadSnapshot(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	generations, err := l.dir.logs()
	for i := 0; i < len(generations) && err == nil; i++ {
		err = l.loadLog(ctx, generations[i])
	}
	if l.first > 1 && len(l.logs) == 0 && err == nil {
		l.Logger.Warn("found a snapshot and no log after it, as when a backup is restored", "file", l.dir.path(snapshotName))
	}
	l.lineage = cmp.Or(l.lineage, rand.Uint64()|1)
	return err
}

// damage returns the error that refuses to start, or nil when salvaging.
func (l *loader) damage(path string, offset int64, cause error) error {
	if !l.Salvage {
		return &DamageError{path, offset, cause}
	}
	l.Logger.Warn("skipped what cannot be loaded", "file", path, "offset", offset, "cause", cause.Error())
	if !slices.Contains(l.damaged, path) {
		l.damaged = append(l.damaged, path)
	}
	return nil
}

// readFile calls read with the file's header, or why that is unsound.
func readFile(path string, read func(r *reader, h fileHeader, headerErr error) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	r, err := newReader(f)
	if err != nil {
		return err
	}
	head, err := r.read(fileHeaderSize)
	if err != nil {
		return err
	}
	h, headerErr := decodeFileHeader(head)
	return read(r, h, headerErr)
}

// damagedHeader reports whether the frames after it are worth reading.
func (l *loader) damagedHeader(path string, cause error) (readOn bool, err error) {
	if _, isNewer := errors.AsType[newerFormatError](cause); isNewer {
		return false, l.damage(path, int64(len(magic)), cause)
	}
	err = l.damage(path, 0, cause)
	return err == nil && !errors.Is(cause, errForeign), err
}

func (l *loader) loadSnapshot(ctx context.Context) error {
	path := l.dir.path(snapshotName)
	return readFile(path, func(r *reader, h fileHeader, headerErr error) error {
		if headerErr == nil {
			l.lineage, l.first = h.lineage, h.generation
		} else if readOn, err := l.damagedHeader(path, headerErr); !readOn {
			return err
		}
		l.olderBytes.Add(r.size)
		tail, err := l.loadFrames(ctx, path, r)
		if err == nil && (tail.cause != nil || tail.after != kindEnd) {
			return l.damage(path, tail.offset, cmp.Or(tail.cause, errCutShort))
		}
		return err
	})
}

func (l *loader) loadLog(ctx context.Context, generation uint64) error {
	path := l.dir.logPath(generation)
	return readFile(path, func(r *reader, h fileHeader, headerErr error) error {
		isHeaderTorn := errors.Is(headerErr, errFileHeader) && r.size <= fileHeaderSize
		switch {
		case isHeaderTorn:
			headerErr = nil
		case headerErr != nil:
		case l.lineage != 0 && h.lineage != l.lineage:
			headerErr = errForeign
		case h.generation != generation:
			headerErr = errMisnamed
		default:
			l.lineage = h.lineage
		}
		if headerErr == nil && generation < l.first {
			return nil // the server stopped before it could delete it
		} else if headerErr == nil && generation != l.nextGeneration() {
			headerErr = errMissingLog
		}
		l.logs = append(l.logs, loadedLog{generation: generation, size: r.size})
		if headerErr != nil {
			if readOn, err := l.damagedHeader(path, headerErr); !readOn {
				return err
			}
		}
		tail, err := l.loadFrames(ctx, path, r)
		if !isHeaderTorn {
			l.logs[len(l.logs)-1].validSize = tail.offset
		}
		return err
	})
}

func (l *loader) nextGeneration() uint64 {
	if len(l.logs) == 0 {
		return l.first
	}
	return max(l.first, l.logs[len(l.logs)-1].generation+1)
}

// tail is what follows a file's last sound frame.
type tail struct {
	after  frameKind
	offset int64
	cause  error // nil if nothing follows
}

// loadFrames applies the sound frames. Unsound bytes with such a frame after them
// are damage, not a tail.
func (l *loader) loadFrames(ctx context.Context, path string, r *reader) (tail, error) {
	t := tail{offset: r.offset}
	for r.offset < r.size {
		start := r.offset
		h, body, err := r.next()
		switch {
		case errors.Is(err, errChecksum), errors.Is(err, errCutShort):
			t.cause = cmp.Or(t.cause, err)
			continue
		case err == nil && t.cause != nil:
			err = l.damage(path, t.offset, t.cause)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return t, err
		}
		if cause := l.apply(h, body); cause != nil {
			if err := l.damage(path, start, cause); err != nil {
				return t, err
			}
		}
		t = tail{after: h.kind, offset: r.offset}
	}
	return t, nil
}

func (l *loader) apply(h frameHeader, body []byte) error {
	switch h.kind {
	case kindRecords:
		now := l.Now()
		if h.written > now {
			l.needsSnapshot.Store(true) // or each start would give those keys their life anew
		}
		return l.Store.Apply(body, h.written, now)
	case kindScripts:
		r := codec.NewReader(body)
		if r.Flag() {
			l.Scripts.Flush()
		}
		for r.More() {
			source := r.Text()
			if err := r.Err(); err != nil {
				return err
			}
			if err := l.Scripts.Restore(source); err != nil {
				return err
			}
		}
		return r.Err()
	}
	return nil
}

// repair drops torn tails and leftovers, and opens the log to append to.
func (l *loader) repair() (err error) {
	last := loadedLog{generation: l.nextGeneration()}
	for i, log := range l.logs {
		if path := l.dir.logPath(log.generation); log.validSize < log.size && !slices.Contains(l.damaged, path) {
			l.Logger.Warn("dropped the torn tail of a log: a write that a crash cut short", "file", path, "offset", log.validSize, "bytes", log.size-log.validSize)
			if err := os.Truncate(path, log.validSize); err != nil {
				return err
			}
		}
		if i == len(l.logs)-1 && len(l.damaged) == 0 {
			last = log
		} else {
			l.olderBytes.Add(log.validSize)
		}
	}
	l.log, err = l.openWriter(l.dir.logPath(last.generation), last.generation, last.validSize)
	if err != nil {
		return err
	}
	l.logBytes.Store(l.log.size)
	_ = os.Remove(l.dir.path(unfinishedName))
	if len(l.damaged) > 0 {
		return l.dir.sync()
	}
	return errors.Join(l.dir.sync(), l.dir.removeLogsBefore(l.first))
}
