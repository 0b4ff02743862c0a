package policy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/base/glob"
)

// Secret returns the policies whose subjects are credentials, with those that are retired.
func (s *Set) Secret() []*Policy { return s.secret }

// SecretsEpoch rises whenever a policy becomes secret.
func (s *Set) SecretsEpoch() uint64 { return s.secretsEpoch }

func (s *Set) inheritSecretsEpoch(old *Set) {
	wasSecret := map[string]bool{}
	for _, p := range old.secret {
		wasSecret[p.StoredAs] = true
	}
	s.secretsEpoch = old.secretsEpoch
	if slices.ContainsFunc(s.secret, func(p *Policy) bool { return !wasSecret[p.StoredAs] }) {
		s.secretsEpoch++
	}
}

// DeclinesFingerprints reports whether any policy says that it is not secret.
func (s *Set) DeclinesFingerprints() bool {
	return slices.ContainsFunc(s.WithRetired(), func(p *Policy) bool { return p.saysIfSecret && !p.IsSecret })
}

// CheckConsent refuses a backup's policies that would make one secret which says that it is not. That cannot be undone.
func (s *Set) CheckConsent(inForce *Set) error {
	for _, p := range inForce.WithRetired() {
		isTheSame := func(other *Policy) bool { return other.StoredAs == p.StoredAs }
		if p.saysIfSecret && !p.IsSecret && slices.ContainsFunc(s.secret, isTheSame) {
			return fmt.Errorf("the backup's policies would keep only fingerprints under %q, which has secret: false here: restore with --keep-policies", p.Name)
		}
	}
	return nil
}

// AppendSubject appends a value of the policy's header in the one form that it is counted under.
func (p *Policy) AppendSubject(buf, value []byte) []byte {
	if p.CanonicalSubjectHeader == "Authorization" {
		return access.AppendCredentials(buf, value)
	}
	return append(buf, value...)
}

// Shown returns one of the policy's patterns as it may be shown. A plain name may be a secret.
func (p *Policy) Shown(pattern string) string {
	if _, isNetwork := access.ParseNetwork(pattern); !p.IsSecret || isNetwork || strings.ContainsAny(pattern, wildcardMarks) {
		return pattern
	}
	return string(fingerprint.Of([]byte(pattern)))
}

// ShownScope does so for the scope of a Replacement.
func (p *Policy) ShownScope(scope string) string {
	if pattern, isOverride := strings.CutPrefix(scope, "for "); isOverride {
		return "for " + p.Shown(pattern)
	}
	return scope
}

// WildcardOf returns the pattern of the first override with a wildcard that a secret matches, or nil.
func (p *Policy) WildcardOf(secret []byte) []byte { return p.overrides.wildcards.first(secret).pattern }

// ChooseConcealed is Choose for a fingerprint. The secret is nil if it is not at hand, and the wildcard is as WildcardOf gave it.
func (p *Policy) ChooseConcealed(name, secret, wildcard []byte) (c Choice) {
	if len(p.exempt.values)+len(p.overrides.values) == 0 {
		return c
	}
	_, c.IsExempt = p.exempt.at(p.exempt.firstNamed(name))
	c.IsExempt = c.IsExempt || secret != nil && p.exempt.wildcards.first(secret).index != noMatch
	first := p.overrides.firstNamed(name)
	for _, w := range p.overrides.wildcards.all {
		if bytes.Equal(w.pattern, wildcard) || glob.Match(w.pattern, nil) {
			first = min(first, w.index)
			break
		}
	}
	c.override, _ = p.overrides.at(first)
	return c
}

// firstNamed returns the index of the first plain name that is a fingerprint, or has it.
func (p *patterns[T]) firstNamed(name []byte) int {
	p.indexesFingerprints.Do(func() {
		p.byFingerprint = make(map[string]int, len(p.plain))
		for written, i := range p.plain {
			_, isNetwork := access.ParseNetwork(written)
			key := string(fingerprint.Of([]byte(written)))
			if earlier, isKnown := p.byFingerprint[key]; !isNetwork && (!isKnown || i < earlier) {
				p.byFingerprint[key] = i
			}
		}
	})
	if i, ok := p.byFingerprint[string(name)]; ok {
		return i
	}
	return noMatch
}

// StoredName returns what a secret policy most likely has a name under, if nothing says whether that is an address's.
func (p *Policy) StoredName(name []byte) []byte {
	if _, isAddress := access.ParseNetwork(string(name)); isAddress && p.SeparatesAddresses() {
		return name
	}
	return fingerprint.Of(name)
}

// HasWildcards reports whether any override's pattern has one.
func (p *Policy) HasWildcards() bool { return len(p.overrides.wildcards.all) > 0 }
