package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/internal/storage/persist"
)

// withStorage loads the directory, keeps it up to date while serve runs, and then
// writes the rest.
func (s *Server) withStorage(serve func() error) error {
	if s.config.Dir == "" {
		s.config.Logger.Info("state is in memory only, so a restart resets every limit; --dir keeps it")
		return serve()
	}
	for _, name := range []string{"dump.rdb", "appendonly.aof", "appendonlydir"} {
		if _, err := os.Stat(filepath.Join(s.config.Dir, name)); err == nil {
			s.config.Logger.Warn("Redis's files are not loaded: start a Redis on this one, and bring its keys over with rlserver copy", "file", filepath.Join(s.config.Dir, name))
		}
	}
	if _, err := os.Stat(s.config.Dir); errors.Is(err, fs.ErrNotExist) {
		s.config.Logger.Warn("the directory does not exist, so a new, empty one is made: if you expected stored state, check --dir", "dir", s.config.Dir)
	}
	started := time.Now()
	options := persist.Options{
		Dir: s.config.Dir, Disk: s.disk, Salvage: s.config.Salvage, Store: s.store, Log: s.changes, Scripts: s.scripts,
		Now: s.now, Logger: s.config.Logger, Vet: s.checkClockAtStart,
	}
	storage, err := persist.Open(s.serving, options)
	if err != nil {
		return err
	}
	s.storage.Store(storage)
	usage := s.store.Walk(0).Usage()
	s.config.Logger.Info("loaded the state", "dir", s.config.Dir, "keys", usage.Stored(), "scripts", s.scripts.Len(),
		"took", time.Since(started).Round(time.Millisecond))

	// It runs on through shutdown, while the last commands are answered.
	saving, stop := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() { storage.Run(saving) })
	background.Go(func() {
		for _ = s.saveTrust(); periodic.Sleep(saving, trustSaveInterval); {
			_ = s.saveTrust()
		}
		_ = s.saveTrust()
	})
	err = s.loadRestoredPolicies()
	if err == nil {
		err = serve()
	}
	stop()
	background.Wait()
	return errors.Join(err, storage.Close())
}

func (s *Server) awaitSafe(ctx context.Context, commits []changelog.Commit) {
	if s.cluster != nil {
		s.cluster.AwaitSafe(ctx, commits)
		return
	}
	err := s.storage.Load().AwaitDurable(ctx, s.changes.Latest())
	for i := range commits {
		commits[i].Err = err
	}
}

// keyCount is of the keys that this node owns. It leaves the store's time alone, as
// a load needs.
func (s *Server) keyCount() (keys int) {
	for _, n := range s.store.Walk(0).Usage().Keys {
		keys += n
	}
	return keys
}

// sweptStore is the server's store as package expiry needs it.
type sweptStore struct{ server *Server }

func (t sweptStore) Sweep(cursor uint64) uint64 {
	return t.server.store.Walk(t.server.now()).Sweep(cursor)
}

func (t sweptStore) Bytes() int { return int(t.server.store.Bytes()) }

func (s *Server) saveSoon() {
	if storage := s.storage.Load(); storage != nil {
		storage.SaveSoon()
	}
}
