package server

import (
	"context"
	"sync"
	"time"

	"github.com/rlserver/rlserver/internal/persist"
)

// withStorage loads the directory, keeps it up to date while serve runs, and then
// writes the rest.
func (s *Server) withStorage(serve func()) error {
	if s.config.Dir == "" {
		s.config.Logger.Info("state is in memory only, so a restart resets every limit; --dir keeps it")
		serve()
		return nil
	}
	started := time.Now()
	storage, err := persist.Open(s.serving, persist.Options{
		Dir: s.config.Dir, Salvage: s.config.Salvage, Store: s.store, Scripts: s.scripts,
		Now: s.now, Logger: s.config.Logger, WrapFile: s.wrapFile,
	})
	if err != nil {
		return err
	}
	s.storage.Store(storage)
	s.config.Logger.Info("loaded the state", "dir", s.config.Dir, "keys", s.keyCount(), "scripts", s.scripts.Len(),
		"took", time.Since(started).Round(time.Millisecond))

	// It runs on through shutdown, while the last commands are answered.
	saving, stop := context.WithCancel(context.Background())
	var background sync.WaitGroup
	background.Go(func() { storage.Run(saving) })
	serve()
	stop()
	background.Wait()
	return storage.Close()
}

// keyCount leaves the store's time alone, as a load needs.
func (s *Server) keyCount() int {
	usage := s.store.Walk(0).Usage()
	return usage.Total()
}
