package account

import (
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/grammar"
	"github.com/rlserver/rlserver/internal/limiter"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/shards"
)

// Purpose is what a check is made for.
type Purpose uint8

// The purposes. All but ToDecide are for a look that costs nothing.
const (
	ToDecide Purpose = iota
	// ToInspect also finds the subject's Standing.
	ToInspect
	// ToRefresh comes after a change of terms. It stores the keys and meters as the new rules see them.
	ToRefresh
)

// Check turns a call into a request, and keeps the subject's records in step with its decision.
// One that is used again keeps its memory.
type Check struct {
	Purpose Purpose
	// Standing is set for ToInspect.
	Standing *Standing

	policy.Filling
	holder  Holder
	request *limiter.Request
	call    *grammar.Call

	// names are of the hidden records: the roster, if it has one, and then each meter.
	names     [][]byte
	hasRoster bool
	meters    []layerMeter

	// mayHaveTerms is false if nobody has any under the policy.
	mayHaveTerms bool
	termsCopy    []byte
	terms        terms
	rulings      []ruling
	roster       roster
	// now is the time that the terms are read at.
	now   algorithms.Micros
	entry shards.Entry
}

type layerMeter struct {
	layer int
	meter
	windowStart algorithms.Micros
	ruling      ruling
}

// Fill gives a request its layers. Unless mustLook, it does not look for terms under a policy for which
// the store has never had any, so a call that comes while the first are assigned may go without.
func (c *Check) Fill(r *limiter.Request, h Holder, call *grammar.Call, store *shards.Store, mustLook bool) error {
	p := h.Policy
	c.names, c.meters = c.names[:0], c.meters[:0]
	if err := c.Filling.Fill(r, p, h.Subject, h.IsAnonymous, call); err != nil || c.IsExempt {
		return err
	}
	c.mayHaveTerms, c.hasRoster = mustLook || store.MayHold(termsOf(p)), p.Pers != nil
	if !c.mayHaveTerms && p.IsSimple() {
		return nil
	}
	c.holder, c.request, c.call, r.Extension, r.Memo = h, r, call, c, call.Plan
	if c.mayHaveTerms {
		c.addName(termsOf(p), len(p.Limits))
	}
	if c.hasRoster {
		c.addName(rosters, len(p.Limits))
	}
	for i := 0; p.HasDurable && i < len(p.Limits); i++ {
		if p.Limits[i].IsMetered() && !r.Layers[i].IsLeftOut {
			c.addName(meters, i)
			c.meters = slices.Grow(c.meters, 1)[:len(c.meters)+1]
			c.meters[len(c.meters)-1].layer = i
		}
	}
	if c.hasRoster && !store.KeepsHidden() {
		return limiter.ErrNotUpgraded
	}
	return nil
}

func (c *Check) addName(f shards.Family, i int) {
	n := len(c.names)
	c.names = slices.Grow(c.names, 1)[:n+1]
	c.names[n] = c.holder.appendName(c.names[n], f, c.Tag, i, c.call)
}

// AppendKeys appends those that follow the layers' keys, which end the list that it is given.
func (c *Check) AppendKeys(keys []shards.Key, store *shards.Store, db int) []shards.Key {
	n := len(keys)
	keys = slices.Grow(keys, len(c.names))[:n+len(c.names)]
	for i, name := range c.names {
		store.SetHiddenKey(&keys[n+i], db, name)
	}
	// Calls with different per values may share no layer, yet must take turns with the roster.
	if c.hasRoster && c.request.Ban == nil {
		keys = append(keys, store.Key(db, c.request.IDOwner))
	}
	return keys
}
