package envoy

import (
	"crypto/rand"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/policy"
)

// cancelWithin is how long a spend is remembered, in case a later descriptor denies the request.
const cancelWithin = 10 * algorithms.Second

// check is a descriptor that names a policy.
type check struct {
	*descriptor
	policy *policy.Policy
	// id, unless nil, is that of a spend that can be cancelled.
	id []byte
}

// checkPolicies decides the descriptors that name policies, so that a denied request spends
// nothing from any of them.
//
// Their subjects may have different owners, so no lock covers them all. It looks at each
// first, and spends only if all would pass. One may still be denied then, if another request
// came between, or the same subject comes twice. The spends before it are then cancelled.
func (c *call) checkPolicies() error {
	checks, err := c.findChecks()
	if err != nil {
		return err
	}
	if len(checks) > 1 || len(checks) == 1 && c.isDenied() {
		if err := c.askEach(checks, look); err != nil {
			return err
		}
		// Those that deny go first, and are asked in earnest: that counts the denial, and starts any ban.
		slices.SortStableFunc(checks, func(a, b check) int { return int(b.status.Code - a.status.Code) })
	}
	err = c.spendUntilDenied(checks)
	if err != nil || c.isDenied() {
		c.cancel(slices.DeleteFunc(checks, func(ch check) bool { return ch.id == nil || ch.isOver() }))
	}
	return err
}

func (c *call) spendUntilDenied(checks []check) error {
	for i := 0; i < len(checks) && (checks[i].isOver() || !c.isDenied()); i++ {
		next := &checks[i]
		if mayBeCancelled := i < len(checks)-1 || next.isOver(); mayBeCancelled && next.hits > 0 {
			next.id = []byte(rand.Text())
		}
		if err := c.ask(next, spend); err != nil {
			return err
		}
	}
	return nil
}

// cancel has no error to give. A spend that stays does not make the request's denial wrong.
func (c *call) cancel(spent []check) {
	for i := range spent {
		_ = c.ask(&spent[i], cancel)
	}
	_ = c.askEach(spent, look) // for their statuses
}

func (c *call) askEach(checks []check, a action) error {
	for i := range checks {
		if err := c.ask(&checks[i], a); err != nil {
			return err
		}
	}
	return nil
}

// findChecks leaves out negative and forced hits, which it applies whatever becomes of the request.
func (c *call) findChecks() ([]check, error) {
	c.checks = c.checks[:0]
	for i := range c.descriptors {
		d := &c.descriptors[i]
		if !d.hasPolicy() {
			continue
		}
		p, err := d.Rule.Policy.Find(c.service.host.Engine.Policies.Load())
		if err != nil {
			return nil, requestError{err}
		}
		ch := check{descriptor: d, policy: p}
		switch {
		case d.isNegative:
			err = c.ask(&ch, refund)
		case d.Rule.Policy.Forces:
			err = c.ask(&ch, spend)
		default:
			c.checks = append(c.checks, ch)
		}
		if err != nil {
			return nil, err
		}
	}
	return c.checks, nil
}
