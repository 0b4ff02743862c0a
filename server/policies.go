package server

import (
	"bytes"
	"os"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/yamlfile"
)

// policyFile is what is known of the policies file.
type policyFile struct {
	// tried is what was last loaded or refused. It is under Server.reloading.
	tried    reading
	isBroken atomic.Bool
}

// reading is a file's contents, or why there are none.
type reading struct {
	data []byte
	err  error
}

func (s *Server) readPolicies() (r reading) {
	r.data, r.err = yamlfile.ReadFile(s.config.PoliciesFile)
	return r
}

func (r reading) equals(other reading) bool {
	return (r.err == nil) == (other.err == nil) && bytes.Equal(r.data, other.data)
}

func (s *Server) loadPolicies() error {
	if s.config.PoliciesFile == "" {
		return nil
	}
	return s.adoptPolicies(s.readPolicies())
}

func (s *Server) adoptPolicies(r reading) error {
	var set *policy.Set
	err := r.err
	if err == nil {
		set, err = policy.Parse(s.config.PoliciesFile, r.data)
	}
	s.policyFile.tried = r
	s.policyFile.isBroken.Store(err != nil)
	if err != nil {
		return err
	}
	// A node uses its own file only until it hears what the cluster has.
	if s.cluster == nil || s.storage.Load() == nil {
		s.usePolicies(set, s.config.PoliciesFile)
	}
	if s.cluster != nil {
		var modified time.Time
		if info, err := os.Stat(s.config.PoliciesFile); err == nil {
			modified = info.ModTime()
		}
		s.cluster.OfferPolicies(r.data, modified)
	}
	return nil
}

func (s *Server) usePolicies(set *policy.Set, source string) {
	set.Succeed(s.policies.Load())
	s.policies.Store(set)
	s.config.Logger.Info("loaded the policies", "from", source, "policies", len(set.All()))
}

// watchPolicies compares contents, which sees every way of replacing a file, on
// every file system. They must be the same twice running, or the file may be half written.
func (s *Server) watchPolicies() {
	for previous := (reading{}); s.config.PoliciesFile != ""; {
		select {
		case <-s.serving.Done():
			return
		case <-time.After(s.tuning.policyPoll):
		}
		s.reloading.Lock()
		present := s.readPolicies()
		if present.equals(previous) && !present.equals(s.policyFile.tried) {
			if err := s.adoptPolicies(present); err != nil {
				s.config.Logger.Error("the policies were not reloaded, and the old ones stay in force", "error", err.Error())
			}
		}
		s.reloading.Unlock()
		previous = present
	}
}
