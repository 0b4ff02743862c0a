package persist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/storage/frames"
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
	errGone       = errors.New("it is missing, though changes were saved in it; a backup is restored into an empty directory")
	errShrunk     = errors.New("it ends before changes that were saved in it")
)

// loader reads a directory into the store. It changes no file.
type loader struct {
	*Storage
	// first is the generation of the first log that the snapshot does not cover.
	first       uint64
	logs        []loadedLog
	lastWritten algorithms.Micros
}

type loadedLog struct {
	frames.Header
	// validSize is the size without the torn tail, if there is one.
	validSize, size int64
}

func (l *loader) load(ctx context.Context) error {
	l.first = 1
	if err := l.loadSnapshot(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	synced, lineage := l.readSyncedSizes()
	if l.lineage == 0 || l.lineage == lineage {
		l.synced = synced
	}
	generations, err := l.listLogs()
	for i := 0; i < len(generations) && err == nil; i++ {
		err = l.loadLog(ctx, generations[i])
	}
	for generation, size := range l.synced {
		if err == nil && generation >= l.first && size > frames.HeaderSize && !slices.Contains(generations, generation) {
			err = l.damage(logName(generation), 0, errGone)
		}
	}
	if l.first > 1 && len(l.logs) == 0 && err == nil {
		l.Logger.Warn("found a snapshot and no log after it, as when a backup is restored", "file", l.path(snapshotName))
	}
	l.lineage = cmp.Or(l.lineage, rand.Uint64()|1)
	return err
}

// damage returns the error that refuses to start, or nil when salvaging.
func (l *loader) damage(name string, offset int64, cause error) error {
	if !l.Salvage {
		return &DamageError{l.path(name), offset, cause}
	}
	l.Logger.Warn("skipped what cannot be loaded", "file", l.path(name), "offset", offset, "cause", cause.Error())
	l.wasSalvaged = true
	if !slices.Contains(l.damaged, name) && !errors.Is(cause, errGone) {
		l.damaged = append(l.damaged, name)
	}
	return nil
}

// damagedHeader reports whether the frames after it are worth reading.
func (l *loader) damagedHeader(name string, cause error) (readOn bool, err error) {
	if fault.Is[frames.NewerFormatError](cause) {
		return false, l.damage(name, frames.MagicSize, cause)
	}
	err = l.damage(name, 0, cause)
	return err == nil && !errors.Is(cause, errForeign), err
}

func (l *loader) loadSnapshot(ctx context.Context) error {
	return l.readFile(snapshotName, func(r *frames.Reader, h frames.Header, headerErr error) error {
		if headerErr == nil {
			l.lineage, l.first = h.Lineage, h.Generation
		} else if readOn, err := l.damagedHeader(snapshotName, headerErr); !readOn {
			return err
		}
		l.olderBytes.Add(r.End())
		tail, err := l.loadFrames(ctx, snapshotName, r, r.End())
		if err == nil && (tail.cause != nil || tail.after != frames.End) {
			return l.damage(snapshotName, tail.offset, cmp.Or(tail.cause, frames.ErrCutShort))
		}
		return err
	})
}

func (l *loader) loadLog(ctx context.Context, generation uint64) error {
	name := logName(generation)
	return l.readFile(name, func(r *frames.Reader, h frames.Header, headerErr error) error {
		isHeaderTorn := errors.Is(headerErr, frames.ErrHeader) && r.End() <= frames.HeaderSize
		switch {
		case isHeaderTorn:
			headerErr = nil
		case headerErr != nil:
		case l.lineage != 0 && h.Lineage != l.lineage:
			headerErr = errForeign
		case h.Generation != generation:
			headerErr = errMisnamed
		default:
			l.lineage = h.Lineage
		}
		if headerErr == nil && generation < l.first {
			return nil // the server stopped before it could delete it
		} else if headerErr == nil && generation != l.nextGeneration() {
			headerErr = errMissingLog
		}
		h.Generation = generation
		l.logs = append(l.logs, loadedLog{Header: h, size: r.End()})
		if headerErr != nil {
			if readOn, err := l.damagedHeader(name, headerErr); !readOn {
				return err
			}
		}
		synced := r.End()
		if l.synced != nil && !l.isWrittenTo(generation+1) {
			synced = l.synced[generation]
		}
		tail, err := l.loadFrames(ctx, name, r, synced)
		if !isHeaderTorn {
			l.logs[len(l.logs)-1].validSize = tail.offset
		}
		if saved := l.synced[generation]; err == nil && tail.offset < saved && saved > frames.HeaderSize {
			return l.damage(name, tail.offset, cmp.Or(tail.cause, errShrunk))
		}
		return err
	})
}

// isWrittenTo reports whether a log has frames, and so the one before it was synced whole.
func (l *loader) isWrittenTo(generation uint64) bool {
	info, err := l.Disk.Stat(logName(generation))
	return err == nil && info.Size() > frames.HeaderSize
}

func (l *loader) nextGeneration() uint64 {
	if len(l.logs) == 0 {
		return l.first
	}
	return max(l.first, l.logs[len(l.logs)-1].Generation+1)
}

// tail is what follows the last frame that was applied.
type tail struct {
	after  frames.Kind
	offset int64
	cause  error // nil if nothing follows
}

// loadFrames applies the frames up to the first unsound bytes. A power cut can leave sound
// frames after those, but only beyond what was synced. Otherwise they are damage.
func (l *loader) loadFrames(ctx context.Context, name string, r *frames.Reader, synced int64) (tail, error) {
	t := tail{offset: r.Offset()}
	for r.More() {
		start := r.Offset()
		f, err := r.Next()
		switch {
		case errors.Is(err, frames.ErrChecksum), errors.Is(err, frames.ErrCutShort):
			t.cause = cmp.Or(t.cause, err)
			continue
		case err != nil || t.cause == nil:
		case t.offset >= synced && f.Kind != frames.End:
			continue
		default:
			err = l.damage(name, t.offset, t.cause)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return t, err
		}
		if cause := l.apply(f); cause != nil {
			if err := l.damage(name, start, cause); err != nil {
				return t, err
			}
		}
		t = tail{after: f.Kind, offset: r.Offset()}
	}
	return t, nil
}

func (l *loader) apply(f frames.Frame) error {
	l.lastWritten = f.Written
	switch f.Kind {
	case frames.Records:
		now := l.Now()
		if f.Written > now {
			l.needsSnapshot.Store(true) // or each start would give those keys their life anew
		}
		return l.Store.Apply(f.Body, f.Written, now)
	case frames.Libraries:
		sources, _, err := frames.DecodeScripts(f.Body)
		if err != nil {
			return err
		}
		return l.Scripts.SetLibraries(sources)
	case frames.Scripts:
		sources, isFlushed, err := frames.DecodeScripts(f.Body)
		if isFlushed {
			l.Scripts.Flush()
		}
		for i := 0; i < len(sources) && err == nil; i++ {
			err = l.Scripts.Restore(sources[i])
		}
		return err
	}
	return nil
}
