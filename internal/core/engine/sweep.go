package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/base/glob"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

func (e *Engine) sweepOf(c *Caller, stripe uint8) *account.Sweep {
	return &account.Sweep{Store: e.Store, Stripe: int(stripe), Now: e.Now, Pause: func() { e.pause(c) }}
}

const errPurgeByPattern policy.CallError = "the policy keeps only fingerprints, which a pattern cannot see into: give one subject, its fingerprint, or *"

// PurgeQuery asks for a purge of one stripe.
type PurgeQuery struct {
	Policy, Pattern []byte
	Stripe          uint8
}

// Purge deletes all that is stored about a policy's subjects that match a pattern, on whichever nodes have
// it, and returns how many those were. That is durable, if the server saves anything. After an error it may be run again.
func (e *Engine) Purge(c *Caller, policyName, pattern []byte) (subjects int, err error) {
	p, err := e.PoliciesFor(c).FindStored(policyName)
	switch patternErr := glob.Check(pattern); {
	case !c.User.May(access.Administer):
		return 0, Forbid(c.User, "purge")
	case err != nil:
		return 0, err
	case patternErr != nil:
		return 0, limiter.Invalid("pattern", pattern, patternErr)
	case !e.Store.IsUpgraded():
		return 0, shards.ErrNotUpgraded
	}
	first, last := 0, shards.Stripes-1
	literal, isLiteral := glob.Literal(pattern)
	if isLiteral { // all that is stored of one subject is in its slot
		first = shards.StripeOfSlot(fingerprint.SlotOf(literal))
		last = first
	}
	for stripe := first; stripe <= last && err == nil; stripe++ {
		var a PeerResponse
		a, err = e.askAboutStripe(c, stripe, PeerRequest{Purge: &PurgeQuery{policyName, pattern, uint8(stripe)}})
		subjects += a.Purged
	}
	isForSecrets := p.IsSecret && !isLiteral && string(pattern) != "*" && !bytes.HasPrefix(pattern, []byte(fingerprint.Prefix))
	if err == nil && subjects == 0 && isForSecrets {
		return 0, errPurgeByPattern
	}
	if isLiteral {
		pattern = e.Shown(policyName, literal)
	}
	if e.AfterPurge != nil { // even if it found nothing, for the files may have what has expired
		e.AfterPurge()
	}
	e.Audit(c, "purged subjects", "purge", slog.String("policy", p.Name), escaped("pattern", string(pattern)),
		slog.Int("subjects", subjects), slog.Bool("complete", err == nil))
	return subjects, err
}

func (e *Engine) purgeStripe(c *Caller, q *PurgeQuery) (subjects int, err error) {
	p, err := e.PoliciesFor(c).FindStored(q.Policy)
	if err != nil {
		return 0, err
	}
	began, concealed := e.Now(), []byte(nil)
	if literal, ok := glob.Literal(q.Pattern); ok && p.IsSecret {
		concealed = fingerprint.Of(literal)
	}
	purged, err := e.sweepOf(c, q.Stripe).Purge(p, func(subject []byte) bool {
		return glob.Match(q.Pattern, subject) || concealed != nil && bytes.Equal(subject, concealed)
	})
	for subject := range purged {
		e.noteRoomFor(&account.Holder{Policy: p, Subject: []byte(subject)})
		e.noteRoomFor(&account.Holder{Policy: p, Subject: []byte(subject), IsAnonymous: true})
	}
	if err == nil && len(purged) > 0 && e.AwaitSafe != nil {
		err = e.AwaitCommit(changelog.Commit{Stripe: int(q.Stripe), Time: began})
	}
	return len(purged), err
}

// Prune deletes what has been kept for long enough from the stripes that this node serves.
func (e *Engine) Prune(ctx context.Context) (err error) {
	c := new(Caller)
	for stripe := 0; stripe < shards.Stripes && ctx.Err() == nil && e.Store.IsUpgraded(); stripe++ {
		if failure := e.sweepOf(c, uint8(stripe)).Prune(e.TrustedNow(), e.UsageKeep); !errors.Is(failure, shards.ErrNotServed) {
			err = cmp.Or(err, failure)
		}
	}
	return err
}

// StrandedQuery asks what some drops would strand in one stripe.
type StrandedQuery struct {
	Drops  []policy.Drop
	Stripe uint8
}

// StrandingError refuses policies that would put usage or customers out of reach.
type StrandingError string

func (e StrandingError) Error() string { return string(e) }

// CheckSuccessor returns a StrandingError if a new set of policies drops what is in use under an old one.
// Any other error says that this cannot be told for now.
func (e *Engine) CheckSuccessor(old, next *policy.Set) error {
	const maxNamed = 5
	drops := next.Drops(old)
	if (len(drops) > 0 || next.NeedsUpgrade()) && !e.Store.IsUpgraded() {
		return shards.ErrNotUpgraded
	}
	c, found := NewCaller("policies", access.Anyone), make([]account.Stranded, len(drops))
	for stripe := 0; stripe < shards.Stripes && len(drops) > 0; stripe++ {
		a, err := e.askAboutStripe(&c, stripe, PeerRequest{Stranded: &StrandedQuery{drops, uint8(stripe)}})
		if err != nil {
			return err
		}
		for i := range min(len(found), len(a.Stranded)) {
			found[i].Add(a.Stranded[i])
		}
	}
	var refusals []string
	for i, s := range found {
		if s.Usage+s.Terms > 0 && len(refusals) < maxNamed {
			refusals = append(refusals, fmt.Sprintf("it %s, which has %s. %s", drops[i].What, describeStranded(s), drops[i].Remedy))
		}
	}
	if refusals != nil {
		return StrandingError(strings.Join(refusals, "; and "))
	}
	return nil
}

func describeStranded(s account.Stranded) string {
	var parts []string
	if s.Usage > 0 {
		parts = append(parts, fmt.Sprintf("usage (%d)", s.Usage))
	}
	if s.Terms > 0 {
		parts = append(parts, fmt.Sprintf("assignments or grants (%d)", s.Terms))
	}
	return fmt.Sprintf("%s of subjects such as %s", strings.Join(parts, " and "), usertext.Quote(s.Example))
}
