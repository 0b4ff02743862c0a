// Package backup is a server's side of a backup and a restore: it turns all that a server
// or a cluster holds into frames, and takes such frames in. Package archive is the other side.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/cluster/survey"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/redis/script"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/internal/storage/frames"
	"github.com/rlserver/rlserver/internal/storage/persist"
	"github.com/rlserver/rlserver/shards"
)

// PassingError says that the same step is worth another try, as after a failover.
type PassingError struct{ error }

var errAbandoned = errors.New("the backup was given up")

// Service is safe for concurrent use.
type Service struct {
	Engine  *engine.Engine
	Log     *changelog.Log
	Scripts *script.Engine
	Survey  *survey.Surveyor
	// Storage returns nil without a directory, and Node is nil on a server that is on its own.
	Storage func() *persist.Storage
	Node    *cluster.Node
	// RestorePolicies puts a policies file in force, and logs by whom.
	RestorePolicies func(text []byte, by []slog.Attr) error
}

// Contents is what is known before a backup or a restore, of the whole cluster.
type Contents struct {
	// Parts is how many a backup has.
	Parts int
	Keys  int
	// Accounts is the records of assignments, usage and per limits, which are not keys.
	Accounts  int
	Databases int
	// Policies and Libraries are their digests, or empty if there are none.
	Policies, Libraries string
	// IsMemoryOnly says that there is no directory.
	IsMemoryOnly bool
}

// Parts returns how many a backup has.
func (s *Service) Parts() int {
	if s.Node == nil {
		return 2
	}
	return 1 + cluster.Partitions
}

// Describe fails unless every key can be reached.
func (s *Service) Describe(user *access.User) (Contents, error) {
	c := Contents{Parts: s.Parts(), Databases: shards.Databases, IsMemoryOnly: s.Storage() == nil}
	if set := s.Engine.Policies.Load(); set.Source() != nil {
		c.Policies = set.Digest()
	}
	if sources, _ := s.Scripts.LibrarySources(); len(sources) > 0 {
		c.Libraries = frames.LibrariesDigest(frames.EncodeLibraries(sources))
	}
	report := s.Survey.Report(user)
	for _, node := range report.Nodes {
		c.Keys, c.Accounts = c.Keys+node.Keys, c.Accounts+node.Accounts
	}
	if s.Node == nil {
		return c, nil
	}
	c.Databases = 1
	silent := slices.IndexFunc(report.Nodes, func(n survey.Node) bool { return n.Problem != "" && n.Primaries > 0 })
	switch {
	case report.Cluster.Problem != "":
		return c, PassingError{errors.New(report.Cluster.Problem)}
	case silent >= 0:
		return c, PassingError{fmt.Errorf("the node %s: %s", report.Nodes[silent].Name, report.Nodes[silent].Problem)}
	}
	return c, nil
}

// Part yields the frames of one part of a backup, each of which lasts until the next. The first
// part is the scripts, libraries and policies. Each of the others has some keys as they were at one
// moment. After an error, the part must be begun again.
func (s *Service) Part(i int) iter.Seq2[frames.Frame, error] {
	return func(yield func(frames.Frame, error) bool) {
		isAbandoned := false
		err := s.writePart(i, func(f frames.Frame) error {
			isAbandoned = isAbandoned || !yield(f, nil)
			if isAbandoned {
				return errAbandoned
			}
			return nil
		})
		if err != nil && !isAbandoned {
			yield(frames.Frame{}, err)
		}
	}
}

func (s *Service) writePart(i int, write func(frames.Frame) error) error {
	writeRecords := func(records []byte, written algorithms.Micros) error {
		return write(frames.Frame{Kind: frames.Records, Written: written, Body: records})
	}
	switch {
	case i == 0:
		return cmp.Or(passing(s.Engine.AwaitFingerprints()), s.writeShared(write))
	case i == 1 && s.Node == nil:
		return passing(s.Log.Copy(0, shards.Stripes, writeRecords))
	case 0 < i && i <= cluster.Partitions && s.Node != nil:
		return passing(s.Node.CopyPartition(i-1, writeRecords))
	}
	return fmt.Errorf("a backup has no part %d", i)
}

func (s *Service) writeShared(write func(frames.Frame) error) (err error) {
	if sources, _, _ := s.Scripts.LoadedSince(0); len(sources) > 0 {
		err = write(frames.Frame{Kind: frames.Scripts, Written: s.Engine.Now(), Body: frames.EncodeScripts(sources, false)})
	}
	if sources, _ := s.Scripts.LibrarySources(); len(sources) > 0 && err == nil {
		err = write(frames.Frame{Kind: frames.Libraries, Written: s.Engine.Now(), Body: frames.EncodeLibraries(sources)})
	}
	if text := s.Engine.Policies.Load().Source(); text != nil && err == nil {
		err = write(frames.Frame{Kind: frames.Policies, Written: s.Engine.Now(), Body: text})
	}
	return err
}

// passing marks an error as one that may pass, unless it is known not to.
func passing(err error) error {
	if err == nil || errors.Is(err, shards.ErrFull) || errors.Is(err, codec.ErrMalformed) {
		return err
	}
	return PassingError{err}
}

// Restore takes in a frame of a backup, and returns how many keys were evicted meanwhile.
// A frame may be given twice.
func (s *Service) Restore(f frames.Frame, by []slog.Attr) (evicted int64, err error) {
	switch {
	case f.Kind == frames.Scripts:
		return 0, s.restoreScripts(f.Body)
	case f.Kind == frames.Libraries:
		return 0, s.restoreLibraries(f.Body)
	case f.Kind == frames.Policies:
		return 0, s.RestorePolicies(slices.Clone(f.Body), by)
	case f.Kind == frames.End:
		return 0, s.persist()
	case f.Kind != frames.Records:
		return 0, codec.ErrMalformed
	case s.Node != nil:
		evicted, err = s.Node.Restore(f.Body, f.Written)
		return evicted, passing(err)
	}
	store := s.Engine.Store
	before := store.Evictions() + store.HiddenEvictions()
	err = store.Restore(f.Body, f.Written, s.Engine.Now())
	return store.Evictions() + store.HiddenEvictions() - before, err
}

func (s *Service) restoreScripts(body []byte) error {
	sources, _, err := frames.DecodeScripts(body)
	for i := 0; i < len(sources) && err == nil; i++ {
		var loaded *script.Script
		loaded, err = s.Scripts.Load(sources[i])
		if err == nil && s.Node != nil {
			err = passing(s.Node.ShareScript(loaded.Source()))
		}
	}
	return err
}

// checkFunctionNames names a library that would stay, and that has a function of the restored ones.
func checkFunctionNames(last, restored *script.Libraries) error {
	for _, library := range restored.All() {
		for _, f := range library.Functions {
			if other := last.Function([]byte(f.Name)); other != nil && restored.Find(other.Library().Name) == nil {
				const advice = "ERR the library %[1]s already has a function %[2]s: run FUNCTION DELETE %[1]s first"
				return resp.Error(fmt.Sprintf(advice, other.Library().Name, other.Name))
			}
		}
	}
	return nil
}

// restoreLibraries replaces those of the same name, and leaves the rest.
func (s *Service) restoreLibraries(body []byte) error {
	sources, _, err := frames.DecodeScripts(body)
	if err != nil {
		return err
	}
	restored, err := s.Scripts.CompileLibraries(sources)
	if err != nil {
		return err
	}
	err = s.Scripts.EditLibraries(func(last *script.Libraries) (*script.Libraries, error) {
		if err := checkFunctionNames(last, restored); err != nil {
			return nil, err
		}
		return last.With(restored.All()...)
	})
	if fault.Is[resp.Error](err) {
		return err
	}
	return passing(err)
}

func (s *Service) persist() error {
	const patience = 30 * time.Second
	switch storage := s.Storage(); {
	case s.Node != nil:
		return passing(s.Node.PersistEverywhere())
	case storage != nil:
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		return cmp.Or(storage.AwaitDurable(ctx, s.Log.Latest()), storage.Flush()) // libraries are in no commit
	}
	return nil
}
