package envoy

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/rlserver/rlserver/internal/base/audit"
	"github.com/rlserver/rlserver/internal/base/periodic"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

// files is what is known of the directory.
type files struct {
	mu      sync.Mutex
	watcher periodic.Watcher[[]rules.File]
	// fitted are the policies that the rules were last compared with.
	fitted *policy.Set
}

func newRulesWatcher(dir string) periodic.Watcher[[]rules.File] {
	return periodic.Watcher[[]rules.File]{
		Read:  func() ([]rules.File, error) { return rules.Read(dir) },
		Equal: func(a, b []rules.File) bool { return slices.EqualFunc(a, b, rules.File.Equal) },
	}
}

// Reload implements frontend.FrontEnd. After a mistake, the old rules stay in force.
func (s *Service) Reload() error {
	if s.options.XDS != nil {
		return nil
	}
	s.files.mu.Lock()
	defer s.files.mu.Unlock()
	return s.adopt(s.files.watcher.Take())
}

func (s *Service) adopt(r periodic.Reading[[]rules.File]) error {
	var set *rules.Set
	err := r.Err
	if err == nil {
		set, err = rules.Parse(r.Contents, s.options.MergesDomains)
	}
	s.files.fitted = nil
	s.stats.noteLoad(set)
	if err != nil {
		return err
	}
	old := s.rules.Swap(set)
	log, from := s.host.Logger, s.options.Dir
	if s.options.XDS != nil {
		from = s.options.XDS.Addr
	}
	log.Info("loaded Envoy's rules", "from", from, "domains", set.Domains(), "rules", len(set.Rules))
	if old != nil {
		audit.LogReload(log, slices.Values(set.ChangesSince(old, s.mayBeSecret)), slog.String("from", from))
	}
	if len(set.Rules) == 0 {
		log.Warn("Envoy's rules have no limit, so every request will pass", "from", from)
	}
	for _, warning := range set.Warnings {
		log.Warn("a part of Envoy's rules has no effect", "warning", warning.Error())
	}
	return nil
}

// mayBeSecret is true of a policy that is unknown too, since its file may be about to follow.
func (s *Service) mayBeSecret(name string) bool {
	p, err := s.host.Engine.Policies.Load().FindStored([]byte(name))
	return err != nil || p.IsSecret
}

func (s *Service) pollFiles() {
	f := &s.files
	f.mu.Lock()
	defer f.mu.Unlock()
	if present, hasChanged := f.watcher.Poll(); hasChanged {
		if err := s.adopt(present); err != nil {
			s.host.Logger.Error("Envoy's rules were not reloaded, and the old ones stay in force", "error", err.Error())
		}
	}

	// This is no reason to refuse either file: they change apart, and a node hears of its policies late.
	if policies := s.host.Engine.Policies.Load(); policies != f.fitted && s.host.Readiness() == nil {
		f.fitted = policies
		if err := s.rules.Load().Fit(policies); err != nil {
			s.host.Logger.Warn("one of Envoy's rules does not fit the policies, so its requests get errors", "error", err.Error())
		}
	}
}
