package account

import (
	"bytes"
	"slices"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// Purpose is what a check is made for.
type Purpose uint8

// The purposes. All but ToDecide are for a look that costs nothing.
const (
	ToDecide Purpose = iota
	// ToInspect also finds the subject's SubjectStatus.
	ToInspect
	// ToRefresh comes after a change of terms. It stores the keys as the new rules see them.
	ToRefresh
)

// Check turns a call into a request, and keeps the subject's records in step with its decision.
// One that is used again keeps its memory.
type Check struct {
	Purpose Purpose
	// Status is set for ToInspect.
	Status *SubjectStatus

	policy.RequestBuilder
	holder  Holder
	request *limiter.Request
	call    *grammar.Call
	records byName

	// names has those of the Records: the terms of each of termValues, the reset marker if it has one, and each meter.
	names []byte
	// termValues has nil for the subject and then the call's per values, unless nobody has terms under the policy.
	termValues     [][]byte
	hasResetMarker bool
	meters         []layerMeter

	terms terms
	// adjustsRules says that some term is more than a plan.
	adjustsRules bool
	rules        []effectiveRule
	resetMarker  resetMarker
	// now is the time that the terms are read at.
	now   algorithms.Micros
	entry shards.Entry
}

type layerMeter struct {
	layer int
	meter
}

// Fill gives a request its layers. Unless mustLook, it does not look for terms under a policy for which
// the store has never had any, so a call that comes while the first are assigned may go without.
func (c *Check) Fill(r *limiter.Request, h Holder, call *grammar.Call, store *shards.Store, mustLook bool) error {
	p := h.Policy
	c.names, c.termValues, c.meters = c.names[:0], c.termValues[:0], c.meters[:0]
	if err := c.RequestBuilder.Fill(r, p, h.Subject, h.IsAnonymous, call); err != nil || c.IsExempt {
		return err
	}
	mayHaveTerms := mustLook || store.MayHold(termsOf(p.NameHash))
	if !mayHaveTerms && p.IsSimple() {
		return nil
	}
	c.holder, c.request, c.call, c.records.store, c.Extension = h, r, call, store, c
	if mayHaveTerms {
		c.termValues = appendValues(c.termValues, call)
	}
	for _, value := range c.termValues {
		c.addName(termsOf(p.NameHash), nil, value)
	}
	c.hasResetMarker = p.Pers != nil
	if c.hasResetMarker {
		c.addName(resetMarkers, nil, nil)
	}
	for i := 0; p.HasMetered && i < len(p.Limits); i++ {
		if own := &p.Limits[i]; own.IsMetered() && !r.Layers[i].IsLeftOut {
			c.addName(ledgers, own, own.ValueIn(call))
			c.meters = slices.Grow(c.meters, 1)[:len(c.meters)+1]
			c.meters[len(c.meters)-1].layer = i
		}
	}
	// Calls with different per values may share no layer, yet must take turns with the subject's records.
	if c.hasResetMarker && c.Ban == nil {
		c.Records = append(c.Records, shards.Key{Name: c.OwnKey})
	}
	return nil
}

// appendValues appends nil, for the subject, and each of the call's per values once.
func appendValues(values [][]byte, call *grammar.Call) [][]byte {
	values = append(values, nil)
	for _, per := range call.Pers {
		if !slices.ContainsFunc(values, func(v []byte) bool { return bytes.Equal(v, per.Value) }) {
			values = append(values, per.Value)
		}
	}
	return values
}

func (c *Check) addName(f shards.Family, limit *policy.Limit, value []byte) {
	start := len(c.names)
	c.names = c.AppendText(f.BeginName(c.names, c.Tag), limit, value)
	c.Records = append(c.Records, shards.Key{Name: shards.EndName(c.names[start:]), IsHidden: true})
}
