package server

import (
	"time"

	"github.com/rlserver/rlserver/internal/cluster/survey"
	"github.com/rlserver/rlserver/internal/core/engine"
)

// availability returns why the server takes no new request, if it takes none. A node that
// has been told to stop goes on while it hands its keys over.
func (s *Server) availability() error {
	switch {
	case s.serving.Err() != nil, s.running.Err() != nil && s.cluster == nil:
		return engine.ErrShutdown
	case !s.isLoaded.Load():
		return engine.ErrLoading
	}
	return nil
}

// readiness returns why the server should get no traffic, if it should not.
func (s *Server) readiness() error {
	if s.running.Err() != nil {
		return engine.ErrShutdown
	}
	if err := s.availability(); err != nil || s.cluster == nil {
		return err
	}
	return s.cluster.Readiness()
}

// checkSettled returns why a rolling restart should not go on from this server, if it should not.
func (s *Server) checkSettled() error {
	if err := s.readiness(); err != nil || s.cluster == nil {
		return err
	}
	return s.cluster.State().CheckSettled()
}

func (s *Server) describeNode() survey.Node {
	usage := s.store.Walk(0).Usage()
	node := survey.Node{
		State: "up", Version: s.config.Version, UptimeSeconds: int64(time.Since(s.commands.Started).Seconds()),
		Keys: s.keyCount(), Accounts: usage.InFamilies(), Connections: s.commands.Stats().Open, HasStalePolicies: s.policyFile.isBroken.Load(),
		MemoryBytes: s.store.Bytes(), MaxMemoryBytes: s.MaxMemory(), Evictions: s.store.Evictions(), Fillers: s.largestFillers(),
	}
	node.HasOtherPolicies = s.hasOtherPolicies()
	if reloaded := s.policyFile.reloaded.Load(); reloaded != nil {
		node.ReloadedMs = max(1, time.Since(*reloaded).Milliseconds())
	}
	if err := s.readiness(); err != nil {
		node.Problem = err.Error()
	}
	if storage := s.storage.Load(); storage != nil {
		status := storage.Status()
		node.Storage = &survey.Storage{Bytes: status.Bytes, LagMs: status.SyncLag.Milliseconds()}
		if status.Err != nil {
			node.Storage.Error = status.Err.Error()
		}
	}
	return node
}
