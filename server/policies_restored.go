package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/storage/persist"
)

// restoredPolicies came from a backup to a server that is on its own. They are in force, even
// after a restart, until the server's policies file changes.
type restoredPolicies struct {
	Text []byte
	// FileDigest is that file's at the time, or empty if there was none.
	FileDigest string
}

func (s *Server) restoredPoliciesPath() string {
	return filepath.Join(s.config.Dir, "restored-policies.json")
}

func (s *Server) restorePolicies(text []byte, by []slog.Attr) error {
	set, err := policy.Parse(cluster.FromBackup, text)
	if err == nil {
		err = set.CheckConsent(s.policies.Load())
	}
	if err == nil {
		err = s.vetPolicies(set, "the backup's file of policies")
	}
	if err != nil {
		return err
	}
	old := s.policies.Load()
	if s.cluster != nil {
		err = s.cluster.RestorePolicies(text)
	} else {
		err = s.useRestoredPolicies(set)
	}
	if err == nil {
		s.logPolicyChanges(old, set, cluster.FromBackup, by...)
	}
	return err
}

func (s *Server) useRestoredPolicies(set *policy.Set) (err error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if s.config.Dir != "" {
		restored := restoredPolicies{Text: set.Source(), FileDigest: s.policyFile.lastDigest()}
		err = persist.ReplaceFile(s.restoredPoliciesPath(), func(f *os.File) error { return json.NewEncoder(f).Encode(restored) })
	}
	if err == nil {
		s.usePolicies(set, cluster.FromBackup)
	}
	return err
}

// loadRestoredPolicies is for the start, once the directory is this server's. The first node
// of a cluster offers them as its own.
func (s *Server) loadRestoredPolicies() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	data, err := os.ReadFile(s.restoredPoliciesPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var restored restoredPolicies
	var set *policy.Set
	if err == nil {
		err = json.Unmarshal(data, &restored)
	}
	if err == nil {
		set, err = policy.Parse(cluster.FromBackup, restored.Text)
	}
	switch own := s.policyFile.lastDigest(); {
	case err != nil:
		return fmt.Errorf("cannot load %s, which can be deleted to go without those policies: %w", s.restoredPoliciesPath(), err)
	case own != "" && own != restored.FileDigest:
		s.forgetRestoredPolicies()
	case s.cluster == nil:
		s.usePolicies(set, cluster.FromBackup)
	case own == "":
		s.cluster.OfferPolicies(restored.Text, set.Digest(), time.Time{})
	}
	return nil
}

func (s *Server) forgetRestoredPolicies() {
	if err := os.Remove(s.restoredPoliciesPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.config.Logger.Warn("cannot delete the policies that were restored", "error", err.Error())
	}
}
