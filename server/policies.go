package server

import (
	"bytes"
	"cmp"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rlserver/rlserver/internal/base/audit"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/base/yamlfile"
	"github.com/rlserver/rlserver/internal/core/policy"
)

// policyFile is what is known of the policies file.
type policyFile struct {
	// watcher is under Server.reloading.
	watcher  periodic.Watcher[[]byte]
	isBroken atomic.Bool
	// isProposed says that a node is about to make it the cluster's, which is then a change and not a replay of one.
	isProposed atomic.Bool
	// digest is that of the last version that had no mistake.
	digest  atomic.Pointer[string]
	parsing sync.Mutex
	// parsed is the last text that was read, until it is put in force. It may come again as the cluster's.
	parsed atomic.Pointer[policy.Set]
	// size is that text's, which says how much memory the next change will take.
	size atomic.Int64
	// reloaded is when the policies in force last changed, if they have since the start.
	reloaded atomic.Pointer[time.Time]
	// differed is since when that has not been in force, and wasWarnedOf the policies that
	// then were. They are for watchPolicies.
	differed    time.Time
	wasWarnedOf string
}

func (f *policyFile) lastDigest() string { return *cmp.Or(f.digest.Load(), new(string)) }

// parse reads a large text once, though it comes both from the node's own file and from the cluster.
func (f *policyFile) parse(source string, text []byte) (*policy.Set, error) {
	f.parsing.Lock()
	defer f.parsing.Unlock()
	if last := f.parsed.Load(); last != nil && bytes.Equal(last.Source(), text) {
		return last, nil
	}
	f.size.Store(int64(len(text)))
	set, err := policy.Parse(source, text)
	f.parsed.Store(set)
	return set, err
}

// hasOtherPolicies reports whether the server has a file that differs from what is in force.
func (s *Server) hasOtherPolicies() bool {
	own := s.policyFile.lastDigest()
	return own != "" && own != s.policies.Load().Digest()
}

func newPoliciesWatcher(path string) periodic.Watcher[[]byte] {
	return periodic.Watcher[[]byte]{Read: func() ([]byte, error) { return yamlfile.ReadFile(path) }, Equal: bytes.Equal}
}

func (s *Server) loadPolicies() error {
	if s.config.PoliciesFile == "" {
		return nil
	}
	return s.adoptPolicies(s.policyFile.watcher.Take())
}

func (s *Server) adoptPolicies(r periodic.Reading[[]byte]) error {
	var set *policy.Set
	err := r.Err
	if err == nil {
		set, err = s.policyFile.parse(s.config.PoliciesFile, r.Contents)
	}
	isChanged := err == nil && set.Digest() != s.policyFile.lastDigest()
	// A node uses its own file only until it hears what the cluster has. Restored policies
	// stay until the file changes.
	isUsed := s.cluster == nil && (isChanged || !s.hasOtherPolicies()) || s.cluster != nil && s.storage.Load() == nil
	if err == nil && isUsed {
		err = s.vetPolicies(set, s.config.PoliciesFile)
	}
	s.policyFile.isBroken.Store(err != nil)
	if err != nil {
		return err
	}
	s.policyFile.digest.Store(new(set.Digest()))
	if last := s.lastPolicies.Load(); isUsed && last != nil {
		s.logPolicyChanges(last, set, s.config.PoliciesFile)
	}
	if isUsed {
		s.usePolicies(set, s.config.PoliciesFile)
	}
	if s.cluster != nil {
		var modified time.Time
		if info, err := os.Stat(s.config.PoliciesFile); err == nil {
			modified = info.ModTime()
		}
		s.cluster.OfferPolicies(r.Contents, set.Digest(), modified)
	} else if isChanged && s.storage.Load() != nil {
		s.forgetRestoredPolicies()
	}
	return nil
}

func (s *Server) usePolicies(set *policy.Set, source string) {
	s.policyFile.parsed.CompareAndSwap(set, nil) // a set is put in force only once
	s.rememberPolicies(set)
	if s.isLoaded.Load() && set.Digest() != s.policies.Load().Digest() {
		s.policyFile.reloaded.Store(new(time.Now()))
	}
	set.Succeed(s.policies.Load())
	s.policies.Store(set)
	if s.engine != nil {
		s.engine.HoldFingerprints(0)
		s.engine.NoteRoomInAll()
	}
	s.config.Logger.Info("loaded the policies", "from", source, "policies", len(set.All()))
	for _, warning := range set.Warnings() {
		s.config.Logger.Warn("a rule in the policies may not do what was meant", "warning", warning)
	}
	if i := slices.IndexFunc(set.All(), func(p *policy.Policy) bool { return p.HasDurable }); i >= 0 && s.config.Dir == "" {
		s.config.Logger.Warn("a policy has a durable limit, so calls that charge it will fail: start the server with --dir", "policy", set.All()[i].Name)
	}
}

// logPolicyChanges is for the node whose file or client has brought the policies, so that a cluster logs them once.
func (s *Server) logPolicyChanges(old, next *policy.Set, source string, by ...slog.Attr) {
	audit.LogReload(s.config.Logger, next.ChangesSince(old), append(by, slog.String("from", source))...)
}

func (s *Server) watchPolicies() {
	if s.config.PoliciesFile == "" {
		return
	}
	periodic.Every(s.serving, s.tuning.policyPoll, func() {
		s.pollPolicies()
		s.warnIfPoliciesDiffer()
	})
}

func (s *Server) pollPolicies() {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	present, hasChanged := s.policyFile.watcher.Poll()
	if !hasChanged {
		return
	}
	if err := s.adoptPolicies(present); err != nil {
		s.config.Logger.Error("the policies were not reloaded, and the old ones stay in force", "error", err.Error())
	}
}

// warnIfPoliciesDiffer allows a node's own change a moment to come into force.
func (s *Server) warnIfPoliciesDiffer() {
	f := &s.policyFile
	both := f.lastDigest() + s.policies.Load().Digest()
	switch {
	case !s.hasOtherPolicies() || s.readiness() != nil:
		f.differed, f.wasWarnedOf = time.Time{}, ""
	case f.differed.IsZero():
		f.differed = time.Now()
	case time.Since(f.differed) > 16*s.tuning.policyPoll && f.wasWarnedOf != both:
		f.wasWarnedOf = both
		s.config.Logger.Warn("the policies file differs from the policies in force, which stay until a file changes", "file", s.config.PoliciesFile)
	}
}

// concealInterval is how soon after a policy has become secret, or a stripe this node's, its subjects get fingerprints.
const concealInterval = 100 * time.Millisecond

// conceal also rids the files of the secrets that it has replaced.
func (s *Server) conceal() {
	if s.engine.ConcealAll(s.serving) {
		s.config.Logger.Info("replaced stored secrets with their fingerprints")
		s.survey.SaveEverywhere()
	}
}
