package account

import (
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

// Reset forgives what the subject's records say that it has spent, and reports whether there was anything.
// If the call has per values, it does so only for the limits that are counted for those. No bill changes.
func (e *Editor) Reset(call *grammar.Call) (hadAny bool, err error) {
	forgive := func(m *meter, r *effectiveRule) error {
		m.Open(r.quota(), e.Now)
		had, hasChanged := m.Forgive()
		hadAny = hadAny || had
		switch {
		case !hasChanged:
			return nil
		case !e.Records.IsUpgraded():
			return shards.ErrNotUpgraded
		}
		return m.save(e.Records)
	}
	p := e.Policy
	for i := 0; i < len(p.Limits) && err == nil; i++ {
		if limit := &p.Limits[i]; limit.IsMetered() && (len(call.Pers) == 0 || resets(limit, call)) {
			err = e.eachLedger(limit, limit.ValueIn(call), forgive)
		}
	}
	if err != nil || p.Pers == nil || len(call.Pers) > 0 {
		return hadAny, err
	}
	var r resetMarker
	name := e.name(resetMarkers, nil, nil)
	r.Entry, r.denied = e.Records.GetHidden(name)
	if r.hasKeys() {
		r.reset()
		e.Records.PutHidden(name, r.Entry, r.denied)
		return true, nil
	}
	return hadAny, nil
}

// KeysToReset returns the keys that go with a Reset.
func (h *Holder) KeysToReset(call *grammar.Call) (keys [][]byte) {
	p := h.Policy
	for i := range p.Limits {
		if resets(&p.Limits[i], call) {
			keys = append(keys, p.Key(&p.Limits[i], call, h.Subject, h.IsAnonymous))
		}
	}
	if len(call.Pers) == 0 {
		keys = append(keys, p.Key(nil, call, h.Subject, h.IsAnonymous))
	}
	return keys
}

// resets reports whether a reset with these per values reaches a limit's key.
func resets(limit *policy.Limit, call *grammar.Call) bool {
	if len(call.Pers) == 0 {
		return limit.Per == ""
	}
	return limit.ValueIn(call) != nil
}
