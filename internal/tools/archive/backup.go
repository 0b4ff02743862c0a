package archive

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/storage/frames"
	"github.com/rlserver/rlserver/internal/storage/persist"
	"github.com/rlserver/rlserver/shards"
)

// Summary is what a backup or a restore has done.
type Summary struct {
	// Keys and Accounts are how many the server held, at the start of a backup or the end of a restore.
	Keys, Accounts     int
	Scripts, Libraries int
	HasPolicies        bool
	Bytes              int64
	// IsMemoryOnly says that a restore's target keeps no directory.
	IsMemoryOnly bool
}

// Backup writes a file. One that is there already is replaced only once the new one is whole.
func (r *Remote) Backup(ctx context.Context, path string) (s Summary, err error) {
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
		return s, fmt.Errorf("a backup needs the name of a file, which %s is not", path)
	}
	source, err := r.describe(ctx)
	if err != nil {
		return s, err
	}
	if source.Format > shards.LatestFormat {
		return s, fmt.Errorf("the server writes format %d, which is newer than this program: use the server's release", source.Format)
	}
	s.Keys, s.Accounts = source.Keys, source.Accounts
	err = persist.ReplaceFile(path, func(file *os.File) error {
		w, err := frames.NewWriter(file, frames.Header{Magic: frames.Backup, Format: source.Format}, 0)
		for part := 0; part < source.Parts && err == nil; part++ {
			start := w.Size()
			err = retry(ctx, func() error {
				if err := w.TakeBack(start); err != nil {
					return err
				}
				return r.copyPart(ctx, part, w, &s)
			})
		}
		if err == nil {
			err = w.Append(frames.Frame{Kind: frames.End, Written: algorithms.Micros(time.Now().UnixMicro())})
		}
		s.Bytes = w.Size()
		return err
	})
	return s, err
}

func (r *Remote) copyPart(ctx context.Context, part int, w *frames.Writer, s *Summary) error {
	if _, err := redis.DoContext(r.conn, ctx, "RL.BACKUP", "BEGIN", part); err != nil {
		return err
	}
	var f frames.Frame
	for {
		pieces, err := redis.Values(redis.DoContext(r.conn, ctx, "RL.BACKUP", "NEXT"))
		if err != nil || len(pieces) == 0 {
			return err
		}
		for _, piece := range pieces {
			var isLast bool
			var body []byte
			fields, _ := redis.Values(piece, nil)
			if _, err := redis.Scan(fields, &f.Kind, &f.Written, &isLast, &body); err != nil {
				return err
			}
			f.Body = append(f.Body, body...)
			if !isLast {
				continue
			}
			if err := w.Append(f); err != nil {
				return err
			}
			s.note(f)
			f.Body = f.Body[:0]
		}
		r.Progress(w.Size(), -1)
	}
}

func (s *Summary) note(f frames.Frame) {
	switch f.Kind {
	case frames.Scripts:
		sources, _, _ := frames.DecodeScripts(f.Body)
		s.Scripts = len(sources)
	case frames.Libraries:
		sources, _, _ := frames.DecodeScripts(f.Body)
		s.Libraries = len(sources)
	case frames.Policies:
		s.HasPolicies = true
	}
}
