package archive

import (
	"context"
	"errors"
	"fmt"

	"github.com/gomodule/redigo/redis"

	"github.com/rlserver/rlserver/internal/storage/frames"
	"github.com/rlserver/rlserver/shards"
)

// pieceSize is the most that one command carries.
const pieceSize = 512 << 10

// Choices are what a restore may do that it otherwise refuses.
type Choices struct {
	// Overwrite lets the file's keys, libraries and policies replace the target's. Other keys stay.
	Overwrite bool
	// KeepPolicies leaves the file's out.
	KeepPolicies bool
	// OnlyFirstDB leaves out the keys of the databases that a cluster lacks.
	OnlyFirstDB bool
}

// Restore returns once the target has all of the file, and has that on disk if it keeps one.
func (r *Remote) Restore(ctx context.Context, f *File, choices Choices) (Summary, error) {
	s := f.summary
	s.HasPolicies = s.HasPolicies && !choices.KeepPolicies
	target, err := r.describe(ctx)
	if err != nil {
		return s, err
	}
	if err := f.suits(target, choices); err != nil {
		return s, fmt.Errorf("%w. Nothing was changed", err)
	}
	var evicted int64
	var arePoliciesRefused, areLibrariesRefused bool
	err = f.each(r.Progress, func(frame frames.Frame) error {
		if frame.Kind == frames.Records {
			f.expiries.applyTo(frame.Body)
		}
		if frame.Kind == frames.Records && choices.OnlyFirstDB {
			frame.Body = firstDatabaseOf(frame.Body)
		}
		if frame.Kind == frames.Policies && (choices.KeepPolicies || target.Policies == f.policies) {
			return nil
		}
		err := retry(ctx, func() error {
			more, err := r.send(ctx, frame)
			evicted += more
			return err
		})
		arePoliciesRefused = frame.Kind == frames.Policies && codeOf(err) == "ERR"
		areLibrariesRefused = frame.Kind == frames.Libraries && codeOf(err) == "ERR"
		return err
	})
	switch {
	case areLibrariesRefused:
		return s, fmt.Errorf("the target refuses the backup's libraries, so no key was restored: %w", err)
	case arePoliciesRefused:
		return s, fmt.Errorf("the target refuses the backup's policies; give it a file that has both, and restore with --overwrite --keep-policies: %w", err)
	case err != nil:
		return s, fmt.Errorf("the restore stopped partway, and can be run again with --overwrite: %w", err)
	case evicted > 0:
		return s, fmt.Errorf("the target evicted %d keys or ids to make room: raise its --maxmemory, and restore again with --overwrite", evicted)
	}
	target, err = r.describe(ctx)
	s.Keys, s.Accounts, s.IsMemoryOnly = target.Keys, target.Accounts, target.IsMemoryOnly
	return s, err
}

func (f *File) suits(target contents, choices Choices) error {
	switch {
	case f.format > target.Format:
		return fmt.Errorf("the backup is in format %d, and the target reads up to %d: upgrade it", f.format, target.Format)
	case f.lastDB >= target.Databases && !choices.OnlyFirstDB:
		return fmt.Errorf("the backup has keys in database %d, and a cluster has only database 0: --only-db0 restores just that", f.lastDB)
	case choices.Overwrite:
		return nil
	case target.Keys > 0:
		return fmt.Errorf("the target already holds %d keys: with --overwrite, the backup's keys replace those of the same name", target.Keys)
	case target.Accounts > 0:
		return fmt.Errorf("the target already holds %d records of assignments, usage or per limits: with --overwrite, the backup's replace those of the same subject", target.Accounts)
	case target.Libraries != "" && f.libraries != "" && target.Libraries != f.libraries:
		return errors.New("the target has other libraries of functions than the backup: " +
			"with --overwrite, the backup's replace those of the same name")
	case target.Policies != "" && f.policies != "" && target.Policies != f.policies && !choices.KeepPolicies:
		return errors.New("the target has other policies than the backup: choose --keep-policies or --overwrite")
	}
	return nil
}

func (r *Remote) send(ctx context.Context, f frames.Frame) (evicted int64, err error) {
	for ; len(f.Body) > pieceSize; f.Body = f.Body[pieceSize:] {
		if _, err := redis.DoContext(r.conn, ctx, "RL.RESTORE", "HOLD", f.Body[:pieceSize]); err != nil {
			return 0, err
		}
	}
	return redis.Int64(redis.DoContext(r.conn, ctx, "RL.RESTORE", "APPLY", int(f.Kind), int64(f.Written), f.Body))
}

func firstDatabaseOf(records []byte) (kept []byte) {
	_ = shards.EachRecord(records, func(r shards.Record) { // they have been verified
		if r.DB == 0 {
			kept = append(kept, r.Encoded...)
		}
	})
	return kept
}
