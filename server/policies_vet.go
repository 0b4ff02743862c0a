package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/storage/persist"
)

// New policies are compared with those that were last in force, and refused if they drop what is in use. A
// cluster keeps those in its state, and a server that is on its own in its directory.

func (s *Server) lastPoliciesPath() string { return filepath.Join(s.config.Dir, "last-policies.yaml") }

// vetPolicies passes anything until the state is loaded. vetPoliciesAtStart then makes up for that.
func (s *Server) vetPolicies(set *policy.Set, source string) error {
	last := s.lastPolicies.Load()
	if last == nil {
		return nil
	}
	err := s.engine.CheckSuccessor(last, set)
	if fault.Is[engine.StrandingError](err) {
		return fmt.Errorf("%s is refused: %w", source, err)
	}
	return err
}

// vetPoliciesAtStart leaves it to a node to vet its file once it has joined.
func (s *Server) vetPoliciesAtStart() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	last, err := new(policy.Set), error(nil)
	if s.config.Dir != "" {
		last, err = policy.Load(s.lastPoliciesPath())
	}
	if errors.Is(err, fs.ErrNotExist) {
		last = new(policy.Set)
	} else if err != nil {
		return fmt.Errorf("cannot load the policies that were last in force, whose file can be deleted to start without comparing them: %w", err)
	}
	s.lastPolicies.Store(last)
	set := s.policies.Load()
	if s.cluster != nil || set.Source() == nil {
		return nil
	}
	if err := s.vetPolicies(set, s.config.PoliciesFile); err != nil {
		return fmt.Errorf("%w. The policies that were last in force are in %s", err, s.lastPoliciesPath())
	}
	if last.Source() != nil {
		s.logPolicyChanges(last, set, s.config.PoliciesFile)
	}
	s.rememberPolicies(set)
	return nil
}

// rememberPolicies is for a set that has been vetted, or is the cluster's.
func (s *Server) rememberPolicies(set *policy.Set) {
	last := s.lastPolicies.Load()
	if last == nil {
		return
	}
	s.lastPolicies.Store(set)
	if s.config.Dir == "" || s.cluster != nil || last.Digest() == set.Digest() {
		return
	}
	err := persist.ReplaceFile(s.lastPoliciesPath(), func(f *os.File) error {
		_, err := f.Write(set.Source())
		return err
	})
	if err != nil {
		s.config.Logger.Warn("cannot save the policies, so the next start will compare its file with older ones", "error", err.Error())
	}
}
