package server

import (
	"log/slog"
	"sync"

	"github.com/rlserver/rlserver/internal/base/memory"
)

// memoryBound is what decides the store's.
type memoryBound struct {
	mu sync.Mutex
	// isChosen says that an operator has set it, so that it does not follow the process's limit.
	isChosen bool
	// limit is the process's, as it was last seen.
	limit int64
}

// MaxMemory returns the bound on the bytes that keys take, or 0 if there is none. CONFIG SET can change it.
func (s *Server) MaxMemory() int64 { return s.store.Bound() }

func (s *Server) setMaxMemory(bound int64) (was int64) {
	s.bound.mu.Lock()
	defer s.bound.mu.Unlock()
	was, s.bound.isChosen = s.store.Bound(), true
	s.store.SetBound(bound)
	return was
}

// makeRoomToLoad lets in all the saved keys that fit, as the limit may have shrunk since they were saved.
func (s *Server) makeRoomToLoad() {
	if s.config.MemoryLimit != nil && !s.bound.isChosen {
		s.store.SetBound(memory.LargestBound(s.config.MemoryLimit()))
	}
}

// followMemoryLimit is for once the state is loaded.
func (s *Server) followMemoryLimit() {
	if s.config.MemoryLimit == nil {
		return
	}
	b := &s.bound
	b.mu.Lock()
	defer b.mu.Unlock()
	limit, was := s.config.MemoryLimit(), b.limit
	if limit == 0 {
		return
	}
	b.limit = limit
	if !b.isChosen {
		s.store.SetBound(memory.NextBound(limit, s.store.Bound(), s.store.Bytes()))
	}
	if limit == was {
		return
	}
	sizes := []any{slog.Int64("limit", limit), slog.Int64("maxmemory", s.store.Bound())}
	if was != 0 {
		s.config.Logger.Info("the process's memory limit has changed", append(sizes, slog.Int64("was", was))...)
	}
	if s.store.Bound() > memory.LargestBound(limit) {
		s.config.Logger.Warn("maxmemory does not fit the process's memory limit, so the system may kill the server", sizes...)
	}
}
