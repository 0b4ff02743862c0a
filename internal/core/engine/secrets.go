package engine

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/fingerprint"
	"github.com/rlserver/rlserver/internal/core/account"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/shards"
)

// Under a secret policy, a subject is stored by its fingerprint. What was stored by its real value, before the policy
// was secret or in a backup, is renamed a stripe at a time: in the background, or by the first call that needs the stripe.

// secrets is how far that has come.
type secrets struct {
	// concealed has for each stripe the epoch as of which it holds no secret.
	concealed [shards.Stripes]atomic.Uint64
	sweeping  [shards.Stripes]sync.Mutex
	// afterRestore has for each stripe the last restore that it has been swept after. It is under that lock.
	afterRestore [shards.Stripes]uint64
	// heldUntil, unless 0, puts off all of it.
	heldUntil  atomic.Int64
	hasRenamed [shards.Stripes]atomic.Bool
}

var errConcealing = fault.New(fault.TryAgain, "the policy's subjects are being given fingerprints, which takes a moment")

// HoldFingerprints puts them off for a while, or for 0 no longer, since a file that wants none may yet come into force.
func (e *Engine) HoldFingerprints(d algorithms.Micros) {
	if d != 0 {
		d += e.Now()
	}
	e.secrets.heldUntil.Store(int64(d))
}

func (e *Engine) usesFingerprints() bool {
	held := e.secrets.heldUntil.Load()
	return e.Store.IsUpgraded() && (held == 0 || held < int64(e.Now()))
}

func (e *Engine) secretsEpoch() uint64 {
	return 1 + e.Policies.Load().SecretsEpoch() + e.Store.Restores()
}

// conceal gives a holder under a secret policy its fingerprint and its label. It needs the stripe to be this node's.
func (e *Engine) conceal(c *Caller, h *account.Holder, buf []byte) error {
	if !h.Policy.IsSecret || h.IsAnonymous && h.Policy.SeparatesAddresses() || !e.usesFingerprints() {
		return authorizeName(c.User, h.Subject)
	}
	stripe := shards.StripeOfSlot(fingerprint.SlotOf(h.Subject))
	if err := e.concealStripe(c, stripe); err != nil {
		return err
	}
	if !fingerprint.Is(h.Subject) {
		h.Conceal(buf, e.prefixOf(h.Subject))
		return nil
	}
	if c.User.Prefixes == nil && !h.Policy.HasWildcards() {
		return nil
	}
	err := e.readLabel(c, h, stripe)
	return cmp.Or(err, authorizeName(c.User, h.Label.Prefix))
}

func (e *Engine) prefixOf(secret []byte) []byte {
	if e.Users == nil {
		return nil
	}
	return secret[:e.Users().LongestPrefixOf(secret)]
}

func (e *Engine) readLabel(c *Caller, h *account.Holder, stripe int) error {
	if c.View != nil {
		h.ReadLabel(c.View)
		return nil
	}
	if c.MustNotWait {
		return limiter.ErrBusy
	}
	return e.Store.Read(stripe, e.Now(), func(r shards.Reader) { h.ReadLabel(r) })
}

func (e *Engine) concealIfAny(c *Caller, stripe int) error {
	if len(e.Policies.Load().Secret()) == 0 || !e.usesFingerprints() {
		return nil
	}
	return e.concealStripe(c, stripe)
}

// concealStripe returns once the stripe holds no secret.
func (e *Engine) concealStripe(c *Caller, stripe int) error {
	s := &e.secrets
	switch {
	case s.concealed[stripe].Load() == e.secretsEpoch():
		return nil
	case c.MustNotWait:
		return limiter.ErrBusy
	case c.View != nil: // whose keys the sweep might wait for
		c.View.Abandon()
		return errConcealing
	}
	s.sweeping[stripe].Lock()
	defer s.sweeping[stripe].Unlock()
	epoch, restore := e.secretsEpoch(), e.Store.Restores()
	if s.concealed[stripe].Load() == epoch {
		return nil
	}
	hasRenamed, err := e.sweepOf(c, uint8(stripe)).Conceal(account.Concealment{
		Policies: e.Policies.Load().Secret(), PrefixOf: e.prefixOf, Overwrites: restore != s.afterRestore[stripe],
	})
	if hasRenamed {
		s.hasRenamed[stripe].Store(true)
	}
	if err == nil {
		s.afterRestore[stripe] = restore
		s.concealed[stripe].Store(epoch)
	}
	return err
}

// ConcealAll goes over the stripes that this node serves, and reports whether anything has been renamed
// since it last did. The replicas then have that too.
func (e *Engine) ConcealAll(ctx context.Context) (hasRenamed bool) {
	c := new(Caller)
	for stripe := 0; stripe < shards.Stripes && ctx.Err() == nil && len(e.Policies.Load().Secret()) > 0 && e.usesFingerprints(); stripe++ {
		if e.secrets.concealed[stripe].Load() != e.secretsEpoch() && e.Store.Read(stripe, e.Now(), func(shards.Reader) {}) == nil {
			_ = e.concealStripe(c, stripe) // it fails only if the stripe has just gone to another node
		}
	}
	var commits []changelog.Commit
	for stripe := range shards.Stripes {
		if e.secrets.hasRenamed[stripe].Swap(false) {
			commits = append(commits, changelog.Commit{Stripe: stripe, Time: e.Now()})
		}
	}
	if commits != nil && e.Router != nil {
		e.AwaitCommits(commits)
	}
	return commits != nil
}

// AwaitFingerprints returns once no node stores a secret.
func (e *Engine) AwaitFingerprints() (err error) {
	c := NewCaller("backup", access.Anyone)
	for stripe := 0; stripe < shards.Stripes && err == nil && len(e.Policies.Load().Secret()) > 0 && e.usesFingerprints(); stripe++ {
		_, err = e.askAboutStripe(&c, stripe, PeerRequest{Conceal: &stripe})
	}
	return err
}

// Shown returns a subject as it may be logged. With no policy, it goes by whether any is secret.
func (e *Engine) Shown(policyName, subject []byte) []byte {
	set := e.Policies.Load()
	p, err := set.FindStored(policyName)
	if _, isAddress := access.ParseClients(string(subject)); isAddress || err == nil && !p.IsSecret || len(set.Secret()) == 0 {
		return subject
	}
	return fingerprint.Of(subject)
}
